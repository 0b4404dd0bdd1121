// The twins of `sums.rs`. Where a row is one chunk, they finish it at once, and `partials` is null.

__device__ inline void finish(double alpha, double sum, double beta, real& y) {
    y = beta == 0 ? alpha * sum : fma(alpha, sum, beta * y);
}

struct Results {
    Block y;
    double alpha, beta;
    double* partials;

    __device__ void take(i64 rows, i64 row, i64 chunk, double sum) const {
        if (partials) partials[chunk * rows + row] = sum;
        else finish(alpha, __dadd_rn(0, sum), beta, y(row, 0));
    }
};

// A warp for each chunk of each row.
extern "C" __global__ void sum_along(Block a, Block x, Block y, double alpha, double beta, double* partials) {
    const i64 row = thread_index() / 32 % a.rows, chunk = thread_index() / 32 / a.rows;
    const i64 start = chunk * CHUNK, end = min(start + CHUNK, a.columns);
    if (chunk > 0 && start >= a.columns) return;
    double sum = 0;
#pragma unroll 16
    for (i64 k = start + lane(); k < end; k += 32) sum = fma(double(a(row, k)), double(x(k, 0)), sum);
    sum = warp_sum(sum);
    if (lane() == 0) Results{y, alpha, beta, partials}.take(a.rows, row, chunk, sum);
}

// A block for each chunk of 32 rows, and a warp for each of the 32 interleaved sums.
extern "C" __global__ __launch_bounds__(1024) void sum_across(Block a, Block x, Block y, double alpha, double beta, double* partials) {
    __shared__ double sums[32][33];
    const i64 bands = (a.rows + 31) / 32, top = blockIdx.x % bands * 32, chunk = blockIdx.x / bands, warp = threadIdx.x / 32;
    const i64 end = top + lane() < a.rows ? min((chunk + 1) * CHUNK, a.columns) : 0;
    double sum = 0;
#pragma unroll 8
    for (i64 k = chunk * CHUNK + warp; k < end; k += 32) sum = fma(double(a(top + lane(), k)), double(x(k, 0)), sum);
    sums[lane()][warp] = sum;
    __syncthreads();
    sum = warp_sum(sums[warp][lane()]);
    if (lane() == 0 && top + warp < a.rows) Results{y, alpha, beta, partials}.take(a.rows, top + warp, chunk, sum);
}

extern "C" __global__ void add_chunks(const double* partials, u64 chunks, Block y, double alpha, double beta) {
    if (thread_index() >= y.rows) return;
    double sum = 0;
#pragma unroll 8
    for (u64 chunk = 0; chunk < chunks; ++chunk) sum += partials[chunk * y.rows + thread_index()];
    finish(alpha, sum, beta, y(thread_index(), 0));
}
