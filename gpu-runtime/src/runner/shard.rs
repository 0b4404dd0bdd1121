//! A job of one round, in parts for processes that never meet.

use super::checkpoint::{Contents, name_file, refusal};
use super::cluster::part;
use super::run::Position;
use super::{Job, JobShape, Run, snapshot};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

/// The most missing shards that an error names.
const MOST_NAMED: usize = 20;

/// One of several equal parts of a job's items. It shows as `2/8`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    number: u32,
    count: u32,
}

impl Shard {
    /// Part `number` of `count`. Number 0 is the same as `count`, so they may be counted from 0 or from 1.
    pub fn new(number: u32, count: u32) -> Result<Self> {
        match count > 0 && number <= count {
            true => Ok(Self { number: if number == 0 { count } else { number }, count }),
            false => Err(Error::Invalid(format!("there is no shard {number} of {count}"))),
        }
    }

    pub(super) fn of(self, items: &Range<u64>) -> Range<u64> {
        part(items, u64::from(self.number) - 1, self.count.into())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

/// For messages: the shard of a saved run, with all the job's items.
pub(super) fn describe(shard: &Option<(Shard, Range<u64>)>) -> String {
    shard.as_ref().map_or("a whole run".into(), |(shard, all)| {
        format!("shard {shard} of {} items", all.end - all.start)
    })
}

fn all_items<J: Job + ?Sized>(job: &J) -> Result<Range<u64>> {
    match job.shape() {
        JobShape::OneRound { .. } => {
            Ok(job.round(&job.start()).filter(|items| items.start < items.end).unwrap_or(0..0))
        }
        _ => Err(Error::Invalid(format!(
            "only a job of one round has shards, and {} works in several",
            job.name()
        ))),
    }
}

impl<'j, J: Job + ?Sized> Run<'j, J> {
    /// A run of one shard of a job that has [one round](JobShape::OneRound). It has no output: give it a
    /// [checkpoint](Self::with_checkpoint), and [merge](Self::merge) those of all shards.
    pub fn for_shard(job: &'j J, shard: Shard) -> Result<Self, J::Error> {
        let mut run = Self::new(job);
        run.position.shard = Some((shard, all_items(job)?));
        Ok(run)
    }

    /// The finished run of the whole job, from the checkpoints of its shards in any order. Foreign, overlapping, unfinished
    /// and missing ones are refused by name.
    pub fn merge(job: &'j J, files: &[impl AsRef<Path>]) -> Result<Self, J::Error> {
        let (all, fingerprint) = (all_items(job)?, job.fingerprint()?);
        let read = |path: &Path| -> Result<(Shard, Position<J>)> {
            let contents = Contents::read(path)?;
            let bytes = contents.find(job.name(), fingerprint).map_err(|problem| refusal(path, problem))?;
            let position: Position<J> =
                snapshot::decode(job.name(), fingerprint, bytes).map_err(|error| name_file(path, error))?;
            match &position.shard {
                Some((shard, theirs)) if *theirs == all => Ok((*shard, position)),
                other => {
                    let items = all.end - all.start;
                    Err(refusal(
                        path,
                        format!("it holds {}, and not a shard of {items} items", describe(other)),
                    ))
                }
            }
        };
        // Each file is read twice, so that only one is in memory at a time.
        let mut shards = BTreeMap::<u32, (Shard, &Path)>::new();
        for path in files.iter().map(AsRef::as_ref) {
            let (shard, position) = read(path)?;
            let odd = shards.values().next().filter(|first| first.0.count != shard.count);
            if let Some((other, name)) = odd.or(shards.get(&shard.number)) {
                let how = if odd.is_some() { "divides the items otherwise than" } else { "overlaps" };
                return Err(refusal(
                    path,
                    format!("shard {shard} {how} shard {other} in {}", name.display()),
                )
                .into());
            }
            let items = shard.of(&all);
            if position.items != items.end - items.start {
                let done = format!("{} of its {} items", position.items, items.end - items.start);
                return Err(refusal(path, format!("shard {shard} has done only {done}; run it again")).into());
            }
            shards.insert(shard.number, (shard, path));
        }
        let count = shards.values().next().map_or(1, |first| first.0.count);
        let missing = (1..=count).filter(|number| !shards.contains_key(number)).take(MOST_NAMED);
        let names = Vec::from_iter(missing.map(|number| match number == count {
            true => format!("{number}/{count} (also called 0/{count})"),
            false => format!("{number}/{count}"),
        }));
        if !names.is_empty() {
            let total = count as usize - shards.len();
            let more = if total > MOST_NAMED { ", and more" } else { "" };
            return Err(Error::Snapshot(format!(
                "{total} of {count} shards are missing: {}{more}",
                names.join(", ")
            ))
            .into());
        }

        let mut run = Self::new(job);
        for (_, path) in shards.into_values() {
            let position = read(path)?.1;
            run.position.revision = run.position.revision.filter(|&ours| position.revision == Some(ours));
            job.merge(&mut run.position.partial, position.partial);
        }
        if !all.is_empty() {
            run.position.end_round(job);
        }
        Ok(run)
    }
}
