// One pass of a merge sort of indices by score. The twin is ranking.rs.

// Merges each `ways` sorted runs of `length` into one. An element has a thread for each run, which counts the
// elements that come before it there. `ways` divides 32, and blocks are whole warps.
extern "C" __global__ void merge(const ulonglong2* __restrict__ scores, const unsigned* __restrict__ from,
                                 unsigned* to, unsigned* places, unsigned size, unsigned length, unsigned ways) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, way = thread & (ways - 1);
    const unsigned position = min(thread / ways, size - 1);
    const unsigned index = length == 1 ? position : from[position];
    const ulonglong2 own = scores[index];

    const unsigned group = position & ~(length * ways - 1), start = min(group + way * length, size);
    unsigned low = start, high = min(start + length, size);
    while (low < high) {
        const unsigned middle = (low + high) / 2, other_index = length == 1 ? middle : from[middle];
        const ulonglong2 other = scores[other_index];
        const bool before = other.x != own.x ? other.x < own.x : other.y != own.y ? other.y < own.y : other_index < index;
        if (before) low = middle + 1; else high = middle;
    }
    unsigned earlier = low - start;
    for (unsigned distance = ways / 2; distance > 0; distance /= 2) earlier += __shfl_xor_sync(~0u, earlier, distance);
    if (way == 0 && thread / ways < size) {
        to[group + earlier] = index;
        places[index] = group + earlier;
    }
}
