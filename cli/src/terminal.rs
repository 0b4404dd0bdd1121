//! The terminal as the front of a solve: notes on stderr, the summary on stdout, a progress bar, and signals.

use crate::cluster::Ranks;
use crate::{console, signals};
use astragal_gpu_runtime::Cluster;
use astragal_solvers::{Error, Front, Note, NoteKind, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub(crate) struct Terminal<'a> {
    ranks: Option<Ranks<'a>>,
    /// Whether stdout gets one JSON object in place of the summary.
    pub is_json: bool,
    cancel: Arc<AtomicBool>,
    bar: Mutex<Option<ProgressBar>>,
    /// Why a part of the summary could not be printed. The next print reports it.
    misprint: OnceLock<Error>,
}

impl<'a> Terminal<'a> {
    pub(crate) fn new(ranks: Option<Ranks<'a>>, is_json: bool) -> Self {
        Self { ranks, is_json, cancel: Arc::default(), bar: Mutex::default(), misprint: OnceLock::new() }
    }

    fn rank(&self) -> usize {
        self.ranks.map_or(0, |ranks| ranks.cluster.rank())
    }

    /// Whether this is a rank that leaves the printing to rank 0.
    pub(crate) fn is_follower(&self) -> bool {
        self.rank() > 0
    }

    pub(crate) fn print(&self, text: impl Display) -> Result<()> {
        self.misprint.get().cloned().map_or(Ok(()), Err)?;
        if self.is_follower() { Ok(()) } else { console::write(format!("{text}\n").as_bytes()).map(drop) }
    }

    /// Prints an object, if JSON was asked for.
    pub(crate) fn print_json(&self, object: &Value) -> Result<()> {
        if self.is_json {
            self.print(format!("{object:#}"))
        } else {
            self.misprint.get().cloned().map_or(Ok(()), Err)
        }
    }

    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Front for Terminal<'_> {
    fn note(&self, note: &Note) {
        let tell = || match self.rank() {
            0 => console::remark(&note.message),
            rank if note.kind == NoteKind::Device => {
                console::remark(format!("rank {rank}: {}", note.message))
            }
            _ => {}
        };
        self.bar().as_ref().map_or_else(tell, |bar| bar.suspend(tell));
    }

    fn summary(&self, text: &str) {
        if !self.is_json
            && let Err(error) = self.print(text)
        {
            self.misprint.get_or_init(|| error);
        }
    }

    fn start(&self, is_saved: bool) -> Result<()> {
        signals::listen(&self.cancel, is_saved, self.is_follower())
    }

    fn progress(&self, label: &str, done: u64, all: u64) {
        signals::note_work();
        let mut bar = self.bar();
        // It hides itself where stderr is no terminal.
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3} %, {eta} left");
            ProgressBar::no_length()
                .with_style(style.expect("the template is valid"))
                .with_message(label.to_owned())
        });
        bar.set_length(all);
        bar.set_position(done);
    }

    fn end_progress(&self) {
        self.bar().take().inspect(|bar| bar.finish_and_clear());
    }

    fn cancel(&self) -> Option<&AtomicBool> {
        Some(&self.cancel)
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        self.ranks.map(|ranks| ranks.cluster)
    }

    fn on_node(&self) -> (usize, usize) {
        self.ranks.map_or((0, 1), |ranks| ranks.on_node)
    }

    fn solves_once(&self) -> bool {
        true
    }

    fn keeps_outputs(&self) -> bool {
        false
    }
}
