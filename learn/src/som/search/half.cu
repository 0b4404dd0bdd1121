// The nearest nodes by way of tensor cores. `half.rs` has the proof.

typedef unsigned int u32;
typedef unsigned long long u64;

// A block for each tile. Rows get their norms and those of their errors in `sizes`, and nodes their offsets.
extern "C" __global__ void pack_halves(const float* __restrict__ points, u64 first, u32 count, u32 columns, u32 steps,
                                       const float* __restrict__ centre, double scale, u32 are_rows, uint4* tiles, float* sizes) {
    const u32 top = blockIdx.x * half::TILE;
    const auto value = [&](u32 point, u32 k) {
        return top + point < count && k < columns ? scale * (double(points[(first + top + point) * columns + k]) - centre[k]) : 0;
    };
    half::pack(tiles + u64(blockIdx.x) * steps * half::STEP_WORDS, steps, are_rows, value, [&](u32 point, half::Norms norms) {
        const u32 place = top + point;
        if (are_rows) sizes[2 * place] = sqrt(norms.point), sizes[2 * place + 1] = sqrt(norms.error);
        else sizes[place] = place < count ? -norms.point / 2 : __uint_as_float(0x7FC00000);
    });
}

// A warp takes 64 rows past all nodes twice: to find each row's best score, and to list the nodes that come close to it.
extern "C" __global__ __launch_bounds__(128, 2) void list_candidates(
    const uint4* rows, const float2* sizes, u32 count, const uint4* nodes, const float* offsets, u32 sixty_fours, u32 steps,
    float reach, float sum_error, float flushed, u32* counts, u32* candidates) {
    __shared__ u32 listed[4][64];
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32, number = 4 * blockIdx.x + warp, top = 64 * number;
    if (top >= count) return;
    listed[warp][lane] = listed[warp][32 + lane] = 0;
    rows = half::words_of(rows, steps, number);

    float least[8];
#pragma unroll
    for (u32 i = 0; i < 8; ++i) least[i] = __uint_as_float(0xff800000);
    half::scan(rows, nodes, offsets, steps, 0, sixty_fours, 1, [&](u32, const half::Scores& scores) {
#pragma unroll
        for (u32 i = 0; i < 8; ++i) least[i] = fmaxf(least[i], half::largest(scores[i]));
    });
#pragma unroll
    for (u32 i = 0; i < 8; ++i) {
        for (u32 step = 1; step < 4; step *= 2) least[i] = fmaxf(least[i], __shfl_xor_sync(~0u, least[i], step));
        const float2 size = sizes[top + half::row_of(i)];
        const float x = size.x + size.y, w = fminf(reach, 5 * x + 2 * sqrtf(fmaxf(-least[i], 0)));
        least[i] -= 2.2f * (size.y * w + x * (w / 2048 + flushed) + sum_error * (x * w + w * w) + 1e-11f * x * x) + 1e-30f;
    }
    __syncwarp();

    half::scan(rows, nodes, offsets, steps, 0, sixty_fours, 1, [&](u32 group, const half::Scores& scores) {
#pragma unroll
        for (u32 i = 0; i < 8; ++i) {
            if (!(half::largest(scores[i]) >= least[i])) continue;
            u32 passed = half::reaching(scores[i], least[i]);
            for (u32 slot = atomicAdd(&listed[warp][half::row_of(i)], __popc(passed)); passed && slot < CANDIDATES; passed &= passed - 1) {
                candidates[u64(top + half::row_of(i)) * CANDIDATES + slot++] = 64 * group + half::column_of(__ffs(passed) - 1);
            }
        }
        __syncwarp();
    });
    counts[top + lane] = listed[warp][lane], counts[top + 32 + lane] = listed[warp][32 + lane];
}

// Four threads for each row rank its candidates. A row with too many becomes doubtful.
extern "C" __global__ void pick(const float* __restrict__ points, u64 first, u32 count, u32 columns, const float* __restrict__ weights,
                                const u32* counts, const u32* candidates, u32* nearest, u32* doubtful) {
    const u32 row = (blockIdx.x * blockDim.x + threadIdx.x) / 4, listed = row < count ? counts[row] : 0;
    const bool is_listed = listed > 0 && listed <= CANDIDATES;
    const float* point = points + (first + row) * columns;
    Candidate best{__longlong_as_double(0x7FF0000000000000), ~0u};
    for (u32 slot = threadIdx.x % 4; is_listed && slot < listed; slot += 4) {
        Candidate own{0, candidates[u64(row) * CANDIDATES + slot]};
        const float* weight = weights + u64(own.node) * columns;
        const auto add = [&](float value, float other) { own.sum = fma(double(value) - other, double(value) - other, own.sum); };
        if (listed > 1 && columns % 4 == 0) {
#pragma unroll 4
            for (u32 k = 0; k < columns / 4; ++k) {
                const float4 a = reinterpret_cast<const float4*>(point)[k], b = reinterpret_cast<const float4*>(weight)[k];
                add(a.x, b.x), add(a.y, b.y), add(a.z, b.z), add(a.w, b.w);
            }
        } else if (listed > 1) {
            for (u32 k = 0; k < columns; ++k) add(point[k], weight[k]);
        }
        best.meet(own);
    }
    for (u32 step = 1; step < 4; step *= 2) best.meet({__shfl_xor_sync(~0u, best.sum, step), __shfl_xor_sync(~0u, best.node, step)});
    if (row >= count || threadIdx.x % 4 != 0) return;
    nearest[row] = best.node;
    if (!is_listed) doubtful[1 + atomicAdd(doubtful, 1)] = row;
}
