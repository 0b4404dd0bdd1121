// Whether rounding could make a small matrix singular. It is the twin of `singularity.rs`, which explains the method.

constexpr real EPSILON = sizeof(real) == 4 ? 0x1p-23 : 0x1p-52, HOPELESS = 0.1;

// The upper 32 bits of a magnitude, which are ordered as it is and far cheaper to compare.
__device__ inline u32 leading_word(real value) { return u32(u64(magnitude_bits(value)) >> (8 * sizeof(real) - 32)); }

// From leading words. It holds wherever `pivot <= entry * sqrt(EPSILON)` does.
__device__ inline bool may_be_suspect(u32 pivot, u32 entry) {
    constexpr u32 OCTAVE = sizeof(real) == 4 ? 1 << 23 : 1 << 20, OCTAVES = sizeof(real) == 4 ? 11 : 25;
    return pivot < OCTAVE || pivot + OCTAVES * OCTAVE <= entry;
}

// The loops stay rolled, so that this rare path costs the kernel no registers.
#define ROLLED _Pragma("unroll 1")

// Replaces x by the magnitude of the largest term in each row of L U x.
__device__ void to_row_sizes(const real* factors, u32 stride, real* x) {
    ROLLED for (u32 row = 0; row < N; ++row) {
        real size = 0;
        ROLLED for (u32 k = row; k < N; ++k) size = fmax(size, fabs(factors[row * stride + k] * x[k]));
        x[row] = size;
    }
    ROLLED for (u32 row = N; row-- > 0;) {
        ROLLED for (u32 k = 0; k < row; ++k) x[row] = fmax(x[row], fabs(factors[row * stride + k] * x[k]));
    }
}

// It is seldom called, and inlined it would take registers from the factoring.
__device__ __noinline__ bool is_singular(const real* factors, u32 stride) {
    const auto at = [&](u32 row, u32 column) { return factors[row * stride + column]; };
    real units[N], x[N], y[N], largest = 0, least_pivot = infinity();
    ROLLED for (u32 column = 0; column < N; ++column) {
        real unit = 0;
        ROLLED for (u32 row = 0; row <= column; ++row) unit = fmax(unit, fabs(at(row, column)));
        units[column] = unit, x[column] = 1 / unit, y[column] = 0;
        largest = fmax(largest, unit), least_pivot = fmin(least_pivot, fabs(at(column, column)));
    }
    if (least_pivot > largest * sqrt(EPSILON)) return false;

    to_row_sizes(factors, stride, x);
    ROLLED for (u32 row = 0; row < N; ++row) {
        x[row] *= sqrt(1 + 7 / real(row + 3));
        ROLLED for (u32 k = 0; k < row; ++k) x[row] -= at(row, k) * x[k];
    }
    ROLLED for (u32 row = N; row-- > 0;) {
        ROLLED for (u32 k = row + 1; k < N; ++k) x[row] -= at(row, k) * x[k];
        x[row] /= at(row, row);
    }
    u32 longest = 0;
    ROLLED for (u32 column = 0; column < N; ++column) {
        if (fabs(x[column]) * units[column] > fabs(x[longest]) * units[longest]) longest = column;
    }

    y[longest] = 1 / x[longest];
    ROLLED for (u32 column = 0; column < N; ++column) {
        ROLLED for (u32 k = 0; k < column; ++k) y[column] -= at(k, column) * y[k];
        y[column] /= at(column, column);
    }
    ROLLED for (u32 column = N; column-- > 0;) {
        ROLLED for (u32 k = column + 1; k < N; ++k) y[column] -= at(k, column) * y[k];
    }
    to_row_sizes(factors, stride, x);
    real sum = 0;
    ROLLED for (u32 row = 0; row < N; ++row) sum += fabs(y[row]) * x[row];
    return EPSILON * sum >= HOPELESS;
}

