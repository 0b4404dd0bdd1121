// Each row's nearest node, and the nodes' sums. `mod.rs` has the proof, and `gpu.rs` the plan.

typedef unsigned int u32;
typedef unsigned long long u64;
constexpr u32 NONE = ~0u, WHOLE_WARP = ~0u;

__device__ inline float minus_infinity() { return __uint_as_float(0xff800000); }

// Turns row-major points, less a centre, into tiles indexed by column and point, padded with zeros to `depth` columns. A
// block of 256 threads takes a tile, 32 columns at a time. `norms` gets the squares.
extern "C" __global__ void pack(const float* __restrict__ points, u64 first, u32 count, u32 columns, u32 depth,
                                const float* __restrict__ centre, float* tiles, float* norms) {
    __shared__ float slab[TILE][33];
    const u32 lane = threadIdx.x % 32, top = blockIdx.x * TILE;
    float norm = 0;
    for (u32 left = 0; left < depth; left += 32) {
        const u32 column = left + lane, width = min(32, depth - left);
        const float shift = column < columns ? centre[column] : 0;
#pragma unroll
        for (u32 i = 0; i < TILE; i += 8) {
            const u32 point = i + threadIdx.x / 32;
            const bool is_there = top + point < count && column < columns;
            slab[point][lane] = is_there ? points[(first + top + point) * columns + column] - shift : 0;
        }
        __syncthreads();
        for (u32 i = threadIdx.x; i < width * TILE; i += 256) {
            tiles[(u64(blockIdx.x) * depth + left) * TILE + i] = slab[i % TILE][i / TILE];
        }
        for (u32 k = 0; threadIdx.x < TILE && k < width; ++k) norm = fmaf(slab[threadIdx.x][k], slab[threadIdx.x][k], norm);
        __syncthreads();
    }
    if (threadIdx.x < TILE) norms[top + threadIdx.x] = norm;
}

// A thread has COUNT rows or nodes of a tile, in runs of four that are spread so that a warp reads without bank conflicts.
template <u32 COUNT>
__device__ inline u32 in_tile(u32 thread, u32 i) { return i / 4 * (4 * TILE / COUNT) + 4 * thread + i % 4; }

template <u32 COUNT>
__device__ inline void read(const float* tile, u32 thread, float (&values)[COUNT]) {
#pragma unroll
    for (u32 i = 0; i < COUNT; i += 4) {
        const float4 four = *reinterpret_cast<const float4*>(tile + in_tile<COUNT>(thread, i));
        values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
    }
}

__device__ inline bool is_settled(float lead, float x, float offset, float reach, float slack) {
    const float w = fminf(reach, 2 * x + sqrtf(-2 * offset));
    return fmaxf(x, reach) < 1e18f && lead > slack * (x * w + 0.5f * w * w + 2e-9f * x * x) + 1e-36f;
}

// A block takes one tile of rows past all tiles of nodes. Each thread keeps the scores of 8 rows and EACH nodes in its
// registers. While it multiplies one layer of DEPTH columns, the next is on its way.
template <bool LEAVES_OUT>
__device__ void screen(const float4* __restrict__ rows, const float* __restrict__ norms, u32 count,
                       const float4* __restrict__ weights, const float* __restrict__ offsets, u32 tiles, u32 depth,
                       float reach, float slack, const u32* left_out, u32* nearest, u32* doubtful) {
    constexpr u32 ACROSS = TILE / EACH, LAYER = DEPTH * TILE / 4, LOADS = LAYER / THREADS;
    static_assert(THREADS == ACROSS * TILE / 8 && LOADS * THREADS == LAYER, "the threads cover a tile and a layer");
    __shared__ float4 row_layers[2][LAYER], node_layers[2][LAYER];
    const u32 x = threadIdx.x % ACROSS, y = threadIdx.x / ACROSS, top = blockIdx.x * TILE, layers = depth / DEPTH;
    rows += u64(blockIdx.x) * layers * LAYER + threadIdx.x;
    weights += threadIdx.x;

    float4 next_rows[LOADS], next_nodes[LOADS];
    const auto fetch = [&](u32 layer) {
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) next_rows[i] = rows[layer * LAYER + i * THREADS], next_nodes[i] = weights[i * THREADS];
    };
    float best[8], second[8];
    u32 node[8], side = 0;
#pragma unroll
    for (u32 i = 0; i < 8; ++i) best[i] = second[i] = minus_infinity(), node[i] = NONE;

    fetch(0);
    for (u32 tile = 0; tile < tiles; ++tile) {
        float scores[8][EACH];
#pragma unroll
        for (u32 i = 0; i < 8; ++i) read(offsets + tile * TILE, x, scores[i]);
        for (u32 layer = 0; layer < layers; ++layer, side ^= 1) {
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) {
                row_layers[side][i * THREADS + threadIdx.x] = next_rows[i];
                node_layers[side][i * THREADS + threadIdx.x] = next_nodes[i];
            }
            __syncthreads();
            const bool more_layers = layer + 1 < layers;
            if (more_layers || tile + 1 < tiles) weights += LAYER;
            fetch(more_layers ? layer + 1 : 0);
#pragma unroll
            for (u32 k = 0; k < DEPTH; ++k) {
                float value[8], weight[EACH];
                read(reinterpret_cast<const float*>(row_layers[side]) + k * TILE, y, value);
                read(reinterpret_cast<const float*>(node_layers[side]) + k * TILE, x, weight);
#pragma unroll
                for (u32 pair = 0; pair < 8 * EACH; ++pair) {
                    const u32 i = pair / EACH, j = i % 2 ? EACH - 1 - pair % EACH : pair % EACH;
                    scores[i][j] = fmaf(value[i], weight[j], scores[i][j]);
                }
            }
        }
#pragma unroll
        for (u32 i = 0; i < 8; ++i) {
            const u32 row = top + in_tile<8>(y, i), first = tile * TILE + 4 * x;
            const u32 skipped = LEAVES_OUT && row < count ? left_out[row] - first : NONE;
            u32 winner = NONE;
#pragma unroll
            for (u32 j = 0; j < EACH; ++j) {
                const float score = LEAVES_OUT && in_tile<EACH>(0, j) == skipped ? minus_infinity() : scores[i][j];
                second[i] = fmaxf(second[i], fminf(best[i], score));
                if (score > best[i]) winner = in_tile<EACH>(0, j);
                best[i] = fmaxf(best[i], score);
            }
            if (winner != NONE) node[i] = first + winner;
        }
    }

#pragma unroll
    for (u32 i = 0; i < 8; ++i) {
        for (u32 step = 1; step < ACROSS; step *= 2) {
            const float their_best = __shfl_xor_sync(WHOLE_WARP, best[i], step);
            const u32 their_node = __shfl_xor_sync(WHOLE_WARP, node[i], step);
            second[i] = fmaxf(fmaxf(second[i], __shfl_xor_sync(WHOLE_WARP, second[i], step)), fminf(best[i], their_best));
            if (their_best > best[i]) best[i] = their_best, node[i] = their_node;
        }
        const u32 row = top + in_tile<8>(y, i);
        if (x != 0 || row >= count) continue;
        nearest[row] = node[i];
        if (node[i] == NONE || !is_settled(best[i] - second[i], sqrtf(norms[row]), offsets[node[i]], reach, slack)) {
            doubtful[1 + atomicAdd(doubtful, 1)] = row;
        }
    }
}

#define SCREEN(NAME, LEAVES_OUT)                                                                                    \
    extern "C" __global__ __launch_bounds__(THREADS, 2) void NAME(                                                  \
        const float4* rows, const float* norms, u32 count, const float4* weights, const float* offsets, u32 tiles,  \
        u32 depth, float reach, float slack, const u32* left_out, u32* nearest, u32* doubtful) {                    \
        screen<LEAVES_OUT>(rows, norms, count, weights, offsets, tiles, depth, reach, slack, left_out, nearest, doubtful); \
    }
SCREEN(screen_all, false)
SCREEN(screen_others, true)

// A block of 8 warps takes four doubtful rows at a time. The warps share out the tiles, and a thread has four nodes of each.
// `doubtful` holds their number and then the rows.
extern "C" __global__ __launch_bounds__(256) void resolve(
    const float* __restrict__ points, u64 first, u32 columns, const float4* __restrict__ weights, u32 nodes, u32 depth,
    u32 leaves_out, const u32* left_out, const u32* doubtful, u32* nearest) {
    __shared__ Candidate winners[4][8];
    const u32 count = doubtful[0], warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    for (u32 start = 4 * blockIdx.x; start < count; start += 4 * gridDim.x) {
        const float* row[4];
        Candidate best[4];
        u32 skipped[4];
#pragma unroll
        for (u32 i = 0; i < 4; ++i) {
            const u32 index = doubtful[1 + min(start + i, count - 1)];
            row[i] = points + (first + index) * columns;
            best[i] = {-double(minus_infinity()), NONE};
            skipped[i] = leaves_out ? left_out[index] : NONE;
        }
        for (u32 tile = warp; tile * TILE < nodes; tile += 8) {
            double sums[4][4] = {};
#pragma unroll 4
            for (u32 k = 0; k < columns; ++k) {
                const float4 four = weights[(u64(tile) * depth + k) * (TILE / 4) + lane];
                const double weight[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
                for (u32 pair = 0; pair < 16; ++pair) {
                    const double difference = double(row[pair / 4][k]) - weight[pair % 4];
                    sums[pair / 4][pair % 4] = fma(difference, difference, sums[pair / 4][pair % 4]);
                }
            }
#pragma unroll
            for (u32 pair = 0; pair < 16; ++pair) {
                const u32 node = tile * TILE + 4 * lane + pair % 4;
                if (node < nodes && node != skipped[pair / 4]) best[pair / 4].meet({sums[pair / 4][pair % 4], node});
            }
        }
#pragma unroll
        for (u32 i = 0; i < 4; ++i) {
            for (u32 step = 1; step < 32; step *= 2) {
                best[i].meet({__shfl_xor_sync(WHOLE_WARP, best[i].sum, step), __shfl_xor_sync(WHOLE_WARP, best[i].node, step)});
            }
            if (lane == 0) winners[i][warp] = best[i];
        }
        __syncthreads();
        if (threadIdx.x < 4 && start + threadIdx.x < count) {
            Candidate winner = winners[threadIdx.x][0];
            for (u32 other = 1; other < 8; ++other) winner.meet(winners[threadIdx.x][other]);
            nearest[doubtful[1 + start + threadIdx.x]] = winner.node;
        }
        __syncthreads();
    }
}

// A thread for each value of each row, and one more to count it. The twin of `Units::add`. Additions to one address take
// turns, so the rows are dealt out to several copies of the sums, each of `length` words.
extern "C" __global__ void add(const float* __restrict__ points, u64 first, u32 count, u32 columns,
                               const double* __restrict__ scales, const u32* __restrict__ nearest, u32 copies, u32 length,
                               u64* sums) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x, row = index / (columns + 1), column = index % (columns + 1);
    if (row >= count) return;
    const u64 units = column == columns ? 1 : __double2ll_rn(points[(first + row) * columns + column] * scales[column]);
    atomicAdd(&sums[(row & (copies - 1)) * length + nearest[row] * (columns + 1) + column], units);
}

// Adds all copies to the first.
extern "C" __global__ void fold(u32 copies, u32 length, u64* sums) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= length) return;
    u64 sum = 0;
    for (u32 copy = 0; copy < copies; ++copy) sum += sums[copy * length + index];
    sums[index] = sum;
}

// A thread for each row: the root of `squared_distance` from its node.
extern "C" __global__ void measure(const float* __restrict__ points, u64 first, u32 count, u32 columns,
                                   const float* __restrict__ weights, const u32* __restrict__ nearest, double* distances) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const float *row = points + (first + index) * columns, *weight = weights + u64(nearest[index]) * columns;
    double sum = 0;
    for (u32 k = 0; k < columns; ++k) {
        const double difference = double(row[k]) - weight[k];
        sum = fma(difference, difference, sum);
    }
    distances[index] = sqrt(sum);
}
