// The exact part of the search. `gpu.rs` has the plan.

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

// `Batch` of gpu.rs.
struct Batch {
    const real *queries, *points;
    const u32* rows;
    const float* query_offsets;
    float* floors;
    u32 *counts, *candidates;
    // The number of queries whose candidates have overflowed, and then those queries.
    u32* crowded;
    u32* best_rows;
    real* best_sums;
    u64 first_query, leaves_out, dimensions, capacity, k;
    double squared_scale;

    __device__ List list(u64 query) const { return {best_sums + query * k, best_rows + query * k, u32(k)}; }
};

__device__ inline real squared_distance(const real* __restrict__ a, const real* __restrict__ b, u32 dimensions) {
    real sum = 0;
    if (dimensions % 4 != 0) {
        for (u32 j = 0; j < dimensions; ++j) sum = fma(a[j] - b[j], a[j] - b[j], sum);
        return sum;
    }
#pragma unroll 8
    for (u32 j = 0; j < dimensions / 4; ++j) {
        const Four x = reinterpret_cast<const Four*>(a)[j], y = reinterpret_cast<const Four*>(b)[j];
#pragma unroll
        for (u32 i = 0; i < 4; ++i) sum = fma(x.values[i] - y.values[i], x.values[i] - y.values[i], sum);
    }
    return sum;
}

// A warp for each query, or with `of_crowded` for each crowded one, ranks its candidates. In the first slab, and where even
// `screen_exactly` has listed too many, it ranks all points from `start` to `end`.
extern "C" __global__ void merge(Batch batch, u64 query_count, u64 of_crowded, u64 start, u64 end) {
    if (thread_index() / 32 >= query_count) return;
    const u64 query = of_crowded ? batch.crowded[1 + thread_index() / 32] : thread_index() / 32;
    const List list = batch.list(query);
    const Neighbor nobody{infinity(), NONE};
    for (u32 place = lane(); start == 0 && place < batch.k; place += 32) list.set(place, nobody);
    const u32 listed = batch.counts[query];
    __syncwarp();
    if (lane() == 0) batch.counts[query] = 0;
    if (listed > batch.capacity && !of_crowded) {
        if (lane() == 0) batch.crowded[1 + atomicAdd(batch.crowded, 1)] = query;
        return;
    }

    const bool takes_all = start == 0 || listed > batch.capacity;
    const u64 count = takes_all ? end - start : listed;
    const real* point = batch.queries + (batch.first_query + query) * batch.dimensions;
    for (u64 index = lane(); index - lane() < count; index += 32) {
        Neighbor mine = nobody;
        const u32 row = index >= count ? NONE : batch.rows[takes_all ? start + index : batch.candidates[query * batch.capacity + index]];
        if (row != NONE && !(batch.leaves_out && row == batch.first_query + query)) {
            mine = {squared_distance(point, batch.points + row * batch.dimensions, batch.dimensions), row};
        }
        while (const u32 better = __ballot_sync(WHOLE_WARP, mine < list.at(batch.k - 1))) {
            const u32 winner = __ffs(better) - 1;
            list.insert({__shfl_sync(WHOLE_WARP, mine.sum, winner), __shfl_sync(WHOLE_WARP, mine.row, winner)});
            if (lane() == winner) mine = nobody;
        }
    }
    if (lane() == 0) {
        const double reach = batch.squared_scale * (list.sums[batch.k - 1] + UNDERFLOW) / 2;
        batch.floors[query] = __double2float_rd(-double(batch.query_offsets[query]) - reach);
    }
}

// Lists the points from `start` to `end` that beat a crowded query's last neighbour, by the very sums and rows that rank
// them. A block has SIDE of the queries and SIDE of the points, and a thread runs of four of each.
extern "C" __global__ __launch_bounds__(256, 2) void screen_exactly(Batch batch, u64 query_count, u64 start, u64 end, u64 first_block) {
    constexpr u32 EACH = SIDE / 16, LOADS = SIDE / 32;
    __shared__ __align__(16) real layers[2][2][8][SIDE + 4];
    __shared__ u32 queries[SIDE], rows[SIDE];
    const u64 block = first_block + blockIdx.x, query_blocks = (query_count + SIDE - 1) / SIDE;
    const u32 top = block % query_blocks * SIDE, left = start + block / query_blocks * SIDE, dimensions = batch.dimensions;
    if (threadIdx.x < SIDE) {
        queries[threadIdx.x] = batch.crowded[1 + min(u64(top + threadIdx.x), query_count - 1)];
        rows[threadIdx.x] = batch.rows[min(u64(left + threadIdx.x), end - 1)];
    }
    __syncthreads();

    // Zeros beyond the last dimension leave the sums as they are.
    real next[2][LOADS], sums[EACH][EACH] = {};
    const auto fetch = [&](u32 k) {
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const u32 place = threadIdx.x / 8 + 32 * i;
            next[0][i] = k < dimensions ? batch.queries[(batch.first_query + queries[place]) * dimensions + k] : 0;
            next[1][i] = k < dimensions ? batch.points[u64(rows[place]) * dimensions + k] : 0;
        }
    };
    const auto place_of = [](u32 thread, u32 i) { return i / 4 * 64 + 4 * thread + i % 4; };
    const u32 x = threadIdx.x % 16, y = threadIdx.x / 16;
    fetch(threadIdx.x % 8);
    for (u32 first = 0, side = 0; first < dimensions; first += 8, side ^= 1) {
#pragma unroll
        for (u32 i = 0; i < 2 * LOADS; ++i) layers[side][i % 2][threadIdx.x % 8][threadIdx.x / 8 + i / 2 * 32] = next[i % 2][i / 2];
        __syncthreads();
        fetch(first + 8 + threadIdx.x % 8);
#pragma unroll
        for (u32 k = 0; k < 8; ++k) {
            Four q[EACH / 4], p[EACH / 4];
#pragma unroll
            for (u32 i = 0; i < EACH; i += 4) {
                q[i / 4] = reinterpret_cast<const Four&>(layers[side][0][k][place_of(y, i)]);
                p[i / 4] = reinterpret_cast<const Four&>(layers[side][1][k][place_of(x, i)]);
            }
#pragma unroll
            for (u32 pair = 0; pair < EACH * EACH; ++pair) {
                const u32 i = pair / EACH, j = pair % EACH;
                const real difference = q[i / 4].values[i % 4] - p[j / 4].values[j % 4];
                sums[i][j] = fma(difference, difference, sums[i][j]);
            }
        }
    }
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
        if (top + place_of(y, i) >= query_count) continue;
        const u32 query = queries[place_of(y, i)];
        const Neighbor last = batch.list(query).at(batch.k - 1);
        u32 passed = 0;
#pragma unroll
        for (u32 j = 0; j < EACH; ++j) passed |= u32(left + place_of(x, j) < end && Neighbor{sums[i][j], rows[place_of(x, j)]} < last) << j;
        if (!passed) continue;
        for (u32 slot = atomicAdd(&batch.counts[query], __popc(passed)); passed && slot < batch.capacity; passed &= passed - 1) {
            batch.candidates[query * batch.capacity + slot++] = left + place_of(x, __ffs(passed) - 1);
        }
    }
}
