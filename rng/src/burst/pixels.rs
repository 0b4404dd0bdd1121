//! Frames chosen pixel by pixel. `burst.cu` has the GPU's twins.

use crate::error::require;
use crate::{Key, Result};
use astragal_gpu_runtime::{Arg, Buffer, Device, Element, Module, Seed};
use astragal_kernel::{Function, Mode, Native, Val};
use rayon::prelude::*;
use std::sync::LazyLock;

/// Pixels that a CPU thread takes at a time.
const STRIP: usize = 4096;

/// New images in which each pixel comes from one frame of the burst, drawn anew for each pixel and sample, and the same
/// for all images and colours.
///
/// `burst` has the axes `[frame, image, colour, y, x]`. The result has `[sample, image, colour, y, x]`, on the same device.
pub fn resample<T: Element>(burst: &Buffer<T>, seed: Seed, samples: u32) -> Result<Buffer<T>> {
    let shape = burst.shape();
    require!(
        shape.len() == 5,
        "a burst has the axes [frame, image, colour, y, x], and the shape is {shape:?}"
    );
    require!(
        u32::try_from(shape[0]).is_ok_and(|frames| frames > 0),
        "a burst needs 1 to 2^32 - 1 frames, not {}",
        shape[0]
    );
    let mut out = Buffer::zeros(burst.device(), &[&[samples as usize], &shape[1..]].concat())?;
    if out.is_empty() {
        return Ok(out);
    }
    let (device, planes) = (burst.device(), shape[1] * shape[2]);
    let draws = Draws {
        key: Key::of(seed, "resample"),
        samples,
        frames: shape[0] as u32,
        pixels: shape[3] * shape[4],
    };
    match (burst.as_slice(), out.as_mut_slice()) {
        (Some(burst), Some(out)) => draws.for_strips(device, out, |sample, start, strips| {
            let frames = draws.picks(sample, start, 0, draws.frames);
            for (plane, strip) in strips.iter_mut().enumerate() {
                for ((value, frame), pixel) in strip.iter_mut().zip(frames).zip(start..) {
                    *value = burst[(frame as usize * planes + plane) * draws.pixels + pixel];
                }
            }
        }),
        // SAFETY: these are the first parameters of `resample`, and the two buffers have the shapes that it indexes.
        _ => unsafe {
            draws.launch::<T>(
                device,
                "resample",
                vec![(&mut out).into(), burst.into(), (planes as u64).into()],
            )?
        },
    }
    Ok(out)
}

/// Masks of shape `[sample, frame, y, x]`, in which each pixel of each sample has a 1 in `chosen` of the frames, and 0
/// in the others. All such sets of frames are as likely.
pub fn masks(device: &Device, seed: Seed, shape: [usize; 4], chosen: u32) -> Result<Buffer<u8>> {
    let [samples, frames, height, width] = shape;
    require!(u32::try_from(samples.max(frames)).is_ok(), "there can be at most 2^32 - 1 samples and frames");
    require!(chosen as usize <= frames, "{chosen} frames cannot be chosen from {frames}");
    let mut out = Buffer::zeros(device, &shape)?;
    if out.is_empty() {
        return Ok(out);
    }
    let draws = Draws {
        key: Key::of(seed, "masks"),
        samples: samples as u32,
        frames: frames as u32,
        pixels: height * width,
    };
    match out.as_mut_slice() {
        // A frame is taken with the probability that the number still wanted has among those left.
        Some(out) => draws.for_strips(device, out, |sample, start, strips| {
            let mut wanted = [chosen; STRIP];
            for (frame, strip) in (0..).zip(strips) {
                let picks = draws.picks(sample, start, frame, draws.frames - frame);
                for ((taken, pick), wanted) in strip.iter_mut().zip(picks).zip(&mut wanted) {
                    *taken = u8::from(pick < *wanted);
                    *wanted -= u32::from(*taken);
                }
            }
        }),
        // SAFETY: these are the first parameters of `masks`, and the buffer has the shape that it indexes.
        None => unsafe { draws.launch::<u8>(device, "masks", vec![(&mut out).into(), chosen.into()])? },
    }
    Ok(out)
}

/// A number below `bound`, from 64 bits, so that no probability is off by more than 2^-64.
#[inline(always)]
fn pick<M: Mode>(key: Key<M>, pixel: Val<u64, M>, [sample, block, bound]: [Val<u32, M>; 3]) -> Val<u32, M> {
    let [low, high, ..] = key.block(pixel, sample, block);
    ((high.cast::<u64>() * bound.cast::<u64>() + low.mul_high(bound).cast::<u64>()) >> 32).cast()
}

fn source<T>() -> Result<String> {
    static PICK: LazyLock<astragal_kernel::Result<String>> = LazyLock::new(|| {
        let function =
            Function::trace("pick", |_, (key, pixel, rest)| pick(Key::from_words(key), pixel, rest))?;
        Ok(function.cuda().to_owned())
    });
    Ok(format!(
        "{}typedef astragal::u{} Word;\n{}",
        PICK.clone()?,
        8 * size_of::<T>(),
        include_str!("burst.cu")
    ))
}

#[derive(Clone, Copy)]
struct Draws {
    key: Key<Native>,
    samples: u32,
    frames: u32,
    pixels: usize,
}

impl Draws {
    /// A pick for each pixel of the strip from `start` on.
    fn picks(self, sample: u32, start: usize, block: u32, bound: u32) -> [u32; STRIP] {
        let (mut picks, rest) = ([0; STRIP], [sample, block, bound].map(Val::native));
        Native::accelerated(
            #[inline(always)]
            || {
                for (offset, place) in picks.iter_mut().take(self.pixels - start).enumerate() {
                    *place = pick(self.key, Val::native((start + offset) as u64), rest).get();
                }
            },
        );
        picks
    }

    /// Calls `work` in parallel with a sample, the first pixel of a strip, and that strip in each plane of the sample.
    fn for_strips<T: Send>(
        self,
        device: &Device,
        out: &mut [T],
        work: impl Fn(u32, usize, &mut [&mut [T]]) + Sync,
    ) {
        let samples = out.par_chunks_mut(out.len() / self.samples as usize).enumerate();
        device.install(|| {
            samples.for_each(|(sample, planes)| {
                let mut strips: Vec<Vec<_>> = (0..self.pixels.div_ceil(STRIP)).map(|_| Vec::new()).collect();
                for plane in planes.chunks_mut(self.pixels) {
                    strips.iter_mut().zip(plane.chunks_mut(STRIP)).for_each(|(all, strip)| all.push(strip));
                }
                strips
                    .par_iter_mut()
                    .enumerate()
                    .for_each(|(index, strips)| work(sample as u32, index * STRIP, strips));
            })
        });
    }

    /// # Safety
    /// `arguments` must be the kernel's parameters before the key, and fit these sizes.
    unsafe fn launch<T>(self, device: &Device, name: &str, mut arguments: Vec<Arg<'_>>) -> Result<()> {
        let function = Module::compile(device, &source::<T>()?)?.function(name)?;
        let [key_low, key_high] = self.key.words().map(Val::get);
        arguments.extend([key_low, key_high, self.samples, self.frames].map(Arg::from));
        arguments.push((self.pixels as u64).into());
        // SAFETY: the caller's arguments and these are the kernel's parameters.
        Ok(unsafe { function.launch(&device.stream(), function.resident(256, 0)?, &arguments) }?)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernels_compile() {
        astragal_testing::assert_compiles(&super::source::<u16>().unwrap());
    }
}
