// Sums and maxima over many rows, in one fixed order.

#include "common.cuh"

// A thread for each cell of fewer rows. The last column is summed, and the others keep their most.
KERNEL fold(i64 n_threads, IN(double) cells, i64 n_cells, int width, OUT(double) folded) {
    THREAD(first);
    const bool is_sum = first % width == width - 1;
    double value = cells[first];
    for (i64 at = first + n_threads; at < n_cells; at += n_threads)
        value = is_sum ? value + cells[at] : greater(value, cells[at]);
    folded[first] = value;
}
