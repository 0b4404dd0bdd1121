//! Models that are saved as JSON.

use crate::{Error, Result, excerpt, read_text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

/// One version of one kind of file: a JSON object that has the keys `format` and `version` beside its own.
#[derive(Debug, Clone, Copy)]
pub struct SavedFormat {
    kind: &'static str,
    version: u32,
    most_bytes: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize)]
struct Whole<'c, C> {
    #[serde(flatten)]
    header: Header,
    #[serde(flatten)]
    contents: &'c C,
}

impl SavedFormat {
    /// The kind is a noun, such as `map`. Longer files than `most_bytes` are not read.
    pub const fn new(kind: &'static str, version: u32, most_bytes: u64) -> Self {
        Self { kind, version, most_bytes }
    }

    fn header(self) -> Header {
        Header { format: format!("astragal {}", self.kind), version: self.version }
    }

    /// Writes a struct.
    pub fn write(self, file: &mut dyn Write, contents: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *file, &Whole { header: self.header(), contents })?;
        writeln!(file)
    }

    /// Reads such a struct, and lets `check` make a model of it. Other kinds and versions are refused.
    pub fn read<C: DeserializeOwned, M, E: Display>(
        self,
        path: &Path,
        check: impl FnOnce(C) -> Result<M, E>,
    ) -> Result<M> {
        let (text, ours) = (read_text(path, self.most_bytes)?, self.header());
        let refuse = |problem: String| Error::content(path, None, problem);
        let unreadable = |error| refuse(format!("it is not a whole saved {}: {error}", self.kind));
        let header: Header = serde_json::from_str(&text).map_err(unreadable)?;
        if header != ours {
            return Err(refuse(format!(
                "it is version {} of {}, and this release reads version {} of {:?}",
                header.version,
                excerpt(&header.format),
                ours.version,
                ours.format
            )));
        }
        check(serde_json::from_str(&text).map_err(unreadable)?).map_err(|error| refuse(error.to_string()))
    }
}
