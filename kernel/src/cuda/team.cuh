// Eight neighbouring threads that share an item. Outside the strands they all compute the same values.

ASTRAGAL_INLINE u32 team_mask() { return 0xffu << (threadIdx.x & 24); }

ASTRAGAL_INLINE u32 enter_strand() {
    __syncwarp(team_mask());
    return threadIdx.x & 7;
}

template <class T> ASTRAGAL_INLINE T from_strand(T value, u32 strand) {
    return __shfl_sync(team_mask(), value, strand, 8);
}

// A failed check as a word that is not 0.
ASTRAGAL_INLINE u64 fault(u32 site, u32 index) { return u64(site + 1) << 32 | index; }

// Gives all the fault of the lowest strand that has one, which is where a single thread would have stopped.
ASTRAGAL_INLINE u64 leave_strand(u64 own) {
    __syncwarp(team_mask());
    const u32 failed = __ballot_sync(team_mask(), own != 0) & team_mask();
    return failed == 0 ? 0 : from_strand(own, (__ffs(failed) - 1) & 7);
}

template <class T> ASTRAGAL_INLINE void write_once(T& element, T value) {
    if (enter_strand() == 0) element = value;
    __syncwarp(team_mask());
}

