// What `vector.h` needs of AVX2 and of AVX-512.
// GCC reads the few headers that are needed in a third of the time that it takes for all.
#if defined(__clang__) || __GNUC__ > 13
#include <immintrin.h>
#else
#define _IMMINTRIN_H_INCLUDED
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <fmaintrin.h>
#if LANES == 16
#include <avx512fintrin.h>
#include <avx512dqintrin.h>
#endif
#endif

#if LANES == 16
#define MM(name) _mm512_##name
typedef __m512i words;
typedef __m256i half_words;
// A truth value for each lane of a vector of 32-bit values, and of one of 64-bit values.
typedef __mmask16 booleanx;
typedef __mmask8 half;

#define FLOAT_TESTS(T, R, S)                                                                                \
    TEST(lt, T, R, MM(cmp_##S##_mask)(a, b, _CMP_LT_OQ)) TEST(le, T, R, MM(cmp_##S##_mask)(a, b, _CMP_LE_OQ)) \
    TEST(eq, T, R, MM(cmp_##S##_mask)(a, b, _CMP_EQ_OQ)) TEST(ne, T, R, MM(cmp_##S##_mask)(a, b, _CMP_NEQ_UQ)) \
    INLINE T choose_##T(T a, T b, R c) { return MM(mask_blend_##S)(c, b, a); }                              \
    UNARY(round_down, T, MM(roundscale_##S)(a, 9)) UNARY(round_even, T, MM(roundscale_##S)(a, 8))
#define INTEGER_TEST(name, T, R, S, CODE) TEST(name, T, R, MM(cmp_##S##_mask)((words)a, (words)b, CODE))
#define INTEGER_TESTS(T, R, S, BITS)                                                                        \
    INTEGER_TEST(eq, T, R, S, 0) INTEGER_TEST(lt, T, R, S, 1) INTEGER_TEST(le, T, R, S, 2) INTEGER_TEST(ne, T, R, S, 4) \
    INLINE T choose_##T(T a, T b, R c) { return (T)MM(mask_blend_epi##BITS)(c, (words)b, (words)a); }
FLOAT_TESTS(f32x, booleanx, ps) FLOAT_TESTS(f64x, half, pd)
INTEGER_TESTS(i32x, booleanx, epi32, 32) INTEGER_TESTS(u32x, booleanx, epu32, 32)
INTEGER_TESTS(i64x, half, epi64, 64) INTEGER_TESTS(u64x, half, epu64, 64)

UNARY(invert, booleanx, _knot_mask16(a)) BINARY(bit_and, booleanx, _kand_mask16(a, b))
BINARY(bit_or, booleanx, _kor_mask16(a, b)) BINARY(bit_xor, booleanx, _kxor_mask16(a, b))
BINARY(without, booleanx, _kandn_mask16(b, a))
INLINE u32 to_bits(booleanx a) { return a; }
INLINE booleanx from_bits(u32 bits) { return (booleanx)bits; }
INLINE booleanx join(half low, half high) { return MM(kunpackb)(high, low); }
INLINE half half_of(booleanx a, int high) { return (half)(high ? _kshiftri_mask16(a, 8) : a); }

INLINE half_words half_words_of(u32x a, int high) {
    return high ? MM(extracti64x4_epi64)((words)a, 1) : MM(castsi512_si256)((words)a);
}
INLINE u32x low_words(u64x low, u64x high) {
    const u32x even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (u32x)MM(permutex2var_epi32)((words)low, (words)even, (words)high);
}
INLINE f32x convert_f64x_f32(f64x low, f64x high) {
    return MM(insertf32x8)(MM(castps256_ps512)(MM(cvtpd_ps)(low)), MM(cvtpd_ps)(high), 1);
}
INLINE f64x convert_f32x_f64(f32x a, int high) { return MM(cvtps_pd)((__m256)half_words_of((u32x)a, high)); }
UNARY(toward_zero, f64x, MM(roundscale_pd)(a, 11))

INLINE u32x gather_u32(const void *array, u32x index, booleanx lanes) {
    return (u32x)MM(mask_i32gather_epi32)((words){0}, lanes, (words)index, array, 4);
}
INLINE u64x gather_u64(const void *array, u32x index, booleanx lanes, int high) {
    return (u64x)MM(mask_i32gather_epi64)((words){0}, half_of(lanes, high), half_words_of(index, high), array, 8);
}
BINARY(high_words, u64x, (u64x)MM(mask_shuffle_epi32)((words)b, 0x5555, (words)a, 0xf5))
INLINE u32x compress(u32x a, booleanx lanes) { return (u32x)MM(mask_compress_epi32)((words)a, lanes, (words)a); }
INLINE u32 sum_of_lanes(u32x a) { return MM(reduce_add_epi32)((words)a); }

#else
#define MM(name) _mm256_##name
#define HAS_VECTOR_MASKS
typedef __m256i words;
typedef i32x booleanx;
typedef i64x half;

#define CHOOSE(T, R, F, S) INLINE T choose_##T(T a, T b, R c) { return (T)MM(blendv_##S)((F)b, (F)a, (F)c); }
CHOOSE(i32x, booleanx, __m256, ps) CHOOSE(u32x, booleanx, __m256, ps) CHOOSE(f32x, booleanx, __m256, ps)
CHOOSE(i64x, half, __m256d, pd) CHOOSE(u64x, half, __m256d, pd) CHOOSE(f64x, half, __m256d, pd)
UNARY(round_down, f32x, MM(round_ps)(a, 9)) UNARY(round_even, f32x, MM(round_ps)(a, 8))
UNARY(round_down, f64x, MM(round_pd)(a, 9)) UNARY(round_even, f64x, MM(round_pd)(a, 8))
UNARY(toward_zero, f64x, MM(round_pd)(a, 11))
INLINE u32 to_bits(booleanx a) { return MM(movemask_ps)((__m256)a); }

INLINE __m128i half_words_of(u32x a, int high) {
    return high ? MM(extracti128_si256)((words)a, 1) : MM(castsi256_si128)((words)a);
}
INLINE u32x low_words(u64x low, u64x high) {
    return (u32x)MM(permute4x64_epi64)((words)MM(shuffle_ps)((__m256)low, (__m256)high, 0x88), 0xd8);
}
INLINE half half_of(booleanx a, int high) { return (half)MM(cvtepi32_epi64)(half_words_of((u32x)a, high)); }
INLINE f32x convert_f64x_f32(f64x low, f64x high) {
    return MM(insertf128_ps)(MM(castps128_ps256)(MM(cvtpd_ps)(low)), MM(cvtpd_ps)(high), 1);
}
INLINE f64x convert_f32x_f64(f32x a, int high) { return MM(cvtps_pd)((__m128)half_words_of((u32x)a, high)); }

INLINE u32x gather_u32(const void *array, u32x index, booleanx lanes) {
    return (u32x)MM(mask_i32gather_epi32)((words){0}, array, (words)index, (words)lanes, 4);
}
INLINE u64x gather_u64(const void *array, u32x index, booleanx lanes, int high) {
    return (u64x)MM(mask_i32gather_epi64)((words){0}, array, half_words_of(index, high), (words)half_of(lanes, high), 8);
}
BINARY(high_words, u64x, (u64x)MM(blend_epi32)(MM(shuffle_epi32)((words)a, 0xf5), (words)b, 0xaa))
INLINE u32x compress(u32x a, booleanx lanes) {
    const words order = MM(cvtepu8_epi32)(_mm_cvtsi64_si128(set_lanes[to_bits(lanes)]));
    return (u32x)MM(permutevar8x32_epi32)((words)a, order);
}
INLINE u32 sum_of_lanes(u32x a) {
    __m128i sums = _mm_add_epi32(half_words_of(a, 0), half_words_of(a, 1));
    sums = _mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0xb1)));
}
#endif

INLINE u64x convert_u32x_u64(u32x a, int high) { return (u64x)MM(cvtepu32_epi64)(half_words_of(a, high)); }
BINARY(mul_low_words, u64x, (u64x)MM(mul_epu32)((words)a, (words)b))

#define FLOAT_INSTRUCTIONS(T, S)                                                                            \
    UNARY(root, T, MM(sqrt_##S)(a)) BINARY(at_most, T, MM(min_##S)(a, b)) BINARY(at_least, T, MM(max_##S)(a, b)) \
    INLINE T mul_add_##T(T a, T b, T c) { return MM(fmadd_##S)(a, b, c); }
FLOAT_INSTRUCTIONS(f32x, ps) FLOAT_INSTRUCTIONS(f64x, pd)
#define EXTREMES(T, S)                                                                                      \
    BINARY(lesser, T, (T)MM(min_##S)((words)a, (words)b)) BINARY(greater, T, (T)MM(max_##S)((words)a, (words)b))
EXTREMES(i32x, epi32) EXTREMES(u32x, epu32)
