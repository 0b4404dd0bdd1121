// Inner products in half precision on tensor cores. `half.rs` has the bound of their error.
//
// Points are packed in tiles of 128: by step of 16 dimensions, by group of 16 points, and by lane. A lane then reads with
// one load what the instruction wants of it. It has points lane / 4 and lane / 4 + 8 of a group, in four dimensions.
namespace half {

constexpr unsigned TILE = 128, STEP_WORDS = 8 * 32;

// What packing has made of a point, all squared and in scaled units.
struct Norms {
    double point, error;
};

// The nearest half-precision number that is finite, and not subnormal: an instruction may take those for 0.
__device__ inline unsigned round(double value, Norms& norms) {
    const float within = fabs(value) < 0x1p-14 ? 0 : fmin(fmax(value, -65504.0), 65504.0);
    unsigned short bits;
    float rounded;
    asm("cvt.rn.f16.f32 %0, %2;\ncvt.f32.f16 %1, %0;" : "=&h"(bits), "=f"(rounded) : "f"(within));
    norms.point = fma(value, value, norms.point), norms.error = fma(value - rounded, value - rounded, norms.error);
    return bits;
}

// A block of 256 threads packs a tile. `value(point, dimension)` gives a scaled coordinate, or 0 past the ends. `done(point,
// norms)` is called once for each. The points of the products' rows and those of their columns differ in their order.
template <class Value, class Done>
__device__ void pack(uint4* tile, unsigned steps, bool is_for_rows, Value value, Done done) {
    const unsigned lane = threadIdx.x % 32, first = threadIdx.x / 32 * 16 + lane / 4;
    Norms norms[2] = {};
    for (unsigned step = 0; step < steps; ++step) {
        unsigned words[2][2];
#pragma unroll
        for (unsigned i = 0; i < 4; ++i) {
            const unsigned point = first + i / 2 * 8, dimension = 16 * step + lane % 4 * 4 + i % 2 * 2;
            const unsigned low = round(value(point, dimension), norms[i / 2]);
            words[i / 2][i % 2] = low | round(value(point, dimension + 1), norms[i / 2]) << 16;
        }
        tile[step * STEP_WORDS + threadIdx.x] = {words[0][0], words[is_for_rows][!is_for_rows], words[!is_for_rows][is_for_rows], words[1][1]};
    }
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
        for (unsigned step = 1; step < 4; step *= 2) {
            norms[i].point += __shfl_xor_sync(~0u, norms[i].point, step), norms[i].error += __shfl_xor_sync(~0u, norms[i].error, step);
        }
        if (lane % 4 == 0) done(first + 8 * i, norms[i]);
    }
}

// A warp has the scores of 64 rows and 64 columns, and a thread 8 x 16 of them.
typedef float Scores[8][16];
__device__ inline unsigned row_of(unsigned i) { return 8 * i + threadIdx.x % 32 / 4; }
__device__ inline unsigned column_of(unsigned j) { return j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2; }

// The thread's first word of some 64 packed points, which are counted from 0 in sixty-fours.
__device__ inline const uint4* words_of(const uint4* tiles, unsigned steps, unsigned long long number) {
    return tiles + number / 2 * steps * STEP_WORDS + number % 2 * (STEP_WORDS / 2) + threadIdx.x % 32;
}

// One step of both factors.
struct Terms {
    uint4 rows[4], columns[4];

    __device__ void load(const uint4* of_rows, const uint4* of_columns, unsigned step) {
#pragma unroll
        for (unsigned i = 0; i < 4; ++i) rows[i] = __ldg(of_rows + step * STEP_WORDS + 32 * i), columns[i] = __ldg(of_columns + step * STEP_WORDS + 32 * i);
    }

    __device__ void add_to(Scores& scores) const {
#pragma unroll
        for (unsigned pair = 0; pair < 32; ++pair) {
            const unsigned i = pair % 4, j = pair / 4;
            const uint4 &a = rows[i], &b = columns[j / 2];
            asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(scores[2 * i][2 * j]), "+f"(scores[2 * i][2 * j + 1]), "+f"(scores[2 * i + 1][2 * j]), "+f"(scores[2 * i + 1][2 * j + 1])
                : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(j % 2 ? b.z : b.x), "r"(j % 2 ? b.w : b.y));
        }
    }
};

// Takes 64 rows past some sixty-fours of columns: `count` of them, `every` apart from `first` on. `take(number, scores)` gets
// each one's products plus its columns' offsets. `steps` is even. The next step is always on its way.
template <class Take>
__device__ void scan(const uint4* rows, const uint4* tiles, const float* offsets, unsigned steps, unsigned first,
                     unsigned count, unsigned every, Take take) {
    Terms even, odd;
    float2 starts[8];
    const auto begin = [&](unsigned number) {
        even.load(rows, words_of(tiles, steps, number), 0);
#pragma unroll
        for (unsigned j = 0; j < 8; ++j) starts[j] = __ldg(reinterpret_cast<const float2*>(offsets + 64ull * number + column_of(2 * j)));
    };
    begin(first);
#pragma unroll 1
    for (unsigned number = first; count > 0; --count, number += every) {
        const uint4* columns = words_of(tiles, steps, number);
        Scores scores;
#pragma unroll
        for (unsigned pair = 0; pair < 128; ++pair) scores[pair / 16][pair % 16] = pair % 2 ? starts[pair % 16 / 2].y : starts[pair % 16 / 2].x;
        odd.load(rows, columns, 1);
        even.add_to(scores);
#pragma unroll 1
        for (unsigned step = 2; step < steps; step += 2) {
            even.load(rows, columns, step);
            odd.add_to(scores);
            odd.load(rows, columns, step + 1);
            even.add_to(scores);
        }
        begin(count > 1 ? number + every : number);
        odd.add_to(scores);
        take(number, scores);
    }
}

__device__ inline float largest(const float (&scores)[16]) {
    float halves[2] = {scores[0], scores[1]};
#pragma unroll
    for (unsigned j = 2; j < 16; ++j) halves[j % 2] = fmaxf(halves[j % 2], scores[j]);
    return fmaxf(halves[0], halves[1]);
}

// A bit for each score that reaches the floor.
__device__ inline unsigned reaching(const float (&scores)[16], float floor) {
    unsigned bits = 0;
#pragma unroll
    for (unsigned j = 0; j < 16; ++j) bits |= unsigned(scores[j] >= floor) << j;
    return bits;
}

}  // namespace half
