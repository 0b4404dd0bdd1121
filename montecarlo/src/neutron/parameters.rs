//! The numbers of an instrument, on their way into its kernel and its fingerprint.

use crate::Result;
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher};
use astragal_kernel::{Float, Tracer, Val};
use std::cell::{Cell, RefCell};
use std::sync::Arc;

const OVERFLOW: &str = "further parameters";

/// The first are a kernel's parameters, which cost nothing to read. A long instrument has more than fit, and the rest
/// go into an array.
pub(super) struct Parameters<'s> {
    pub k: &'s Tracer,
    room: usize,
    used: Cell<usize>,
    array: RefCell<Vec<f64>>,
    hasher: RefCell<Hasher>,
}

impl<'s> Parameters<'s> {
    pub(super) fn new(k: &'s Tracer, monitors: usize) -> Self {
        // A launch has some 480 words, of which a monitor's tallies take 8. Values derived from parameters need theirs.
        let room = (480 - 8 * monitors) / 3;
        Self { k, room, used: Cell::new(0), array: RefCell::default(), hasher: RefCell::new(Hasher::new()) }
    }

    pub(super) fn number<F: Float>(&self, value: f64) -> Val<F> {
        let index = self.used.replace(self.used.get() + 1);
        if index >= self.room {
            return self.load(Val::new(self.store(value)));
        }
        self.hasher.borrow_mut().float(value);
        self.k.bind_float(&format!("parameter {index}"), value)
    }

    /// Puts a number into the array, just after the one before, and gives its place.
    pub(super) fn store(&self, value: f64) -> u32 {
        self.hasher.borrow_mut().float(value);
        let mut array = self.array.borrow_mut();
        array.push(value);
        array.len() as u32 - 1
    }

    pub(super) fn load<F: Float>(&self, place: Val<u32>) -> Val<F> {
        self.k.array::<f64, 1>(OVERFLOW).get([place]).cast()
    }

    /// Adds to the fingerprint what the numbers do not tell.
    pub(super) fn identify(&self, identity: &str) {
        self.hasher.borrow_mut().bytes(identity);
    }

    /// Supplies the array, and gives the fingerprint.
    pub(super) fn finish(self) -> Result<Digest> {
        if let rest @ [_, ..] = &self.array.borrow()[..] {
            self.k.bind_array::<f64, 1>(OVERFLOW, &Arc::new(Buffer::from_slice(&Device::cpu(), rest)?));
        }
        Ok(self.hasher.borrow().finish())
    }
}
