// What the kernels of this crate share. `influence/mod.rs` explains the flags.
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 FIRST = 1u << 31, COVERED = 1u << 30, NODE = COVERED - 1;
constexpr u32 NONE = ~0u, WHOLE_WARP = ~0u;

__device__ inline u64 thread_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline u64 thread_count() { return u64(gridDim.x) * blockDim.x; }
__device__ inline u32 lane() { return threadIdx.x % 32; }
