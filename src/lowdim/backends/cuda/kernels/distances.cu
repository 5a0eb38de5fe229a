// The twins of layout/tsne/distances.py and stitches.py.
//
// `places` holds the points in the order of the ring.

#include "map.cuh"

KERNEL gather(i64 n_threads, IN(float) table, IN(int) ring, OUT(float) places) {
    THREAD(place);
    ((Point*)places)[place] = point_of(table, ring[place]);
}

HELPER float distance_to(const float* places, i64 n_points, i64 place, i64 step, Point& offset) {
    const i64 other = place + step - (place + step < n_points ? 0 : n_points);
    const float squared = offset_from(point_of(places, place), point_of(places, other).at, offset);
    return sqrtf(squared + (float)LEAST_SQUARE);
}

// A thread for each place, which writes its part of the sums of d, d^2 and d t
KERNEL moments(i64 n_threads, IN(float) places, IN(i64) steps, int n_steps, IN(float) targets,
               OUT(double) firsts, OUT(double) seconds, OUT(double) mixed) {
    THREAD(place);
    Point offset;
    double first = 0, second = 0, both = 0;
    for (int k = 0; k < n_steps; k++) {
        const double distance = distance_to(places, n_threads, place, steps[k], offset);
        first += distance;
        second += square(distance);
        both += distance * targets[k * n_threads + place];
    }
    firsts[place] = first;
    seconds[place] = second;
    mixed[place] = both;
}

// A thread for each place, which writes the gradient of its point
KERNEL differentiate(i64 n_threads, IN(float) places, IN(i64) steps, int n_steps,
                     IN(float) targets, float a, float b, float c, IN(int) ring,
                     OUT(float) gradient) {
    THREAD(place);
    Point force = {}, offset;
    for (int k = 0; k < n_steps; k++) {
        const float distance = distance_to(places, n_threads, place, steps[k], offset);
        add_scaled(force, offset, a + (b + c * targets[k * n_threads + place]) / distance);
    }
    ((Point*)gradient)[ring[place]] = force;
}

// A thread for each point, which adds its gradient to the first of its lanes of attraction
KERNEL add(i64 n_threads, IN(float) gradient, float factor, OUT(float) pulls) {
    THREAD(row);
    EACH(axis, DIM) pulls[row * LANES * DIM + axis] += factor * gradient[row * DIM + axis];
}

// A thread for each point, which adds the pull of its stitches likewise
KERNEL stitch(i64 n_threads, IN(i64) indptr, IN(int) tails, IN(float) weights, IN(float) table,
              OUT(float) pulls) {
    THREAD(row);
    Point force = {}, offset;
    for (i64 edge = indptr[row]; edge < indptr[row + 1]; edge++) {
        offset_from(point_of(table, row), point_of(table, tails[edge]).at, offset);
        add_scaled(force, offset, weights[edge]);
    }
    EACH(axis, DIM) pulls[row * LANES * DIM + axis] += force.at[axis];
}
