// The twins of `rearrange.rs`.

// `Shape` of host.rs.
struct Shape {
    u64 offset, rows, columns, down, across;
};

// Entry (i, j) of the column-major target is scales[i] times entry (order[i], j). Either array may be absent.
extern "C" __global__ void gather(real* target, u64 rows, const real* source, Shape shape, const u32* order,
                                  u64 is_ordered, const real* scales, u64 is_scaled) {
    const u64 index = thread_index(), row = index % rows, column = index / rows;
    if (column >= shape.columns) return;
    const real value = source[shape.offset + (is_ordered ? order[row] : row) * shape.down + column * shape.across];
    target[index] = is_scaled ? value * scales[row] : value;
}

// From row-major to column-major, a tile of 32 x 32 for each block, so that both sides run along memory.
extern "C" __global__ void transpose(real* target, const real* source, Shape shape) {
    __shared__ real tile[32][33];
    const u64 across = (shape.columns + 31) / 32, top = blockIdx.x / across * 32, left = blockIdx.x % across * 32;
    for (u32 i = threadIdx.x / 32; i < 32; i += blockDim.x / 32) {
        if (top + i < shape.rows && left + lane() < shape.columns) {
            tile[i][lane()] = source[shape.offset + (top + i) * shape.down + left + lane()];
        }
    }
    __syncthreads();
    for (u32 j = threadIdx.x / 32; j < 32; j += blockDim.x / 32) {
        if (top + lane() < shape.rows && left + j < shape.columns) {
            target[(left + j) * shape.rows + top + lane()] = tile[lane()][j];
        }
    }
}
