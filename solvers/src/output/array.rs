//! Arrays among the outputs.

use astragal_files::{NpyElement, write_npy_to};
use astragal_gpu_runtime::{Buffer, Element};
use serde::Serialize;
use std::io::{self, Write};

/// Numbers with their meaning.
#[derive(Debug)]
#[non_exhaustive]
pub struct Array {
    /// The numbers.
    pub values: Values,
    /// The standard error of each number, where those were asked for.
    pub errors: Option<Values>,
    /// The unit of the numbers, such as `1/cm²`. It is empty for pure numbers, and for those in the units of the input.
    pub unit: String,
    /// What each index means.
    pub axes: Vec<Axis>,
}

/// What one index of an [`Array`] means.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Axis {
    /// Such as `radius` or `row`.
    pub name: String,
    /// The unit of the bins' edges. It is empty without bins.
    pub unit: String,
    /// The lower edge of the first bin and the width of each, if the index counts bins.
    pub bins: Option<[f64; 2]>,
}

impl Axis {
    pub(crate) fn binned(name: &str, unit: &str, start: f64, step: f64) -> Self {
        Self { name: name.to_owned(), unit: unit.to_owned(), bins: Some([start, step]) }
    }
}

impl From<&str> for Axis {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), unit: String::new(), bins: None }
    }
}

/// A type of which outputs have arrays.
pub(crate) trait Stored: Element + NpyElement {
    fn values(buffer: Buffer<Self>) -> Values;
}

macro_rules! values {
    ($($variant:ident $type:ident),*) => {
        /// The numbers of an [`Array`] in row-major order, on the CPU or on the GPU that made them.
        #[derive(Debug)]
        pub enum Values {
            $(#[doc = concat!("Numbers of type `", stringify!($type), "`.")] $variant(Buffer<$type>),)*
        }

        impl Values {
            /// Writes the numbers in NumPy's format.
            pub fn write_npy(&self, file: &mut dyn Write) -> io::Result<()> {
                match self {
                    $(Self::$variant(buffer) => write_npy_to(file, buffer.to_array().map_err(io::Error::other)?.view()),)*
                }
            }
        }

        $(impl Stored for $type {
            fn values(buffer: Buffer<Self>) -> Values {
                Values::$variant(buffer)
            }
        })*
    };
}
values!(U8 u8, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64);
