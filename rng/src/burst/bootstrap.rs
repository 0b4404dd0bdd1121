//! Subsets of whole frames.

use crate::error::require;
use crate::{Random, Result, Stream};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Float, Kernel, Stored, Val};

/// Bootstrap subsets of T frames. Both arrays have the axes `[sample, frame]`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Bootstrap<F: Float> {
    /// How often each frame was drawn. The subset is the u frames that were drawn at all.
    pub counts: Buffer<u32>,
    /// 1/u - 1/T for a frame of the subset, and -1/T for the others. The frames summed with these weights give the
    /// subset's mean less the burst's.
    pub weights: Buffer<F>,
}

/// For each sample, draws as many frames as there are, with replacement.
pub fn bootstrap<F: Float + Stored>(
    device: &Device,
    seed: Seed,
    frames: u32,
    samples: u32,
) -> Result<Bootstrap<F>> {
    require!(frames > 0, "a burst needs at least 1 frame");
    let kernel = Kernel::trace("bootstrap", |k| {
        let (rng, counts, weights) =
            (Stream::for_item(k, "bootstrap"), k.rows::<u32>("counts"), k.rows::<F>("weights"));
        let (frames, distinct) = (counts.width(), k.var(0u32));
        k.for_range(0, frames, |_: Val<u32>| {
            let frame = rng.below(frames);
            let before = counts.get(frame);
            counts.set(frame, before + 1);
            distinct.update(|distinct| distinct + before.eq(0).cast::<u32>());
        });
        let [in_subset, in_burst] = [distinct.get(), frames].map(|count| 1.0 / count.cast::<f64>());
        k.for_range(0, frames, |frame: Val<u32>| {
            weights.set(frame, (counts.get(frame).gt(0).select(in_subset, 0.0) - in_burst).cast::<F>());
        });
    })?;
    let shape = [samples as usize, frames as usize];
    let (mut counts, mut weights) = (Buffer::zeros(device, &shape)?, Buffer::zeros(device, &shape)?);
    kernel
        .job(seed, 0..samples.into())
        .round(0)
        .rows("counts", &mut counts)
        .rows("weights", &mut weights)
        .solve(device)?;
    Ok(Bootstrap { counts, weights })
}
