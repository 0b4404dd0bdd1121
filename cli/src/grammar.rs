//! The program's commands, and its help.

use crate::flags::{self, Listed};
use astragal_solvers::{Devices, Solver, solvers, verify};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use std::ffi::OsString;
use std::path::PathBuf;

fn json() -> Arg {
    Arg::new("json")
        .long("json")
        .action(ArgAction::SetTrue)
        .help("Print one JSON object in place of the summary")
}

/// The command of a solver, with a flag for each setting.
pub(crate) fn solver(solver: &Solver) -> Command {
    let command = Command::new(solver.name).about(solver.about).args(solver.parameters.iter().map(flags::of));
    let command = command.arg(json().help_heading("Common options"));
    if solver.name != "random" {
        return command;
    }
    let raw =
        Arg::new("raw").long("raw").action(ArgAction::SetTrue).conflicts_with_all(["json", "out", "shape"]);
    let streams = Arg::new("streams").long("streams").value_name("N").requires("raw");
    command
        .arg(raw.help("Write the generator's 32-bit words to stdout without end, for a test battery"))
        .arg(streams.value_parser(value_parser!(u32).range(1..=1 << 20)).help(
            "With --raw: one word from each of so many neighbouring streams in turn, in place of the words that fills use",
        ))
        .mut_args(|arg| if arg.is_required_set() { arg.required(false).required_unless_present("raw") } else { arg })
}

/// The commands that are no solvers.
fn tools() -> [Command; 4] {
    let out = Arg::new("out").long("out").value_name("DIR").value_parser(value_parser!(PathBuf));
    let files = Arg::new("files")
        .value_name("FILES")
        .required(true)
        .num_args(1..)
        .value_parser(value_parser!(PathBuf));
    let added =
        Arg::new("added").value_name("FLAGS").last(true).num_args(1..).value_parser(value_parser!(OsString));
    let cases = Arg::new("cases")
        .value_name("CASE")
        .num_args(1..)
        .value_parser(Listed(verify::names().map(Into::into).collect()));
    let shell = Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(Shell));
    [
        Command::new("devices").about("List the CPU and the GPUs, and say why a GPU cannot be used").arg(json()),
        Command::new("merge")
            .about("Put the shards of a job array together, and report as the whole run would")
            .arg(files.help("The files of all shards in any order, or their folder. The inputs that they name must be there too"))
            .args([out.help("Write the solver's result files into this folder"), json()])
            .arg(added.help("More of the solver's flags, such as a setting whose default has changed since the shards ran")),
        Command::new("verify")
            .about("Check every solver on this machine, against known answers and this release's digests")
            .arg(cases.help("The cases to run [default: all]"))
            .args(Devices::parameters().iter().map(flags::of))
            .arg(json()),
        Command::new("completions")
            .about("Print a script that completes commands and flags in a shell")
            .arg(shell.help("The shell that will read the script")),
    ]
}

/// The whole program. Its help lists the commands field by field.
pub(crate) fn program() -> Command {
    let commands =
        solvers().map(|it| (it.field.title(), solver(&it))).chain(tools().map(|tool| ("Tools", tool)));
    let (commands, mut list, mut last) = (Vec::from_iter(commands), String::new(), "");
    let styles = clap::builder::Styles::default();
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    for (title, command) in &commands {
        if std::mem::replace(&mut last, title) != *title {
            list += &format!("\n{heading}{title}:{heading:#}\n");
        }
        let about = command.get_about().cloned().unwrap_or_default();
        list += &format!("  {literal}{:<18}{literal:#}{about}\n", command.get_name());
    }
    Command::new("astragal")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Solvers for GPUs and CPUs. One seed gives one answer, on any device")
        .help_template(format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{heading}Options:{heading:#}\n{{options}}"
        ))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands.into_iter().map(|it| it.1))
}

/// The script for the shell that `astragal completions` was given.
pub(crate) fn completions(given: &ArgMatches) -> String {
    let (&shell, mut script) = (given.get_one::<Shell>("shell").expect("it is required"), Vec::new());
    clap_complete::generate(shell, &mut program(), "astragal", &mut script);
    String::from_utf8_lossy(&script).trim_end().to_owned()
}
