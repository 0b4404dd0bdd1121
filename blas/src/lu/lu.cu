// What LU needs beside cuBLAS. Matrices are square and column-major.

// Swaps row `step` with the one that cuBLAS has found below it, and records that row as LAPACK does.
extern "C" __global__ void swap_rows(real* matrix, u64 size, u64 step, const long long* found, long long* swaps) {
    const u64 column = thread_index(), row = step + min(u64(max(*found, 1ll)), size - step) - 1;
    if (column == 0) swaps[step] = row + 1;
    if (column >= size) return;
    real* entries = matrix + column * size;
    const real above = entries[step];
    entries[step] = entries[row], entries[row] = above;
}

// Turns the entries below a pivot into multipliers. Below a zero pivot, all are zero already.
extern "C" __global__ void divide_by_pivot(real* matrix, u64 size, u64 step) {
    real* entries = matrix + step * size;
    const u64 row = step + 1 + thread_index();
    if (row < size && entries[step] != 0) entries[row] /= entries[step];
}

// Keeps L, with ones on its diagonal, or U.
extern "C" __global__ void keep_triangle(real* matrix, u64 size, u64 lower) {
    const u64 index = thread_index(), row = index % size, column = index / size;
    if (column < size && (lower ? row <= column : row > column)) matrix[index] = row == column;
}
