// The primitives of the kernel language on single values. `ir/primitive.rs` defines what each means.
// Signed arithmetic wraps, because the compiler is given -fwrapv.
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "this compiler's arithmetic is not exact"
#endif
#define INLINE static inline __attribute__((always_inline, unused))
// For what is long beside a call, and would take the compiler long at each use.
#define APART static __attribute__((noinline, unused))
#define GLOBAL __attribute__((visibility("hidden")))
#define RARE(condition) __builtin_expect(!!(condition), 0)

typedef _Bool boolean;
typedef unsigned char u8;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// These define a primitive of type T, whose operands are a, b and c.
#define UNARY(name, T, ...) INLINE T name##_##T(T a) { return __VA_ARGS__; }
#define BINARY(name, T, ...) INLINE T name##_##T(T a, T b) { return __VA_ARGS__; }
#define TEST(name, T, R, ...) INLINE R name##_##T(T a, T b) { return __VA_ARGS__; }

// A value's bits in a u64, zero-extended, and back.
#define WORD(T, U)                                                                                          \
    INLINE u64 to_word_##T(T a) { return (union { T value; U bits; }){.value = a}.bits; }                   \
    INLINE T from_word_##T(u64 word) { return (union { U bits; T value; }){.bits = (U)word}.value; }
WORD(i32, u32) WORD(u32, u32) WORD(f32, u32) WORD(i64, u64) WORD(u64, u64) WORD(f64, u64)
#define from_word_boolean(word) ((boolean)(word))

// What reads the same for single values and for vectors.
#define ARITHMETIC(T) UNARY(neg, T, -a) BINARY(add, T, a + b) BINARY(sub, T, a - b) BINARY(mul, T, a * b)
#define BITWISE(T, U, LAST)                                                                                 \
    UNARY(invert, T, ~a) BINARY(bit_and, T, a & b) BINARY(bit_or, T, a | b) BINARY(bit_xor, T, a ^ b)       \
    BINARY(shl, T, (T)((U)a << ((U)b & LAST))) BINARY(shr, T, a >> (b & LAST))                              \
    BINARY(rotate_left, T, (T)((U)a << ((U)b & LAST) | (U)a >> (-(U)b & LAST)))
#define SWAP_BITS(x, n, pattern) x = (x >> n & (pattern)) | (x & (pattern)) << n

#define NUMBER(T)                                                                                           \
    ARITHMETIC(T)                                                                                           \
    TEST(lt, T, boolean, a < b) TEST(le, T, boolean, a <= b)                                                \
    TEST(eq, T, boolean, a == b) TEST(ne, T, boolean, a != b)                                               \
    INLINE T choose_##T(T a, T b, boolean c) { return c ? a : b; }

#define INTEGER(T, U, DOUBLE, BITS)                                                                         \
    NUMBER(T) BITWISE(T, U, (BITS - 1))                                                                     \
    UNARY(magnitude, T, a < 0 ? -a : a) BINARY(lesser, T, a < b ? a : b) BINARY(greater, T, a > b ? a : b)  \
    BINARY(quotient, T, b == 0 ? 0 : b < 0 && b == (T)-1 ? -a : a / b)                                      \
    BINARY(rem, T, b == 0 ? a : b < 0 && b == (T)-1 ? 0 : a % b)                                            \
    BINARY(mul_high, T, (T)((DOUBLE)a * b >> BITS))                                                         \
    UNARY(count_ones, T, __builtin_popcountll((U)a))                                                        \
    UNARY(leading_zeros, T, a == 0 ? BITS : __builtin_clzll((U)a) + BITS - 64)                              \
    INLINE T reverse_bits_##T(T a) {                                                                        \
        U x = (U)__builtin_bswap##BITS(a);                                                                  \
        SWAP_BITS(x, 4, (U)-1 / 17), SWAP_BITS(x, 2, (U)-1 / 5), SWAP_BITS(x, 1, (U)-1 / 3);                \
        return (T)x;                                                                                        \
    }
INTEGER(i32, u32, i64, 32) INTEGER(u32, u32, u64, 32)
INTEGER(i64, u64, __int128, 64) INTEGER(u64, u64, unsigned __int128, 64)

#define SATURATE(F, T, LEAST, BEYOND, MOST)                                                                 \
    INLINE T convert_##F##_##T(F a) { return a >= (F)BEYOND ? MOST : a > (F)LEAST ? (T)a : a == a ? (T)(F)LEAST : 0; }
#define FLOAT(T, SUFFIX)                                                                                    \
    NUMBER(T) BINARY(quotient, T, a / b)                                                                    \
    UNARY(magnitude, T, __builtin_fabs##SUFFIX(a)) UNARY(root, T, __builtin_sqrt##SUFFIX(a))                \
    UNARY(round_down, T, __builtin_floor##SUFFIX(a)) UNARY(round_even, T, __builtin_rint##SUFFIX(a))        \
    INLINE T mul_add_##T(T a, T b, T c) { return __builtin_fma##SUFFIX(a, b, c); }                          \
    BINARY(at_most, T, a < b ? a : b) BINARY(at_least, T, a > b ? a : b)                                    \
    BINARY(lesser, T, RARE(!__builtin_islessgreater(a, b))                                                  \
        ? a == b ? from_word_##T(to_word_##T(a) | to_word_##T(b)) : a == a ? a : b : at_most_##T(a, b))     \
    BINARY(greater, T, RARE(!__builtin_islessgreater(a, b))                                                 \
        ? a == b ? from_word_##T(to_word_##T(a) & to_word_##T(b)) : a == a ? a : b : at_least_##T(a, b))    \
    INLINE u32 quantize_##T(T weight, u32 word) {                                                           \
        const T scaled = at_most_##T(magnitude_##T(weight), 1) * 0x1p24f;                                   \
        const i32 whole = (i32)scaled;                                                                      \
        return whole + (scaled - whole > __builtin_fmaf((f32)word, 0x1.fffffep-33f, 0x1p-33f));             \
    }                                                                                                       \
    SATURATE(T, i32, -0x1p31, 0x1p31, 0x7fffffff) SATURATE(T, u32, 0, 0x1p32, ~0u)                          \
    SATURATE(T, i64, -0x1p63, 0x1p63, 0x7fffffffffffffffll) SATURATE(T, u64, 0, 0x1p64, ~0ull)
FLOAT(f32, f) FLOAT(f64, )

#define CAST(A, B) INLINE B convert_##A##_##B(A a) { return (B)a; }
#define CASTS(A) CAST(A, i32) CAST(A, u32) CAST(A, i64) CAST(A, u64) CAST(A, f32) CAST(A, f64)
CASTS(i32) CASTS(u32) CASTS(i64) CASTS(u64) CAST(f32, f32) CAST(f32, f64) CAST(f64, f32) CAST(f64, f64)

UNARY(invert, boolean, !a) BINARY(bit_and, boolean, a & b) BINARY(bit_or, boolean, a | b)
BINARY(bit_xor, boolean, a ^ b) BINARY(eq, boolean, a == b) BINARY(ne, boolean, a != b)
INLINE boolean choose_boolean(boolean a, boolean b, boolean c) { return c ? a : b; }

// The vector types. One of 32-bit values has LANES of them, and one of 64-bit values half as many.
#define VECTOR(T) typedef T T##x __attribute__((vector_size(4 * LANES), may_alias));
VECTOR(i32) VECTOR(u32) VECTOR(f32) VECTOR(i64) VECTOR(u64) VECTOR(f64)
#define EACH_LANE(lane, T) for (u32 lane = 0; lane < sizeof(T##x) / sizeof(T); lane++)
#define EACH_BIT(lane, bits) for (u32 rest = (bits), lane; rest && (lane = __builtin_ctz(rest), 1); rest &= rest - 1)
