// Exact nearest neighbours. `screen.rs` has the proof, and `gpu.rs` the plan.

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

struct Neighbor {
    real sum;
    u32 row;

    __device__ bool operator<(Neighbor other) const { return sum < other.sum || (sum == other.sum && row < other.row); }
};

// A query's neighbours so far, in order, which a warp keeps together.
struct List {
    real* sums;
    u32* rows;
    u32 length;

    __device__ Neighbor at(u32 place) const { return {sums[place], rows[place]}; }
    __device__ void set(u32 place, Neighbor neighbor) const { sums[place] = neighbor.sum, rows[place] = neighbor.row; }

    // Those behind the newcomer move back by one, 32 at a time from the end.
    __device__ void insert(Neighbor fresh) const {
        for (u32 place = (length - 1) / 32 * 32 + lane();; place -= 32) {
            const bool changes = place < length && fresh < at(place);
            const Neighbor before = changes && place > 0 ? at(place - 1) : fresh;
            const bool moves = fresh < before;
            __syncwarp();
            if (changes) set(place, moves ? before : fresh);
            __syncwarp();
            if (!__shfl_sync(WHOLE_WARP, moves, 0)) return;
        }
    }
};

// A warp for each query ranks its candidates, or else all points from `start` to `end`.
extern "C" __global__ void merge(const real* __restrict__ queries, const float* query_offsets, u64 first_query,
                                 u64 query_count, u64 leaves_out, const real* __restrict__ points, u64 dimensions,
                                 const u32* rows, u64 start, u64 end, float* floors, u32* counts,
                                 const u32* candidates, u64 capacity, u64 k, u32* best_rows, real* best_sums) {
    const u64 query = thread_index() / 32;
    if (query >= query_count) return;
    const List list{best_sums + query * k, best_rows + query * k, u32(k)};
    const Neighbor nobody{infinity(), NONE};
    for (u32 place = lane(); start == 0 && place < k; place += 32) list.set(place, nobody);
    const u32 listed = counts[query];
    __syncwarp();

    const bool takes_all = start == 0 || listed > capacity;
    const u64 count = takes_all ? end - start : listed;
    const real* point = queries + (first_query + query) * dimensions;
    for (u64 index = lane(); index - lane() < count; index += 32) {
        Neighbor mine = nobody;
        const u32 row = index >= count ? NONE : rows[takes_all ? start + index : candidates[query * capacity + index]];
        if (row != NONE && !(leaves_out && row == first_query + query)) {
            const real* other = points + row * dimensions;
            mine = {0, row};
            for (u64 j = 0; j < dimensions; ++j) mine.sum = fma(point[j] - other[j], point[j] - other[j], mine.sum);
        }
        while (const u32 better = __ballot_sync(WHOLE_WARP, mine < list.at(k - 1))) {
            const u32 winner = __ffs(better) - 1;
            list.insert({__shfl_sync(WHOLE_WARP, mine.sum, winner), __shfl_sync(WHOLE_WARP, mine.row, winner)});
            if (lane() == winner) mine = nobody;
        }
    }
    if (lane() == 0) {
        floors[query] = float(-double(query_offsets[query]) - (list.sums[k - 1] + UNDERFLOW) / 2);
        counts[query] = 0;
    }
}
