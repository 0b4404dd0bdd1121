//! A solver with its settings, and what it keeps from one solve to the next.

use crate::session::{Memory, Session};
use crate::{Error, Front, Outcome, Result, Settings, Solver, solver};
use astragal_gpu_runtime::Checkpoint;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

/// A solver with its settings.
///
/// It keeps its devices and what it has read, compiled and uploaded, as far as changed settings leave those as they were. A
/// file is read once, until [`change`](Self::change) names it again.
pub struct Problem {
    solver: Solver,
    settings: Settings,
    merged: Vec<PathBuf>,
    memory: Memory,
}

impl Problem {
    /// A problem for the solver of this name. Its settings are checked when it is solved.
    pub fn new(name: &str, settings: Settings) -> Result<Self> {
        Ok(Self { solver: solver(name)?, settings, merged: Vec::new(), memory: Memory::default() })
    }

    /// Replaces some settings. A null value restores the default.
    pub fn change(&mut self, settings: Settings) {
        if !settings.1.is_empty() || self.settings.repeat_a_path(&settings, &self.solver.parameters) {
            // A path may now stand for other contents.
            self.memory = Memory::default();
        }
        self.settings.extend(settings);
    }

    /// Takes the work of these shards, in place of doing it.
    #[must_use]
    pub fn merging(self, shards: &Shards) -> Self {
        Self { merged: shards.files.clone(), ..self }
    }

    /// Solves the problem with its present settings.
    pub fn solve(&mut self, front: &dyn Front) -> Result<Outcome> {
        let outcome = Session::run(&self.solver, &self.settings, &self.merged, Some(&self.memory), front);
        if outcome.is_ok() {
            self.memory.forget_unused();
        }
        outcome
    }

    /// Solves the problem and keeps nothing, which takes less memory.
    pub fn solve_once(self, front: &dyn Front) -> Result<Outcome> {
        Session::run(&self.solver, &self.settings, &self.merged, None, front)
    }
}

/// What a shard's file says about its problem. It is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Stored {
    /// Format 2.
    Settings {
        /// The solver's name.
        solver: String,
        /// The settings as they were given, without arrays and without those that only say how to run.
        settings: Map<String, Value>,
    },
    /// Format 1: the words of the program's command line.
    Words(Vec<String>),
}

/// The files of the shards of one problem.
#[derive(Debug, Clone)]
pub struct Shards {
    files: Vec<PathBuf>,
    /// The problem, as the first file has it.
    pub stored: Stored,
}

impl Shards {
    /// From files in any order, or from their folders.
    pub fn find(paths: &[PathBuf]) -> Result<Self> {
        let files = Vec::from_iter(paths.iter().flat_map(|path| shards_at(path)));
        let Some(first) = files.first() else {
            let folders = Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ");
            fail!(Setting, "there are no shards to merge in {folders}; their files end with .astragal")
        };
        let stored = serde_json::from_str(&Checkpoint::read_note(first)?);
        let stored = stored.map_err(|_| Error::of_file(first, "it is not the file of a shard"))?;
        Ok(Self { files, stored })
    }
}

/// The shards in a folder, or else the path itself.
fn shards_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.to_owned()] };
    let files = entries.flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|ending| ending == "astragal")).collect()
}
