// The twin of layout/adam.py

#include "map.cuh"

// Move the point `y` along its force into `next_heads`, and update its moments.
HELPER void adam_step(i64 row, const Point& y, const Point& force, float step, float unbias,
                      float* means, float* variances, float* next_heads) {
    float squared = 0;
    EACH(axis, DIM) squared += square(force.at[axis]);
    const float second = (float)(1 - VARIANCE_WEIGHT) * variances[row] +
                         (float)(VARIANCE_WEIGHT / DIM) * squared + 1e-20f;
    const float stride = step / sqrtf(second * unbias);
    variances[row] = second;
    EACH(axis, DIM) {
        const float old = (float)(1 / MEAN_WEIGHT - 1) * means[row * DIM + axis];
        const float first = (float)MEAN_WEIGHT * (old + force.at[axis]);
        means[row * DIM + axis] = first;
        next_heads[row * DIM + axis] = y.at[axis] + stride * first;
    }
}
