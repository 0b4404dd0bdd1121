// The repair of sets of columns, with a warp for each. The twin is repair.rs, which adds `first_row` and `place`.

using astragal::u32;
using astragal::u64;

const u32 ALL = ~0u;

struct Lists {
    const u32* __restrict__ starts;
    const u32* __restrict__ entries;
};

// The bits of a column's cost per newly covered row, and the column.
struct Offer {
    u64 price;
    u32 column;

    __device__ bool operator<(const Offer& other) const {
        return price < other.price || (price == other.price && column < other.column);
    }
};

// The best offer for a row that is not below `floor`.
__device__ Offer best_offer(u32 row, Offer floor, const u32* counts, const double* costs, Lists of_row, Lists of_column) {
    Offer best = {~0ull, ALL};
    for (u32 at = of_row.starts[row] + threadIdx.x; at < of_row.starts[row + 1]; at += 32) {
        const u32 column = of_row.entries[at], end = of_column.starts[column + 1];
        u32 gain = 0;
#pragma unroll 4
        for (u32 entry = of_column.starts[column]; entry < end; entry++) gain += counts[of_column.entries[entry]] == 0;
        const Offer offer = {u64(__double_as_longlong(costs[column] / gain)), column};
        if (!(offer < floor) && offer < best) best = offer;
    }
    for (u32 distance = 16; distance > 0; distance /= 2) {
        const Offer other = {__shfl_xor_sync(ALL, best.price, distance), __shfl_xor_sync(ALL, best.column, distance)};
        if (other < best) best = other;
    }
    return best;
}

// Takes a column in or out.
__device__ void toggle(u32 column, u32 change, u32* chosen, u32* counts, Lists of_column) {
    __syncwarp();
    if (threadIdx.x == 0) chosen[column / 32] ^= 1u << column % 32;
    for (u32 at = of_column.starts[column] + threadIdx.x; at < of_column.starts[column + 1]; at += 32) {
        counts[of_column.entries[at]] += change;
    }
    __syncwarp();
}

extern "C" __global__ void __launch_bounds__(32)
repair(u32* members, double* scores, u32* all_counts, const double* __restrict__ costs, const u32* row_starts,
       const u32* row_entries, const u32* column_starts, const u32* column_entries, const u32* __restrict__ by_cost,
       u32 key_low, u32 key_high, u32 size, u32 rows, u32 columns, u32 choices) {
    const Lists of_row = {row_starts, row_entries}, of_column = {column_starts, column_entries};
    const u32 lane = threadIdx.x, width = (columns + 31) / 32;
    u32* const counts = all_counts + u64(blockIdx.x) * rows;

    for (u32 member = blockIdx.x; member < size; member += gridDim.x) {
        u32* const chosen = members + u64(member) * width;
        __syncwarp();
        for (u32 row = lane; row < rows; row += 32) counts[row] = 0;
        __syncwarp();
        for (u32 word = lane; word < width; word += 32) {
            for (u32 bits = chosen[word]; bits != 0; bits &= bits - 1) {
                const u32 column = 32 * word + __ffs(bits) - 1, end = of_column.starts[column + 1];
                for (u32 at = of_column.starts[column]; at < end; at++) atomicAdd(&counts[of_column.entries[at]], 1u);
            }
        }
        __syncwarp();

        const u32 first = first_row(key_low, key_high, member, rows);
        for (u32 visited = 0; visited < rows; visited += 32) {
            const u32 own_row = (first + visited + lane) % rows;
            while (const u32 uncovered = __ballot_sync(ALL, visited + lane < rows && counts[own_row] == 0)) {
                const u32 row = __shfl_sync(ALL, own_row, __ffs(uncovered) - 1);
                u32 to_skip = place(key_low, key_high, member, row, min(choices, of_row.starts[row + 1] - of_row.starts[row]));
                Offer offer = best_offer(row, {0, 0}, counts, costs, of_row, of_column);
                while (to_skip-- > 0) offer = best_offer(row, {offer.price, offer.column + 1}, counts, costs, of_row, of_column);
                toggle(offer.column, 1, chosen, counts, of_column);
            }
        }

        // Counts only fall from here, so a column that is needed now stays needed, and each lane can test its own.
        double cost = 0;
        for (u32 visited = 0; visited < columns; visited += 32) {
            const u32 own = by_cost[min(visited + lane, columns - 1)];
            bool open = visited + lane < columns && (chosen[own / 32] >> own % 32 & 1), needed = false;
            while (true) {
                if (open && !needed) {
                    const u32 end = of_column.starts[own + 1];
                    for (u32 at = of_column.starts[own]; at < end; at++) needed |= counts[of_column.entries[at]] == 1;
                }
                const u32 redundant = __ballot_sync(ALL, open && !needed);
                if (redundant == 0) break;
                const u32 dropped = __ffs(redundant) - 1;
                toggle(__shfl_sync(ALL, own, dropped), ALL, chosen, counts, of_column);
                open &= lane != dropped;
            }
            const double own_cost = costs[own];
            for (u32 kept = __ballot_sync(ALL, open); kept != 0; kept &= kept - 1) cost += __shfl_sync(ALL, own_cost, __ffs(kept) - 1);
        }
        if (lane == 0) scores[2 * member] = cost, scores[2 * member + 1] = 0;
    }
}
