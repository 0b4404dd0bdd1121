// Writes the groups that a recipe makes. `engine.rs` defines the names in capitals, and has the CPU's twin.

using astragal::u32;
using astragal::u64;

struct Constants {
    u64 bits[CONSTANTS];
};

struct alignas(ALIGNMENT) Group {
    Word words[GROUP];
};

ASTRAGAL_INLINE Group make(u64 group, u32 key_low, u32 key_high, const Constants& constants, const uint2* table) {
    u64 values[GROUP];
    MAKE_GROUP;
    Group made;
#pragma unroll
    for (int i = 0; i < GROUP; i++) {
        if (USES_TABLE) {
            const uint2 column = __ldg(&table[values[i] >> 32]);
            values[i] = u32(values[i]) < column.x ? values[i] >> 32 : column.y;
        }
        made.words[i] = Word(values[i]);
    }
    return made;
}

// Element i of `out` is value `skip + i` of the groups from `first` on.
extern "C" __global__ void fill(Word* out, u64 length, u64 first, u32 skip, u32 key_low, u32 key_high,
                                const Constants constants, const uint2* table) {
    const u64 groups = (skip + length + GROUP - 1) / GROUP, stride = u64(gridDim.x) * blockDim.x;
    const u64 whole_groups = skip == 0 && u64(out) % ALIGNMENT == 0 ? length / GROUP : 0;
    u64 offset = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    // These share the work on Philox's keys. Groups with a loop, several stores or many constants are better alone.
    const int TOGETHER = 4;
    const bool shares = !REJECTS && sizeof(Group) <= 16 && CONSTANTS <= 3;
    for (; shares && offset + (TOGETHER - 1) * stride < whole_groups; offset += TOGETHER * stride) {
#pragma unroll
        for (int i = 0; i < TOGETHER; i++) {
            const u64 place = offset + i * stride;
            reinterpret_cast<Group*>(out)[place] = make(first + place, key_low, key_high, constants, table);
        }
    }
    for (; offset < groups; offset += stride) {
        const Group made = make(first + offset, key_low, key_high, constants, table);
        if (offset < whole_groups) {
            reinterpret_cast<Group*>(out)[offset] = made;
            continue;
        }
#pragma unroll
        for (int i = 0; i < GROUP; i++) {
            // What lies before the start wraps around.
            const u64 index = offset * GROUP + i - skip;
            if (index < length) out[index] = made.words[i];
        }
    }
}
