//! The two number types.

use crate::host::Host;
use astragal_gpu_runtime::Element;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// `f32` or `f64`.
pub trait Real: Element + num_traits::Float + Default + Serialize + DeserializeOwned + Sealed {}

#[allow(unreachable_pub, reason = "seals `Real`")]
pub trait Sealed: Sized + 'static {
    /// The letter in the names of BLAS.
    const LETTER: char;
    /// The float type's `cudaDataType`.
    const DATA_TYPE: i32;
    /// The CUDA source that defines `real` as this type.
    const CUDA: &'static str;

    fn from_wide(value: f64) -> Self;
    fn wide(self) -> f64;
    /// Orders magnitudes, with NaN above all. An integer, so that a maximum does not lose a NaN.
    fn magnitude_bits(self) -> u64;
    fn host() -> &'static Host<Self>;
}

macro_rules! real {
    ($type:ty, $letter:literal, $data_type:literal, $cuda:literal) => {
        impl Real for $type {}
        impl Sealed for $type {
            const LETTER: char = $letter;
            const DATA_TYPE: i32 = $data_type;
            const CUDA: &'static str = concat!("typedef ", $cuda, " real;\n");

            #[inline(always)]
            fn from_wide(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn magnitude_bits(self) -> u64 {
                self.abs().to_bits().into()
            }

            // A static, so that the routines are compiled here once and not in each crate that uses this one.
            #[inline(never)]
            fn host() -> &'static Host<Self> {
                static HOST: Host<$type> = Host::new();
                &HOST
            }
        }
    };
}
real!(f32, 'S', 0, "float");
real!(f64, 'D', 1, "double");
