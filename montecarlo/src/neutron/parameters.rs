//! The numbers of an instrument, on their way into its kernel and its fingerprint.

use crate::Result;
use crate::settings::Settings;
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher};
use astragal_kernel::{Float, Val, Vec3};
use std::cell::RefCell;
use std::sync::Arc;

const OVERFLOW: &str = "further parameters";

/// The first are a kernel's parameters, which cost nothing to read. A long instrument has more than fit, and the rest
/// go into an array.
pub(super) struct Parameters<'s> {
    pub settings: &'s Settings,
    room: usize,
    values: RefCell<Vec<f64>>,
    hasher: RefCell<Hasher>,
}

impl<'s> Parameters<'s> {
    pub(super) fn new(settings: &'s Settings, monitors: usize) -> Self {
        // A launch has some 480 words, of which a monitor's tallies take 8. Values derived from parameters need theirs.
        let room = (480 - 8 * monitors) / 3;
        Self { settings, room, values: RefCell::default(), hasher: RefCell::new(Hasher::new()) }
    }

    pub(super) fn number<F: Float>(&self, value: f64) -> Val<F> {
        let index = self.values.borrow().len();
        self.values.borrow_mut().push(value);
        self.hasher.borrow_mut().float(value);
        match index.checked_sub(self.room) {
            None => self.settings.number(&format!("parameter {index}"), value),
            Some(place) => self.settings.k.array::<f64, 1>(OVERFLOW).get([Val::new(place as u32)]).cast(),
        }
    }

    pub(super) fn vector<F: Float>(&self, value: [f64; 3]) -> Vec3<F> {
        let [x, y, z] = value.map(|component| self.number::<F>(component));
        Vec3::new(x, y, z)
    }

    /// Adds to the fingerprint what the numbers do not tell.
    pub(super) fn identify(&self, identity: &str) {
        self.hasher.borrow_mut().bytes(identity);
    }

    /// Supplies the array, and gives the fingerprint.
    pub(super) fn finish(self) -> Result<Digest> {
        if let Some(rest @ [_, ..]) = self.values.borrow().get(self.room..) {
            self.settings.array::<f64, 1>(OVERFLOW, &Arc::new(Buffer::from_slice(&Device::cpu(), rest)?));
        }
        Ok(self.hasher.borrow().finish())
    }
}
