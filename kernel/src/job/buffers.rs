//! Buffers of any element type, behind one interface.

use crate::Stored;
use astragal_gpu_runtime::{Arg, Buffer, Device, Hasher, Result};
use std::borrow::Borrow;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

/// A [`Buffer`] that a job can keep: the buffer itself, a reference to it, or an [`Arc`] of it.
pub trait AsBuffer<T: Stored>: Steady + Borrow<Buffer<T>> + Send + Sync {}

/// A buffer's shape is checked once and its memory used many times, so each borrow must give the same buffer.
#[allow(unreachable_pub, reason = "seals `AsBuffer`")]
pub trait Steady {}

macro_rules! holders {
    ($($holder:ty),*) => {$(
        impl<T: Stored> Steady for $holder {}
        impl<T: Stored> AsBuffer<T> for $holder {}
    )*};
}
holders!(Buffer<T>, &Buffer<T>, Arc<Buffer<T>>);

pub(super) enum Argument<'a> {
    Array(Arc<dyn Data + 'a>),
    /// A job is shared, so whoever runs it takes turns at the rows.
    Rows(Box<Mutex<dyn RowData + 'a>>),
}

/// A buffer as a back end sees it during one call.
pub(crate) enum View<'a> {
    Array(&'a dyn Data),
    Rows(&'a mut dyn RowData),
}

impl View<'_> {
    pub(super) fn data(&self) -> &dyn Data {
        match self {
            Self::Array(data) => *data,
            Self::Rows(data) => &**data,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Description {
    pub element: &'static str,
    pub shape: Vec<usize>,
    pub device: Device,
}

pub(crate) trait Data: Send + Sync {
    fn describe(&self) -> Description;
    /// The contents of a CPU buffer; nothing for a GPU's.
    fn bytes(&self) -> &[u8];
    fn arg(&self) -> Arg<'_>;
    fn copy_to(&self, device: &Device) -> Result<Box<dyn Data>>;
    fn hash(&self, hasher: &mut Hasher) -> Result<()>;
}

pub(crate) trait RowData: Data {
    fn bytes_mut(&mut self) -> &mut [u8];
    fn arg_mut(&mut self) -> Arg<'_>;
}

/// A buffer, and whether it keeps its copies on GPUs.
pub(super) struct Holder<T, B>(B, bool, PhantomData<T>);

impl<T: Stored, B: Borrow<Buffer<T>>> Holder<T, B> {
    pub(super) fn new(buffer: B) -> Self {
        Self(buffer, false, PhantomData)
    }

    pub(super) fn keeping_copies(self) -> Self {
        Self(self.0, true, PhantomData)
    }
}

impl<T: Stored, B: Borrow<Buffer<T>> + Send + Sync> Data for Holder<T, B> {
    fn describe(&self) -> Description {
        let buffer = self.0.borrow();
        Description { element: T::ELEMENT, shape: buffer.shape().to_vec(), device: buffer.device().clone() }
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.0.borrow().as_slice().unwrap_or_default())
    }

    fn arg(&self) -> Arg<'_> {
        self.0.borrow().into()
    }

    fn copy_to(&self, device: &Device) -> Result<Box<dyn Data>> {
        let Self(buffer, keeps_copies, _) = self;
        let copy = if *keeps_copies {
            buffer.borrow().kept_copy(device)?
        } else {
            buffer.borrow().to_device(device)?.into()
        };
        Ok(Box::new(Holder::<T, _>::new(copy)))
    }

    fn hash(&self, hasher: &mut Hasher) -> Result<()> {
        let buffer = self.0.borrow();
        buffer.shape().iter().for_each(|&extent| _ = hasher.integer(extent as u64));
        match buffer.device().is_gpu() {
            true => hasher.bytes(bytemuck::cast_slice(&buffer.to_vec()?)),
            false => hasher.bytes(self.bytes()),
        };
        Ok(())
    }
}

impl<T: Stored> RowData for Holder<T, &mut Buffer<T>> {
    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.0.as_mut_slice().unwrap_or_default())
    }

    fn arg_mut(&mut self) -> Arg<'_> {
        (&mut *self.0).into()
    }
}
