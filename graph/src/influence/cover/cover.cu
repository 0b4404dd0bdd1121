// The greedy cover, the twin of `cpu.rs`. `mod.rs` explains the bids.

__device__ inline u32 bidder(u64 bid) { return ~u32(bid) & NODE; }

// Uncovers all sets, and adds each node's to its gain.
extern "C" __global__ void uncover(u32* words, u64 length, u32* gains) {
    for (u64 position = thread_index(); position < length; position += thread_count()) {
        const u32 word = words[position];
        if (word & COVERED) words[position] = word & ~COVERED;
        atomicAdd(&gains[word & NODE], 1u);
    }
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
        if (slot > 0) entries[atomicAdd(&cursors[slot], 1ull)] = position;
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
    const u64 end = cursors[slot];
    for (u64 entry = cursors[slot - 1] + thread_index() / 32; entry < end; entry += thread_count() / 32) {
        const u64 position = entries[entry];
        // The pick's own gain is never read again.
        const auto mark = [&](u64 at, u32 word) {
            words[at] = word | COVERED;
            if ((word & NODE) != pick) atomicSub(&gains[word & NODE], 1u);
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
}
