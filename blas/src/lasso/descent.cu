// Coordinate descent within one block, the twin of `descend` in `descent.rs`. One warp keeps the block in registers.
extern "C" __global__ void descend(const real* __restrict__ gram, u64 size, const real* correlations, real penalty,
                                   real* coefficients, u64 first, real* changes) {
    constexpr u32 EACH = BLOCK / 32;
    real x[EACH], c[EACH], diagonal[EACH];
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
        const u32 j = 32 * i + lane();
        x[i] = j < size ? coefficients[first + j] : 0;
        c[i] = j < size ? correlations[j] : 0;
        diagonal[i] = j < size ? gram[j * size + j] : 0;
    }
    real first_gain = 0;
    for (u32 pass = 0; pass < MOST_PASSES; ++pass) {
        real gain = 0;
#pragma unroll
        for (u32 i = 0; i < EACH; ++i) {
            // Each lane works out its own step. The next in order that has one takes it, so zeros cost nothing.
            for (u32 waiting = WHOLE_WARP;;) {
                const real pull = c[i] + diagonal[i] * x[i];
                const real best = diagonal[i] > 0 && fabs(pull) > penalty ? (pull - copysign(penalty, pull)) / diagonal[i] : 0;
                const u32 movers = __ballot_sync(WHOLE_WARP, best != x[i]) & waiting;
                if (movers == 0) break;
                const u32 mover = __ffs(movers) - 1;
                const real step = __shfl_sync(WHOLE_WARP, best - x[i], mover);
                if (lane() == mover) x[i] = best;
                gain += step * step * __shfl_sync(WHOLE_WARP, diagonal[i], mover);
#pragma unroll
                for (u32 other = 0; other < EACH; ++other) {
                    const u32 j = 32 * other + lane();
                    if (j < size) c[other] -= step * gram[(32 * i + mover) * size + j];
                }
                waiting = WHOLE_WARP << mover << 1;
            }
        }
        if (pass == 0) first_gain = gain;
        if (gain * SETTLED <= first_gain) break;
    }
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
        const u32 j = 32 * i + lane();
        if (j < size) changes[j] = x[i] - coefficients[first + j], coefficients[first + j] = x[i];
    }
}
