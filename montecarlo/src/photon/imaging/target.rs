//! A plane across z with a picture on it.

use super::camera::pixel_at;
use crate::Result;
use crate::photon::medium::{require, require_lengths, require_size};
use astragal_gpu_runtime::{Buffer, Device, Hasher};
use astragal_kernel::{Float, Tracer, Val, Vec3};
use astragal_rng::{Random, Stream};
use ndarray::Array2;
use std::sync::Arc;

const MOST_PIXELS: usize = 1 << 25;

/// A picture in a plane across z. It is the same from both sides.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    /// The picture's centre, in cm.
    pub position: [f64; 3],
    /// The side of a pixel, in cm.
    pub pixel_size: f64,
    /// The target's pattern: up to 2^25 pixels, indexed by y and then x.
    pub mask: Mask,
}

/// What the pixels of a [`Target`] do.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Mask {
    /// A stencil. A photon hits it whenever it reaches one of its pixels, opaque or not.
    Absorbing {
        /// The pixels that absorb.
        opaque: Array2<bool>,
        /// Whether the plane around the pixels absorbs.
        surround: bool,
    },
    /// A photon hits it at a pixel that is not clear. The plane around the pixels is clear.
    Reflecting {
        /// The kind of each pixel.
        pixels: Array2<Pixel>,
        /// The probability that a photon survives a hit.
        albedo: f64,
    },
}

/// A pixel of a reflecting target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pixel {
    /// Light goes through.
    Clear,
    /// Light goes back, by the cosine law.
    Lambertian,
    /// Light goes back as from a mirror.
    Mirror,
}

/// What the target does to a photon.
pub(super) struct TargetHit<F> {
    pub is_hit: Val<bool>,
    pub is_absorbed: Val<bool>,
    pub is_reflected: Val<bool>,
    pub direction: Vec3<F>,
}

impl Target {
    fn shape(&self) -> (usize, usize) {
        match &self.mask {
            Mask::Absorbing { opaque, .. } => opaque.dim(),
            Mask::Reflecting { pixels, .. } => pixels.dim(),
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        require_lengths("a coordinate", &self.position)?;
        require_size("the size of a pixel", self.pixel_size)?;
        if let Mask::Reflecting { albedo, .. } = self.mask {
            require((0.0..=1.0).contains(&albedo), "the albedo", albedo, "from 0 to 1")?;
        }
        match self.shape() {
            (rows, columns) if (1..=MOST_PIXELS).contains(&(rows * columns)) => Ok(()),
            (rows, columns) => {
                Err(format!("the mask must have 1 to {MOST_PIXELS} pixels, not {rows} x {columns}"))
            }
        }
    }

    fn bytes(&self) -> Vec<u8> {
        match &self.mask {
            Mask::Absorbing { opaque, .. } => opaque.iter().map(|&opaque| opaque.into()).collect(),
            Mask::Reflecting { pixels, .. } => pixels.iter().map(|&pixel| pixel as u8).collect(),
        }
    }

    pub(super) fn buffer(&self) -> Result<Arc<Buffer<u8>>> {
        Ok(Arc::new(Buffer::from_slice(&Device::cpu(), &self.bytes())?))
    }

    /// `offset` is from the picture's centre.
    pub(super) fn meet<F: Float>(
        &self,
        k: &Tracer,
        buffer: &Arc<Buffer<u8>>,
        offset: Vec3<F>,
        direction: Vec3<F>,
        rng: &Stream,
    ) -> TargetHit<F> {
        let (is_within, pixel) = pixel_at(k, "mask", self.shape(), self.pixel_size, [offset.x, offset.y]);
        let pixel = k.bind_array::<u8, 1>("mask", buffer).get([pixel]);
        match self.mask {
            Mask::Absorbing { surround, .. } => {
                let is_absorbed = is_within.select(pixel.ne(0), k.bind("surround", surround));
                TargetHit { is_hit: is_within, is_absorbed, is_reflected: Val::new(false), direction }
            }
            Mask::Reflecting { albedo, .. } => {
                let is_hit = is_within & pixel.ne(Pixel::Clear as u32);
                let mirrored = Vec3::new(direction.x, direction.y, -direction.z);
                let diffuse = || {
                    let (square, (x, y)) = (rng.uniform_open::<F>(), rng.unit_circle::<F>());
                    let (sine, cosine) = (square.sqrt(), (1.0 - square).sqrt());
                    Vec3::new(sine * x, sine * y, direction.z.gt(0.0).select(-cosine, cosine))
                };
                let reflect = || {
                    let is_absorbed = rng.uniform::<F>().ge(k.bind_float::<F>("albedo", albedo));
                    (is_absorbed, pixel.eq(Pixel::Mirror as u32).choose(|| mirrored, diffuse))
                };
                let (is_absorbed, direction) = is_hit.choose(reflect, || (Val::new(false), direction));
                TargetHit { is_hit, is_absorbed, is_reflected: is_hit, direction }
            }
        }
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        let (name, number) = match self.mask {
            Mask::Absorbing { surround, .. } => ("absorbing", surround.into()),
            Mask::Reflecting { albedo, .. } => ("reflecting", albedo),
        };
        hasher.bytes(name).integer(self.shape().0 as u64).bytes(self.bytes());
        self.position
            .into_iter()
            .chain([self.pixel_size, number])
            .for_each(|number| _ = hasher.float(number));
    }
}
