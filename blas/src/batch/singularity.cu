// Whether rounding could make a small matrix singular. It is the twin of `singularity.rs`, which explains the method.

constexpr real EPSILON = sizeof(real) == 4 ? 0x1p-23 : 0x1p-52, HOPELESS = 0.1;

__device__ inline bool is_suspect(real pivot, real entry) { return pivot <= entry * sqrt(EPSILON); }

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

__device__ bool is_singular(const real* factors, u32 stride) {
    const auto at = [&](u32 row, u32 column) { return factors[row * stride + column]; };
    real units[N], x[N], y[N];
    ROLLED for (u32 column = 0; column < N; ++column) {
        real unit = 0;
        ROLLED for (u32 row = 0; row <= column; ++row) unit = fmax(unit, fabs(at(row, column)));
        units[column] = unit, x[column] = 1 / unit, y[column] = 0;
    }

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

