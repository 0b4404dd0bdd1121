//! Queues of work that overlap with each other and with the host.

use crate::cuda::{Marker, Queue};
use crate::memory::Storage;
use crate::{Buffer, Element, Error, PinnedBuffer, Result};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

/// An ordered queue of copies and launches, from [`Device::stream`](crate::Device::stream) or
/// [`Device::new_stream`](crate::Device::new_stream).
///
/// On a GPU the calls return at once, and different streams overlap. A buffer that moves from one
/// stream to another brings its order along: reads wait for the last write, and writes for all earlier
/// uses. On the CPU each call does its work before it returns.
#[derive(Clone)]
pub struct Stream {
    pub(crate) queue: Option<Arc<Queue>>,
}

impl Stream {
    /// Waits for all work in this stream, and reports any failure of it.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.as_ref().map_or(Ok(()), |queue| queue.synchronize())
    }

    /// An event that is reached when the work enqueued so far is done.
    pub fn record(&self) -> Result<Event> {
        Ok(Event(match &self.queue {
            Some(queue) => Moment::Gpu(queue.mark(true)?),
            None => Moment::Host(Instant::now()),
        }))
    }

    /// Holds later work in this stream back until `event` is reached.
    pub fn wait(&self, event: &Event) -> Result<()> {
        match (&self.queue, &event.0) {
            (Some(queue), Moment::Gpu(marker)) => queue.wait_for(marker),
            _ => event.synchronize(),
        }
    }

    /// Starts a copy from the host into a buffer of the same length.
    pub fn upload<T: Element>(&self, source: &mut PinnedBuffer<T>, target: &mut Buffer<T>) -> Result<()> {
        same_length(source.len(), target.len())?;
        match (&self.queue, &mut target.storage) {
            (Some(queue), Storage::Gpu(memory)) => source.lend(queue, |bytes| {
                // SAFETY: `lend` keeps the host memory alive and untouched until the queue is done with it.
                unsafe { memory.upload(queue, 0, bytes) }
            }),
            _ => target.write(0, source.contents()?),
        }
    }

    /// Starts a copy from a buffer into host memory of the same length.
    pub fn download<T: Element>(&self, source: &Buffer<T>, target: &mut PinnedBuffer<T>) -> Result<()> {
        same_length(source.len(), target.len())?;
        match (&self.queue, &source.storage) {
            (Some(queue), Storage::Gpu(memory)) => target.lend(queue, |bytes| {
                // SAFETY: `lend` keeps the host memory alive and untouched until the queue is done with it.
                unsafe { memory.download(queue, 0, bytes) }
            }),
            _ => source.read_into(0, target.contents()?),
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("gpu", &self.queue.as_ref().map(|queue| queue.context.ordinal))
            .finish()
    }
}

fn same_length(source: usize, target: usize) -> Result<()> {
    match source == target {
        true => Ok(()),
        false => Err(Error::Invalid(format!("cannot copy {source} elements into {target}"))),
    }
}

/// A point in a [`Stream`], to wait for or to time.
pub struct Event(Moment);

enum Moment {
    Host(Instant),
    Gpu(Marker),
}

impl Event {
    /// Whether the stream has got this far. It does not wait.
    pub fn is_reached(&self) -> Result<bool> {
        match &self.0 {
            Moment::Host(_) => Ok(true),
            Moment::Gpu(marker) => marker.is_reached(),
        }
    }

    /// Waits until the stream has got this far.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Moment::Host(_) => Ok(()),
            Moment::Gpu(marker) => marker.synchronize(),
        }
    }

    /// Waits for both events of one device, and gives the time between them by that device's clock.
    /// It is negative if this event came first.
    pub fn seconds_since(&self, earlier: &Self) -> Result<f64> {
        match (&self.0, &earlier.0) {
            (Moment::Host(end), Moment::Host(start)) => {
                Ok((*end - *start).as_secs_f64() - (*start - *end).as_secs_f64())
            }
            (Moment::Gpu(end), Moment::Gpu(start)) => end.seconds_since(start),
            _ => Err(Error::Invalid("the events are from different devices".into())),
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
