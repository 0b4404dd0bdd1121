// z = a x + y, which BLAS lacks. Each thread has two elements, to keep more loads in flight.
extern "C" __global__ void axpy_into(u64 length, real a, const real* x, u64 x_offset, u64 x_step, const real* y,
                                     u64 y_offset, u64 y_step, real* z, u64 z_offset, u64 z_step) {
    const u64 first = thread_index() + u64(blockIdx.x) * blockDim.x, second = first + blockDim.x;
    const auto sum = [&](u64 i) { return i < length ? fma(a, x[x_offset + i * x_step], y[y_offset + i * y_step]) : 0; };
    const real sums[2] = {sum(first), sum(second)};
    if (first < length) z[z_offset + first * z_step] = sums[0];
    if (second < length) z[z_offset + second * z_step] = sums[1];
}
