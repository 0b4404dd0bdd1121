//! The models against closed forms and their peers, on every device.

mod instances;
mod som;
mod spiking;

use astragal_gpu_runtime::Seed;
use std::fmt::Display;

const SEED: Seed = Seed::new(7);

#[track_caller]
fn assert_refused<T>(result: Result<T, impl Display>, message: &str) {
    let error = result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.contains(message), "expected {message:?}, and got {error:?}");
}
