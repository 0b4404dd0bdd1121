// The twins of `points.rs` and `pairs.rs`. Points are the rows of row-major matrices.

extern "C" __global__ void rescale(real* values, u64 length, real scale) {
    if (thread_index() < length) values[thread_index()] *= scale;
}

// Lowers `first_zero` to the first row that has no direction.
extern "C" __global__ void normalise(real* points, u64 rows, u64 dimensions, u64* first_zero) {
    if (thread_index() >= rows) return;
    real* point = points + thread_index() * dimensions;
    real largest = 0, sum = 0;
    for (u64 k = 0; k < dimensions; ++k) largest = fmax(largest, fabs(point[k]));
    if (largest == 0) atomicMin(first_zero, thread_index());
    for (u64 k = 0; k < dimensions; ++k) sum = fma(point[k] / largest, point[k] / largest, sum);
    const real norm = sqrt(sum);
    for (u64 k = 0; k < dimensions; ++k) point[k] = point[k] / largest / norm;
}

// A block of DOWN x ACROSS threads, each with EACH x EACH pairs. A `unit` of 0 asks for the cosine distance.
template <u32 DOWN, u32 ACROSS, u32 EACH>
__device__ void pairs(const real* a, u64 a_rows, const real* b, u64 b_rows, u64 dimensions, real unit, real* out,
                      u64 tile) {
    constexpr u32 DEPTH = 16, HEIGHT = DOWN * EACH, WIDTH = ACROSS * EACH;
    __shared__ real a_tile[DEPTH][HEIGHT + 1], b_tile[DEPTH][WIDTH + 1];
    const u64 across = (b_rows + WIDTH - 1) / WIDTH, top = tile / across * HEIGHT, left = tile % across * WIDTH;
    const u32 y = threadIdx.x / ACROSS, x = threadIdx.x % ACROSS;
    real sums[EACH][EACH] = {};
    for (u64 start = 0; start < dimensions; start += DEPTH) {
        // Zeros beyond the last dimension leave the sums as they are.
        const u32 k = threadIdx.x % DEPTH;
        const auto entry = [&](const real* points, u64 rows, u64 row) {
            return row < rows && start + k < dimensions ? points[row * dimensions + start + k] : 0;
        };
        for (u32 i = threadIdx.x / DEPTH; i < HEIGHT; i += DOWN * ACROSS / DEPTH) a_tile[k][i] = entry(a, a_rows, top + i);
        for (u32 j = threadIdx.x / DEPTH; j < WIDTH; j += DOWN * ACROSS / DEPTH) b_tile[k][j] = entry(b, b_rows, left + j);
        __syncthreads();
#pragma unroll
        for (u32 depth = 0; depth < DEPTH; ++depth) {
#pragma unroll
            for (u32 pair = 0; pair < EACH * EACH; ++pair) {
                const u32 i = pair / EACH, j = pair % EACH;
                const real difference = a_tile[depth][y + i * DOWN] - b_tile[depth][x + j * ACROSS];
                sums[i][j] = fma(difference, difference, sums[i][j]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (u32 pair = 0; pair < EACH * EACH; ++pair) {
        const u64 row = top + y + pair / EACH * DOWN, column = left + x + pair % EACH * ACROSS;
        const real sum = sums[pair / EACH][pair % EACH];
        if (row < a_rows && column < b_rows) out[row * b_rows + column] = unit == 0 ? fmin(sum / 2, real(2)) : sqrt(sum) * unit;
    }
}

#define PAIRS(NAME, ...)                                                                                       \
    extern "C" __global__ void NAME(const real* a, u64 a_rows, const real* b, u64 b_rows, u64 dimensions,      \
                                    real unit, real* out, u64 first_tile) {                                    \
        pairs<__VA_ARGS__>(a, a_rows, b, b_rows, dimensions, unit, out, first_tile + blockIdx.x);              \
    }
PAIRS(many_to_many, 16, 16, 4)
PAIRS(one_to_many, 1, 256, 1)
