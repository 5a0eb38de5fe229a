// The kNN search: scans of IVF lists into top-k buffers.
//
// Rows are of the type `real`, and padded with zeros to a multiple of four. Lists are held in
// panels of PANEL points, column by column, so that the threads of a warp read the same addresses.
// A pair is a list in the high half of a word, and a query in the low half.

#include "common.cuh"

#define NO_PAIR 0xFFFFFFFFFFFFFFFFULL

// A thread for each padded cell
KERNEL pad_rows(i64 n_threads, IN(real) rows, int columns, int width, OUT(real) padded) {
    THREAD(cell);
    const int column = (int)(cell % width);
    padded[cell] = column < columns ? rows[cell / width * columns + column] : 0;
}

// Give each point a slot in its nearest list. No result depends on which one it gets.
KERNEL take_slots(i64 n_threads, IN(int) near, int n_near, SHARED(u64) next_slots, OUT(i64) slots,
                  OUT(int) points) {
    THREAD(point);
    const i64 slot = (i64)atomicAdd(next_slots + near[point * n_near], 1ULL);
    slots[point] = slot;
    points[slot] = (int)point;
}

// Copy the cells of the rows whose slots are in a range of panels.
KERNEL pack(i64 n_threads, IN(real) rows, int width, IN(i64) slots, i64 first_panel, i64 end_panel,
            OUT(real) panels) {
    THREAD(cell);
    const i64 slot = slots[cell / width], panel = slot / PANEL;
    if (first_panel <= panel && panel < end_panel)
        panels[((panel - first_panel) * width + cell % width) * PANEL + slot % PANEL] = rows[cell];
}

// The squared distances from a row to a panel's points. They come from differences, which keep
// their precision however far the rows are from the origin, and round alike in every lane.
HELPER void measure(IN(real) row, IN(real) panel, int width, real* squares) {
    EACH(lane, PANEL) squares[lane] = 0;
    for (int column = 0; column < width; column += 4) {
        real own[4], others[PANEL];
        load_four(row + column, own);
        EACH(step, 4) {
            EACH(quad, PANEL / 4)
                load_four(panel + (i64)(column + step) * PANEL + 4 * quad, others + 4 * quad);
            EACH(lane, PANEL) {
                const real difference = own[step] - others[lane];
                squares[lane] = fma(difference, difference, squares[lane]);
            }
        }
    }
}

// Keys are those of neighbors/topk.py: a distance, whose low bits hold a scrambled number.
HELPER u64 scramble(u64 number, u64 factor, int bits) {
    const u64 mask = (1ULL << bits) - 1;
    number = number * factor & mask;
    return (number ^ (number >> ((bits + 1) / 2))) * factor & mask;
}
HELPER u64 salt_of(int query_id, int bits) { return mix((u64)(i64)(query_id + 1)) >> (64 - bits); }
HELPER double square_of(u64 key, int bits) {
    return __longlong_as_double((i64)(key >> bits << bits));
}

// Insert a key into a sorted row that other threads insert into too. Each entry keeps the least key
// that ever reaches it and passes the rest on, so the row ends the same in any order. Entries only
// fall, so one that was seen below the key can be skipped.
HELPER void push(SHARED(u64) row, int k, u64 key) {
    int at = 0;
    for (int end = k; at < end;) {
        const int middle = (at + end) / 2;
        if (peek(row + middle) < key) at = middle + 1;
        else end = middle;
    }
    for (; at < k && key != NO_KEY; at++) key = greater(key, atomicMin(row + at, key));
}

// A thread for each pair, which offers the query the list's points that are in a range of panels
KERNEL scan(i64 n_threads, IN(u64) pairs, IN(real) queries, int width, IN(i64) panel_ptr,
            IN(int) points, i64 first_panel, i64 end_panel, IN(real) panels, IN(int) query_ids,
            int k, int bits, SHARED(u64) keys) {
    THREAD(pair);
    if (pairs[pair] == NO_PAIR) return;
    const i64 list = (i64)(pairs[pair] >> 32), query = (u32)pairs[pair];
    const i64 end = lesser(panel_ptr[list + 1], end_panel);
    const int own = query_ids[query];
    const u64 salt = salt_of(own, bits);
    u64* row = keys + query * k;
    for (i64 panel = greater(panel_ptr[list], first_panel); panel < end; panel++) {
        real squares[PANEL], passed[PANEL];
        measure(queries + query * width, panels + (panel - first_panel) * width * PANEL, width,
                squares);
        const real limit = (real)(square_of(peek(row + k - 1), bits) * KEY_SLACK);
        // Only `passed` is indexed at run time, so `squares` stays in registers.
        u32 lanes = 0;
        EACH(lane, PANEL)
            if (squares[lane] <= limit) {
                passed[lane] = squares[lane];
                lanes |= 1u << lane;
            }
        for (; lanes; lanes &= lanes - 1) {
            const int lane = __ffs((int)lanes) - 1, point = points[panel * PANEL + lane];
            if (point < 0 || point == own) continue;
            const u64 rounded =
                (u64)__double_as_longlong((double)passed[lane]) + (1ULL << (bits - 1));
            push(row, k, (rounded >> bits << bits) | scramble((u64)point ^ salt, MULTIPLIER, bits));
        }
    }
}

// A thread for each of the queries' nearest lists
KERNEL near_pairs(i64 n_threads, IN(int) near, int n_near, int first_list, int end_list,
                  OUT(u64) pairs) {
    THREAD(at);
    const int list = near[at];
    pairs[at] =
        first_list <= list && list < end_list ? (u64)list << 32 | (u64)(at / n_near) : NO_PAIR;
}

// Each query's distance to its k-th candidate so far
KERNEL kth_distances(i64 n_threads, IN(u64) keys, int k, int bits, OUT(double) distances) {
    THREAD(query);
    distances[query] = sqrt(square_of(keys[query * k + k - 1], bits));
}

// A thread for each query and panel of centroids, which marks the further lists worth probing
KERNEL mark_lists(i64 n_threads, IN(real) queries, i64 n_queries, int width, IN(real) centroids,
                  int first_list, int end_list, IN(int) near, IN(real) near_squares, int n_near,
                  IN(double) reach, double margin, OUT(u32) marks, SHARED(u64) n_pairs) {
    THREAD(at);
    const i64 query = at % n_queries, panel = first_list / PANEL + at / n_queries;
    const double radius =
        sqrt((double)near_squares[(query + 1) * n_near - 1]) + margin * reach[query];
    const real limit = (real)(radius * radius * RADIUS_SLACK);
    real squares[PANEL];
    measure(queries + query * width, centroids + panel * width * PANEL, width, squares);
    u32 lanes = 0;
    EACH(lane, PANEL) {
        const i64 list = panel * PANEL + lane;
        lanes |= (u32)(squares[lane] <= limit && first_list <= list && list < end_list) << lane;
    }
    for (int rank = 0; rank < n_near; rank++) {
        const int list = near[query * n_near + rank];
        if (list / PANEL == panel) lanes &= ~(1u << list % PANEL);
    }
    marks[at] = lanes;
    if (lanes) atomicAdd(n_pairs, (u64)__popc(lanes));
}

// Write out the marked pairs, in any order.
KERNEL marked_pairs(i64 n_threads, IN(u32) marks, i64 n_queries, int first_list,
                    SHARED(u64) n_pairs, OUT(u64) pairs) {
    THREAD(at);
    u32 lanes = marks[at];
    if (!lanes) return;
    const u64 query = (u64)(at % n_queries), panel = (u64)(first_list / PANEL + at / n_queries);
    for (u64 place = atomicAdd(n_pairs, (u64)__popc(lanes)); lanes; lanes &= lanes - 1)
        pairs[place++] = (panel * PANEL + (u64)(__ffs((int)lanes) - 1)) << 32 | query;
}

// A thread for each key, which splits it into a point and a distance
KERNEL unpack(i64 n_threads, IN(u64) keys, IN(int) query_ids, int k, int bits, int takes_root,
              OUT(int) indices, OUT(real) distances) {
    THREAD(at);
    const u64 key = keys[at], salt = salt_of(query_ids[at / k], bits);
    indices[at] =
        key == NO_KEY ? -1 : (int)(scramble(key & ((1ULL << bits) - 1), INVERSE, bits) ^ salt);
    distances[at] = (real)(takes_root ? sqrt(square_of(key, bits)) : square_of(key, bits));
}
