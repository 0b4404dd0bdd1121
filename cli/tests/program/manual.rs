//! The command lines of the manual, run as a reader would type them.
//!
//! Each page gets a temporary folder with a copy of `examples/`, and its `sh` blocks run there in order. A line counts if it
//! starts with `astragal` or `cargo run`. Left out are pipes into other programs, lines with the variables of a cluster's
//! script, and lines that need what those write. A command that takes `--time` is cut short by it, and an array's sides
//! are cut to 100.

use crate::{Outcome, astragal, names_in, shipped};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The lines of a page's `sh` blocks, with continued ones joined.
fn shell_lines(page: &str) -> Vec<String> {
    let page = page.replace("\r\n", "\n").replace("\\\n", " ");
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.flat_map(str::lines).map(|line| line.replace("cargo run --release --", "astragal")).collect()
}

/// The words before any comment or redirection. Single quotes make one word.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    parts.take_while(|&word| word != "#" && word != ">").collect()
}

fn value_of<'a>(flag: &str, words: &[&'a str]) -> Option<&'a str> {
    words.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1])
}

fn help(command: &str) -> String {
    Outcome::of(&mut astragal(&format!("{command} --help"))).stdout
}

/// A command's arguments, for a short run on the CPU.
fn shortened(words: &[&str]) -> Vec<String> {
    let mut arguments = Vec::from_iter(words.iter().map(|&word| word.to_owned()));
    if let Some(flag) = words.iter().position(|&word| word == "--shape") {
        let sides =
            words[flag + 1].split(',').map(|side| side.parse::<f64>().unwrap().min(100.0).to_string());
        arguments[flag + 1] = Vec::from_iter(sides).join(",");
    }
    let help = help(words[0]);
    // A shard that is cut short cannot be merged.
    let limit = (!words.contains(&"--shard") && words[0] != "merge").then_some(("--time", "0.05"));
    for (flag, value) in limit.into_iter().chain([("--device", "cpu")]) {
        if help.contains(&format!(" {flag} <")) && !words.contains(&flag) {
            arguments.extend([flag.into(), value.into()]);
        }
    }
    arguments
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for name in names_in(from) {
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

/// Runs a page's commands, and gives their names.
fn follow(page: &Path) -> Vec<String> {
    let home = tempfile::tempdir().unwrap();
    copy_folder(&shipped("examples"), &home.path().join("examples"));
    let (mut folder, mut unwritten, mut commands) = (home.path().to_owned(), Vec::new(), Vec::new());
    for line in &shell_lines(&fs::read_to_string(page).unwrap()) {
        match &words(line)[..] {
            ["cd", path] => folder.push(path),
            ["astragal", words @ ..] => {
                let is_beyond_reach =
                    |word: &&str| *word == "|" || word.contains('$') || unwritten.contains(word);
                if words.iter().any(is_beyond_reach) {
                    unwritten.extend(value_of("--out", words));
                    continue;
                }
                let outcome = Outcome::of(astragal("").args(shortened(words)).current_dir(&folder));
                let context = format!("{}: {line}\n{}", page.display(), outcome.stderr);
                assert!(outcome.status == Some(0) && !outcome.stdout.is_empty(), "{context}");
                let is_written = |out| !names_in(folder.join(out)).is_empty();
                assert!(value_of("--out", words).is_none_or(is_written), "{context}");
                commands.push(words[0].to_owned());
            }
            _ => {}
        }
    }
    commands
}

#[test]
fn the_manuals_commands_work_and_show_every_subcommand() {
    let pages = names_in(shipped("docs")).into_iter().filter(|name| name.ends_with(".md"));
    let pages = pages.map(|name| shipped("docs").join(name)).chain([shipped("README.md")]);
    let shown = BTreeSet::from_iter(pages.flat_map(|page| follow(&page)));

    let help = help("");
    let listed = help.lines().take_while(|&line| line != "Options:");
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split_whitespace().next());
    assert_eq!(shown, names.map(String::from).collect());
    assert!(shown.contains("photon"));
}
