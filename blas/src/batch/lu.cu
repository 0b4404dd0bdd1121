// Batched LU, the twin of `cpu.rs`.
//
// A matrix of N rows has LANES lanes of a warp, and each lane keeps one row in registers. Rows never move: the pivot's
// is broadcast, and its lane then rests. Matrices pass through shared memory, so that a warp reads and writes whole
// lines.

constexpr u32 MATRICES = 32 / LANES, ENTRIES = MATRICES * N * N, PASSES = (ENTRIES + 31) / 32;
// An odd stride keeps the lanes in different banks.
constexpr u32 STRIDE = N | 1;
typedef real Stage[MATRICES * N * STRIDE];

struct Warp {
    real* stage;
    // The warp's first matrix, and how many entries it has.
    u64 first;
    u32 entries;
    // The lane's matrix within the warp, its row, and whether those exist.
    u32 group, row;
    bool active;

    __device__ Warp(Stage* stages, u64 count)
        : stage(stages[threadIdx.x / 32]), first(thread_index() / 32 * MATRICES), group(lane() / LANES),
          row(lane() % LANES) {
        entries = first < count ? u32(min(count - first, u64(MATRICES))) * N * N : 0;
        active = row < N && first + group < count;
    }

    __device__ real& staged(u32 entry) const { return stage[entry / N * STRIDE + entry % N]; }

    __device__ void load(const real* matrices, real (&values)[N]) const {
        real loaded[PASSES];
#pragma unroll
        for (u32 pass = 0; pass < PASSES; ++pass) {
            const u32 entry = 32 * pass + lane();
            loaded[pass] = entry < entries ? matrices[first * N * N + entry] : 1;
        }
#pragma unroll
        for (u32 pass = 0; pass < PASSES; ++pass) {
            if (32 * pass + lane() < ENTRIES) staged(32 * pass + lane()) = loaded[pass];
        }
        __syncwarp();
#pragma unroll
        for (u32 j = 0; j < N; ++j) values[j] = row < N ? stage[(group * N + row) * STRIDE + j] : 1;
    }

    __device__ void store(real* matrices, const real (&values)[N], u32 place) const {
        __syncwarp();
#pragma unroll
        for (u32 j = 0; j < N; ++j) {
            if (row < N) stage[(group * N + place) * STRIDE + j] = values[j];
        }
        __syncwarp();
#pragma unroll
        for (u32 pass = 0; pass < PASSES; ++pass) {
            const u32 entry = 32 * pass + lane();
            if (entry < entries) matrices[first * N * N + entry] = staged(entry);
        }
    }

    // A bit for each lane of the matrix in which a condition holds.
    __device__ u32 among_matrix(bool holds) const {
        return __ballot_sync(WHOLE_WARP, holds) >> group * LANES & WHOLE_WARP >> (32 - LANES);
    }

    // A bit for each lane of the matrix that competes and has the greatest word.
    __device__ u32 greatest(bool competes, u32 word) const {
        u32 best = competes ? word : 0;
#if __CUDA_ARCH__ >= 800
        if (LANES == 32) return __ballot_sync(WHOLE_WARP, (word == __reduce_max_sync(WHOLE_WARP, best)) & competes);
#endif
#pragma unroll
        for (u32 distance = LANES / 2; distance > 0; distance /= 2) {
            best = max(best, __shfl_xor_sync(WHOLE_WARP, best, distance));
        }
        return among_matrix(competes && word == best);
    }

    // The lowest open row with the largest magnitude. The low halves of doubles are seldom needed.
    __device__ u32 find_pivot(bool open, real value) const {
        const u64 bits = magnitude_bits(value);
        u32 rows = greatest(open, leading_word(value));
        if (sizeof(real) == 8 && __any_sync(WHOLE_WARP, rows & (rows - 1))) rows = greatest(rows >> row & 1, u32(bits));
        return __ffs(rows) - 1;
    }
};

__device__ inline real from_row(real value, u32 row) { return __shfl_sync(WHOLE_WARP, value, row, LANES); }

extern "C" __global__ __launch_bounds__(THREADS) void factor(real* matrices, u8* permutations, u8* codes, u64 count) {
    __shared__ Stage stages[THREADS / 32];
    const Warp warp(stages, count);
    real values[N];
    warp.load(matrices, values);

    bool open = warp.row < N;
    u32 place = 0, code = 0;
    // The leading words of the largest entry in the lane's row of U, and of the matrix's least pivot.
    u32 largest = 0, least_pivot = ~0u;
#pragma unroll
    for (u32 k = 0; k < N; ++k) {
        const u32 winner = warp.find_pivot(open, values[k]);
        const real pivot = from_row(values[k], winner);
        if (warp.row == winner) open = false, place = k;
        if (!(fabs(pivot) < infinity())) code = NOT_FINITE;
        if (pivot == 0 && code == 0) code = k + 1;
        least_pivot = min(least_pivot, leading_word(pivot));
        if (k + 1 == N) break;
        if (open && pivot != 0) values[k] /= pivot;
#pragma unroll
        for (u32 j = k + 1; j < N; ++j) {
            const real above = from_row(values[j], winner);
            if (open) values[j] = fma(-values[k], above, values[j]);
        }
    }

#pragma unroll
    for (u32 j = 0; j < N; ++j) {
        if (j >= place) largest = max(largest, leading_word(values[j]));
    }
    const u32 suspect_rows = warp.among_matrix(warp.active && code == 0 && may_be_suspect(least_pivot, largest));

    warp.store(matrices, values, place);
    // It is seldom needed, so one lane does it, on the factors that are still staged.
    if (warp.row == 0 && suspect_rows != 0 && is_singular(warp.stage + warp.group * N * STRIDE, STRIDE)) {
        code = NEARLY_SINGULAR;
    }
    if (warp.active) permutations[(warp.first + warp.group) * N + place] = warp.row;
    if (warp.active && warp.row == 0) codes[warp.first + warp.group] = code;
}

extern "C" __global__ __launch_bounds__(THREADS) void solve(const real* factors, const u8* permutations, const u8* codes,
                                                            u64 count, real* sides, u64 columns) {
    __shared__ Stage stages[THREADS / 32];
    const Warp warp(stages, count);
    real values[N];
    warp.load(factors, values);

    const u64 matrix = warp.first + warp.group;
    const u32 source = warp.active ? permutations[matrix * N + warp.row] : 0;
    const bool failed = warp.active && codes[matrix] != 0;
    for (u64 column = 0; column < columns; ++column) {
        real x = warp.active ? sides[(matrix * N + source) * columns + column] : 1;
        __syncwarp();
#pragma unroll
        for (u32 k = 0; k + 1 < N; ++k) {
            const real known = from_row(x, k);
            if (warp.row > k) x = fma(-values[k], known, x);
        }
#pragma unroll
        for (u32 k = N; k-- > 0;) {
            if (warp.row == k) x /= values[k];
            const real known = from_row(x, k);
            if (warp.row < k) x = fma(-values[k], known, x);
        }
        if (warp.active) sides[(matrix * N + warp.row) * columns + column] = failed ? not_a_number() : x;
    }
}
