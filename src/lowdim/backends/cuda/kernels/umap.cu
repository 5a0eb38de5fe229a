// The twins of layout/umap/optimizer.py and density_forces.py, with a thread for each point that moves.

#include "adam.cuh"

// The piecewise linear power of runtime/simd/vector.py, which saturates at 2 ** +-60
HELPER float power(float x, float exponent) {
    const float unit = 8388608.0f, one = 127 * unit;
    const float bits = ((float)__float_as_int(x) - one) * exponent + one;
    return __int_as_float((int)clipped(bits, 67 * unit, 187 * unit));
}

// Move `heads` into `next_heads`. The tails and the negatives are among the n_points of `table`.
// `extra` holds further forces, and is read only if `has_extra`.
KERNEL epoch(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, IN(float) heads,
             IN(float) table, i64 n_points, float push_per_weight, float a, float b, float push,
             float spring, float step, float unbias, i64 negatives, u64 seed, IN(float) extra,
             int has_extra, OUT(float) means, OUT(float) variances, OUT(float) next_heads) {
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
    if (has_extra) add_scaled(force, point_of(extra, row), 1);
    adam_step(row, y, force, step, unbias, means, variances, next_heads);
}

// densMAP: each point's sum of similarities, the mean squared length that they weigh, and its
// shares of the sums in RadiusSums. `shares` has a run of n_threads for each of those.
KERNEL map_radii(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, IN(float) table,
                 float a, float b, IN(double) targets, OUT(float) totals, OUT(float) means,
                 OUT(double) shares) {
    THREAD(row);
    const Point y = point_of(table, row);
    Point offset;
    float total = 0, weighted = 0;
    for (i64 edge = indptr[row], end = indptr[row + 1]; edge < end; edge++) {
        if (weights[edge] < (float)WEAKEST_EDGE) continue;
        const float squared =
            offset_from(y, point_of(table, tails[edge]).at, offset) + (float)LEAST_SQUARE;
        const float similarity = __fdividef(1, 1 + a * power(squared, b));
        total += similarity;
        weighted += similarity * squared;
    }
    const float mean = (total > 0 ? weighted / total : 0) + (float)LEAST_MEAN_SQUARE;
    const double radius = total > 0 ? log((double)mean) : 0;
    totals[row] = total;
    means[row] = mean;
    shares[row] = total > 0;
    shares[n_threads + row] = radius;
    shares[2 * n_threads + row] = radius * radius;
    shares[3 * n_threads + row] = radius * targets[row];
}

// Each point's two factors of the density term's forces
KERNEL density_factors(i64 n_threads, IN(float) totals, IN(float) means, IN(double) targets,
                       double gain, double slope, double mean, OUT(float) factors) {
    THREAD(row);
    const double derivative = gain * (targets[row] - slope * (log((double)means[row]) - mean));
    const double share = totals[row] > 0 ? derivative / totals[row] : 0;
    factors[2 * row] = (float)(share / means[row]);
    factors[2 * row + 1] = (float)share;
}

KERNEL density_forces(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights,
                      IN(float) table, float a, float b, IN(float) factors, OUT(float) forces) {
    THREAD(row);
    const Point y = point_of(table, row);
    Point force = {}, offset;
    for (i64 edge = indptr[row], end = indptr[row + 1]; edge < end; edge++) {
        if (weights[edge] < (float)WEAKEST_EDGE) continue;
        const i64 tail = tails[edge];
        const float squared =
            offset_from(y, point_of(table, tail).at, offset) + (float)LEAST_SQUARE;
        const float odds = a * power(squared, b), similarity = __fdividef(1, 1 + odds);
        const float fall = b * odds * similarity;
        const float push = (1 - fall) * (factors[2 * row] + factors[2 * tail]) +
                           fall / squared * (factors[2 * row + 1] + factors[2 * tail + 1]);
        const float most = (float)MOST_FORCE * weights[edge] / sqrtf(squared);
        add_scaled(force, offset, clipped(2 * similarity * push, -most, most));
    }
    EACH(axis, DIM) forces[row * DIM + axis] = force.at[axis];
}
