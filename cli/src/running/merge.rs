//! `astragal merge`. A shard's file holds its command line, which is run again with the merged shards in place of the work.

use crate::failure::Failure;
use astragal_gpu_runtime::Checkpoint;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The flags with a value that say how a shard is run, and not what.
const OF_THE_PROCESS: [&str; 8] =
    ["--shard", "--checkpoint", "--checkpoint-every", "--time", "--device", "--threads", "--out", "--merged"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The files of all shards in any order, or their folder. The inputs that their command names must be there too
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Write the command's result files into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    json: bool,
    /// Flags to add to the shards' command, such as a setting whose default has changed since they were run
    #[arg(last = true, value_name = "FLAGS")]
    added: Vec<OsString>,
}

fn of_the_problem(words: impl IntoIterator<Item = String>) -> Vec<String> {
    let (mut words, mut kept) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.split_once('=') {
            None if OF_THE_PROCESS.contains(&&*word) => _ = words.next(),
            Some((flag, _)) if OF_THE_PROCESS.contains(&flag) => {}
            _ if word == "--json" => {}
            _ => kept.push(word),
        }
    }
    kept
}

/// The note in a shard's file: a JSON list of the command's words. It is a stored format.
pub(super) fn own_command() -> String {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    serde_json::Value::from(of_the_problem(words)).to_string()
}

/// The shards in a folder, or else the path itself.
fn shards_at(path: &Path) -> Vec<PathBuf> {
    let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let shards =
        Vec::from_iter(entries.filter(|file| file.extension().is_some_and(|ending| ending == "astragal")));
    if shards.is_empty() { vec![path.to_owned()] } else { shards }
}

/// Why the shards' command line is refused.
pub(crate) fn explain(error: clap::Error) -> Failure {
    Failure::Input(match error.kind() {
        clap::error::ErrorKind::MissingRequiredArgument => {
            "the shards' command writes files, so give --out DIR".into()
        }
        _ => format!("the shards' command cannot be run:\n{error}"),
    })
}

/// The command line that reports the merged shards.
pub(crate) fn command_line(
    Arguments { files, out, json, added }: &Arguments,
) -> Result<Vec<OsString>, Failure> {
    let files = files.iter().flat_map(|path| shards_at(path)).collect::<Vec<_>>();
    let mut words = serde_json::from_str(&Checkpoint::read_note(&files[0])?)
        .map_or(Vec::new(), |words: Vec<String>| of_the_problem(words))
        .into_iter();
    let command = words
        .next()
        .ok_or_else(|| Failure::Input(format!("{} is not the file of a shard", files[0].display())))?;
    let flag = |name: &str, path: &PathBuf| OsString::from_iter([name.as_ref(), path.as_os_str()]);
    let mut line = Vec::from(["astragal", &command, "--device=cpu"].map(OsString::from));
    line.extend(files.iter().map(|file| flag("--merged=", file)));
    line.extend(out.iter().map(|folder| flag("--out=", folder)).chain(json.then(|| "--json".into())));
    line.extend(added.iter().cloned());
    line.extend(words.map(OsString::from));
    Ok(line)
}
