//! A recipe compiled for both kinds of device: natively, and into `fill.cu`.

use super::blocks::{self, STRIDE};
use super::recipes::{Bits, MOST_BLOCKS, Recipe, Words};
use crate::samplers::MOST_ATTEMPTS;
use crate::{Key, Result};
use astragal_kernel::{Function, Mode, Native, Simd, Traced, Val};
use bytemuck::Pod;
use std::sync::OnceLock;

/// Groups that the CPU attempts together.
const BATCH: usize = 512;

/// What a fill needs beside its output.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub key: Key<Native>,
    pub constants: &'a [u64],
    pub table: &'a [[u32; 2]],
}

pub(super) struct Engine {
    /// The values in a group.
    pub group: usize,
    /// Fills whole groups, from the given one on. The bytes are aligned as the values are.
    pub on_cpu: fn(Order<'_>, u64, &mut [u8]),
    trace: fn() -> Result<String>,
    cuda: OnceLock<Result<String>>,
}

impl Engine {
    /// `W` is the unsigned integer of the values' size.
    pub(super) const fn new<W: Word, R: Recipe<C, N>, const C: usize, const N: usize>() -> Self {
        Self { group: N, on_cpu: on_cpu::<W, R, C, N>, trace: trace::<W, R, C, N>, cuda: OnceLock::new() }
    }

    pub(super) fn cuda(&self) -> Result<&str> {
        self.cuda.get_or_init(self.trace).as_deref().map_err(Clone::clone)
    }
}

pub(super) trait Word: Pod {
    fn low_bits(bits: u64) -> Self;
}

macro_rules! words {
    ($($type:ty)*) => {$(
        impl Word for $type {
            #[inline(always)]
            fn low_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
words!(u8 u32 u64);

#[inline(always)]
fn attempt<M: Mode, R: Recipe<C, N>, const C: usize, const N: usize>(
    words: &Words<M>,
    constants: [Bits<M>; C],
) -> ([Bits<M>; N], Val<bool, M>) {
    let mut values = [Val::ZERO; N];
    let accepted = R::attempt(words, constants, &mut values);
    (values, accepted)
}

/// The words of an attempt at each of some groups.
#[repr(align(64))]
struct Batch([[u32; BATCH]; 4 * MOST_BLOCKS]);

impl Batch {
    /// Gives the number of groups in whole strides, since whole vectors are faster than a remainder.
    fn generate(
        &mut self,
        key: Key<Native>,
        groups: &[u64; BATCH],
        count: usize,
        attempt: u32,
        blocks: usize,
    ) -> usize {
        let (groups, simd) = (&groups[..count.next_multiple_of(STRIDE)], Simd::best());
        for (block, words) in (0..).zip(self.0.as_chunks_mut::<4>().0).take(blocks) {
            blocks::generate(
                simd,
                key,
                groups,
                [attempt, block],
                words.each_mut().map(|words| &mut words[..]),
            );
        }
        groups.len()
    }

    #[inline(always)]
    fn words(&self, slot: usize) -> Words<Native> {
        macro_rules! words {
            ($($word:literal)*) => { Words::new([$(Val::native(self.0[$word][slot])),*]) };
        }
        words!(0 1 2 3 4 5 6 7 8 9 10 11)
    }
}

fn on_cpu<W: Word, R: Recipe<C, N>, const C: usize, const N: usize>(
    order: Order<'_>,
    first: u64,
    bytes: &mut [u8],
) {
    let groups = bytemuck::cast_slice_mut::<u8, W>(bytes).as_chunks_mut::<N>().0;
    Native::accelerated(
        #[inline(always)]
        move || {
            let (key, table) = (order.key, order.table);
            let constants: [Bits<Native>; C] =
                std::array::from_fn(|index| Val::native(order.constants[index]));
            let (mut batch, mut open) = (Batch([[0; BATCH]; 4 * MOST_BLOCKS]), [0; BATCH]);
            let (mut values, mut accepted) = ([[W::zeroed(); N]; BATCH], [0u32; BATCH]);
            let trial = batch.words(0);
            attempt::<Native, R, C, N>(&trial, constants);

            for (first, groups) in
                (0..).map(|number| first + number * BATCH as u64).zip(groups.chunks_mut(BATCH))
            {
                open.iter_mut()
                    .enumerate()
                    .for_each(|(offset, group)| *group = first.wrapping_add(offset as u64));
                let mut count = groups.len();
                for number in 0..MOST_ATTEMPTS {
                    let padded = batch.generate(key, &open, count, number, trial.blocks_taken()).min(BATCH);
                    // The first attempt at a whole batch goes straight to its place.
                    let in_place = number == 0 && padded == count;
                    let (target, mut all) =
                        (if in_place { &mut groups[..padded] } else { &mut values[..padded] }, 1);
                    for slot in 0..padded {
                        let (group, verdict) = attempt::<Native, R, C, N>(&batch.words(slot), constants);
                        for index in 0..N {
                            target[slot][index] = W::low_bits(R::finish(group[index].get(), table));
                        }
                        if const { R::REJECTS } {
                            accepted[slot] = verdict.get().into();
                            all &= accepted[slot];
                        }
                    }
                    match number {
                        _ if in_place => {}
                        0 => groups.copy_from_slice(&values[..count]),
                        _ => open[..count]
                            .iter()
                            .zip(&values)
                            .for_each(|(group, values)| groups[(group - first) as usize] = *values),
                    }
                    for slot in 0..std::mem::take(&mut count) * (1 - all as usize) {
                        open[count] = open[slot];
                        count += 1 - accepted[slot] as usize;
                    }
                    if count == 0 {
                        break;
                    }
                }
            }
        },
    );
}

fn trace<W: Word, R: Recipe<C, N>, const C: usize, const N: usize>() -> Result<String> {
    let function =
        Function::trace("make_group", |k, (key, group, constants): (_, Val<u64>, [Bits<Traced>; C])| {
            let attempt = |number: Val<u32>| {
                attempt::<Traced, R, C, N>(&Words::of(Key::from_words(key), group, number), constants)
            };
            if !R::REJECTS {
                return attempt(Val::ZERO).0;
            }
            let values = k.var([Val::ZERO; N]);
            k.for_range(0, MOST_ATTEMPTS, |number| {
                let (group, accepted) = attempt(number);
                values.set(group);
                k.when(accepted, || k.break_loop());
            });
            values.get()
        })?;
    let list =
        |name: &str, count| (0..count).map(|index| format!("{name}[{index}]")).collect::<Vec<_>>().join(", ");
    let (constants, values, bytes) = (list("constants.bits", C), list("values", N), N * size_of::<W>());
    let call = match N {
        1 => format!("{values} = make_group(key_low, key_high, group, {constants})"),
        _ => format!("make_group(key_low, key_high, group, {constants}, {values})"),
    };
    Ok(format!(
        "{}\ntypedef astragal::u{} Word;\nconst int CONSTANTS = {C}, GROUP = {N}, ALIGNMENT = {};\n\
         const bool REJECTS = {}, USES_TABLE = {};\n#define MAKE_GROUP {call}\n{}",
        function.cuda(),
        8 * size_of::<W>(),
        1 << bytes.trailing_zeros().min(4),
        R::REJECTS,
        R::USES_TABLE,
        include_str!("fill.cu"),
    ))
}
