// The twins of `survey.rs`. Each raises `largest`, which holds the bits of a double.

__device__ void report(u64 bits, u64* largest) {
    for (u32 distance = 16; distance > 0; distance /= 2) bits = max(bits, __shfl_xor_sync(WHOLE_WARP, bits, distance));
    if (lane() == 0) atomicMax(largest, bits);
}

extern "C" __global__ void largest_magnitude(const real* values, u64 length, u64* largest) {
    u64 bits = 0;
    for (u64 i = thread_index(); i < length; i += thread_count()) bits = max(bits, magnitude_bits(double(values[i])));
    report(bits, largest);
}

// A warp for each column of a square, column-major matrix.
extern "C" __global__ void largest_column_sum(const real* values, u64 size, u64* largest) {
    const u64 column = thread_index() / 32;
    if (column >= size) return;
    double sum = 0;
#pragma unroll 8
    for (u64 row = lane(); row < size; row += 32) sum += fabs(double(values[column * size + row]));
    report(magnitude_bits(warp_sum(sum)), largest);
}
