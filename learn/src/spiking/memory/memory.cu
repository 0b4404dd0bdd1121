// The twin of `cpu.rs`; `mod.rs` has the method. For the drives a lane is an item, and for the neurons of an item that is
// driven, the whole warp turns to that item. No warp waits for another.
//
// A quad is four dimensions. The index vectors lie as [tile][quad][lane], so a warp reads 512 adjacent bytes at a time.
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 WHOLE_WARP = 0xffffffffu;

struct Model {
    double scale;
    float leak, membrane, refractory, smoothing;
    // `quads` is a multiple of IN_FLIGHT. An item's groups start at item * group_stride, which is 0 for a shared ensemble.
    u32 tiles, quads, outputs, groups, group_stride, unused;
};

struct Group {
    float gains[32], biases[32];
    int weights[32];
};

struct Input {
    float4 quads[ARGUMENT_QUADS];
};

__device__ __forceinline__ u32 lane() { return threadIdx.x % 32; }

__device__ __forceinline__ int warp_sum(int term) {
#pragma unroll
    for (u32 distance = 16; distance > 0; distance /= 2) term += __shfl_xor_sync(WHOLE_WARP, term, distance);
    return term;
}

__device__ __forceinline__ float add_quad(float sum, float4 a, float4 b) {
    return __fmaf_rn(a.w, b.w, __fmaf_rn(a.z, b.z, __fmaf_rn(a.y, b.y, __fmaf_rn(a.x, b.x, sum))));
}

// Adds an item's stored vector and its spikes to a report. All lanes have the same arguments.
__device__ __forceinline__ void deposit(
    const Model& model, const float* __restrict__ stored, u32 item, int weight, u64 spikes, u64* report) {
    constexpr u32 AT_ONCE = 16;
    const double factor = double(weight) * model.scale;
    stored += u64(item) * model.outputs;
    for (u32 first = lane(); first < model.outputs; first += 32 * AT_ONCE) {
        float entries[AT_ONCE];
#pragma unroll
        for (u32 i = 0; i < AT_ONCE; i++) entries[i] = first + 32 * i < model.outputs ? stored[first + 32 * i] : 0.0f;
#pragma unroll
        for (u32 i = 0; i < AT_ONCE; i++) {
            const u64 term = __double_as_longlong(__fma_rn(factor, double(entries[i]), ROUNDER)) - __double_as_longlong(ROUNDER);
            // Past the end the term is 0.
            if (term != 0) atomicAdd(report + first + 32 * i, term);
        }
    }
    if (lane() == 0) atomicAdd(report + model.outputs, spikes);
}

// One time step, with a warp for each tile. `report` is never cleared: the host takes the difference from the last step.
__device__ __forceinline__ void step_tile(
    const float4* __restrict__ input, const Model& model, const float4* __restrict__ index, const float* __restrict__ stored,
    const Group* __restrict__ groups, const float* __restrict__ quiet, const u32* __restrict__ probes, float* drives,
    u32* restless, float2* neurons, u64* report, u32 held) {
    const u32 tile = blockIdx.x * (STEP_THREADS / 32) + threadIdx.x / 32, own_item = tile * 32 + lane();
    if (tile >= model.tiles) return;
    const float own_quiet = quiet[own_item];
    const u32 was_restless = restless[own_item];
    float own_drive = 0.0f;
    if (held) {
        own_drive = drives[own_item];
    } else {
        index += u64(tile) * model.quads * 32 + lane();
#pragma unroll 1
        for (u32 first = 0; first < model.quads; first += IN_FLIGHT, index += IN_FLIGHT * 32) {
            float4 quads[IN_FLIGHT];
#pragma unroll
            for (u32 i = 0; i < IN_FLIGHT; i++) quads[i] = __ldcs(index + i * 32);
#pragma unroll
            for (u32 i = 0; i < IN_FLIGHT; i++) own_drive = add_quad(own_drive, quads[i], input[first + i]);
        }
        drives[own_item] = own_drive;
    }

    for (u32 pending = __ballot_sync(WHOLE_WARP, was_restless || own_drive > own_quiet); pending != 0; pending &= pending - 1) {
        const u32 owner = __ffs(pending) - 1, item = tile * 32 + owner, probe = probes[item];
        const float drive = __shfl_sync(WHOLE_WARP, own_drive, owner);
        int weight = 0;
        u32 spikes = 0;
        bool stirs = false;
        for (u32 place = 0; place < model.groups; place++) {
            const Group& group = groups[u64(item) * model.group_stride + place];
            float2& state = neurons[(u64(item) * model.groups + place) * 32 + lane()];
            const float current = __fmaf_rn(group.gains[lane()], drive, group.biases[lane()]);
            const int own_weight = group.weights[lane()];
            float2 next = state;
            bool spiked;
            advance(model.leak, model.membrane, model.refractory, current, next.x, next.y, next.x, next.y, spiked);
            state = next;
            const u32 mask = __ballot_sync(WHOLE_WARP, spiked);
            weight += spiked ? own_weight : 0, spikes += __popc(mask), stirs |= next.x != 0.0f || next.y != 0.0f;
            if (probe != NO_PROBE && lane() == 0) atomicAdd(report + model.outputs + 1 + probe * model.groups + place, u64(mask));
        }
        stirs = __any_sync(WHOLE_WARP, stirs);
        if (lane() == owner) restless[own_item] = stirs;
        if (spikes != 0) deposit(model, stored, item, warp_sum(weight), spikes, report);
    }
}

// The input comes with the launch, which spares a copy. Before Volta, a parameter cannot be read in place by its address.
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif
extern "C" __global__ void __launch_bounds__(STEP_THREADS, STEP_BLOCKS) step_with_argument(
    const IN_PLACE Input input, const Model model, const float4* index, const float* stored, const Group* groups,
    const float* quiet, const u32* probes, float* drives, u32* restless, float2* neurons, u64* report, u32 held) {
    step_tile(input.quads, model, index, stored, groups, quiet, probes, drives, restless, neurons, report, held);
}

extern "C" __global__ void __launch_bounds__(STEP_THREADS, STEP_BLOCKS) step_with_buffer(
    const float4* __restrict__ input, const Model model, const float4* index, const float* stored, const Group* groups,
    const float* quiet, const u32* probes, float* drives, u32* restless, float2* neurons, u64* report, u32 held) {
    step_tile(input, model, index, stored, groups, quiet, probes, drives, restless, neurons, report, held);
}

__device__ __forceinline__ void hold_item(
    const Model& model, const float* __restrict__ stored, const Group* __restrict__ groups, u32 item, float drive, u32 steps,
    u64* report) {
    int weight = 0, spikes = 0;
    for (u32 place = 0; place < model.groups; place++) {
        const Group& group = groups[u64(item) * model.group_stride + place];
        const float current = __fmaf_rn(group.gains[lane()], drive, group.biases[lane()]);
        float voltage = 0.0f, waiting = 0.0f, trace = 0.0f;
#pragma unroll 1
        for (u32 step = 0; step < steps; step++) {
            bool spiked;
            advance(model.leak, model.membrane, model.refractory, current, voltage, waiting, voltage, waiting, spiked);
            trace = __fmaf_rn(model.smoothing, (spiked ? 1.0f : 0.0f) - trace, trace);
            spikes += spiked;
        }
        weight += __float2int_rz(__int2float_rn(group.weights[lane()]) * trace);
    }
    deposit(model, stored, item, warp_sum(weight), warp_sum(spikes), report);
}

// Holds `count` cues, which lie as [pack][quad][cue of the pack]. A warp multiplies one pack with HOLD_TILES tiles. The warps
// of a block share those tiles, and so do the `blocks_across` blocks that follow each other.
extern "C" __global__ void __launch_bounds__(HOLD_THREADS, 2) hold(
    const float4* __restrict__ cues, const Model model, const float4* __restrict__ index, const float* __restrict__ stored,
    const Group* __restrict__ groups, const float* __restrict__ silent, u64* reports, u32 count, u32 blocks_across, u32 steps) {
    const u32 pack = blockIdx.x % blocks_across * (HOLD_THREADS / 32) + threadIdx.x / 32;
    const u32 first_tile = blockIdx.x / blocks_across * HOLD_TILES;
    if (pack * PACK >= count) return;
    // `index` and `silent` are filled up to a multiple of HOLD_TILES tiles.
    const u32 tile_length = model.quads * 32;
    index += u64(first_tile) * tile_length + lane();
    cues += u64(pack) * model.quads * PACK;

    float sums[PACK][HOLD_TILES] = {};
#pragma unroll 1
    for (u32 quad = 0; quad < model.quads; quad++, index += 32, cues += PACK) {
        float4 quads[HOLD_TILES];
#pragma unroll
        for (u32 tile = 0; tile < HOLD_TILES; tile++) quads[tile] = index[tile * tile_length];
#pragma unroll
        for (u32 cue = 0; cue < PACK; cue++) {
            const float4 entries = cues[cue];
#pragma unroll
            for (u32 tile = 0; tile < HOLD_TILES; tile++) sums[cue][tile] = add_quad(sums[cue][tile], quads[tile], entries);
        }
    }

    // The few drives that cause spikes go to local memory, so that `sums` can stay in registers.
    float loud_drives[PACK * HOLD_TILES];
    u64 loud = 0;
#pragma unroll
    for (u32 tile = 0; tile < HOLD_TILES; tile++) {
        const float own_silent = silent[(first_tile + tile) * 32 + lane()];
#pragma unroll
        for (u32 cue = 0; cue < PACK; cue++) {
            if (sums[cue][tile] > own_silent && pack * PACK + cue < count) {
                loud_drives[tile * PACK + cue] = sums[cue][tile];
                loud |= 1ull << (tile * PACK + cue);
            }
        }
    }
    while (const u32 pending = __ballot_sync(WHOLE_WARP, loud != 0)) {
        const u32 owner = __ffs(pending) - 1, slot = __shfl_sync(WHOLE_WARP, __ffsll(loud) - 1, owner);
        float drive = 0.0f;
        if (lane() == owner) drive = loud_drives[slot], loud &= loud - 1;
        drive = __shfl_sync(WHOLE_WARP, drive, owner);
        u64* report = reports + u64(pack * PACK + slot % PACK) * (model.outputs + 1);
        hold_item(model, stored, groups, (first_tile + slot / PACK) * 32 + owner, drive, steps, report);
    }
}
static_assert(PACK * HOLD_TILES <= 64, "`loud` has a bit for each sum");
