// The screen on tensor cores. `screen.rs` has the proof.

// A block for each tile.
extern "C" __global__ void pack_halves(const real* points, u64 dimensions, const u32* rows, u64 count, const real* centre,
                                       double scale, double share, double error_share, u64 steps, u64 are_queries,
                                       uint4* values, float* offsets) {
    const u64 top = u64(blockIdx.x) * half::TILE;
    const auto value = [&](u32 point, u32 k) {
        return top + point < count && k < dimensions ? scale * (double(points[rows[top + point] * dimensions + k]) - centre[k]) : 0;
    };
    half::pack(values + blockIdx.x * steps * half::STEP_WORDS, steps, are_queries, value, [&](u32 point, half::Norms norms) {
        offsets[top + point] = top + point < count ? __double2float_ru(share * norms.point + error_share * norms.error) : not_a_number();
    });
}

// A block takes 256 queries past a run of tiles of points. Each warp has 64 of the queries, and half of each tile.
extern "C" __global__ __launch_bounds__(256, 1) void screen_halves(
    const uint4* queries, u64 query_count, const uint4* points, const float* offsets, u64 steps, u64 slab_start, u64 slab_end,
    u64 run, const float* floors, u32* counts, u32* candidates, u64 capacity) {
    const u32 query_blocks = (query_count + 255) / 256, warp = threadIdx.x / 32;
    const u32 first_query = blockIdx.x % query_blocks * 256 + warp / 2 * 64, first_tile = slab_start + blockIdx.x / query_blocks * run;
    if (first_query >= query_count) return;
    float least[8];
#pragma unroll
    for (u32 i = 0; i < 8; ++i) least[i] = first_query + half::row_of(i) < query_count ? floors[first_query + half::row_of(i)] : not_a_number();

    const auto list = [&](u32 number, const half::Scores& scores) {
        bool reaches[8], any = false;
#pragma unroll
        for (u32 i = 0; i < 8; ++i) any |= reaches[i] = half::largest(scores[i]) >= least[i];
        if (!any) return;
#pragma unroll
        for (u32 i = 0; i < 8; ++i) {
            if (!reaches[i]) continue;
            const u32 query = first_query + half::row_of(i);
            u32 passed = half::reaching(scores[i], least[i]), slot = atomicAdd(&counts[query], __popc(passed));
            for (; passed && slot < capacity; passed &= passed - 1) candidates[query * capacity + slot++] = 64 * number + half::column_of(__ffs(passed) - 1);
            // Once its list has overflowed, a query has no use for this screen.
            if (passed) least[i] = not_a_number();
        }
    };
    half::scan(half::words_of(queries, steps, first_query / 64), points, offsets, steps, 2 * first_tile + warp % 2,
               min(run, slab_end - first_tile), 2, [&](u32 number, const half::Scores& scores) { list(number, scores), __syncwarp(); });
}
