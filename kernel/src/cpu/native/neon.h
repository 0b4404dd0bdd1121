// What `vector.h` needs of NEON.
#include <arm_neon.h>

#define HAS_VECTOR_MASKS
// A truth value for each lane of a vector of 32-bit values, and of one of 64-bit values.
typedef i32x booleanx;
typedef i64x half;

#define CHOOSE(T, R) INLINE T choose_##T(T a, T b, R c) { return (T)vbslq_u32((uint32x4_t)c, (uint32x4_t)a, (uint32x4_t)b); }
CHOOSE(i32x, booleanx) CHOOSE(u32x, booleanx) CHOOSE(f32x, booleanx) CHOOSE(i64x, half) CHOOSE(u64x, half) CHOOSE(f64x, half)

#define FLOAT_INSTRUCTIONS(T, R, N, S)                                                                      \
    UNARY(root, T, (T)vsqrtq_##S((N)a))                                                                     \
    UNARY(round_down, T, (T)vrndmq_##S((N)a)) UNARY(round_even, T, (T)vrndnq_##S((N)a))                     \
    BINARY(at_most, T, choose_##T(a, b, (R)(a < b))) BINARY(at_least, T, choose_##T(a, b, (R)(a > b)))      \
    INLINE T mul_add_##T(T a, T b, T c) { return (T)vfmaq_##S((N)c, (N)a, (N)b); }
FLOAT_INSTRUCTIONS(f32x, booleanx, float32x4_t, f32) FLOAT_INSTRUCTIONS(f64x, half, float64x2_t, f64)
UNARY(toward_zero, f64x, (f64x)vrndq_f64((float64x2_t)a))
#define EXTREMES(T, N, S) BINARY(lesser, T, (T)vminq_##S((N)a, (N)b)) BINARY(greater, T, (T)vmaxq_##S((N)a, (N)b))
EXTREMES(i32x, int32x4_t, s32) EXTREMES(u32x, uint32x4_t, u32)

INLINE u32 sum_of_lanes(u32x a) { return vaddvq_u32((uint32x4_t)a); }
INLINE u32 to_bits(booleanx a) { return sum_of_lanes((u32x)a & (u32x){1, 2, 4, 8}); }

INLINE u64x interleave(u32x a, u32x b, int high) {
    return (u64x)(high ? vzip2q_u32((uint32x4_t)a, (uint32x4_t)b) : vzip1q_u32((uint32x4_t)a, (uint32x4_t)b));
}
INLINE half half_of(booleanx a, int high) { return (half)interleave((u32x)a, (u32x)a, high); }
INLINE u64x convert_u32x_u64(u32x a, int high) { return interleave(a, (u32x){0}, high); }
INLINE u32x low_words(u64x low, u64x high) { return (u32x)vuzp1q_u32((uint32x4_t)low, (uint32x4_t)high); }
INLINE f32x convert_f64x_f32(f64x low, f64x high) {
    return (f32x)vcvt_high_f32_f64(vcvt_f32_f64((float64x2_t)low), (float64x2_t)high);
}
INLINE f64x convert_f32x_f64(f32x a, int high) {
    return (f64x)(high ? vcvt_high_f64_f32((float32x4_t)a) : vcvt_f64_f32(vget_low_f32((float32x4_t)a)));
}
BINARY(high_words, u64x, (u64x)vtrn2q_u32((uint32x4_t)a, (uint32x4_t)b))
BINARY(mul_low_words, u64x, (u64x)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b)))

// An idle lane reads the first element, which is there, since some lane has passed the check of its index.
INLINE u32x gather_u32(const void *array, u32x index, booleanx lanes) {
    const u32 *words = array;
    index &= (u32x)lanes;
    return (u32x){words[index[0]], words[index[1]], words[index[2]], words[index[3]]};
}
INLINE u64x gather_u64(const void *array, u32x index, booleanx lanes, int high) {
    const u64 *words = array;
    index &= (u32x)lanes;
    return (u64x){words[index[2 * high]], words[index[2 * high + 1]]};
}
INLINE u32x compress(u32x a, booleanx lanes) {
    const u32x order = (u32x)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(set_lanes[to_bits(lanes)]))));
    return (u32x)vqtbl1q_u8((uint8x16_t)a, (uint8x16_t)(order * 0x04040404 + 0x03020100));
}
