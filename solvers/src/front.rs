//! What a solve tells its caller while it runs, and what it asks.

use crate::Result;
use astragal_gpu_runtime::{Cluster, Device};
use serde::Serialize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// How long a stop waits for the work under way.
pub const GRACE: Duration = Duration::from_millis(500);

/// What a note is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoteKind {
    /// How an input was read, or a doubt about it.
    Input,
    /// A setting that has no effect.
    Setting,
    /// What limits the result.
    Accuracy,
    /// Where and how the work runs.
    Run,
    /// A GPU that is passed over. Each rank has such notes of its own.
    Device,
    /// What makes the work slower than it could be.
    Speed,
    /// A result that is not written.
    Output,
}

/// A remark that does not stop the work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// What it is about.
    pub kind: NoteKind,
    /// The remark, for people.
    pub message: String,
    /// The names of the settings that it mentions.
    pub settings: Vec<String>,
}

impl Note {
    pub(crate) fn new(kind: NoteKind, message: impl ToString) -> Self {
        let message = message.to_string();
        Self { kind, settings: astragal_files::mentions(&message), message }
    }
}

/// The program or language that calls the solvers. `()` is one that only wants the outcome.
pub trait Front: Sync {
    /// Gets each note as it arises. The outcome has them too.
    fn note(&self, _note: &Note) {}

    /// Gets each part of the readable summary as soon as it is known. The outcome has the whole.
    fn summary(&self, _text: &str) {}

    /// Called once when the inputs are read and the devices open. `is_saved` says whether there is a checkpoint.
    fn start(&self, _is_saved: bool) -> Result<()> {
        Ok(())
    }

    /// Called from any thread during work that can be cancelled, with the share that is done.
    fn progress(&self, _label: &str, _done: u64, _all: u64) {}

    /// Called when the work that has shown progress ends.
    fn end_progress(&self) {}

    /// A flag that stops the work once it is set. The outcome then covers what was done.
    fn cancel(&self) -> Option<&AtomicBool> {
        None
    }

    /// A flag that the front sets when [`GRACE`] has passed since a cancel. The work under way is then given up. Without such a flag, each
    /// job has a thread that watches for that.
    fn end_of_grace(&self) -> Option<&Arc<AtomicBool>> {
        None
    }

    /// Whether the process ends with this solve. With `device` on `auto`, short work then starts no GPU.
    fn solves_once(&self) -> bool {
        false
    }

    /// The ranks that share the work. All of them solve the same problem, and only rank 0 writes files.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// This rank's number among the ranks of its machine, and how many those are.
    fn on_node(&self) -> (usize, usize) {
        (0, 1)
    }

    /// Opens the GPU of a number, or the CPU. A front that keeps its devices spares later problems the start and the compiles.
    fn open(&self, gpu: Option<usize>) -> Result<Device> {
        Ok(gpu.map_or(Ok(Device::cpu()), Device::cuda)?)
    }

    /// Whether the outcome is to hold arrays, tables and plots. Result files are written either way.
    fn keeps_outputs(&self) -> bool {
        true
    }
}

impl Front for () {}
