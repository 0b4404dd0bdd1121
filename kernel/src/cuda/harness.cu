// The threads' loop over items, around the generated `start`, `step` and `end`.

const u32 ALL_LANES = 0xffffffffu;

ASTRAGAL_INLINE u32 thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
ASTRAGAL_INLINE u32 thread_count() { return gridDim.x * blockDim.x; }

// Clears the shared slots, and carries large ones in the table so that no number of launches overflows them.
ASTRAGAL_INLINE void open_tallies(const Context& c) {
    for (u32 slot = threadIdx.x; slot < c.launch.front_length; slot += blockDim.x) front[slot] = 0;
    for (u32 slot = thread_index(); slot < c.launch.slots; slot += thread_count()) {
        // Other blocks may be adding already, so this is at most what the slot holds.
        const u64 carries = *(volatile u64*)&c.table[slot] >> 32;
        if (carries >= 256) {
            atomicAdd(&c.table[slot], 0 - (carries << 32));
            atomicAdd(&c.table[c.launch.slots + slot], carries);
        }
    }
    __syncthreads();
}

ASTRAGAL_INLINE void close_tallies(const Context& c) {
    __syncthreads();
#pragma unroll
    for (int t = 0; t != TALLIES; t++) {
        const Tally& tally = c.launch.tallies[t];
        for (u32 slot = threadIdx.x; slot < tally.front_length; slot += blockDim.x) {
            const u64 sum = front[tally.front_start + slot];
            if (sum != 0) atomicAdd(&c.table[tally.start + (slot >> tally.fold)], sum);
        }
    }
}

#if PERSISTENT

// A lane's progress. `next..stop` are the offsets that its warp has claimed and not yet started.
struct Lane {
    u32 state, next, stop;
};

// Moves a lane to or from its column of the parking buffer.
template <bool SAVE>
ASTRAGAL_INLINE void park(u64* column, Lane& lane, Item& s, Locals& locals) {
    column += thread_index();
#define WORD(TYPE, PLACE)                                                                                   \
    if (SAVE) *column = to_word(PLACE); else PLACE = from_word<TYPE>(*column);                              \
    column += thread_count();
#define VARIABLE(TYPE, NAME) WORD(TYPE, s.NAME)
#define LOCAL(TYPE, NAME, LENGTH) for (int i = 0; i < LENGTH; i++) { WORD(TYPE, locals.NAME[i]) }
    WORD(u32, lane.state) WORD(u32, lane.next) WORD(u32, lane.stop)
    if (lane.state == IDLE) return;
    WORD(u32, s.fuel) VARIABLES(VARIABLE) LOCALS(LOCAL)
}

// All lanes of a warp stay in this loop and meet at each step. Those whose items have ended wait until their
// idle steps add up to the cost of a refill, and then take new items together.
ASTRAGAL_INLINE void work(Context& c, u64* parked) {
    const Launch& launch = c.launch;
    Item s = {};
    Locals locals;
    Lane lane = {IDLE, 0, 0};
    if (launch.resume) park<false>(parked, lane, s, locals);

    // Steps are counted as all that the lanes could have taken, less those that they sat out.
    u32 budget = launch.budget, waste = PATIENCE, sat_out = -PATIENCE;
    bool exhausted = false;
    while (budget != 0) {
        const u32 idle = __ballot_sync(ALL_LANES, lane.state != RUNNING);
        waste += __popc(idle);
        if (waste >= PATIENCE) {
            sat_out += waste - __popc(idle);
            waste = 0;
            if (lane.state == FINISHED) {
                end(c, s, locals);
                lane.state = IDLE;
            }
            if (lane.next == lane.stop && idle != 0 && !exhausted) {
                u64 claimed = 0;
                if (threadIdx.x % 32 == 0) claimed = atomicAdd(&c.control[CLAIMED], u64(launch.chunk));
                lane.next = lesser(launch.next + __shfl_sync(ALL_LANES, claimed, 0), u64(launch.count));
                lane.stop = lesser(lane.next + launch.chunk, launch.count);
                exhausted = lane.next == lane.stop;
            }
            if (exhausted && (!launch.drain || idle == ALL_LANES)) break;
            const u32 offset = lane.next + __popc(idle & ((1u << threadIdx.x % 32) - 1));
            lane.next = lesser(lane.next + __popc(idle), lane.stop);
            if (lane.state == IDLE && offset < lane.stop) {
                s.v0 = launch.first_item + offset;
                s.fuel = launch.step_limit;
                lane.state = start(c, s, locals);
            }
            sat_out += __popc(__ballot_sync(ALL_LANES, lane.state != RUNNING));
        }
        budget--;
        if (lane.state == RUNNING) {
            lane.state = step(c, s, locals);
            if (--s.fuel == 0 && lane.state == RUNNING) lane.state = fail(c, s, HISTORY_SITE, 0);
        }
        if (RECORDS && __any_sync(ALL_LANES, c.records_full)) break;
    }

    park<true>(parked, lane, s, locals);
    const bool unfinished = __any_sync(ALL_LANES, lane.state != IDLE || lane.next != lane.stop);
    if (threadIdx.x % 32 == 0) {
        if (unfinished) atomicAdd(&c.control[UNFINISHED], 1ull);
        atomicAdd(&c.control[STEPS], u64(32 * (launch.budget - budget) - sat_out - waste));
    }
}

#else

// Without a history or records, items cost alike and each team of threads takes a fixed share.
ASTRAGAL_INLINE void work(Context& c, u64*) {
    const u32 teams = thread_count() / TEAM;
    for (u32 offset = c.launch.next + thread_index() / TEAM; offset < c.launch.count; offset += teams) {
        Item s = {};
        Locals locals;
        s.v0 = c.launch.first_item + offset;
        if (start(c, s, locals) == IDLE) break;
    }
}

#endif

// Without room for 80 registers, the compiler has a strand wait for some of its loads before it starts the others.
#if TEAM > 1
#define BOUNDS __launch_bounds__(64, 12)
#else
#define BOUNDS
#endif

#define PARAMETER(TYPE, NAME) , TYPE* NAME
#define NAME_ONLY(TYPE, NAME) NAME,
extern "C" __global__ void BOUNDS
run_items(const Launch launch, u64* control, u64* table, u64* parked BUFFERS(PARAMETER)) {
    const u32 front_address = __shfl_sync(ALL_LANES, u32(__cvta_generic_to_shared(front)), 0);
    Context c = {launch, control, table, BUFFERS(NAME_ONLY) front_address, false};
    if (TALLIES) open_tallies(c);
    work(c, parked);
    if (TALLIES) close_tallies(c);
}
