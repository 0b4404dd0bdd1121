//! What a problem keeps from one solve for the next.

use super::Session;
use crate::{Note, Result};
use std::any::Any;
use std::cell::RefCell;
use std::panic::Location;
use std::sync::{Arc, Weak};

type Shared = dyn Any + Send + Sync;

/// Stands for a kept value in the key of another that is made from it.
#[derive(Clone)]
pub(crate) struct Identity(Weak<Shared>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

pub(crate) fn identity<T: Any + Send + Sync>(value: &Arc<T>) -> Identity {
    Identity(Arc::<T>::downgrade(value))
}

struct Entry {
    /// The line that asked for the value.
    place: &'static Location<'static>,
    key: Box<dyn Any + Send>,
    value: Arc<Shared>,
    /// What was said when the value was made. It holds whenever the value is used.
    notes: Vec<Note>,
    is_used: bool,
}

#[derive(Default)]
pub(crate) struct Memory(RefCell<Vec<Entry>>);

impl Memory {
    /// Drops the values that no solve has asked for since the last call.
    pub(crate) fn forget_unused(&self) {
        self.0.borrow_mut().retain_mut(|entry| std::mem::take(&mut entry.is_used));
    }
}

impl Session<'_> {
    /// What `make` gives, or what it gave in the last solve at this line with an equal key. The key has to hold all that the
    /// value depends on. A problem that is solved once keeps nothing, so the caller then has the only reference.
    #[track_caller]
    pub(crate) fn keep<K: PartialEq + Any + Send, T: Any + Send + Sync>(
        &self,
        key: K,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let (place, Some(Memory(entries))) = (Location::caller(), self.memory) else {
            return make().map(Arc::new);
        };
        for entry in entries.borrow_mut().iter_mut() {
            if entry.place == place
                && entry.key.downcast_ref() == Some(&key)
                && let Ok(value) = entry.value.clone().downcast()
            {
                entry.is_used = true;
                entry.notes.iter().cloned().for_each(|note| self.add_note(note));
                return Ok(value);
            }
        }
        let said = self.notes.borrow().len();
        let (value, key) = (Arc::new(make()?), Box::new(key));
        let notes = self.notes.borrow()[said..].to_vec();
        entries.borrow_mut().push(Entry { place, key, value: value.clone(), notes, is_used: true });
        Ok(value)
    }
}
