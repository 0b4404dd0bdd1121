//! Spiking neurons against their closed forms and against Nengo.

mod memory;
mod nengo;
mod neurons;
mod refusals;

use astragal_gpu_runtime::Seed;
use astragal_kernel::Native;
use astragal_rng::{HostStream, Random};
use ndarray::{Array2, ArrayView1};
use rayon::prelude::*;

fn dot(a: ArrayView1<'_, f32>, b: ArrayView1<'_, f32>) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Directions that are spread evenly over the sphere.
fn unit_vectors(seed: u64, count: usize, dimensions: usize) -> Array2<f32> {
    let mut entries = vec![0f32; count * dimensions];
    entries.par_chunks_mut(dimensions).enumerate().for_each(|(row, entries)| {
        let rng = HostStream::for_item(Seed::new(seed), "vectors", row as u64);
        Native::accelerated(
            #[inline(always)]
            || entries.iter_mut().for_each(|entry| *entry = rng.normal::<f32>().get()),
        );
        let length = dot((&*entries).into(), (&*entries).into()).sqrt();
        entries.iter_mut().for_each(|entry| *entry /= length);
    });
    Array2::from_shape_vec((count, dimensions), entries).unwrap()
}

/// For each of these items, a unit vector that has this cosine with its index vector.
fn noisy_cues(index: &Array2<f32>, items: &[usize], cosine: f32) -> Array2<f32> {
    let mut cues = unit_vectors(99, items.len(), index.ncols());
    for (mut cue, &item) in cues.rows_mut().into_iter().zip(items) {
        let (key, along) = (index.row(item), dot(cue.view(), index.row(item)));
        let across = ((1.0 - cosine * cosine) / (1.0 - along * along)).sqrt();
        cue.zip_mut_with(&key, |noise, key| *noise = cosine * key + across * (*noise - along * key));
    }
    cues
}
