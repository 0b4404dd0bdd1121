// The end of a generation. The twin is survey.rs, and `Status` is that of state.rs.

typedef unsigned long long u64;

const unsigned TILE = 1024, THREADS = TILE / 4, LOG_LENGTH = 4096;
const u64 NAN_RANK = 0xfff8ull << 48, SIGN = 1ull << 63, FAILED = 2;
const double SCALE = TILE * TILE;

struct Status {
    u64 generation, halted, leader, best[2], stagnant, nans, target[2], patience;
};

// Of a run of members.
struct Summary {
    u64 best[2];
    double sum;
    unsigned leader, finite, nans, padding;
};

__device__ Summary of_none() { return {{~0ull, ~0ull}, 0.0, 0, 0, 0, 0}; }

__device__ bool is_better(const u64* one, const u64* other) {
    return one[0] < other[0] || (one[0] == other[0] && one[1] < other[1]);
}

__device__ Summary join(const Summary& left, const Summary& right) {
    const bool later = is_better(right.best, left.best);
    return {{later ? right.best[0] : left.best[0], later ? right.best[1] : left.best[1]},
            left.sum + right.sum, later ? right.leader : left.leader,
            left.finite + right.finite, left.nans + right.nans, 0};
}

// Lane 0 gets the summary of the first LANES lanes.
template <unsigned LANES> __device__ Summary join_lanes(Summary own) {
#pragma unroll
    for (unsigned distance = 1; distance < LANES; distance *= 2) {
#define NEXT(FIELD) __shfl_down_sync(~0u, own.FIELD, distance)
        own = join(own, {{NEXT(best[0]), NEXT(best[1])}, NEXT(sum), NEXT(leader), NEXT(finite), NEXT(nans), 0});
    }
    return own;
}

// Every thread gets the summary of `part(0)` to `part(TILE - 1)`.
template <class Part> __device__ Summary join_tile(Part part, Summary* of_warps) {
    const unsigned first = 4 * threadIdx.x;
    const Summary of_warp = join_lanes<32>(join(join(part(first), part(first + 1)), join(part(first + 2), part(first + 3))));
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = of_warp;
    __syncthreads();
    const Summary* const w = of_warps;
    return join(join(join(w[0], w[1]), join(w[2], w[3])), join(join(w[4], w[5]), join(w[6], w[7])));
}

// A block for each tile. The last to end joins the tiles. `width` counts 32-bit words.
extern "C" __global__ void __launch_bounds__(THREADS)
survey(Status* stored, const u64* failure, const ulonglong2* __restrict__ scores, const ulonglong2* __restrict__ trials,
       const unsigned* __restrict__ members, unsigned* champion, Summary* of_tiles, u64* log, unsigned size, unsigned width) {
    __shared__ Summary of_warps[2][THREADS / 32];
    Status status = *stored;
    const bool failed = *failure != 0;

    Summary all = join_tile([&](unsigned offset) {
        const unsigned member = blockIdx.x * TILE + offset;
        const ulonglong2 rank = scores[min(member, size - 1)], trial = trials[min(member, size - 1)];
        const double value = __longlong_as_double(rank.y >= SIGN ? rank.y ^ SIGN : ~rank.y);
        const bool finite = isfinite(value);
        return member < size ? Summary{{rank.x, rank.y}, finite ? value * (1 / SCALE) : 0.0, member, finite, trial.y == NAN_RANK, 0} : of_none();
    }, of_warps[0]);

    if (gridDim.x > 1) {
        bool is_last = false;
        if (threadIdx.x == 0) {
            of_tiles[blockIdx.x] = all;
            __threadfence();
            is_last = atomicInc((unsigned*)&of_tiles[TILE], gridDim.x - 1) == gridDim.x - 1;
            __threadfence();
        }
        if (!__syncthreads_or(is_last)) return;
        all = join_tile([&](unsigned tile) {
            const volatile Summary& it = of_tiles[min(tile, gridDim.x - 1)];
            return tile < gridDim.x ? Summary{{it.best[0], it.best[1]}, it.sum, it.leader, it.finite, it.nans, 0} : of_none();
        }, of_warps[1]);
    }
    if (status.halted != 0) return;
    if (failed) {
        if (threadIdx.x == 0) stored->halted = FAILED;
        return;
    }

    status.stagnant++;
    if (is_better(all.best, status.best)) {
        status.best[0] = all.best[0], status.best[1] = all.best[1], status.stagnant = 0;
        for (unsigned word = threadIdx.x; word < width; word += THREADS) champion[word] = members[u64(all.leader) * width + word];
    }
    if (threadIdx.x != THREADS - 1) return;
    const double mean = all.sum / all.finite * SCALE;
    u64* const entry = log + 4 * (status.generation % LOG_LENGTH);
    entry[0] = ++status.generation, entry[1] = status.best[0], entry[2] = status.best[1];
    entry[3] = mean != mean ? 0x7ff8ull << 48 : __double_as_longlong(mean);
    status.leader = all.leader;
    status.nans += all.nans;
    status.halted = !is_better(status.target, status.best) || status.stagnant >= status.patience;
    *stored = status;
}
