//! `astragal reset-words`.

use crate::console::{first_few, note};
use crate::failure::Failure;
use crate::options::{Common, positive_count};
use crate::plot::{Axes, Curves};
use crate::running::Task;
use crate::solving::{Report, Solving, extend, remove_stale, spare_inputs};
use crate::table_input::DialectFlags;
use astragal_files::write_whole;
use astragal_gpu_runtime::Seed;
use astragal_graph::reset::{AutomataFile, Automaton, Found, ResetProblem, ResetResult};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Longer lists are only in the files.
const MOST_IN_JSON: usize = 1_000_000;
const FLAGGED_IN_JSON: usize = 100;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("automata").required(true))]
pub(crate) struct Arguments {
    /// Transition tables, with a row for each state and a column for each letter, and blank lines between them
    #[arg(group = "automata")]
    file: Option<PathBuf>,
    /// All automata of a size
    #[arg(long, group = "automata", requires = "states")]
    census: bool,
    /// So many random automata, such as 1e8
    #[arg(long, group = "automata", requires = "states", value_name = "COUNT", value_parser = positive_count)]
    random: Option<u64>,
    /// The states of each automaton; the tables of a file then need no blank lines
    #[arg(long, value_name = "N")]
    states: Option<usize>,
    /// The size of the alphabet
    #[arg(long, value_name = "K", default_value_t = 2, conflicts_with = "file")]
    letters: usize,
    /// Also give a shortest word for each automaton of the file
    #[arg(long, conflicts_with_all = ["census", "random"])]
    words: bool,
    /// Flag the automata whose shortest word is longer than this [default: (N - 1)^2]
    #[arg(long, value_name = "LENGTH")]
    flag_above: Option<u32>,
    #[command(flatten)]
    dialect: DialectFlags,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { file: path, census, random, states, letters, words, flag_above, dialect, common } =
        arguments;
    let file =
        path.iter().map(|path| AutomataFile::read_as(path, *states, dialect.dialect())).next().transpose()?;
    file.iter().flat_map(|file| &file.notes).for_each(note);
    spare_inputs(
        path,
        common.out.as_deref(),
        &["lengths.csv", "automata.csv", "longest.txt", "flagged.txt"],
    )?;
    let problem = match (&file, random) {
        (Some(file), _) => ResetProblem::list(&file.automata),
        (None, Some(count)) => ResetProblem::random(states.unwrap_or(0), *letters, *count)?,
        (None, None) => ResetProblem::census(states.unwrap_or(0), *letters)?,
    };
    let mut solving = Solving::start(common)?;
    let job = flag_above
        .iter()
        .copied()
        .fold(problem, ResetProblem::with_flag_above)
        .job(Seed::new(common.seed))?;
    let batch = solving.solve(&job, Task::new("automata"))?.0;
    let listed = file
        .iter()
        .flat_map(|file| &file.automata)
        .zip(&batch.each)
        .take_while(|_| *words && !solving.look_for_interrupt());
    let spelled = Vec::from_iter(listed.map(|(automaton, length)| length.map(|_| word(automaton))));
    if batch.flagged_count > 0 && flag_above.is_none() {
        note(format!(
            "{} automata are beyond (n - 1)^2, which would refute Cerny's conjecture",
            batch.flagged_count
        ));
    }

    let first_state = file.as_ref().map_or(0, |file| file.first_state);
    let describe = |found: &Found| {
        let rows = Vec::from_iter(
            (&found.automaton.transitions() + first_state).rows().into_iter().map(|row| row.to_vec()),
        );
        json!({ "number": found.item + 1, "length": found.length, "transitions": rows, "word": word(&found.automaton) })
    };
    let (is_listed, longest) =
        (file.is_some() && batch.each.len() <= MOST_IN_JSON, batch.longest.as_ref().map(describe));
    let mut lines = vec![
        ("automata", format!("{}, of which {} were searched", batch.automata, batch.searched)),
        ("synchronizing", batch.synchronizing.to_string()),
        ("lengths", first_few(batch.lengths.iter().map(|(length, count)| format!("{length}: {count}")))),
        ("flagged", batch.flagged_count.to_string()),
    ];
    lines.extend(longest.iter().map(|found| {
        (
            "longest",
            format!(
                "{}, of number {}: {}",
                found["length"],
                found["number"],
                found["word"].as_str().unwrap_or_default()
            ),
        )
    }));
    lines.extend(
        words.then(|| ("words", first_few(spelled.iter().map(|word| word.clone().unwrap_or("none".into()))))),
    );
    let report = Report {
        settings: extend(
            dialect.settings(),
            json!({
                "file": path.as_ref().map(|path| path.to_string_lossy()),
                "census": census,
                "random": random,
                "states": states,
                "letters": file.is_none().then_some(letters),
                "flag_above": flag_above,
            }),
        ),
        results: json!({
            "automata": batch.automata,
            "searched": batch.searched,
            "synchronizing": batch.synchronizing,
            "lengths": batch.lengths,
            "each": is_listed.then_some(&batch.each),
            "words": (is_listed && *words).then_some(&spelled),
            "longest": longest,
            "flagged_count": batch.flagged_count,
            "flagged": batch.flagged.iter().take(FLAGGED_IN_JSON).map(describe).collect::<Value>(),
        }),
        digest: batch.digest(),
        lines,
    };
    solving.conclude(report, |folder| {
        write_tables(&folder.join("longest.txt"), batch.longest.as_slice(), first_state)?;
        write_tables(&folder.join("flagged.txt"), &batch.flagged, first_state)?;
        write_each(&folder.join("automata.csv"), &batch, &spelled)?;
        write_whole(folder.join("lengths.csv"), |file| {
            writeln!(file, "length,automata")?;
            batch.lengths.iter().try_for_each(|(length, count)| writeln!(file, "{length},{count}"))
        })?;
        let points = batch.lengths.iter().map(|(&length, &count)| (length.into(), libm::log10(count as f64)));
        let curves = vec![(String::new(), points.collect())];
        Curves {
            title: "Shortest reset words",
            across: "length",
            up: "log10 of the automata",
            axes: Axes::Counted,
            curves,
        }
        .write(&folder.join("lengths.png"))
    })
}

/// In the letters a to z, or for a larger alphabet in numbers from 0.
fn word(automaton: &Automaton) -> String {
    let letters = automaton.reset_word().into_iter().flatten();
    match automaton.transitions().ncols() {
        ..=26 => letters.map(|letter| char::from(b'a' + letter)).collect(),
        _ => Vec::from_iter(letters.map(|letter| letter.to_string())).join(" "),
    }
}

/// As the command reads them.
fn write_tables(path: &Path, automata: &[Found], first_state: u8) -> Result<(), Failure> {
    if automata.is_empty() {
        return remove_stale(path);
    }
    Ok(write_whole(path, |file| {
        automata.iter().try_for_each(|Found { item, length, automaton, .. }| {
            writeln!(file, "# number {}, length {length}", item + 1)?;
            let table = &automaton.transitions() + first_state;
            table.rows().into_iter().try_for_each(|row| {
                writeln!(file, "{}", Vec::from_iter(row.iter().map(u8::to_string)).join(" "))
            })
        })
    })?)
}

fn write_each(path: &Path, batch: &ResetResult, words: &[Option<String>]) -> Result<(), Failure> {
    if batch.each.is_empty() {
        return remove_stale(path);
    }
    Ok(write_whole(path, |file| {
        writeln!(file, "number,length,word")?;
        batch.each.iter().enumerate().try_for_each(|(index, length)| {
            let (length, word) =
                (length.map(|length| length.to_string()), words.get(index).and_then(Option::as_deref));
            writeln!(file, "{},{},{}", index + 1, length.unwrap_or_default(), word.unwrap_or_default())
        })
    })?)
}
