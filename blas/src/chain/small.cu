// The twins of `combine` and `substitute` in cpu.rs.

extern "C" __global__ void combine(real alpha, Block a, real beta, Block c) {
    const i64 row = thread_index() % c.rows, column = thread_index() / c.rows;
    if (column < c.columns) c(row, column) = beta == 0 ? alpha * a(row, column) : fma(alpha, a(row, column), beta * c(row, column));
}

// Solves for up to 128 rows. A warp has two sides, and a lane every 32nd row of them. The triangle comes through shared
// memory, 32 columns at a time.
template <bool IS_UNIT> __device__ void solve_small(Block lower, Block sides, real (&slab)[32][129]) {
    const u32 rows = sides.rows;
    const i64 left = thread_index() / 32 * 2;
    real values[4][2];
#pragma unroll
    for (u32 pair = 0; pair < 8; ++pair) {
        const u32 row = pair / 2 * 32 + lane();
        values[pair / 2][pair % 2] = row < rows && left + pair % 2 < sides.columns ? sides(row, left + pair % 2) : 1;
    }
    // A thread's 16 entries of a slab. Those beyond the triangle are never used, so any entry stands in for them.
    const bool is_row_major = lower.is_row_major();
    const auto row_of = [&](u32 i) { return i / 4 * 32 + (is_row_major ? i % 4 * 8 + threadIdx.x / 32 : lane()); };
    const auto term_of = [&](u32 i) { return is_row_major ? lane() : i % 4 * 8 + threadIdx.x / 32; };
    real next[16];
    const auto fetch = [&](u32 part) {
#pragma unroll
        for (u32 i = 0; i < 16; ++i) {
            if (i >= 4 * part) next[i] = lower(min(row_of(i), rows - 1), min(32 * part + term_of(i), rows - 1));
        }
    };
    fetch(0);
#pragma unroll
    for (u32 part = 0; part < 4; ++part) {
        if (32 * part >= rows) break;
        __syncthreads();
#pragma unroll
        for (u32 i = 4 * part; i < 16; ++i) slab[term_of(i)][row_of(i)] = next[i];
        __syncthreads();
        fetch(part + 1);
        const u32 steps = left < sides.columns ? min(32, rows - 32 * part) : 0;
#pragma unroll 4
        for (u32 k = 0; k < steps; ++k) {
            real known[2];
#pragma unroll
            for (u32 side = 0; side < 2; ++side) known[side] = __shfl_sync(WHOLE_WARP, values[part][side], k);
#pragma unroll
            for (u32 side = 0; side < 2 && !IS_UNIT; ++side) {
                known[side] /= slab[k][32 * part + k];
                values[part][side] = lane() == k ? known[side] : values[part][side];
            }
#pragma unroll
            for (u32 pair = 2 * part; pair < 8; ++pair) {
                real& value = values[pair / 2][pair % 2];
                const real updated = fma(-slab[k][pair / 2 * 32 + lane()], known[pair % 2], value);
                value = pair / 2 > part || lane() > k ? updated : value;
            }
        }
    }
#pragma unroll
    for (u32 pair = 0; pair < 8; ++pair) {
        const u32 row = pair / 2 * 32 + lane();
        if (row < rows && left + pair % 2 < sides.columns) sides(row, left + pair % 2) = values[pair / 2][pair % 2];
    }
}

extern "C" __global__ __launch_bounds__(256) void substitute(Block lower, u64 is_unit, Block sides) {
    __shared__ real slab[32][129];
    is_unit ? solve_small<true>(lower, sides, slab) : solve_small<false>(lower, sides, slab);
}
