//! Files of transition tables.

use super::Automaton;
use super::automaton::Size;
use crate::Result;
use astragal_files::{Dialect, Error, Lines, Row, Table, Width, excerpt, name_unread_format, read_array};
use ndarray::Axis;
use std::path::Path;

const MOST_ENTRIES: usize = 1 << 28;

/// The automata of a file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AutomataFile {
    /// The automata, in the file's order.
    pub automata: Vec<Automaton>,
    /// What the file calls the first state: 0 or 1.
    pub first_state: u8,
    /// Where it could be read in two ways: which was taken. They are meant for the user.
    pub notes: Vec<String>,
}

/// A table as it is written: its first line, its columns, and its entries row by row.
type Block = (Option<usize>, usize, Vec<u8>);

impl AutomataFile {
    /// Reads tables with a row for each state and a column for each letter. In text, a blank line, a comment or a header
    /// divides two; if `states` is given, each has that many rows instead. A .npy file has the axes automaton, state and letter.
    ///
    /// States count as a column of their names does. Without one they count from 1 if none is 0 and one is the number of states,
    /// and else from 0.
    pub fn read(path: impl AsRef<Path>, states: Option<usize>) -> Result<Self> {
        Self::read_as(path, states, Dialect::default())
    }

    /// Reads as [`read`](Self::read) does, with what the user states about a file of text.
    pub fn read_as(path: impl AsRef<Path>, states: Option<usize>, dialect: Dialect) -> Result<Self> {
        let path = path.as_ref();
        let is_npy = astragal_files::ending(path) == "npy";
        let (blocks, named_first) = match is_npy {
            true => (read_npy(path)?, None),
            false => read_text(path, states, dialect).map_err(|error| name_unread_format(path, error))?,
        };
        let rows = |(_, letters, entries): &Block| entries.len() / (*letters).max(1);
        let has_zero = blocks.iter().any(|block| block.2.contains(&0));
        let has_last =
            blocks.iter().any(|block| block.2.iter().any(|&state| usize::from(state) == rows(block)));
        let first_state = named_first.unwrap_or((!has_zero && has_last).into());
        let automaton = |(number, block): (usize, &Block)| {
            let refuse =
                |problem: String| Error::content(path, block.0, format!("automaton {number}: {problem}"));
            let size = Size::new(rows(block), block.1)
                .map_err(|problem| refuse(problem + "; a blank line divides two tables"))?;
            if let Some(states) = states.filter(|&states| states != size.states) {
                return Err(refuse(format!("it has {} states, not {states}", size.states)));
            }
            if let Some(state) =
                block.2.iter().find(|&&state| usize::from(state.wrapping_sub(first_state)) >= size.states)
            {
                return Err(refuse(format!(
                    "there is no state {state} among its {} rows, which count from {first_state}",
                    size.states
                )));
            }
            let table = (0..size.letters).flat_map(|letter| {
                block.2[letter..].iter().step_by(size.letters).map(|state| state - first_state)
            });
            Ok(Automaton { size, table: table.collect() })
        };
        let automata = (1..).zip(&blocks).map(automaton).collect::<Result<Vec<_>, _>>()?;
        if automata.is_empty() {
            let error = Error::content(path, None, "it has no transition table; states must be numbers");
            return Err(name_unread_format(path, error).into());
        }
        let doubt = (named_first.is_none() && !has_zero && !has_last).then(|| {
            Error::content(path, None, "no transition leads to 0, and the states are read as counting from 0")
                .to_string()
        });
        Ok(Self { automata, first_state, notes: doubt.into_iter().collect() })
    }
}

fn state(number: f64) -> Option<u8> {
    (f64::from(number as u8) == number).then_some(number as u8)
}

fn read_npy(path: &Path) -> Result<Vec<Block>, Error> {
    let array = read_array(path, MOST_ENTRIES)?;
    let array = if array.ndim() == 2 { array.insert_axis(Axis(0)) } else { array };
    if array.ndim() != 3 || array.is_empty() {
        return Err(Error::content(
            path,
            None,
            format!("it needs the axes automaton, state and letter, and has the shape {:?}", array.shape()),
        ));
    }
    let entry = |&number: &f64| {
        state(number).ok_or_else(|| Error::content(path, None, format!("{number:?} is no state")))
    };
    array
        .outer_iter()
        .map(|table| Ok((None, table.shape()[1], table.iter().map(entry).collect::<Result<_, _>>()?)))
        .collect()
}

/// Reads the automata of a text file, and the first state if a column names the states.
fn read_text(
    path: &Path,
    states: Option<usize>,
    dialect: Dialect,
) -> Result<(Vec<Block>, Option<u8>), Error> {
    let has_states =
        |row: &Row| ["state", "states", "q", "from"].iter().any(|name| row.find(name) == Some(0));
    let has_names =
        |row: &Row| has_states(row) || row.cells().all(|cell| cell.starts_with(char::is_alphabetic));
    let mut table = Table::new(Lines::open(path)?, dialect, Width::Several, &has_names)?;
    table.doubt().map_or(Ok(()), Err)?;
    let (mut header, mut row, mut blocks) = (table.header().cloned(), Row::default(), Vec::<Block>::new());
    // The letters that the latest header names.
    let (mut named_letters, mut first_state, mut last_line, mut total) = (None, None, 0, 0);
    loop {
        // Each further automaton may have a header of its own.
        let is_header = header.take().map(|header| row = header).is_some();
        if !is_header && !table.read(&mut row)? {
            break;
        }
        let follows = !blocks.is_empty() && last_line + 1 == row.line();
        // pandas writes its row names under no name, and may number the columns.
        if row.find("state").is_some_and(|column| column > 0) {
            return Err(table.error(&row, "the column of states must be the first"));
        }
        let names_states = has_states(&row) || (row.get(0) == Some("") && !follows);
        if is_header
            || names_states
            || row.cells().all(|cell| {
                !cell.contains(|c: char| c.is_ascii_digit()) || cell.starts_with(char::is_alphabetic)
            })
        {
            // A rule under a header names nothing.
            if named_letters.is_none() || row.cells().any(|cell| cell.contains(char::is_alphanumeric)) {
                named_letters = Some(row.len() - usize::from(names_states || row.get(0) == Some("")));
            }
            continue;
        }
        last_line = row.line();
        let letters = named_letters.unwrap_or(row.len());
        let continues = blocks.last().is_some_and(|(_, width, entries)| {
            states.map_or(follows, |states| entries.len() < states * width)
        });
        if !continues {
            blocks.push((Some(row.line()), letters, Vec::new()));
        }
        let (_, width, entries) = blocks.last_mut().expect("there is one");
        if letters != *width || !(letters..=letters + 1).contains(&row.len()) {
            return Err(
                table.error(&row, format!("this row has {} cells, and its table {width} letters", row.len()))
            );
        }
        let cell = |column| {
            state(table.number(&row, column)?).ok_or_else(|| {
                table.error(&row, format!("{} is no state", excerpt(row.get(column).unwrap_or_default())))
            })
        };
        if row.len() > letters {
            let name = cell(0)?;
            let expected =
                usize::from(*first_state.get_or_insert(name.min(1))) + entries.len() / letters.max(1);
            if usize::from(name) != expected {
                return Err(table.error(&row, format!("the rows must be in the order of their states, and this is {name} in place of {expected}")));
            }
        }
        (row.len() - letters..row.len())
            .try_for_each(|column| cell(column).map(|state| entries.push(state)))?;
        total += letters;
        if total > MOST_ENTRIES {
            return Err(table.error(&row, format!("a file can have up to {MOST_ENTRIES} transitions")));
        }
    }
    Ok((blocks, first_state))
}
