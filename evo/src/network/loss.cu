// The loss of each network on each tile of examples, with a thread for each example. The twin is loss.rs, which adds
// `Real`, `activate`, `our_exp` and `our_ln`.

using astragal::u32;
using astragal::u64;

const u32 TILE = 128;

// Works out so many units together, which then share the reads of their inputs.
template <u32 UNITS>
__device__ void forward(const Real* __restrict__ weights, u32 fan_in, u32 activation, const Real* below, Real* out) {
    Real sums[UNITS];
#pragma unroll
    for (u32 unit = 0; unit < UNITS; unit++) sums[unit] = weights[unit * (fan_in + 1) + fan_in];
#pragma unroll 2
    for (u32 input = 0; input < fan_in; input++) {
        const Real value = below[input * TILE];
#pragma unroll
        for (u32 unit = 0; unit < UNITS; unit++) {
            sums[unit] = astragal::mul_add(value, weights[unit * (fan_in + 1) + input], sums[unit]);
        }
    }
#pragma unroll
    for (u32 unit = 0; unit < UNITS; unit++) out[unit * TILE] = activate(sums[unit], activation);
}

extern "C" __global__ void __launch_bounds__(TILE)
loss(const Real* __restrict__ members, const uint2* __restrict__ layers, const Real* inputs, const Real* __restrict__ targets,
     Real* activations, double* of_tiles, u64 first_task, u64 end_task, u32 genes, u32 rows, u32 features, u32 depth,
     u32 widest, u32 classifies) {
    __shared__ double sums[TILE];
    const u32 tiles = (rows + TILE - 1) / TILE, row = threadIdx.x;
    for (u64 task = first_task + blockIdx.x; task < end_task; task += gridDim.x) {
        const u64 tile = task % tiles;
        const Real* weights = members + task / tiles * genes;
        const Real* below = inputs + tile * features * TILE + row;
        u32 fan_in = features;
        for (u32 layer = 0; layer < depth; layer++) {
            const u32 units = layers[layer].x, activation = layers[layer].y;
            Real* const out = activations + (2ull * blockIdx.x + layer % 2) * widest * TILE + row;
            u32 unit = 0;
            for (; unit + 8 <= units; unit += 8) forward<8>(weights + unit * (fan_in + 1), fan_in, activation, below, out + unit * TILE);
            for (; unit < units; unit++) forward<1>(weights + unit * (fan_in + 1), fan_in, activation, below, out + unit * TILE);
            weights += units * (fan_in + 1), below = out, fan_in = units;
        }

        Real loss = 0;
        if (classifies) {
            Real peak = below[0];
            for (u32 output = 0; output < fan_in; output++) peak = astragal::greater(peak, below[output * TILE]);
            for (u32 output = 0; output < fan_in; output++) loss += our_exp(below[output * TILE] - peak);
            loss = our_ln(loss) + (peak - below[u32(targets[tile * TILE + row]) * TILE]);
        } else {
            for (u32 output = 0; output < fan_in; output++) {
                const Real error = below[output * TILE] - targets[(tile * fan_in + output) * TILE + row];
                loss = astragal::mul_add(error, error, loss);
            }
        }

        sums[row] = tile * TILE + row < rows ? loss : 0;
        for (u32 half = TILE / 2; half > 0; half /= 2) {
            __syncthreads();
            if (row < half) sums[row] += sums[row + half];
        }
        if (row == 0) of_tiles[task] = sums[0];
        __syncthreads();
    }
}
