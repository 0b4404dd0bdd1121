// What the kernels of this crate share. `real` is defined before it.
typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr u32 WHOLE_WARP = ~0u, NONE = ~0u;

__device__ inline u64 thread_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline u64 thread_count() { return u64(gridDim.x) * blockDim.x; }
__device__ inline u32 lane() { return threadIdx.x % 32; }

__device__ inline float infinity() { return __uint_as_float(0x7F800000); }
__device__ inline float not_a_number() { return __uint_as_float(0x7FC00000); }

// They order magnitudes, with NaN above all.
__device__ inline u64 magnitude_bits(float value) { return __float_as_uint(value) & 0x7FFFFFFF; }
__device__ inline u64 magnitude_bits(double value) { return __double_as_longlong(value) & 0x7FFFFFFFFFFFFFFF; }

template <class T> __device__ T warp_sum(T value) {
    for (u32 distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

// `Block` of block.rs.
struct Block {
    real* first;
    i64 rows, columns, down, across;

    __device__ real& operator()(i64 row, i64 column) const { return first[row * down + column * across]; }
    __device__ bool is_row_major() const { return columns > 1 && (rows == 1 || llabs(across) < llabs(down)); }
};

// Four values that shared memory gives at once.
struct alignas(16) Four {
    real values[4];
};
