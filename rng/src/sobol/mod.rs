//! Scrambled Sobol points.

mod directions;

use crate::error::require;
use crate::random::{draw, half_to_the};
use crate::{Key, Random, Result, Stream};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Array, Float, Kernel, Mode, Stored, Traced, Tracer, Val, Var};
use directions::{MOST_DIMENSIONS, PART_BITS, PARTS};
use std::sync::Arc;

/// Sobol's sequence of 2^32 points in the open unit cube, with the direction numbers of Joe and Kuo (2008), scrambled
/// at random by a hash that stands for Owen's nested permutations (Burley 2020).
///
/// Each point alone is uniform. Together they are far more even than independent ones: the first 2^m have one in each
/// of 2^m equal slices of any axis. So take a power of two of them, and get errors from several seeds.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_rng::Sobol;
///
/// let points = Sobol::new(2)?.sample::<f64>(&Device::auto().0, Seed::new(1), 4096)?.to_vec()?;
/// let mean = points.chunks(2).map(|point| point[0] * point[1]).sum::<f64>() / 4096.0;
/// assert!((mean - 0.25).abs() < 2e-5); // independent points would miss by 3e-3
/// # Ok::<(), astragal_rng::Error>(())
/// ```
///
/// # Precision
///
/// A coordinate is the middle of one of 2^23 equal slices in `f32`, and of 2^32 in `f64`.
#[derive(Debug, Clone)]
pub struct Sobol {
    dimensions: usize,
    table: Arc<Buffer<u32>>,
}

impl Sobol {
    /// The sequence in 1 to 1,024 dimensions. The coordinates do not depend on how many follow.
    pub fn new(dimensions: usize) -> Result<Self> {
        require!(
            (1..=MOST_DIMENSIONS).contains(&dimensions),
            "Sobol points have 1 to {MOST_DIMENSIONS} dimensions, not {dimensions}"
        );
        let mut table = Buffer::zeros(&Device::cpu(), &[(dimensions * PARTS as usize) << PART_BITS])?;
        directions::fill_table(table.as_mut_slice().unwrap_or_default());
        Ok(Self { dimensions, table: Arc::new(table) })
    }

    /// The array to supply to a kernel that opens a [`SobolPoint`]. It is on the CPU; a copy on a GPU serves as well.
    pub fn table(&self) -> Arc<Buffer<u32>> {
        self.table.clone()
    }

    /// The first points, in shape `[points, dimensions]`.
    pub fn sample<F: Float + Stored>(&self, device: &Device, seed: Seed, points: usize) -> Result<Buffer<F>> {
        check_count(0, points)?;
        let mut buffer = Buffer::zeros(device, &[points, self.dimensions])?;
        self.fill(&mut buffer, seed, 0).map(|()| buffer)
    }

    /// Overwrites an array of shape `[points, dimensions]` with the points from number `first` on.
    pub fn fill<F: Float + Stored>(&self, buffer: &mut Buffer<F>, seed: Seed, first: u64) -> Result<()> {
        let (shape, device) = (buffer.shape().to_vec(), buffer.device().clone());
        require!(
            shape.len() == 2 && shape[1] == self.dimensions,
            "the shape must be [points, {}], not {shape:?}",
            self.dimensions
        );
        check_count(first, shape[0])?;
        let kernel = Kernel::trace("sobol", |k| {
            let point = SobolPoint::open(k, "sobol", 0, k.param::<u32>("first") + k.item().cast::<u32>());
            let row = k.rows::<F>("points");
            k.for_range(0, row.width(), |axis| row.set(axis, point.next::<F>()));
        })?;
        let job =
            kernel.job(seed, 0..shape[0] as u64).param("first", first as u32).array("sobol", self.table());
        job.round(0).rows("points", buffer).solve(&device)?;
        Ok(())
    }
}

fn check_count(first: u64, points: usize) -> Result<()> {
    require!(
        first.saturating_add(points as u64) <= 1 << 32,
        "there are 2^32 Sobol points, so not {points} from {first} on"
    );
    Ok(())
}

/// One point of [`Sobol`]'s sequence in a kernel, which gives its coordinates in turn.
#[derive(Debug, Clone, Copy)]
pub struct SobolPoint {
    table: Array<u32, 1>,
    /// For each part of the index, its entry among those of one dimension.
    entries: [Val<u32>; PARTS as usize],
    dimension: Var<Val<u32>>,
    scrambles: Stream,
}

impl SobolPoint {
    /// Point `index` of one of many independent scramblings. The job supplies the [table](Sobol::table) as the array
    /// `name`, which is also the purpose of the random draws.
    #[track_caller]
    pub fn open(k: &Tracer, name: &str, scrambling: impl Into<Val<u32>>, index: impl Into<Val<u32>>) -> Self {
        let index = index.into();
        let gray_code = index ^ (index >> 1);
        let entry = |part: usize| {
            ((gray_code >> (part as u32 * PART_BITS)) & ((1 << PART_BITS) - 1)) | ((part as u32) << PART_BITS)
        };
        Self {
            table: k.array(name),
            entries: std::array::from_fn(entry),
            dimension: k.var(0u32),
            scrambles: Stream::new(k, Key::open(k, name), Val::ZERO, scrambling.into()),
        }
    }

    /// The next coordinate. One more than the table has dimensions is an error that names the item.
    #[track_caller]
    pub fn next<F: Float>(&self) -> Val<F> {
        type M = Traced;
        draw!("sobol", {
            let dimension = self.dimension.get();
            self.dimension.set(dimension + 1);
            let [low, middle, high] =
                self.entries.map(|entry| self.table.get([entry + dimension * (PARTS << PART_BITS)]));
            let digits = scramble(low ^ middle ^ high, self.scrambles.next_u32(), self.scrambles.next_u32())
                .reverse_bits();
            let bits = (F::PRECISION - 1).min(32);
            (digits >> (32 - bits)).cast::<F>().mul_add(half_to_the(bits), half_to_the(bits + 1))
        })
    }
}

/// A bijection in which each bit is flipped by a hash of those below it. The multipliers are Vegdahl's (2021).
fn scramble(mut digits: Val<u32>, offset: Val<u32>, factor: Val<u32>) -> Val<u32> {
    digits ^= digits * 0x3d20_adeau32;
    digits = (digits + offset) * (factor | 1);
    digits ^= digits * 0x0552_6c56u32;
    digits ^ (digits * 0x53a2_2864u32)
}
