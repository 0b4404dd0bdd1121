// The twins of `pixels.rs`, which defines `pick` and `Word`. A thread has one pixel of one sample.

using astragal::u32;
using astragal::u64;
using astragal::u8;

#define FOR_SAMPLES_AND_PIXELS                                                                                         \
    for (u64 task = u64(blockIdx.x) * blockDim.x + threadIdx.x, sample, pixel;                                         \
         sample = task / pixels, pixel = task - sample * pixels, sample < samples; task += u64(gridDim.x) * blockDim.x)

extern "C" __global__ void resample(Word* __restrict__ out, const Word* __restrict__ burst, u64 planes, u32 key_low,
                                    u32 key_high, u32 samples, u32 frames, u64 pixels) {
    FOR_SAMPLES_AND_PIXELS {
        const u64 frame = pick(key_low, key_high, pixel, u32(sample), 0, frames);
        for (u64 plane = 0; plane < planes; plane++) {
            out[(sample * planes + plane) * pixels + pixel] = burst[(frame * planes + plane) * pixels + pixel];
        }
    }
}

extern "C" __global__ void masks(u8* out, u32 chosen, u32 key_low, u32 key_high, u32 samples, u32 frames, u64 pixels) {
    FOR_SAMPLES_AND_PIXELS {
        u32 wanted = chosen;
        for (u32 frame = 0; frame < frames; frame++) {
            const bool taken = pick(key_low, key_high, pixel, u32(sample), frame, frames - frame) < wanted;
            out[(sample * frames + frame) * pixels + pixel] = taken;
            wanted -= taken;
        }
    }
}
