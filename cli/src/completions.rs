//! `astragal completions`.

use crate::console::print;
use crate::failure::Failure;
use clap::{ArgGroup, Command};
use clap_complete::Shell;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (mut command, mut script) =
        (visible(&crate::command()).version(env!("CARGO_PKG_VERSION")), Vec::new());
    clap_complete::generate(arguments.shell, &mut command, "astragal", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}

/// A copy without the hidden flags, which the generators would offer, and which clap cannot remove.
fn visible(command: &Command) -> Command {
    let flags = || command.get_arguments().filter(|flag| !flag.is_hide_set());
    // Flags name groups in their conflicts, so the groups have to stay.
    let groups = command.get_groups().map(|group| {
        let members = group.get_args().filter(|&member| flags().any(|flag| flag.get_id() == member));
        ArgGroup::new(group.get_id()).args(members).multiple(true)
    });
    // clap takes only names that last for ever.
    Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(flags())
        .groups(groups)
        .subcommands(command.get_subcommands().map(visible))
}
