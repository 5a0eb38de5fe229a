// The twin of layout/tsne/optimizer.py.
//
// LANES threads share each row's edges, so that together they read whole sectors of memory. A row
// of `summary` has a point's coordinates, their negatives, and its squared gradient.

#include "student.cuh"

#define LANE_EDGES(edge, thread)                                                               \
    for (i64 edge = indptr[thread / LANES] + thread % LANES, end = indptr[thread / LANES + 1]; \
         edge < end; edge += LANES)

// Each lane's part of the attraction: the sum of p q (y - x)
KERNEL pull(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, IN(float) table,
            OUT(float) pulls) {
    THREAD(lane);
    const Point y = point_of(table, lane / LANES);
    Point force = {}, offset;
    LANE_EDGES(edge, lane) {
        const float squared = offset_from(y, point_of(table, tails[edge]).at, offset);
        add_scaled(force, offset, __fdividef(weights[edge], inverse_q(squared)));
    }
    ((Point*)pulls)[lane] = force;
}

// Each lane's part of the sum of p ln(p / w)
KERNEL edge_costs(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, IN(float) table,
                  OUT(double) costs) {
    THREAD(lane);
    const Point y = point_of(table, lane / LANES);
    Point offset;
    float cost = 0;
    LANE_EDGES(edge, lane) {
        const float p = weights[edge],
                    squared = offset_from(y, point_of(table, tails[edge]).at, offset);
        cost += p * (logf(p + 1e-30f) + (float)POWER * logf(inverse_q(squared)));
    }
    costs[lane] = cost;
}

HELPER void put(i64 row, int axis, float value, float* table, double* summary) {
    table[row * DIM + axis] = value;
    summary[row * (2 * DIM + 1) + axis] = value;
    summary[row * (2 * DIM + 1) + DIM + axis] = -value;
}

// One step with momentum and gains. `total` is the sum of w, with each point's own.
KERNEL move(i64 n_threads, IN(float) pulls, IN(float) push, IN(double) total, float exaggeration,
            float rate, float momentum, float min_gain, float slope, OUT(float) velocity,
            OUT(float) gains, OUT(float) table, OUT(double) summary) {
    THREAD(row);
    const float inverse_z = (float)(1 / greater(*total - n_threads, LEAST_NORMALIZER));
    float squared = 0;
    EACH(axis, DIM) {
        const i64 at = row * DIM + axis;
        float attraction = 0;
        EACH(lane, LANES) attraction += pulls[(row * LANES + lane) * DIM + axis];
        const float gradient = slope * (exaggeration * attraction - inverse_z * push[at]);
        const bool is_downhill = gradient * rate * velocity[at] < 0;
        gains[at] = greater(
            is_downhill ? gains[at] + (float)GAIN_RISE : gains[at] * (float)GAIN_FALL, min_gain);
        velocity[at] = clipped<float>(momentum * velocity[at] - rate * gains[at] * gradient,
                                      -LONGEST_STEP, LONGEST_STEP);
        put(row, axis, table[at] + velocity[at], table, summary);
        squared += square(gradient);
    }
    summary[row * (2 * DIM + 1) + 2 * DIM] = squared;
}

KERNEL magnify(i64 n_threads, IN(float) center, float factor, OUT(float) velocity, OUT(float) table,
               OUT(double) summary) {
    THREAD(row);
    EACH(axis, DIM) {
        velocity[row * DIM + axis] *= factor;
        put(row, axis, (table[row * DIM + axis] - center[axis]) * factor, table, summary);
    }
}
