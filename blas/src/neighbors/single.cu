// The screen in `f32`. `screen.rs` has the proof.

// A block for each tile, and a thread for each of its points.
extern "C" __global__ void pack(const real* points, u64 dimensions, const u32* rows, u64 count, const real* centre,
                                double share, float* values, float* offsets) {
    const u64 place = thread_index(), depth = (dimensions + DEPTH - 1) / DEPTH * DEPTH;
    if (place >= count) {
        offsets[place] = not_a_number();
        return;
    }
    const real* point = points + rows[place] * dimensions;
    float norm = 0;
    for (u64 k = 0; k < dimensions; ++k) {
        const float value = float(point[k] - centre[k]);
        values[(blockIdx.x * depth + k) * TILE + threadIdx.x] = value;
        norm = fmaf(value, value, norm);
    }
    offsets[place] = float(share * norm);
}

// A thread's eight queries or points are four in each half of a tile, so that a warp reads without bank conflicts.
__device__ inline u32 in_tile(u32 thread, u32 i) { return i / 4 * (TILE / 2) + 4 * thread + i % 4; }

__device__ inline void read_eight(const float* tile, u32 thread, float (&values)[8]) {
#pragma unroll
    for (u32 i = 0; i < 8; i += 4) {
        const float4 four = *reinterpret_cast<const float4*>(tile + in_tile(thread, i));
        values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
    }
}

// A block of 16 x 16 threads takes one tile of queries past a run of tiles of points. The scores never leave its
// registers. While it multiplies one layer of DEPTH dimensions, the next is on its way.
extern "C" __global__ __launch_bounds__(256, 2) void screen(
    const float4* __restrict__ queries, u64 query_count, const float4* __restrict__ points,
    const float* __restrict__ offsets, u64 depth, u64 slab_start, u64 slab_end, u64 run,
    const float* __restrict__ floors, u32* counts, u32* candidates, u64 capacity) {
    constexpr u32 LAYER = DEPTH * TILE;
    static_assert(TILE == 128 && LAYER == 4 * 256, "each thread loads four values of a layer");
    __shared__ __align__(16) float query_layers[2][LAYER], point_layers[2][LAYER];
    __shared__ __align__(16) float run_offsets[MOST_RUN * TILE], tile_floors[TILE];

    const u32 query_tiles = (query_count + TILE - 1) / TILE, layers = depth / DEPTH;
    const u32 first_query = blockIdx.x % query_tiles * TILE, first_tile = slab_start + blockIdx.x / query_tiles * run;
    const u32 tiles = min(run, slab_end - first_tile), x = threadIdx.x % 16, y = threadIdx.x / 16;
    queries += first_query * depth / 4 + threadIdx.x;
    points += first_tile * depth * (TILE / 4) + threadIdx.x;
    for (u32 i = threadIdx.x; i < tiles * TILE; i += 256) run_offsets[i] = offsets[u64(first_tile) * TILE + i];
    if (threadIdx.x < TILE) {
        const u32 query = first_query + threadIdx.x;
        tile_floors[threadIdx.x] = query < query_count ? floors[query] : not_a_number();
    }

    float4 next_query = *queries, next_point = *points;
    u32 side = 0;
    for (u32 tile = 0; tile < tiles; ++tile) {
        float scores[8][8] = {};
        for (u32 layer = 0; layer < layers; ++layer, side ^= 1) {
            reinterpret_cast<float4*>(query_layers[side])[threadIdx.x] = next_query;
            reinterpret_cast<float4*>(point_layers[side])[threadIdx.x] = next_point;
            __syncthreads();
            const bool more_layers = layer + 1 < layers;
            if (more_layers || tile + 1 < tiles) points += 256;
            next_query = queries[more_layers ? (layer + 1) * 256 : 0], next_point = *points;
#pragma unroll
            for (u32 k = 0; k < DEPTH; ++k) {
                float q[8], p[8];
                read_eight(query_layers[side] + k * TILE, y, q);
                read_eight(point_layers[side] + k * TILE, x, p);
#pragma unroll
                for (u32 pair = 0; pair < 64; ++pair) {
                    float& score = scores[pair / 8][pair % 8];
                    score = fmaf(q[pair / 8], p[pair % 8], score);
                }
            }
        }

        float offset[8], least[8];
        read_eight(run_offsets + tile * TILE, x, offset);
        read_eight(tile_floors, y, least);
#pragma unroll
        for (u32 i = 0; i < 8; ++i) {
            bool any = false;
#pragma unroll
            for (u32 j = 0; j < 8; ++j) any |= scores[i][j] + offset[j] >= least[i];
            if (!any) continue;
            u32 passed = 0;
#pragma unroll
            for (u32 j = 0; j < 8; ++j) passed |= u32(scores[i][j] + offset[j] >= least[i]) << j;
            const u32 query = first_query + in_tile(y, i);
            for (u32 slot = atomicAdd(&counts[query], __popc(passed)); passed && slot < capacity; passed &= passed - 1) {
                candidates[query * capacity + slot++] = (first_tile + tile) * TILE + in_tile(x, __ffs(passed) - 1);
            }
        }
    }
}
