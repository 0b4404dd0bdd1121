// How compiled code meets the machine that calls it. `call.rs` has the same structs.

typedef struct Queue {
    u32 slots[QUEUE], amounts[QUEUE];
} Queue;

typedef struct Faults {
    u32 sites[MACHINE_LANES], indices[MACHINE_LANES];
} Faults;

typedef struct Call {
    u32 active[MACHINE_LANES / 32], failed[MACHINE_LANES / 32];
    char *state;
    const u64 *words;
    Queue *queue;
    u64 queued;
    Faults *faults;
    const volatile u8 *interrupt;
    void (*flush)(struct Call *);
    u64 *(*record)(struct Call *, u64 list, u64 words);
} Call;

// What every section can use. It works on the lanes from `first` on. With a base for each width, a variable is at a
// fixed distance from a register.
#define PARAMETERS Call *restrict call, const u64 *restrict words, Queue *restrict queue, char *restrict state4, char *restrict state8, u64 first
#define ARGUMENTS(first) call, call->words, call->queue, opaque(call->state + 4 * (first)), opaque(call->state + 8 * (first)), first
INLINE char *opaque(char *address) {
    __asm__("" : "+r"(address));
    return address;
}
#define VARIABLE(T, bytes, offset) (*(T *)(state##bytes + (offset)))
#define LOCAL(T, word, length, lane) ((T *)words[word] + ((lane) / 16 * 16 * (length) + (lane) % 16))
#define MAKE_ROOM if (RARE(queued > QUEUE_LIMIT)) call->queued = queued, call->flush(call), queued = 0

// Defines the entries of a section, from its bodies for a group of lanes and for one lane.
#define ENTRIES(name)                                                                                       \
    void name##_vector(Call *call) {                                                                        \
        Group *groups = (Group *)call->active;                                                              \
        for (u64 group = 0; group < MACHINE_LANES / 8 / sizeof(Group); group++)                             \
            if (groups[group]) groups[group] = name##_group(ARGUMENTS(group * 8 * sizeof(Group)), groups[group]); \
    }                                                                                                       \
    u64 name##_scalar(Call *call, u64 lane, u64 most) { return name##_lane(ARGUMENTS(lane), most); }

INLINE void fail_lane(Call *call, u64 lane, u32 site, u32 index) {
    call->failed[lane / 32] |= 1u << lane % 32;
    call->faults->sites[lane] = site, call->faults->indices[lane] = index;
}

APART __attribute__((cold)) void fail_lanes(Call *call, u64 first, u32 site, u32x index, booleanx lanes) {
    u32x *sites = (u32x *)&call->faults->sites[first], *indices = (u32x *)&call->faults->indices[first];
    call->failed[first / 32] |= to_bits(lanes) << first % 32;
    *sites = choose_u32x(splat_u32(site), *sites, lanes), *indices = choose_u32x(index, *indices, lanes);
}

// Deposits go into a queue, which the machine adds to its slots later. `span` is a tally's first slot and its groups.
INLINE u64 deposit_lane(Queue *queue, u64 queued, const u64 *span, u64 item, u32 slot, u32 amount) {
    queue->slots[queued] = span[0] + slot * span[1] + (item & (span[1] - 1)), queue->amounts[queued] = amount;
    return queued + 1;
}

// Where most lanes add to one slot, those that go with the first lane make one deposit together.
INLINE u64 deposit_lanes(Queue *queue, u64 queued, const u64 *span, const u64x *items, u32x slot, u32x amount,
                         booleanx lanes, boolean is_contended) {
    typedef u32x Unaligned __attribute__((aligned(4)));
    if (RARE(span[1] > 1)) slot = slot * GROUPS + (low_words(items[0], items[1]) & (GROUPS - 1));
    slot += (u32)span[0];
    if (is_contended) {
        const u32 common = compress(slot, lanes)[0];
        const booleanx same = bit_and_booleanx(lanes, eq_u32x(slot, splat_u32(common)));
        queue->slots[queued] = common, queue->amounts[queued] = sum_of_lanes(choose_u32x(amount, (u32x){0}, same));
        queued += to_bits(lanes) != 0, lanes = without_booleanx(lanes, same);
    }
    *(Unaligned *)&queue->slots[queued] = compress(slot, lanes);
    *(Unaligned *)&queue->amounts[queued] = compress(amount, lanes);
    return queued + __builtin_popcount(to_bits(lanes));
}

// Narrow elements are cut from the aligned words that hold them, which never reach into another page.
#define GATHER_PART(T, EACH_WORD)                                                                           \
    INLINE u32x gather_##T(const void *array, u32x index, booleanx lanes) {                                 \
        index += (u32)((u64)array % 4 / sizeof(T));                                                         \
        const u32x words = gather_u32((const void *)((u64)array / 4 * 4), index / EACH_WORD, lanes);        \
        return words >> index % EACH_WORD * (32 / EACH_WORD) & (T)-1;                                       \
    }
GATHER_PART(u8, 4) GATHER_PART(u16, 2)

// Neighbouring items often use neighbouring elements, which need no gather or scatter.
INLINE boolean is_run(u32x index, booleanx lanes) {
    return to_bits(bit_and_booleanx(lanes, eq_u32x(index, index[0] + LANE_NUMBERS))) == (1u << LANES) - 1;
}
#define ROWS(T, ...)                                                                                        \
    typedef T##x T##_run __attribute__((aligned(sizeof(T))));                                               \
    APART void scatter_##T(T *array, u32x index, booleanx lanes, boolean may_run, T##x low, T##x high) {    \
        if (may_run && is_run(index, lanes)) {                                                              \
            ((T##_run *)(array + index[0]))[sizeof(T) / 8] = high, *(T##_run *)(array + index[0]) = low;    \
            return;                                                                                         \
        }                                                                                                   \
        union { T##x parts[2]; T each[LANES]; } values = {{low, high}};                                     \
        EACH_BIT(lane, to_bits(lanes)) array[index[lane]] = values.each[lane];                              \
    }
ROWS(u32) ROWS(u64)
INLINE u32x run_u32(const u32 *array, u32x index, booleanx lanes) {
    return is_run(index, lanes) ? *(const u32_run *)(array + index[0]) : gather_u32(array, index, lanes);
}
INLINE u64x run_u64(const u64 *array, u32x index, booleanx lanes, int high) {
    return is_run(index, lanes) ? ((const u64_run *)(array + index[0]))[high] : gather_u64(array, index, lanes, high);
}
