// The cost of subsets, with a block for each and a warp for each row in turn. The twin is score.rs, which adds THREADS
// and FOREIGN.

using u32 = unsigned;
using u64 = unsigned long long;

const u32 ALL = ~0u, NONE = ~0u;

// The first entry of a list that the subset keeps, for the whole warp.
__device__ u32 first_kept(const u32* __restrict__ list, u32 depth, const u32* __restrict__ subset) {
    for (u32 start = 0; start < depth; start += 32) {
        const u32 place = start + threadIdx.x % 32;
        const u32 entry = list[min(place, depth - 1)], other = entry & ~FOREIGN;
        // Lanes beyond the end repeat the last entry, which cannot change the first.
        const u32 kept = __ballot_sync(ALL, subset[other / 32] >> other % 32 & 1);
        if (kept != 0) return __shfl_sync(ALL, entry, __ffs(kept) - 1);
    }
    return NONE;
}

// The nearest of all other rows that the subset keeps, for the whole warp.
__device__ u32 nearest_kept(u32 row, const u32* __restrict__ subset, u32 width, const double* __restrict__ points,
                            u32 dimensions) {
    const double* const own = points + u64(row) * dimensions;
    // The bits of squared distances, which are in their order. A lane meets its rows from the lowest on.
    u64 least = ~0ull;
    u32 nearest = NONE;
    for (u32 word = threadIdx.x % 32; word < width; word += 32) {
        for (u32 bits = subset[word]; bits != 0; bits &= bits - 1) {
            const u32 other = 32 * word + __ffs(bits) - 1;
            const double* const point = points + u64(other) * dimensions;
            double sum = 0;
            for (u32 at = 0; at < dimensions; at++) sum = fma(own[at] - point[at], own[at] - point[at], sum);
            const u64 distance = __double_as_longlong(sum);
            if (other != row && distance < least) least = distance, nearest = other;
        }
    }
    for (u32 step = 16; step > 0; step /= 2) {
        const u64 distance = __shfl_xor_sync(ALL, least, step);
        const u32 other = __shfl_xor_sync(ALL, nearest, step);
        if (distance < least || (distance == least && other < nearest)) least = distance, nearest = other;
    }
    return nearest;
}

extern "C" __global__ void __launch_bounds__(THREADS)
score(const u32* __restrict__ subsets, double* scores, const u32* __restrict__ neighbors,
      const double* __restrict__ points, const u32* __restrict__ classes, u32 rows, u32 depth, u32 dimensions,
      double alpha, u32 first_member) {
    __shared__ u32 errors, kept;
    if (threadIdx.x == 0) errors = kept = 0;
    __syncthreads();

    const u32 width = (rows + 31) / 32, member = first_member + blockIdx.x;
    const u32* const subset = subsets + u64(member) * width;
    for (u32 word = threadIdx.x; word < width; word += THREADS) atomicAdd(&kept, u32(__popc(subset[word])));

    u32 wrong = 0;
    for (u32 row = threadIdx.x / 32; row < rows; row += THREADS / 32) {
        const u32 entry = first_kept(neighbors + u64(row) * depth, depth, subset);
        if (entry != NONE) {
            wrong += (entry & FOREIGN) != 0;
        } else {
            const u32 other = nearest_kept(row, subset, width, points, dimensions);
            wrong += other == NONE || classes[other] != classes[row];
        }
    }
    if (threadIdx.x % 32 == 0) atomicAdd(&errors, wrong);
    __syncthreads();

    if (threadIdx.x == 0) {
        scores[2 * member] = (alpha * errors + (1 - alpha) * kept) / rows;
        scores[2 * member + 1] = kept == 0;
    }
}
