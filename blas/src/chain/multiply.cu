// A product in tiles of SIDE x SIDE. A block keeps its tile of the target in registers, while layers of DEPTH terms of both
// factors pass through a ring of STAGES places in shared memory. With USES_TENSORS, one instruction takes a chain through
// four terms.

constexpr u32 THREADS = 256, DEPTH = 16, STEP = USES_TENSORS ? 4 : 1, STEPS = DEPTH / STEP;

// A thread's share of the tile.
constexpr u32 ROWS = SIDE / 16, COLUMNS = SIDE / 16;

// How a factor lies in memory: `Access` of gpu.rs. Pairs of entries are copied at once where they are aligned.
enum { ANY_STEPS, PAIRS_OF_ROWS, PAIRS_OF_TERMS };

// The padding keeps the lines of a layer in different banks.
template <u32 ACCESS> struct Layer {
    static constexpr u32 ROW_STEP = ACCESS == PAIRS_OF_TERMS ? DEPTH + 4 : 1, TERM_STEP = ACCESS == PAIRS_OF_TERMS ? 1 : SIDE + 4;
    real values[ACCESS == PAIRS_OF_TERMS ? SIDE * ROW_STEP : DEPTH * TERM_STEP];

    __device__ const real& at(u32 row, u32 term) const { return values[row * ROW_STEP + term * TERM_STEP]; }
};

struct Stage {
    Layer<LEFT_ACCESS> left;
    Layer<RIGHT_ACCESS> right;
};

// Copies go on in the background where the GPU can do that. They are committed in groups, one for each layer.
#if __CUDA_ARCH__ >= 800
template <u32 COUNT> __device__ inline void start_copy(real* target, const real* source) {
    const u32 address = __cvta_generic_to_shared(target);
    if (COUNT * sizeof(real) == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(source));
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(source), "n"(COUNT * sizeof(real)));
}
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;"); }
__device__ inline void await_layer() {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
}
#else
template <u32 COUNT> __device__ inline void start_copy(real* target, const real* source) {
    for (u32 i = 0; i < COUNT; ++i) target[i] = source[i];
}
__device__ inline void commit_copies() {}
__device__ inline void await_layer() { __syncthreads(); }
#endif

// A thread's share of a factor, whose columns are the terms. Of each layer it copies an entry or a pair from rows at even
// distances. A warp reads along memory in either layout.
template <u32 ACCESS> struct Feed {
    typedef Layer<ACCESS> Target;
    static constexpr u32 COUNT = ACCESS == ANY_STEPS ? 1 : 2, DISTANCE = COUNT * THREADS / DEPTH, COPIES = SIDE / DISTANCE;
    // The threads whose terms lie side by side in a row-major factor.
    static constexpr u32 RUN = 8;
    // The next entry, the bytes to the one after it, and those from a layer's last entry to the next layer's first.
    const char* source;
    i64 down, onward;
    // The first entry's bytes from the start of a layer.
    u32 place;
    int rows_left, terms_left;

    __device__ Feed(const Block& factor, i64 top) {
        const u32 warp = threadIdx.x / 32;
        u32 row = threadIdx.x % (THREADS / DEPTH) * COUNT, term = threadIdx.x / (THREADS / DEPTH);
        if (ACCESS == PAIRS_OF_TERMS) row = threadIdx.x / RUN, term = threadIdx.x % RUN * 2;
        if (ACCESS == ANY_STEPS && factor.is_row_major()) row = lane() / RUN + warp / 2 * 4, term = lane() % RUN + warp % 2 * RUN;
        source = reinterpret_cast<const char*>(&factor(top + row, term));
        down = DISTANCE * sizeof(real) * factor.down, onward = DEPTH * sizeof(real) * factor.across - (COPIES - 1) * down;
        place = (row * Target::ROW_STEP + term * Target::TERM_STEP) * sizeof(real);
        rows_left = min(factor.rows - top - row, i64(SIDE)), terms_left = factor.columns - term;
        // The compiler would otherwise work this out again for every copy.
        asm("" : "+r"(place));
    }

    // Starts one of `parts` parts of the next layer. Terms past the last get `padding`.
    __device__ void fetch(Target& layer, real padding, u32 part, u32 parts) {
        real* const target = reinterpret_cast<real*>(reinterpret_cast<char*>(&layer) + place);
        if (part == 0 && terms_left <= 0) {
            rows_left = 0;
#pragma unroll 1
            for (u32 i = 0; i < COPIES * COUNT; ++i) target[i / COUNT * DISTANCE * Target::ROW_STEP + i % COUNT] = padding;
        }
#pragma unroll
        for (u32 i = 0; i < COPIES; ++i) {
            if (i * parts / COPIES != part) continue;
            if (int(DISTANCE * i) < rows_left) start_copy<COUNT>(target + DISTANCE * i * Target::ROW_STEP, reinterpret_cast<const real*>(source));
            source += i + 1 < COPIES ? down : onward;
            asm("" : "+l"(source));
        }
        if (part == parts - 1) terms_left -= DEPTH;
    }
};

#if USES_TENSORS
// Each warp has half of the tile's rows and a quarter of its columns, in the layout that the instruction prescribes.
__device__ inline u32 warp_left() { return threadIdx.x / 64 * (SIDE / 4); }
__device__ inline u32 row_of(u32 i) { return threadIdx.x / 32 % 2 * (SIDE / 2) + 8 * i + lane() / 4; }
__device__ inline u32 column_of(u32 j) { return warp_left() + j / 2 * 8 + lane() % 4 * 2 + j % 2; }

struct Terms {
    double a[ROWS], b[COLUMNS / 2];

    __device__ void read(const Stage& stage, u32 step) {
        const u32 term = STEP * step + lane() % 4;
#pragma unroll
        for (u32 i = 0; i < ROWS; ++i) a[i] = stage.left.at(row_of(i), term);
#pragma unroll
        for (u32 j = 0; j < COLUMNS / 2; ++j) b[j] = stage.right.at(warp_left() + 8 * j + lane() / 4, term);
    }

    __device__ void add_to(double (&sums)[ROWS][COLUMNS]) const {
#pragma unroll
        for (u32 pair = 0; pair < ROWS * COLUMNS / 4; ++pair) {
            const u32 i = pair % (ROWS / 2) * 2, j = pair / (ROWS / 2);
            asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+d"(sums[i][2 * j]), "+d"(sums[i][2 * j + 1]), "+d"(sums[i + 1][2 * j]), "+d"(sums[i + 1][2 * j + 1])
                : "d"(a[i]), "d"(a[i + 1]), "d"(NEGATES ? -b[j] : b[j]));
        }
    }
};
#else
// The threads stand in 16 rows and columns, and each has runs of four entries.
__device__ inline u32 row_of(u32 i) { return i / 4 * 64 + threadIdx.x % 16 * 4 + i % 4; }
__device__ inline u32 column_of(u32 j) { return j / 4 * 64 + threadIdx.x / 16 * 4 + j % 4; }

struct Terms {
    Four a[ROWS / 4], b[COLUMNS / 4];

    __device__ void read(const Stage& stage, u32 step) {
#pragma unroll
        for (u32 i = 0; i < ROWS; i += 4) a[i / 4] = reinterpret_cast<const Four&>(stage.left.at(row_of(i), step));
#pragma unroll
        for (u32 j = 0; j < COLUMNS; j += 4) b[j / 4] = reinterpret_cast<const Four&>(stage.right.at(column_of(j), step));
    }

    __device__ void add_to(real (&sums)[ROWS][COLUMNS]) const {
#pragma unroll
        for (u32 pair = 0; pair < ROWS * COLUMNS; ++pair) {
            const u32 i = pair % ROWS, j = pair / ROWS;
            const real right = b[j / 4].values[j % 4];
            sums[i][j] = fma(a[i / 4].values[i % 4], NEGATES ? -right : right, sums[i][j]);
        }
    }
};
#endif

// Calls `action(sum, its entry, whether the target has that entry)`.
template <class Action>
__device__ __forceinline__ void for_each_sum(real (&sums)[ROWS][COLUMNS], const Block& c, i64 top, i64 left, Action action) {
    const u32 rows = min(c.rows - top, i64(SIDE)), columns = min(c.columns - left, i64(SIDE));
    real* const corner = &c(top + row_of(0), left + column_of(0));
#pragma unroll
    for (u32 pair = 0; pair < ROWS * COLUMNS; ++pair) {
        const u32 i = pair % ROWS, j = pair / ROWS;
        real* const entry = corner + (row_of(i) - row_of(0)) * c.down + (column_of(j) - column_of(0)) * c.across;
        action(sums[i][j], entry, row_of(i) < rows && column_of(j) < columns);
    }
}

// `b` comes transposed. Tiles go down bands of BAND rows of tiles, so that blocks which run together share their factors.
extern "C" __global__ __launch_bounds__(THREADS, BLOCKS) void multiply(Block c, Block a, Block b, u64 from_zero, u64 first_tile) {
    extern __shared__ __align__(16) Stage stages[];
    const u32 tiles_down = (c.rows + SIDE - 1) / SIDE, band_tiles = BAND * ((c.columns + SIDE - 1) / SIDE);
    const u32 tile = first_tile + blockIdx.x, band = tile / band_tiles * BAND, band_height = min(BAND, tiles_down - band);
    const i64 top = i64(band + tile % band_tiles % band_height) * SIDE, left = i64(tile % band_tiles / band_height) * SIDE;

    Feed<LEFT_ACCESS> left_feed(a, top);
    Feed<RIGHT_ACCESS> right_feed(b, left);
    const auto fetch = [&](Stage& stage, u32 part, u32 parts) {
        // Adding -0 changes no sum, where +0 would change -0.
        left_feed.fetch(stage.left, 0, part, parts);
        right_feed.fetch(stage.right, NEGATES ? 0.0 : -0.0, part, parts);
        if (part == parts - 1) commit_copies();
    };
#pragma unroll
    for (u32 stage = 0; stage < STAGES - 1; ++stage) fetch(stages[stage], 0, 1);

    real sums[ROWS][COLUMNS];
    for_each_sum(sums, c, top, left, [&](real& sum, const real* entry, bool is_there) { sum = is_there && !from_zero ? *entry : 0; });

    // The terms of the next step are read while those of this one are added.
    Terms terms[2];
    u32 reading = 0, filling = STAGES - 1;
    await_layer();
    terms[0].read(stages[0], 0);
#pragma unroll 1
    for (int terms_left = a.columns; terms_left > 0; terms_left -= DEPTH) {
#pragma unroll
        for (u32 step = 0; step < STEPS; ++step) {
            if (step == STEPS - 1) {
                await_layer();
                filling = reading, reading = reading + 1 == STAGES ? 0 : reading + 1;
            }
            terms[(step + 1) % 2].read(stages[reading], (step + 1) % STEPS);
            if (step < STEPS - 1) fetch(stages[filling], step, STEPS - 1);
            terms[step % 2].add_to(sums);
        }
    }
    for_each_sum(sums, c, top, left, [](real sum, real* entry, bool is_there) {
        if (is_there) *entry = sum;
    });
}
