// Passes over a graph in CSR form. Counts are written one place on, so their running sum is
// offsets.

#include "common.cuh"

#define EDGES(edge, row) for (i64 edge = indptr[row]; edge < indptr[(row) + 1]; edge++)
// A reverse edge is its row, and below that the number of the edge that it mirrors.
#define EDGE_BITS 33
#define NO_EDGE 0xFFFFFFFFFFFFFFFFULL

KERNEL count_nonzero(i64 n_threads, IN(i64) indptr, IN(float) weights, OUT(int) counts) {
    THREAD(row);
    int count = 0;
    EDGES(edge, row) count += weights[edge] != 0;
    counts[row + 1] = count;
}

KERNEL copy_nonzero(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights,
                    IN(i64) new_indptr, OUT(int) new_tails, OUT(float) new_weights) {
    THREAD(row);
    i64 at = new_indptr[row];
    EDGES(edge, row)
        if (weights[edge] != 0) {
            new_tails[at] = tails[edge];
            new_weights[at++] = weights[edge];
        }
}

HELPER i64 head_of(IN(i64) indptr, i64 n_rows, i64 edge) {
    i64 low = 0;
    for (i64 high = n_rows; high - low > 1;) {
        const i64 middle = (low + high) / 2;
        if (indptr[middle] <= edge) low = middle;
        else high = middle;
    }
    return low;
}

// A thread for each edge, which finds the weight of its reverse, or asks for one to be added
KERNEL mirror(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, i64 n_rows,
              OUT(float) back, OUT(u64) added, SHARED(int) counts) {
    THREAD(edge);
    const i64 head = head_of(indptr, n_rows, edge), tail = tails[edge];
    // A row that lists all others in order has the reverse at a known place, which spares a search.
    const i64 known = indptr[tail] + head - (head > tail), end = indptr[tail + 1];
    for (i64 other = known < end && tails[known] == head ? known : indptr[tail]; other < end;
         other++) {
        if (tails[other] != head) continue;
        back[edge] = weights[other];
        added[edge] = NO_EDGE;
        return;
    }
    back[edge] = 0;
    added[edge] = (u64)tail << EDGE_BITS | (u64)edge;
    atomicAdd(counts + tail + 1, 1);
}

// Write each row's own edges and then the added ones, which are sorted, as graph/edges.py does.
KERNEL merge(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, i64 n_rows,
             IN(float) back, IN(u64) added, IN(i64) added_ptr, double of_sum, double of_product,
             OUT(int) new_tails, OUT(float) new_weights) {
    THREAD(at);
    const i64 place = at + added_ptr[head_of(indptr, n_rows, at)];
    const double own = weights[at], other = back[at];
    new_tails[place] = tails[at];
    new_weights[place] = (float)(of_sum * (own + other) + of_product * (own * other));
    if (added[at] == NO_EDGE) return;
    const i64 row = (i64)(added[at] >> EDGE_BITS),
              edge = (i64)(added[at] & ((1ULL << EDGE_BITS) - 1));
    new_tails[indptr[row + 1] + at] = (int)head_of(indptr, n_rows, edge);
    new_weights[indptr[row + 1] + at] = (float)(of_sum * weights[edge]);
}

// The weight from which an edge is strong in each row
KERNEL strong_limits(i64 n_threads, IN(i64) indptr, IN(float) weights, float share,
                     OUT(float) limits) {
    THREAD(row);
    double sum = 0;
    EDGES(edge, row) sum += weights[edge];
    limits[row] = (float)(sum / greater<i64>(indptr[row + 1] - indptr[row], 1)) * share;
}

// An edge of a symmetric graph keeps half of its weight for each end at which it is strong.
KERNEL strong_weights(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights,
                      IN(float) limits, OUT(float) new_weights) {
    THREAD(row);
    EDGES(edge, row) {
        const float weight = weights[edge];
        new_weights[edge] =
            0.5f * weight * ((weight >= limits[row]) + (weight >= limits[tails[edge]]));
    }
}

// A parent is always an earlier point of the same connected component. So once no edge joins two
// parents, each is its component's first point, whichever way the threads got there.
KERNEL hook(i64 n_threads, IN(i64) indptr, IN(int) tails, SHARED(int) parents,
            SHARED(int) changed) {
    THREAD(row);
    const int own = peek(parents + row);
    int least = own;
    EDGES(edge, row) least = lesser(least, peek(parents + tails[edge]));
    if (least == own) return;
    atomicMin(parents + own, least);
    atomicMin(parents + row, least);
    *changed = 1;
}

KERNEL compress(i64 n_threads, SHARED(int) parents) {
    THREAD(row);
    for (int parent = peek(parents + row), above; (above = peek(parents + parent)) != parent;
         parent = above)
        atomicMin(parents + row, above);
}

// One level of a breadth-first search. A point that has not been reached has the level 0.
KERNEL visit(i64 n_threads, IN(i64) indptr, IN(int) tails, int level, SHARED(int) levels,
             SHARED(int) deepest) {
    THREAD(row);
    if (peek(levels + row) != level) return;
    EDGES(edge, row)
        if (!peek(levels + tails[edge])) {
            levels[tails[edge]] = level + 1;
            *deepest = level + 1;
        }
}

// A thread for each cell: its weighted mean with the neighbours', where the row itself weighs 1
KERNEL average(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, IN(float) table,
               int width, OUT(float) next_table) {
    THREAD(cell);
    const i64 row = cell / width, column = cell % width;
    float sum = table[cell], total = 1;
    EDGES(edge, row) {
        sum += weights[edge] * table[(i64)tails[edge] * width + column];
        total += weights[edge];
    }
    next_table[cell] = sum / total;
}
