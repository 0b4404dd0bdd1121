// The greedy cover, the twin of `cpu.rs`. `mod.rs` explains the bids.

__device__ inline u32 bidder(u64 bid) { return ~u32(bid) & NODE; }

// A block's changes to the gains. Atomic operations on one line of memory take turns, and hubs are in many sets, so
// the first node to come for each shared slot is counted there. All threads of the block must start and finish.
struct Changes {
    static constexpr u32 SLOTS = 4096;
    u32 owners[SLOTS], sums[SLOTS];

    __device__ void start() {
        for (u32 slot = threadIdx.x; slot < SLOTS; slot += blockDim.x) owners[slot] = NONE, sums[slot] = 0;
        __syncthreads();
    }

    __device__ void add(u32* gains, u32 node, u32 change) {
        const u32 slot = __umulhi(node * 0x9E3779B1u, SLOTS), owner = atomicCAS(&owners[slot], NONE, node);
        if (owner == NONE || owner == node) atomicAdd(&sums[slot], change); else atomicAdd(&gains[node], change);
    }

    __device__ void finish(u32* gains) {
        __syncthreads();
        for (u32 slot = threadIdx.x; slot < SLOTS; slot += blockDim.x) {
            if (owners[slot] != NONE) atomicAdd(&gains[owners[slot]], sums[slot]);
        }
    }
};

// Uncovers all sets, and adds each node's to its gain.
extern "C" __global__ void uncover(u32* words, u64 length, u32* gains) {
    __shared__ Changes changes;
    changes.start();
    for (u64 position = thread_index(); position < length; position += thread_count()) {
        const u32 word = words[position];
        if (word & COVERED) words[position] = word & ~COVERED;
        changes.add(gains, word & NODE, 1);
    }
    changes.finish(gains);
}

// Replaces each node of a list by its gain.
extern "C" __global__ void gather(u32* nodes, u32 count, const u32* gains) {
    for (u64 place = thread_index(); place < count; place += thread_count()) nodes[place] = gains[nodes[place]];
}

// Gives each shortlisted node its place in the list, from 1.
extern "C" __global__ void enlist(const u64* bids, u32 count, u32* slots) {
    for (u64 slot = thread_index(); slot < count; slot += thread_count()) slots[bidder(bids[slot])] = slot + 1;
}

// Lists the positions of the shortlisted nodes in uncovered sets. Each node's cursor starts where its entries do.
extern "C" __global__ void index_shortlist(const u32* __restrict__ words, u64 length,
                                           const u32* __restrict__ slots, u64* cursors, u64* entries) {
    for (u64 position = thread_index(); position < length; position += thread_count()) {
        const u32 word = words[position];
        const u32 slot = word & COVERED ? 0 : slots[word & NODE];
        if (slot > 0) entries[atomicAdd(&cursors[slot * CURSOR_STRIDE], 1ull)] = position;
    }
}

// One block finds the best bid at current gains. It becomes pick number `step` if it beats the rival.
extern "C" __global__ void choose(u64* bids, u32 count, const u32* gains, const u32* slots, u64 rival, u64* picks,
                                  u32 step) {
    __shared__ u64 winner;
    if (threadIdx.x == 0) winner = 0;
    __syncthreads();
    u64 best = 0;
    for (u32 slot = threadIdx.x; slot < count; slot += blockDim.x) {
        const u64 bid = bids[slot];
        if (bid != 0) best = max(best, (bid & ~(0xFFFFFFFFull << 30)) | u64(gains[bidder(bid)]) << 30);
    }
    for (u32 distance = 16; distance > 0; distance /= 2) best = max(best, __shfl_xor_sync(WHOLE_WARP, best, distance));
    if (lane() == 0) atomicMax(&winner, best);
    __syncthreads();
    if (threadIdx.x == 0 && winner > rival) {
        picks[step] = winner;
        bids[slots[bidder(winner)] - 1] = 0;
    }
}

// Covers the sets of pick number `step`, if there is one, with a warp for each.
//
// A warp looks at its neighbours' words for the ends of its set, while their warps may be marking them. That leaves
// the flag that it looks for as it is.
extern "C" __global__ void cover(volatile u32* words, u64 length, const u64* picks, u32 step, const u32* slots,
                                 const u64* cursors, const u64* entries, u32* gains) {
    if (picks[step] == 0) return;
    const u32 pick = bidder(picks[step]), slot = slots[pick];
    const u64 start = cursors[(slot - 1) * CURSOR_STRIDE], end = cursors[slot * CURSOR_STRIDE];
    if (start + u64(blockIdx.x) * blockDim.x / 32 >= end) return;
    __shared__ Changes changes;
    changes.start();
    for (u64 entry = start + thread_index() / 32; entry < end; entry += thread_count() / 32) {
        const u64 position = entries[entry];
        // The pick's own gain is never read again.
        const auto mark = [&](u64 at, u32 word) {
            words[at] = word | COVERED;
            if ((word & NODE) != pick) changes.add(gains, word & NODE, -1u);
        };
        const auto before = [&](u64 distance) { return distance <= position ? words[position - distance] : FIRST; };
        const auto after = [&](u64 distance) { return position + distance < length ? words[position + distance] : FIRST; };
        u32 left = before(lane()), right = after(lane() + 1);
        if (__shfl_sync(WHOLE_WARP, left, 0) & COVERED) continue;

        for (u64 distance = lane();; distance += 32, left = before(distance)) {
            const u32 firsts = __ballot_sync(WHOLE_WARP, left & FIRST);
            if (firsts == 0 || lane() < __ffs(firsts)) mark(position - distance, left);
            if (firsts != 0) break;
        }
        for (u64 distance = lane() + 1;; distance += 32, right = after(distance)) {
            const u32 firsts = __ballot_sync(WHOLE_WARP, right & FIRST);
            if (firsts == 0 || lane() + 1 < __ffs(firsts)) mark(position + distance, right);
            if (firsts != 0) break;
        }
    }
    changes.finish(gains);
}
