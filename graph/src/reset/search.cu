// Breadth-first searches over sets of states: the twin of `search.rs`. `gpu.rs` gives the constants.

// `Batch` in `gpu.rs`.
struct Batch {
    u64 first_item, offset, further_tables;
    u32 count, states, letters, origin, first_map, second_map, key[2], unremarkable, capacity;
};

// What a launch leaves: for each length its count and the complement of its first automaton, the last bin being for none;
// and the number of automata that are left to the host.
struct Report {
    u32 counts[BINS], firsts[BINS], deferred;
};

constexpr u32 TOO_LARGE = NONE - 1;

// The target of one entry of an automaton's table, which goes letter by letter. See `Source::fill`.
__device__ u32 transition(const Batch& batch, const unsigned char* tables, const u32* maps, u32 automaton, u32 letter, u32 state) {
    const u32 entry = letter * batch.states + state;
    if (batch.origin == TABLES) return tables[u64(automaton) * batch.states * batch.letters + entry];
    if (batch.origin == RANDOM) {
        u32 a, b, c, d;
        draw_block(batch.key[0], batch.key[1], batch.first_item + automaton, entry / 4, a, b, c, d);
        return __umulhi(entry & 2 ? (entry & 1 ? d : c) : (entry & 1 ? b : a), batch.states);
    }
    u64 offset = batch.offset + automaton;
    if (letter == 0) return batch.first_map >> 3 * state & 7;
    if (letter == 1) return maps[batch.second_map + (batch.further_tables == 1 ? offset : offset / batch.further_tables)] >> 3 * state & 7;
    offset %= batch.further_tables;
    for (u32 digit = 2 * batch.states; digit < entry; digit++) offset /= batch.states;
    return offset % batch.states;
}

__device__ void begin(Report& own) {
    for (u32 bin = threadIdx.x; bin < BINS; bin += blockDim.x) own.counts[bin] = own.firsts[bin] = 0;
    __syncthreads();
}

__device__ void record(const Batch& batch, u32 automaton, u32 length, Report& own, Report* report, u32* deferred, unsigned short* each) {
    if (length != NONE && length > min(batch.unremarkable, BINS - 2)) {
        deferred[atomicAdd(&report->deferred, 1)] = automaton;
    } else {
        atomicAdd(&own.counts[min(length, BINS - 1)], 1);
        atomicMax(&own.firsts[min(length, BINS - 1)], ~automaton);
    }
    if (batch.origin == TABLES) each[automaton] = length;
}

__device__ void end(const Report& own, Report* report) {
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
        if (own.counts[bin] == 0) continue;
        atomicAdd(&report->counts[bin], own.counts[bin]);
        atomicMax(&report->firsts[bin], own.firsts[bin]);
    }
}

// A byte of ones for each of four bits.
__device__ inline u32 spread(u32 bits) { return (bits * 0x00204081u & 0x01010101u) * 255; }

// A thread for each automaton of 2 to 8 states and up to FEW_LETTERS letters.
extern "C" __global__ void __launch_bounds__(BLOCK) search_small(
    Batch batch, const unsigned char* tables, const u32* maps, Report* report, u32* deferred, unsigned short* each, u32*) {
    __shared__ Report own;
    __shared__ u32 seen[8][BLOCK];
    begin(own);
    for (u64 automaton = thread_index(); automaton < batch.count; automaton += thread_count()) {
        // A byte for each state, with the bit of its target.
        u64 targets[FEW_LETTERS] = {};
#pragma unroll
        for (u32 letter = 0; letter < FEW_LETTERS; letter++) {
            for (u32 state = 0; letter < batch.letters && state < batch.states; state++) {
                targets[letter] |= 1ull << (8 * state + transition(batch, tables, maps, automaton, letter, state));
            }
        }
        unsigned char queue[256];
        const u32 all = queue[0] = (1u << batch.states) - 1;
        for (u32 word = 0; word < 8; word++) seen[word][threadIdx.x] = word == all / 32 ? 1u << all % 32 : 0;
        u32 length = NONE;
        for (u32 next = 0, size = 1, level_end = 1, level = 1; next < size && length == NONE; next++) {
            if (next == level_end) level_end = size, level++;
            const u32 low = spread(queue[next] & 15), high = spread(queue[next] >> 4);
#pragma unroll
            for (u32 letter = 0; letter < FEW_LETTERS; letter++) {
                if (letter >= batch.letters) break;
                u32 image = (u32(targets[letter]) & low) | (u32(targets[letter] >> 32) & high);
                image |= image >> 16;
                image = (image | image >> 8) & 255;
                u32& word = seen[image / 32][threadIdx.x];
                if ((image & (image - 1)) == 0) length = level;
                if ((word >> image % 32 & 1) == 0) word |= 1u << image % 32, queue[size++] = image;
            }
        }
        record(batch, automaton, length, own, report, deferred, each);
    }
    end(own, report);
}

// Adds a set to a hash table of twice the capacity. It gives its slot if it is new.
__device__ u32 insert(u32* table, u32 capacity, u32 set) {
    for (u32 slot = __umulhi(set * 0x9E3779B1u, 2 * capacity);; slot = (slot + 1) & (2 * capacity - 1)) {
        const u32 before = atomicCAS(&table[slot], 0, set);
        if (before == 0 || before == set) return before == 0 ? slot : NONE;
    }
}

// A warp for each automaton of any size. Its room has a table of sets, which is empty between searches; a queue of
// slots in that table; and the image of each set of each four states under each letter.
extern "C" __global__ void __launch_bounds__(BLOCK) search_large(
    Batch batch, const unsigned char* tables, const u32* maps, Report* report, u32* deferred, unsigned short* each, u32* rooms) {
    __shared__ Report own;
    begin(own);
    u32* const table = rooms + thread_index() / 32 * (3 * batch.capacity + IMAGE_WORDS);
    u32 *const queue = table + 2 * batch.capacity, *const images = queue + batch.capacity;
    const u32 parts = (batch.states + 3) / 4;
    for (u64 automaton = thread_index() / 32; automaton < batch.count; automaton += thread_count() / 32) {
        for (u32 letter = 0; letter < batch.letters; letter++) {
            const u32 target = lane() < batch.states ? 1u << transition(batch, tables, maps, automaton, letter, lane()) : 0;
            for (u32 first = 0; first < 16 * parts; first += 32) {
                u32 image = 0;
                for (u32 state = 0; state < 4; state++) {
                    image |= __shfl_sync(WHOLE_WARP, target, (first + lane()) / 16 * 4 + state) * (lane() >> state & 1);
                }
                images[96 * letter + first + lane()] = image;
            }
        }
        if (lane() == 0) queue[0] = insert(table, batch.capacity, (1u << batch.states) - 1);
        u32 length = batch.states == 1 ? 0 : NONE, size = 1;
        for (u32 start = 0, level = 1; start < size && length == NONE; level++) {
            __syncwarp();
            const u32 level_end = size, pairs = (level_end - start) * batch.letters;
            for (u32 first = 0; first < pairs && length == NONE; first += 32) {
                const u32 pair = first + lane();
                u32 image = 0;
                if (pair < pairs) {
                    const u32 set = __ldcg(&table[queue[start + pair / batch.letters]]);
                    for (u32 part = 0; part < parts; part++) image |= images[96 * (pair % batch.letters) + 16 * part + (set >> 4 * part & 15)];
                }
                if (__any_sync(WHOLE_WARP, __popc(image) == 1)) {
                    length = level;
                } else if (size + 32 > batch.capacity) {
                    length = TOO_LARGE;
                } else {
                    const u32 slot = image == 0 ? NONE : insert(table, batch.capacity, image);
                    const u32 fresh = __ballot_sync(WHOLE_WARP, slot != NONE);
                    if (slot != NONE) queue[size + __popc(fresh & ((1u << lane()) - 1))] = slot;
                    size += __popc(fresh);
                }
            }
            start = level_end;
        }
        __syncwarp();
        for (u32 entry = lane(); entry < size; entry += 32) table[queue[entry]] = 0;
        if (lane() == 0) record(batch, automaton, length, own, report, deferred, each);
        __syncwarp();
    }
    end(own, report);
}
