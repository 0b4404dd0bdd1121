// LU of a panel of up to PANEL columns by one cluster. Each thread has ROWS rows of a strip of the panel in its registers.
// No row moves in memory: a thread only follows the position that the swaps so far would give its row.

constexpr u32 STRIP = 32 / ROWS, REST = PANEL - STRIP, MOST_BLOCKS = 16, MOST_WARPS = 16;

// The columns that a thread updates together, while it waits for the next ones.
constexpr u32 GROUP = 8;

// A candidate for the pivot, with its row from the pivot's column on. The key is 0 for none.
struct alignas(16) Offer {
    real entries[STRIP];
    u64 key;
    u32 position, row;
};

// The lane with the greatest key, and of those the one with the least position.
__device__ inline u32 best_lane(u64 key, u32 position) {
    bool is_best = u32(key >> 32) == __reduce_max_sync(WHOLE_WARP, u32(key >> 32));
    u32 lanes = __ballot_sync(WHOLE_WARP, is_best);
    if (lanes & (lanes - 1)) {
        is_best &= u32(key) == __reduce_max_sync(WHOLE_WARP, is_best ? u32(key) : 0);
        is_best &= position == __reduce_min_sync(WHOLE_WARP, is_best ? position : NONE);
        lanes = __ballot_sync(WHOLE_WARP, is_best);
    }
    return __ffs(lanes) - 1;
}

__device__ inline u32 best_offer(const Offer* offers, u32 count) {
    const Offer& own = offers[min(lane(), count - 1)];
    return best_lane(lane() < count ? own.key : 0, lane() < count ? own.position : NONE);
}

// The high word of an `f32` key would always be 0.
__device__ inline u64 key_of(real value) { return (magnitude_bits(value) + 1) << (64 - 8 * sizeof(real)); }

__device__ inline u32 shared_address(const void* place) { return __cvta_generic_to_shared(place); }

__device__ inline u32 address_in(u32 block, const void* place) {
    u32 address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(place)), "r"(block));
    return address;
}

__device__ inline void sync_cluster() { asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory"); }

// Counts the bytes that arrive from the blocks of the cluster.
struct Mailbox {
    u64 state;

    __device__ void open() {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\nfence.mbarrier_init.release.cluster;" ::"r"(shared_address(this)) : "memory");
    }

    __device__ void expect(u32 bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes) : "memory");
    }

    __device__ void send(u32 block, uint4* place, uint4 words) {
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, [%1];"
                     ::"r"(address_in(block, place)), "r"(address_in(block, this)), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
                     : "memory");
    }

    __device__ void await(u32 parity) {
        for (u32 is_there = 0; !is_there;) {
            asm volatile("{\n.reg .pred p;\nmbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\nselp.u32 %0, 1, 0, p;\n}"
                         : "=r"(is_there) : "r"(shared_address(this)), "r"(parity) : "memory");
        }
    }
};

// A block has at least PANEL threads. `swaps` gets for each column the position of its pivot.
extern "C" __global__ __launch_bounds__(32 * MOST_WARPS, 1) void factor_panel(Block panel, u32* swaps) {
    // Two of each take turns, since a fast warp may be a column ahead.
    __shared__ Offer of_warps[2][MOST_WARPS], of_blocks[2][MOST_BLOCKS];
    __shared__ Mailbox mailboxes[2];
    __shared__ __align__(16) real lower[STRIP][STRIP];
    __shared__ u32 pivot_rows[STRIP];
    extern __shared__ __align__(16) real upper[][REST];

    const u32 width = panel.columns, warp = threadIdx.x / 32, warps = blockDim.x / 32;
    const auto entry = [&](u32 row, u32 column) { return panel.first + column * panel.across + row; };
    const auto row_of = [](u32 r) { return (r * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x; };
    int positions[ROWS];
#pragma unroll
    for (u32 r = 0; r < ROWS; ++r) positions[r] = row_of(r) < panel.rows ? row_of(r) : -1;
    if (threadIdx.x < 2) mailboxes[threadIdx.x].open();
    sync_cluster();

    for (u32 left = 0; left < width; left += STRIP) {
        const u32 right = min(left + STRIP, width), rest = width - right;
        real values[ROWS][STRIP];
#pragma unroll
        for (u32 i = 0; i < ROWS * STRIP; ++i) {
            const u32 r = i / STRIP, x = i % STRIP;
            values[r][x] = positions[r] >= int(left) && left + x < right ? *entry(row_of(r), left + x) : 0;
        }

        // Each step shifts the values down by one, so that the pivot's column is always the first, and the code stays short.
#pragma unroll 1
        for (int column = left; column < right; ++column) {
            const u32 side = column % 2;
            u64 key = 0;
            u32 position = NONE;
#pragma unroll
            for (u32 r = 0; r < ROWS; ++r) {
                const u64 own = key_of(values[r][0]);
                if (positions[r] >= column && (own > key || (own == key && positions[r] < position))) key = own, position = positions[r];
            }
            if (lane() == best_lane(key, position)) {
                Offer& offer = of_warps[side][warp];
                offer.key = key, offer.position = position;
#pragma unroll
                for (u32 r = 0; r < ROWS; ++r) {
                    if (positions[r] != position) continue;
                    offer.row = row_of(r);
#pragma unroll
                    for (u32 x = 0; x < STRIP; ++x) offer.entries[x] = values[r][x];
                }
            }
            if (threadIdx.x == 0) mailboxes[side].expect(gridDim.x * sizeof(Offer));
            __syncthreads();
            const uint4* ours = reinterpret_cast<uint4*>(&of_warps[side][best_offer(of_warps[side], warps)]);
            if (lane() < sizeof(Offer) / 16) {
                const uint4 words = ours[lane()];
                uint4* place = reinterpret_cast<uint4*>(&of_blocks[side][blockIdx.x]) + lane();
                for (u32 block = warp; block < gridDim.x; block += warps) mailboxes[side].send(block, place, words);
            }
            mailboxes[side].await(column / 2 % 2);
            __syncwarp();

            const u32 winner = best_offer(of_blocks[side], gridDim.x);
            const Offer& pivot = of_blocks[side][winner];
            if (warp == warps - 1) {
                if (winner == blockIdx.x && column + lane() < right) *entry(pivot.row, column + lane()) = pivot.entries[lane()];
                if (lane() == 0) pivot_rows[column - left] = pivot.row;
                if (lane() == 0 && blockIdx.x == 0) swaps[column] = pivot.position;
            }
#pragma unroll
            for (u32 r = 0; r < ROWS; ++r) {
                positions[r] = positions[r] == pivot.position ? column : positions[r] == column ? pivot.position : positions[r];
                if (positions[r] <= column) continue;
                const real multiplier = values[r][0] / pivot.entries[0];
                *entry(row_of(r), column) = multiplier;
#pragma unroll
                for (u32 x = 1; x < STRIP; ++x) values[r][x - 1] = fma(-multiplier, pivot.entries[x], values[r][x]);
            }
        }
        sync_cluster();
        if (rest == 0) break;

        // Every block works out the strip's rows of U for itself, with a thread for each column.
        for (u32 i = threadIdx.x; i < STRIP * STRIP; i += blockDim.x) lower[i / STRIP][i % STRIP] = __ldcg(entry(pivot_rows[i % STRIP], left + i / STRIP));
        real solved[STRIP];
#pragma unroll
        for (u32 k = 0; k < STRIP; ++k) solved[k] = threadIdx.x < rest ? __ldcg(entry(pivot_rows[k], right + threadIdx.x)) : 0;
        __syncthreads();
        if (threadIdx.x < REST) {
#pragma unroll
            for (u32 k = 0; k < STRIP; ++k) {
                upper[k][threadIdx.x] = solved[k];
#pragma unroll
                for (u32 i = k + 1; i < STRIP; ++i) solved[i] = fma(-lower[k][i], solved[k], solved[i]);
            }
        }
        sync_cluster();
        for (u32 k = blockIdx.x; k < STRIP && threadIdx.x < rest; k += gridDim.x) *entry(pivot_rows[k], right + threadIdx.x) = upper[k][threadIdx.x];

#pragma unroll
        for (u32 r = 0; r < ROWS; ++r) {
            if (positions[r] < int(right)) continue;
            real multipliers[STRIP];
#pragma unroll
            for (u32 k = 0; k < STRIP; ++k) multipliers[k] = -*entry(row_of(r), left + k);
            real next[GROUP];
            const auto fetch = [&](u32 start) {
#pragma unroll
                for (u32 x = 0; x < GROUP; ++x) next[x] = *entry(row_of(r), right + min(start + x, rest - 1));
            };
            fetch(0);
#pragma unroll 1
            for (u32 start = 0; start < rest; start += GROUP) {
                real sums[GROUP];
#pragma unroll
                for (u32 x = 0; x < GROUP; ++x) sums[x] = next[x];
                fetch(start + GROUP);
#pragma unroll
                for (u32 i = 0; i < 2 * STRIP; ++i) {
                    const Four four = reinterpret_cast<const Four&>(upper[i / 2][start + i % 2 * 4]);
#pragma unroll
                    for (u32 x = 0; x < 4; ++x) sums[i % 2 * 4 + x] = fma(multipliers[i / 2], four.values[x], sums[i % 2 * 4 + x]);
                }
#pragma unroll
                for (u32 x = 0; x < GROUP; ++x) {
                    if (start + x < rest) *entry(row_of(r), right + start + x) = sums[x];
                }
            }
        }
    }
}
