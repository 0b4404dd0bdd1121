// The primitives of the kernel language on vectors, from the few that differ between instruction sets.
// A conversion to a wider type gives the low or the high half of the lanes. One to a narrower type takes both halves.

#ifdef HAS_VECTOR_MASKS
#define TESTS(T, R) TEST(lt, T, R, (R)(a < b)) TEST(le, T, R, (R)(a <= b)) TEST(eq, T, R, (R)(a == b)) TEST(ne, T, R, (R)(a != b))
TESTS(i32x, booleanx) TESTS(u32x, booleanx) TESTS(f32x, booleanx) TESTS(i64x, half) TESTS(u64x, half) TESTS(f64x, half)
UNARY(invert, booleanx, ~a) BINARY(bit_and, booleanx, a & b) BINARY(bit_or, booleanx, a | b)
BINARY(bit_xor, booleanx, a ^ b) BINARY(without, booleanx, a & ~b)
INLINE booleanx join(half low, half high) { return (booleanx)low_words((u64x)low, (u64x)high); }
INLINE booleanx from_bits(u32 bits) {
    const u32x own = ((u32x){0} + 1) << LANE_NUMBERS;
    return (booleanx)((own & bits) == own);
}
#endif

// Subtracting 0 changes no value, where adding 0 would change -0.
#define SPLAT(T) INLINE T##x splat_##T(T a) { return a - (T##x){0}; }
SPLAT(i32) SPLAT(u32) SPLAT(f32) SPLAT(i64) SPLAT(u64) SPLAT(f64)
INLINE booleanx splat_boolean(boolean a) { return from_bits(-(u32)a); }
BINARY(ne, booleanx, bit_xor_booleanx(a, b)) BINARY(eq, booleanx, invert_booleanx(ne_booleanx(a, b)))
INLINE booleanx choose_booleanx(booleanx a, booleanx b, booleanx c) {
    return bit_or_booleanx(bit_and_booleanx(a, c), without_booleanx(b, c));
}

#define VECTOR_INTEGER(T, U, WORD, BITS)                                                                    \
    ARITHMETIC(T) BITWISE(T, U, (BITS - 1))                                                                 \
    UNARY(magnitude, T, choose_##T(-a, a, lt_##T(a, (T){0})))                                               \
    INLINE T count_ones_##T(T a) {                                                                          \
        U x = (U)a - ((U)a >> 1 & (WORD)-1 / 3);                                                            \
        x = (x & (WORD)-1 / 5) + (x >> 2 & (WORD)-1 / 5), x = (x + (x >> 4)) & (WORD)-1 / 17;               \
        x += x >> 8, x += x >> 16, x += BITS == 64 ? x >> BITS / 2 : (U){0};                                \
        return (T)(x & 127);                                                                                \
    }                                                                                                       \
    INLINE T leading_zeros_##T(T a) {                                                                       \
        U x = (U)a;                                                                                         \
        x |= x >> 1, x |= x >> 2, x |= x >> 4, x |= x >> 8, x |= x >> 16, x |= x >> BITS / 2;               \
        return count_ones_##T((T)~x);                                                                       \
    }                                                                                                       \
    INLINE T reverse_bits_##T(T a) {                                                                        \
        U x = (U)a >> BITS / 2 | (U)a << BITS / 2;                                                          \
        if (BITS == 64) SWAP_BITS(x, 16, (WORD)-1 / 65537);                                                 \
        SWAP_BITS(x, 8, (WORD)-1 / 257), SWAP_BITS(x, 4, (WORD)-1 / 17);                                    \
        SWAP_BITS(x, 2, (WORD)-1 / 5), SWAP_BITS(x, 1, (WORD)-1 / 3);                                       \
        return (T)x;                                                                                        \
    }
VECTOR_INTEGER(i32x, u32x, u32, 32) VECTOR_INTEGER(u32x, u32x, u32, 32)
VECTOR_INTEGER(i64x, u64x, u64, 64) VECTOR_INTEGER(u64x, u64x, u64, 64)

INLINE u32x mul_high_u32x(u32x a, u32x b) {
    const u64x even = mul_low_words_u64x((u64x)a, (u64x)b), odd = mul_low_words_u64x((u64x)a >> 32, (u64x)b >> 32);
    return (u32x)high_words_u64x(even, odd);
}
INLINE u64x mul_high_u64x(u64x a, u64x b) {
    const u64x first = mul_low_words_u64x(a >> 32, b) + (mul_low_words_u64x(a, b) >> 32);
    const u64x second = mul_low_words_u64x(a, b >> 32) + (first & ~0u);
    return mul_low_words_u64x(a >> 32, b >> 32) + (first >> 32) + (second >> 32);
}
BINARY(mul_high, i32x, (i32x)mul_high_u32x((u32x)a, (u32x)b) - (a >> 31 & b) - (b >> 31 & a))
BINARY(mul_high, i64x, (i64x)mul_high_u64x((u64x)a, (u64x)b) - (a >> 63 & b) - (b >> 63 & a))

#define BY_LANES(name, T)                                                                                   \
    INLINE T##x name##_##T##x(T##x a, T##x b) {                                                             \
        EACH_LANE(lane, T) a[lane] = name##_##T(a[lane], b[lane]);                                          \
        return a;                                                                                           \
    }
#define WIDE_INTEGER(T)                                                                                     \
    BY_LANES(quotient, T) BY_LANES(rem, T)                                                                  \
    BINARY(lesser, T##x, choose_##T##x(a, b, lt_##T##x(a, b))) BINARY(greater, T##x, choose_##T##x(b, a, lt_##T##x(a, b)))
WIDE_INTEGER(i64) WIDE_INTEGER(u64)

// `at_most` and `at_least` give b for a NaN and for equal operands. Equal operands may be zeros of different signs.
#define EXTREME(name, T, U, plain, JOIN)                                                                    \
    BINARY(name, T, choose_##T((T)((U)a JOIN (U)b), choose_##T(b, plain##_##T(b, a), ne_##T(a, a)), eq_##T(a, b)))
#define VECTOR_FLOAT(T, U, MAGNITUDE)                                                                       \
    ARITHMETIC(T) BINARY(quotient, T, a / b) UNARY(magnitude, T, (T)((U)a & MAGNITUDE))                     \
    EXTREME(lesser, T, U, at_most, |) EXTREME(greater, T, U, at_least, &)
VECTOR_FLOAT(f32x, u32x, ~0u >> 1) VECTOR_FLOAT(f64x, u64x, ~0ull >> 1)

// Conversions between types of one width.
#define SAME_WIDTH(A, B) INLINE B##x convert_##A##x_##B(A##x a) { return __builtin_convertvector(a, B##x); }
SAME_WIDTH(i32, u32) SAME_WIDTH(u32, i32) SAME_WIDTH(i64, u64) SAME_WIDTH(u64, i64) SAME_WIDTH(i32, f32) SAME_WIDTH(u32, f32)
#if LANES == 8
// AVX2 has no such instruction. Each word goes into the low bits of a float, and the one addition rounds.
INLINE f64x add_words(u64x a, f64 bias) {
    return ((f64x)(a >> 32 | to_word_f64(0x1p84)) - (0x1p84 + 0x1p52 + bias)) + (f64x)((a & ~0u) | to_word_f64(0x1p52));
}
INLINE f64x convert_u64x_f64(u64x a) { return add_words(a, 0); }
INLINE f64x convert_i64x_f64(i64x a) { return add_words((u64x)a ^ 1ull << 63, 0x1p63); }
#else
SAME_WIDTH(i64, f64) SAME_WIDTH(u64, f64)
#endif
#define VECTOR_SATURATE(F, T, LEAST, BEYOND, MOST)                                                       \
    INLINE T##x convert_##F##x_##T(F##x a) {                                                                \
        const F##x number = LEAST < 0 ? choose_##F##x(a, (F##x){0}, eq_##F##x(a, a)) : a;                   \
        const F last = from_word_##F(to_word_##F(BEYOND) - 1);                                              \
        const F##x inside = at_most_##F##x(at_least_##F##x(number, splat_##F(LEAST)), splat_##F(last));     \
        return choose_##T##x(splat_##T(MOST), __builtin_convertvector(inside, T##x), le_##F##x(splat_##F(BEYOND), a)); \
    }
VECTOR_SATURATE(f32, i32, -0x1p31f, 0x1p31f, 0x7fffffff)
VECTOR_SATURATE(f64, i64, -0x1p63, 0x1p63, 0x7fffffffffffffffll) VECTOR_SATURATE(f64, u64, 0, 0x1p64, ~0ull)
// Bins and cells are found this way, and are far below 2^31.
INLINE u32x convert_f32x_u32(f32x a) {
    a = at_least_f32x(a, (f32x){0});
    if (!RARE(to_bits(le_f32x(splat_f32(0x1p31f), a)))) return (u32x)__builtin_convertvector(a, i32x);
    const u32x inside = __builtin_convertvector(at_most_f32x(a, splat_f32(0x1.fffffep31f)), u32x);
    return choose_u32x(splat_u32(~0u), inside, le_f32x(splat_f32(0x1p32f), a));
}

// Conversions to a wider type.
#define WIDEN(A, B, ...) INLINE B##x convert_##A##x_##B(A##x a, int high) { return (B##x)(__VA_ARGS__); }
WIDEN(u32, i64, convert_u32x_u64(a, high))
WIDEN(i32, i64, convert_u32x_u64((u32x)a ^ 1u << 31, high) - (1u << 31)) WIDEN(i32, u64, convert_i32x_i64(a, high))
WIDEN(u32, f64, (f64x)(convert_u32x_u64(a, high) | to_word_f64(0x1p52)) - 0x1p52)
WIDEN(i32, f64, (f64x)(convert_u32x_u64((u32x)a ^ 1u << 31, high) | to_word_f64(0x1p52)) - (0x1p52 + 0x1p31))
WIDEN(f32, i64, convert_f64x_i64(convert_f32x_f64(a, high))) WIDEN(f32, u64, convert_f64x_u64(convert_f32x_f64(a, high)))

// Conversions to a narrower type. Adding 1.5 * 2^52 leaves a whole number in the low bits of a float.
#define NARROW(A, B, ...) INLINE B##x convert_##A##x_##B(A##x low, A##x high) { return (B##x)(__VA_ARGS__); }
#define TRUNCATE(A, B) NARROW(A, B, low_words((u64x)low, (u64x)high))
TRUNCATE(i64, i32) TRUNCATE(i64, u32) TRUNCATE(u64, i32) TRUNCATE(u64, u32)
INLINE u64x whole_part(f64x a) { return (u64x)(toward_zero_f64x(a) + 0x1.8p52); }
INLINE u64x whole_within(f64x a, f64 least, f64 most) {
    a = least < 0 ? choose_f64x(a, (f64x){0}, eq_f64x(a, a)) : a;
    return whole_part(at_most_f64x(at_least_f64x(a, splat_f64(least)), splat_f64(most)));
}
NARROW(f64, u32, low_words(whole_within(low, 0, ~0u), whole_within(high, 0, ~0u)))
NARROW(f64, i32, low_words(whole_within(low, -0x1p31, 0x7fffffff), whole_within(high, -0x1p31, 0x7fffffff)))
#define TO_F32(T)                                                                                           \
    INLINE f32x convert_##T##x_f32(T##x low, T##x high) {                                                   \
        f32x result = {0};                                                                                  \
        EACH_LANE(lane, T) result[lane] = (f32)low[lane], result[lane + LANES / 2] = (f32)high[lane];       \
        return result;                                                                                      \
    }
TO_F32(i64) TO_F32(u64)

// The quotient of two 32-bit integers in f64 has the right whole part.
#define DIVISION(T)                                                                                         \
    INLINE T##x quotient_##T##x(T##x a, T##x b) {                                                           \
        const u64x low = whole_part(convert_##T##x_f64(a, 0) / convert_##T##x_f64(b, 0));                   \
        const u64x high = whole_part(convert_##T##x_f64(a, 1) / convert_##T##x_f64(b, 1));                  \
        return choose_##T##x((T##x){0}, (T##x)low_words(low, high), eq_##T##x(b, (T##x){0}));               \
    }                                                                                                       \
    BINARY(rem, T##x, a - b * quotient_##T##x(a, b))
DIVISION(i32) DIVISION(u32)

INLINE f32x dither(u32x word) { return mul_add_f32x(convert_u32x_f32(word), splat_f32(0x1.fffffep-33f), splat_f32(0x1p-33f)); }
INLINE u32x quantize_f32x(f32x weight, u32x word) {
    const f32x scaled = at_most_f32x(magnitude_f32x(weight), splat_f32(1)) * 0x1p24f;
    const i32x whole = __builtin_convertvector(scaled, i32x);
    return (u32x)choose_i32x(whole + 1, whole, lt_f32x(dither(word), scaled - convert_i32x_f32(whole)));
}
INLINE u64x quanta(f64x weight, f64x dither) {
    const f64x scaled = at_most_f64x(magnitude_f64x(weight), splat_f64(1)) * 0x1p24, whole = round_down_f64x(scaled);
    return (u64x)(choose_f64x(whole + 1, whole, lt_f64x(dither, scaled - whole)) + 0x1p52);
}
INLINE u32x quantize_f64x(f64x low, f64x high, u32x word) {
    return low_words(quanta(low, convert_f32x_f64(dither(word), 0)), quanta(high, convert_f32x_f64(dither(word), 1)));
}
