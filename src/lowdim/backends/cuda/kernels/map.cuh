// Points in a map of DIM dimensions, held in a table with a row for each.

#include "common.cuh"

// An even row is aligned, so that a gather is one load.
struct alignas(DIM % 2 ? 4 : 8) Point {
    float at[DIM];
};

HELPER Point point_of(const float* table, i64 row) { return ((const Point*)table)[row]; }

// Write y - x into `offset`, and return its squared length.
HELPER float offset_from(const Point& y, const float* x, Point& offset) {
    float squared = 0;
    EACH(axis, DIM) {
        offset.at[axis] = y.at[axis] - x[axis];
        squared += square(offset.at[axis]);
    }
    return squared;
}

HELPER void add_scaled(Point& sum, const Point& offset, float factor) {
    EACH(axis, DIM) sum.at[axis] += factor * offset.at[axis];
}
