//! Jobs and runs without their types, so that the loop, the teams and the ranks are compiled once and not for each job.

use super::snapshot::{pack, unpack};
use super::{Job, JobShape, Worker};
use crate::{Device, Digest, Error};
use serde::Serialize;
use std::any::Any;
use std::fmt;
use std::ops::Range;

pub(super) type Fallible<T> = Result<T, Fault>;

/// A job's state, or its result of some items.
pub(super) trait Packable: Any + Send {
    fn pack(&self) -> Result<Vec<u8>, Error>;
}

impl<T: Serialize + Any + Send> Packable for T {
    fn pack(&self) -> Result<Vec<u8>, Error> {
        pack(self)
    }
}

pub(super) type State = dyn Packable + Sync;

/// The result of some items. There is none of no items.
pub(super) type Partial = Option<Box<dyn Packable>>;

const OWN: &str = "a job gets only its own values";

fn typed<T: Any>(value: &dyn Any) -> &T {
    value.downcast_ref().expect(OWN)
}

pub(super) fn typed_partial<J: Job + ?Sized>(partial: Partial) -> J::Partial {
    partial.map(|partial| *(partial as Box<dyn Any>).downcast().expect(OWN)).unwrap_or_default()
}

/// An error of the runner, or a job's own with its text.
pub(super) enum Fault {
    Runner(Error),
    Job(Box<dyn Any + Send>, String),
}

impl Fault {
    pub(super) fn of(error: impl fmt::Display + Any + Send) -> Self {
        let text = error.to_string();
        Self::Job(Box::new(error), text)
    }

    pub(super) fn typed<E: From<Error> + Any>(self) -> E {
        match self {
            Self::Runner(error) => error.into(),
            Self::Job(error, _) => *error.downcast().expect(OWN),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Runner(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Runner(error) => error.fmt(f),
            Self::Job(_, text) => f.write_str(text),
        }
    }
}

/// The methods of [`Job`] that need no run.
pub(super) trait AnyJob: Sync {
    fn name(&self) -> &str;
    fn revision(&self) -> u64;
    fn fingerprint(&self) -> Fallible<Digest>;
    fn shape(&self) -> JobShape;
    fn keeps_items(&self, state: &State) -> bool;
    fn worker(&self, device: &Device) -> Fallible<Box<dyn AnyWorker + '_>>;
    fn merge(&self, earlier: &mut Partial, later: Partial);
    fn unpack_state(&self, bytes: &[u8]) -> Result<Box<State>, Error>;
    fn unpack_partial(&self, bytes: &[u8]) -> Result<Box<dyn Packable>, Error>;
}

impl<J: Job + ?Sized> AnyJob for &J {
    fn name(&self) -> &str {
        J::name(self)
    }

    fn revision(&self) -> u64 {
        J::revision(self)
    }

    fn fingerprint(&self) -> Fallible<Digest> {
        J::fingerprint(self).map_err(Fault::of)
    }

    fn shape(&self) -> JobShape {
        J::shape(self)
    }

    fn keeps_items(&self, state: &State) -> bool {
        J::keeps_items(self, typed(state))
    }

    fn worker(&self, device: &Device) -> Fallible<Box<dyn AnyWorker + '_>> {
        Ok(Box::new(J::worker(self, device).map_err(Fault::of)?))
    }

    fn merge(&self, earlier: &mut Partial, later: Partial) {
        let earlier: &mut dyn Any = &mut **earlier.get_or_insert_with(|| Box::new(J::Partial::default()));
        J::merge(self, earlier.downcast_mut().expect(OWN), typed_partial::<J>(later));
    }

    fn unpack_state(&self, bytes: &[u8]) -> Result<Box<State>, Error> {
        Ok(Box::new(unpack::<J::State>(bytes)?))
    }

    fn unpack_partial(&self, bytes: &[u8]) -> Result<Box<dyn Packable>, Error> {
        Ok(Box::new(unpack::<J::Partial>(bytes)?))
    }
}

/// The methods of [`Worker`].
pub(super) trait AnyWorker: Send {
    fn least_batch(&self) -> u64;
    fn share(&mut self);
    fn run(&mut self, state: &State, items: Range<u64>) -> Fallible<()>;
    fn collect(&mut self) -> Fallible<Partial>;
    fn run_rounds(&mut self, state: &mut State, most: u64) -> Fallible<u64>;
    fn flush(&mut self, state: &mut State) -> Fallible<()>;
}

impl<J: Job + ?Sized> AnyWorker for Box<dyn Worker<J> + '_> {
    fn least_batch(&self) -> u64 {
        Worker::least_batch(&**self)
    }

    fn share(&mut self) {
        Worker::share(&mut **self);
    }

    fn run(&mut self, state: &State, items: Range<u64>) -> Fallible<()> {
        Worker::run(&mut **self, typed(state), items).map_err(Fault::of)
    }

    fn collect(&mut self) -> Fallible<Partial> {
        Ok(Some(Box::new(Worker::collect(&mut **self).map_err(Fault::of)?)))
    }

    fn run_rounds(&mut self, state: &mut State, most: u64) -> Fallible<u64> {
        Worker::run_rounds(&mut **self, <dyn Any>::downcast_mut(state).expect(OWN), most).map_err(Fault::of)
    }

    fn flush(&mut self, state: &mut State) -> Fallible<()> {
        Worker::flush(&mut **self, <dyn Any>::downcast_mut(state).expect(OWN)).map_err(Fault::of)
    }
}
