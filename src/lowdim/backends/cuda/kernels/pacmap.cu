// The twin of layout/pacmap/optimizer.py, with a thread for each point that moves.

#include "adam.cuh"

// Add the forces of one kind of pair. LocalMAP's `half_radius` applies unless it is 0.
HELPER void add_pairs(Point& force, const Point& y, const float* table, const i64* row_ptr,
                      const int* tails, const float* counts, float strength, float width,
                      float half_radius) {
    if (strength == 0) return;
    Point offset;
    for (i64 edge = row_ptr[0], end = row_ptr[1]; edge < end; edge++) {
        const float q = 1 + offset_from(y, point_of(table, tails[edge]).at, offset);
        const float factor = strength * counts[edge] / square(width + q);
        add_scaled(force, offset, half_radius == 0 ? factor : factor * half_radius / sqrtf(q));
    }
}

// Move `heads` into `next_heads`. The tails are rows of `table`.
KERNEL move_by_pairs(i64 n_threads, IN(i64) near_ptr, IN(int) near_tails, IN(float) near_counts,
                     float near_strength, float near_width, IN(i64) mid_ptr, IN(int) mid_tails,
                     IN(float) mid_counts, float mid_strength, float mid_width, IN(i64) far_ptr,
                     IN(int) far_tails, IN(float) far_counts, float far_strength, float far_width,
                     float half_radius, IN(float) heads, IN(float) table, float step, float unbias,
                     OUT(float) means, OUT(float) variances, OUT(float) next_heads) {
    THREAD(row);
    const Point y = point_of(heads, row);
    Point force = {};
    add_pairs(force, y, table, near_ptr + row, near_tails, near_counts, near_strength, near_width,
              half_radius);
    add_pairs(force, y, table, mid_ptr + row, mid_tails, mid_counts, mid_strength, mid_width, 0);
    add_pairs(force, y, table, far_ptr + row, far_tails, far_counts, far_strength, far_width, 0);
    adam_step(row, y, force, step, unbias, means, variances, next_heads);
}
