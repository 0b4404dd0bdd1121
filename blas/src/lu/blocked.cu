// What the blocked LU needs beside products. Blocks are column-major, and start at the top of the panel.

// Factors some columns of a panel, from `left` on, and swaps the rows of the whole panel. One block does it on any GPU.
extern "C" __global__ __launch_bounds__(1024) void factor_strip(Block panel, u64 left, u64 right, u32* swaps) {
    __shared__ u64 keys[32];
    __shared__ u32 rows[32];
    for (u32 column = left; column < right; ++column) {
        u64 key = 0;
        u32 best = NONE;
        const auto meet = [&](u64 other_key, u32 other) {
            if (other_key > key || (other_key == key && other < best)) key = other_key, best = other;
        };
        const auto meet_in_warp = [&] {
            for (u32 step = 16; step > 0; step /= 2) meet(__shfl_xor_sync(WHOLE_WARP, key, step), __shfl_xor_sync(WHOLE_WARP, best, step));
        };
        for (u32 row = column + threadIdx.x; row < panel.rows; row += 1024) meet(magnitude_bits(panel(row, column)), row);
        meet_in_warp();
        if (lane() == 0) keys[threadIdx.x / 32] = key, rows[threadIdx.x / 32] = best;
        __syncthreads();
        meet(keys[lane()], rows[lane()]);
        meet_in_warp();
        if (threadIdx.x == 0) swaps[column] = best;
        if (threadIdx.x < panel.columns) {
            const real above = panel(column, threadIdx.x);
            panel(column, threadIdx.x) = panel(best, threadIdx.x), panel(best, threadIdx.x) = above;
        }
        __syncthreads();
        for (u32 row = column + 1 + threadIdx.x; row < panel.rows; row += 1024) {
            const real multiplier = panel(row, column) /= panel(column, column);
            for (u32 x = column + 1; x < right; ++x) panel(row, x) = fma(-multiplier, panel(column, x), panel(row, x));
        }
        __syncthreads();
    }
}

// Makes a panel's swaps in eight columns for each block. A thread brings one of the top rows what the swaps put there, and
// takes what was there to its new place.
extern "C" __global__ __launch_bounds__(PANEL) void move_rows(Block columns, const u32* swaps, u64 count) {
    __shared__ u32 others[PANEL];
    const u32 row = threadIdx.x, steps = count;
    if (row < steps) others[row] = swaps[row];
    __syncthreads();
    const auto swapped = [&](u32 place, u32 step) { return place == step ? others[step] : place == others[step] ? step : place; };
    u32 source = row, target = row;
#pragma unroll 8
    for (u32 step = 0; step < steps; ++step) target = swapped(target, step), source = swapped(source, steps - 1 - step);

    const u32 left = 8 * blockIdx.x, width = row < steps && source != row ? min(columns.columns - left, 8ll) : 0;
    real coming[8], going[8];
#pragma unroll
    for (u32 x = 0; x < 8; ++x) {
        if (x < width) coming[x] = columns(source, left + x), going[x] = columns(row, left + x);
    }
    __syncthreads();
#pragma unroll
    for (u32 x = 0; x < 8; ++x) {
        if (x < width) columns(row, left + x) = coming[x];
        if (x < width && target >= steps) columns(target, left + x) = going[x];
    }
}
