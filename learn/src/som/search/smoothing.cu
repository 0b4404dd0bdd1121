// The twins of `smooth` and of `Screen::new`, which keep the weights on the GPU from epoch to epoch.

struct Sheet {
    u32 rows, columns, width, kinds, is_toroidal;
    // Where the lists of a `Gaussian` start and end: the three along the rows, and then the one down the columns.
    u32 lists[5];

    // The sum over a list of each factor times `value(source)`. `factors` has a shift and its factor in each entry.
    template <class Value> __device__ double blend(const double2* factors, u32 list, int target, int nodes, Value value) const {
        double total = 0;
        for (u32 i = lists[list]; i < lists[list + 1]; ++i) {
            const int source = target + int(factors[i].x);
            if (source >= 0 && (source < nodes || is_toroidal)) total = fma(value(source < nodes ? source : source - nodes), factors[i].y, total);
        }
        return total;
    }
};

// A thread for each sum of each node, as each kind of row sees it.
extern "C" __global__ void smooth_along(Sheet sheet, const double2* factors, const long long* sums, const double* scales, double* seen) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x, k = index % sheet.width, column = index / sheet.width % sheet.columns;
    const u32 row = index / sheet.width / sheet.columns % sheet.rows, kind = index / sheet.width / sheet.columns / sheet.rows;
    if (kind >= sheet.kinds) return;
    const double unit = k + 1 < sheet.width ? 1 / scales[k] : 1;
    seen[index] = sheet.blend(factors, 1 + row % sheet.kinds - kind, column, sheet.columns,
                              [&](u32 source) { return double(sums[(row * sheet.columns + source) * sheet.width + k]) * unit; });
}

// A thread for each weight.
extern "C" __global__ void smooth_down(Sheet sheet, const double2* factors, const double* seen, float* weights) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x, last = sheet.width - 1;
    const u32 column = index / last % sheet.columns, row = index / last / sheet.columns;
    if (row >= sheet.rows) return;
    const auto total = [&](u32 k) {
        return sheet.blend(factors, 3, row, sheet.rows,
                           [&](u32 source) { return seen[((row % sheet.kinds * sheet.rows + source) * sheet.columns + column) * sheet.width + k]; });
    };
    const double count = total(last);
    if (count > 0) weights[index] = total(index % last) / count;
}

// A warp for each node. `reach` is raised to the bits of the greatest W.
extern "C" __global__ void measure_weights(const float* weights, u32 nodes, u32 columns, const float* centre, float* offsets, u32* reach) {
    const u32 node = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (node >= nodes) return;
    double sum = 0;
    for (u32 k = threadIdx.x % 32; k < columns; k += 32) {
        const double difference = double(weights[node * columns + k]) - centre[k];
        sum = fma(difference, difference, sum);
    }
    for (u32 step = 1; step < 32; step *= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, step);
    const float offset = -sum / 2;
    if (threadIdx.x % 32 == 0) offsets[node] = offset, atomicMax(reach, __float_as_uint(sqrtf(fabsf(2 * offset))));
}
