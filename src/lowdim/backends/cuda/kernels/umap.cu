// The twin of layout/umap/optimizer.py, with a thread for each point that moves.

#include "map.cuh"

// The piecewise linear power of runtime/simd/vector.py, which saturates at 2 ** +-60
HELPER float power(float x, float exponent) {
    const float unit = 8388608.0f, one = 127 * unit;
    const float bits = ((float)__float_as_int(x) - one) * exponent + one;
    return __int_as_float((int)clipped(bits, 67 * unit, 187 * unit));
}

// Move `heads` into `next_heads`. The tails and the negatives are among the n_points of `table`.
KERNEL epoch(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, IN(float) heads,
             IN(float) table, i64 n_points, float push_per_weight, float a, float b, float push,
             float spring, float step, float unbias, i64 negatives, u64 seed, OUT(float) means,
             OUT(float) variances, OUT(float) next_heads) {
    THREAD(row);
    const Point y = point_of(heads, row);
    Point force = {}, repulsion = {}, offset;
    float degree = 0;
    for (i64 edge = indptr[row], end = indptr[row + 1]; edge < end; edge++) {
        const float squared =
            offset_from(y, point_of(table, tails[edge]).at, offset) + (float)LEAST_SQUARE;
        const float odds = a * power(squared, b), weight = weights[edge];
        add_scaled(force, offset,
                   weight * -4 * b * (__fdividef(odds, squared * (1 + odds)) + spring * weight));
        degree += weight;
    }

    // An epoch's pool is so few points that their rows stay in cache.
    for (i64 draw = 0; draw < negatives; draw++) {
        const u64 slot =
            mix(seed + (u64)(row / WIDTH * negatives + draw)) % POOL + (u64)(row % WIDTH);
        const i64 other = (i64)((mix(~seed - slot) >> 32) * (u64)n_points >> 32);
        const float squared = offset_from(y, point_of(table, other).at, offset) + (float)SOFTENING;
        add_scaled(repulsion, offset,
                   __fdividef(2 * b, (squared + (float)PUSH_CAP) * (1 + a * power(squared, b))));
    }
    add_scaled(force, repulsion, push_per_weight * degree * push);

    // Adam's step, as in layout/adam.py
    float squared = 0;
    EACH(axis, DIM) squared += square(force.at[axis]);
    const float second = (float)(1 - VARIANCE_WEIGHT) * variances[row] +
                         (float)(VARIANCE_WEIGHT / DIM) * squared + 1e-20f;
    const float stride = step / sqrtf(second * unbias);
    variances[row] = second;
    EACH(axis, DIM) {
        const float first = (float)MEAN_WEIGHT * (means[row * DIM + axis] + force.at[axis]);
        means[row * DIM + axis] = first;
        next_heads[row * DIM + axis] = y.at[axis] + stride * first;
    }
}
