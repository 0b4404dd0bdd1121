// One pass of annealing, with a warp for each stretch of each order: the twin of `cpu.rs`. `mod.rs` has the method.
typedef long long i64;

// The sum over this lane and the lower ones.
__device__ inline i64 running_sum(i64 term) {
#pragma unroll
    for (u32 distance = 1; distance < 32; distance *= 2) {
        const i64 lower = __shfl_up_sync(WHOLE_WARP, term, distance);
        term += lane() >= distance ? lower : 0;
    }
    return term;
}

// The grid has a block for each stretch along x, and for each chain along y.
extern "C" __global__ void __launch_bounds__(32) anneal(
    const u32* __restrict__ offsets, const u32* __restrict__ targets, const i64* __restrict__ weights,
    const u32* __restrict__ lengths, const double* temperatures, const u32* __restrict__ places, u32* new_places,
    u32* orders, u32 nodes, u32 first_chain, u32 key_low, u32 key_high, u32 shift, u32 sweeps, double cooling) {
    // The first three go by place, and the others by id.
    __shared__ i64 pulls[STRETCH];
    __shared__ u32 slot_lengths[STRETCH], ids[STRETCH], members[STRETCH];
    __shared__ i64 ties[STRETCH];
    __shared__ uint2 spans[STRETCH];

    const u64 chain = u64(blockIdx.y) * nodes;
    places += chain, new_places += chain, orders += chain;
    const u32 start = max(blockIdx.x * STRETCH, shift) - shift, count = min((blockIdx.x + 1) * STRETCH - shift, nodes) - start;
    for (u32 id = lane(); id < count; id += 32) {
        const u32 node = members[id] = orders[start + id];
        spans[id] = make_uint2(offsets[node], offsets[node + 1]);
        slot_lengths[id] = lengths[node], ids[id] = id;
    }
    __syncwarp();
    for (u32 id = 0; id < count; id++) {
        i64 pull = 0;
        for (u32 link = spans[id].x + lane(); link < spans[id].y; link += 32) {
            pull += places[targets[link]] < start + id ? weights[link] : -weights[link];
        }
        pull = running_sum(pull);
        if (lane() == 31) pulls[id] = pull;
    }

    const double temperature = temperatures[blockIdx.y] * cooling;
    const i64 slack = i64(temperature * SLACK);
    u32 choices = 0;
    i64 allowances = 0;
    for (u32 index = 0; index < sweeps * count; index++) {
        if (index % 32 == 0) {
            u32 rise;
            draw_move(key_low, key_high, first_chain + blockIdx.y, blockIdx.x, index + lane(), count, choices, rise);
            allowances = i64(temperature * rise) - 1;
        }
        const u32 choice = __shfl_sync(WHOLE_WARP, choices, index % 32), place = choice / 2;
        const i64 allowed = __shfl_sync(WHOLE_WARP, allowances, index % 32);
        const int sign = choice % 2 == 0 ? 1 : -1;
        const u32 room = sign > 0 ? count - 1 - place : place;
        for (u32 id = lane(); id < STRETCH; id += 32) ties[id] = 0;
        __syncwarp();
        const u32 mover = ids[place], length = slot_lengths[place];
        for (u32 link = spans[mover].x + lane(); link < spans[mover].y; link += 32) {
            const u32 other = places[targets[link]] - start;
            const i64 weight = weights[link];
            if (other < count) ties[other] = weight;
        }
        __syncwarp();

        // Each lane looks at passing one node.
        i64 pull = sign * pulls[place], change = 0, last_pull = 0;
        u32 farthest = 0;
        for (u32 passed = 0; passed < room; passed += 32) {
            const bool exists = passed + lane() < room;
            const u32 at = exists ? place + sign * (passed + lane() + 1) : place;
            const i64 tie = ties[ids[at]];
            pull += 2 * running_sum(tie);
            change += running_sum(slot_lengths[at] * (pull - tie) - length * (sign * pulls[at] - tie));
            const u32 ends = __ballot_sync(WHOLE_WARP, !exists || change > allowed + slack);
            const u32 fits = __ballot_sync(WHOLE_WARP, change <= allowed) & (ends - 1) & ~ends;
            if (fits != 0) farthest = passed + 32 - __clz(fits), last_pull = __shfl_sync(WHOLE_WARP, pull, 31 - __clz(fits));
            if (ends != 0) break;
            pull = __shfl_sync(WHOLE_WARP, pull, 31), change = __shfl_sync(WHOLE_WARP, change, 31);
        }
        for (u32 passed = 0; passed < farthest; passed += 32) {
            const u32 at = place + sign * min(passed + lane() + 1, farthest), id = ids[at], other_length = slot_lengths[at];
            const i64 other_pull = pulls[at] - 2 * sign * ties[id];
            __syncwarp();
            if (passed + lane() < farthest) ids[at - sign] = id, slot_lengths[at - sign] = other_length, pulls[at - sign] = other_pull;
        }
        if (farthest != 0 && lane() == 0) {
            const u32 at = place + sign * farthest;
            ids[at] = mover, slot_lengths[at] = length, pulls[at] = sign * last_pull;
        }
        __syncwarp();
    }
    __syncwarp();
    for (u32 place = lane(); place < count; place += 32) {
        orders[start + place] = members[ids[place]];
        new_places[members[ids[place]]] = start + place;
    }
}
