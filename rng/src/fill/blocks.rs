//! Philox for many counters at once, on the CPU.
//!
//! Compilers vectorise the 32-bit form badly. Here each word has a 64-bit lane, whose upper half is ignored: a round is
//! then two widening multiplications, two shuffles and two exclusive ors.

use crate::Key;
use astragal_kernel::{Native, Simd, Val};

/// Blocks are made in multiples of this.
pub(super) const STRIDE: usize = 32;

/// Sets `words[w][i]` to word w of `key.block(items[i], sub_item, block)`. The items come in whole strides.
pub(super) fn generate(
    simd: Simd,
    key: Key<Native>,
    items: &[u64],
    [sub_item, block]: [u32; 2],
    words: [&mut [u32]; 4],
) {
    match simd {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the guard has found the instructions.
        Simd::Avx512 if is_x86_feature_detected!("avx512f") => unsafe {
            x86::avx512(key, items, [sub_item, block], words)
        },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the guard has found the instructions.
        Simd::Avx2 if is_x86_feature_detected!("avx2") => unsafe {
            x86::avx2(key, items, [sub_item, block], words)
        },
        _ => {
            let [a, b, c, d] = words;
            for (i, &item) in items.iter().enumerate() {
                [a[i], b[i], c[i], d[i]] = key.block(Val::native(item), sub_item, block).map(Val::get);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::*;
    use crate::philox::{KEY_STEPS, MULTIPLIERS};
    use bytemuck::{cast, pod_read_unaligned};
    use std::arch::x86_64::*;

    /// So many vectors go through the rounds together, which hides the multiplier's latency.
    macro_rules! philox {
        ($name:ident, $feature:literal, $vector:ty, $together:literal, $multiply:ident, $shuffle:ident, $xor:ident, $narrow:expr) => {
            #[target_feature(enable = $feature)]
            pub(super) fn $name(
                key: Key<Native>,
                items: &[u64],
                [sub_item, block]: [u32; 2],
                mut words: [&mut [u32]; 4],
            ) {
                const LANES: usize = size_of::<$vector>() / 8;
                let all = |word: u32| -> $vector { cast([word; 2 * LANES]) };
                let upper = |vector| $shuffle::<0b11_11_01_01>(vector);
                let key = key.words().map(Val::get);
                let keys: [[$vector; 2]; 10] = std::array::from_fn(|round| {
                    [0, 1].map(|i| all(key[i].wrapping_add(KEY_STEPS[i].wrapping_mul(round as u32))))
                });
                for (chunk, items) in items.as_chunks::<{ $together * LANES }>().0.iter().enumerate() {
                    let mut counters = [[all(0); 4]; $together];
                    for (counter, items) in counters.iter_mut().zip(items.as_chunks::<LANES>().0) {
                        let items: $vector = pod_read_unaligned(bytemuck::bytes_of(items));
                        *counter = [items, upper(items), all(sub_item), all(block)];
                    }
                    // After two rounds the words are back in their registers.
                    for pair in keys.as_chunks::<2>().0 {
                        for [low, high] in pair {
                            for counter in &mut counters {
                                let [a, b, c, d] = *counter;
                                let (of_a, of_c) =
                                    ($multiply(a, all(MULTIPLIERS[0])), $multiply(c, all(MULTIPLIERS[1])));
                                *counter = [
                                    $xor(upper(of_c), $xor(b, *low)),
                                    of_c,
                                    $xor(upper(of_a), $xor(d, *high)),
                                    of_a,
                                ];
                            }
                        }
                    }
                    for (word, out) in words.iter_mut().enumerate() {
                        let out =
                            out[chunk * $together * LANES..][..$together * LANES].as_chunks_mut::<LANES>().0;
                        for (out, counter) in out.iter_mut().zip(&counters) {
                            *out = cast($narrow(counter[word]));
                        }
                    }
                }
            }
        };
    }

    philox!(
        avx512,
        "avx512f",
        __m512i,
        4,
        _mm512_mul_epu32,
        _mm512_shuffle_epi32,
        _mm512_xor_si512,
        _mm512_cvtepi64_epi32
    );
    philox!(avx2, "avx2", __m256i, 2, _mm256_mul_epu32, _mm256_shuffle_epi32, _mm256_xor_si256, lower_halves);

    #[inline]
    #[target_feature(enable = "avx2")]
    fn lower_halves(vector: __m256i) -> __m128i {
        _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(vector, cast([0u32, 2, 4, 6, 0, 0, 0, 0])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_makes_the_same_blocks() {
        let key = Key::of(astragal_gpu_runtime::Seed::new(5), "test");
        let items: Vec<_> = (0..2 * STRIDE as u64).map(|i| i.wrapping_mul(0x9E37_79B9_7F4A_7C15)).collect();
        for simd in Simd::available() {
            let mut words = [[0; 2 * STRIDE]; 4];
            generate(simd, key, &items, [3, 4], words.each_mut().map(|words| &mut words[..]));
            for (i, &item) in items.iter().enumerate() {
                assert_eq!(
                    words.map(|words| words[i]),
                    key.block(Val::native(item), 3, 4).map(Val::get),
                    "{simd}"
                );
            }
        }
    }
}
