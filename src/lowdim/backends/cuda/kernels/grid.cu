// The twin of layout/tsne/fft.py. The grid's nodes are the first rows and columns of a padded one.

#include "common.cuh"

#define MASS_UNIT 4294967296.0f  // masses are integers, whose sum is the same in any order

// A coordinate's first node, and the spline's weights and slopes at the four nodes from there
HELPER i64 locate(float coordinate, float origin, float inverse_spacing, float* weights,
                  float* slopes) {
    const float pieces[4][4] = PIECES, position = (coordinate - origin) * inverse_spacing;
    const int node = (int)position;
    const float t = position - (float)node;
    EACH(at, 4) {
        weights[at] = pieces[0][at] + t * (pieces[1][at] + t * (pieces[2][at] + t * pieces[3][at]));
        slopes[at] = pieces[1][at] + t * (2 * pieces[2][at] + t * (3 * pieces[3][at]));
    }
    return node;
}

// A thread for each point. The points take turns among copies of the grid, to meet less often.
KERNEL spread(i64 n_threads, IN(float) table, float left, float bottom, float inverse_spacing,
              int rows, int columns, int copies, SHARED(u64) masses) {
    THREAD(point);
    float across[4], along[4], slopes[4];
    const i64 i = locate(table[2 * point], left, inverse_spacing, across, slopes);
    const i64 j = locate(table[2 * point + 1], bottom, inverse_spacing, along, slopes);
    u64* corner = masses + (point % copies * rows + i) * columns + j;
    EACH(u, 4)
        EACH(v, 4)
            atomicAdd(corner + u * columns + v,
                      (u64)(i64)greater(across[u] * along[v] * MASS_UNIT + 0.5f, 0.0f));
}

// A thread for each node, which moves its mass from the copies to the padded grid
KERNEL collect(i64 n_threads, int columns, int copies, int padded_columns, OUT(u64) masses,
               OUT(float) padded) {
    THREAD(node);
    u64 mass = 0;
    for (int copy = 0; copy < copies; copy++) {
        mass += masses[copy * n_threads + node];
        masses[copy * n_threads + node] = 0;
    }
    padded[node / columns * padded_columns + node % columns] = (float)mass / MASS_UNIT;
}

// A thread for each node of the padded grid: the similarity to the first, the short way round
KERNEL similarities(i64 n_threads, int rows, int columns, float spacing, float inverse_width,
                    float power, OUT(float) padded) {
    THREAD(node);
    const i64 i = node / columns, j = node % columns;
    const float squared =
        square(lesser(i, rows - i) * spacing) + square(lesser(j, columns - j) * spacing);
    padded[node] = powf(1 + inverse_width * squared, -power);
}

// A thread for each frequency
KERNEL convolve(i64 n_threads, IN(Complex) spectrum, IN(float) row_blur, IN(float) column_blur,
                int columns, OUT(Complex) waves) {
    THREAD(at);
    const float factor = spectrum[at].re / (row_blur[at / columns] * column_blur[at % columns]);
    waves[at].re *= factor;
    waves[at].im *= factor;
}

// A thread for each point, which writes its repulsion and its sum of w
KERNEL interpolate(i64 n_threads, IN(float) table, float left, float bottom, float inverse_spacing,
                   IN(float) potential, int padded_columns, OUT(float) push, OUT(double) sums) {
    THREAD(point);
    float across[4], along[4], across_slopes[4], along_slopes[4], value = 0, x = 0, y = 0;
    const i64 i = locate(table[2 * point], left, inverse_spacing, across, across_slopes);
    const i64 j = locate(table[2 * point + 1], bottom, inverse_spacing, along, along_slopes);
    EACH(u, 4)
        EACH(v, 4) {
            const float phi = potential[(i + u) * padded_columns + j + v];
            value += phi * across[u] * along[v];
            x += phi * across_slopes[u] * along[v];
            y += phi * across[u] * along_slopes[v];
        }
    push[2 * point] = x * inverse_spacing / -2;
    push[2 * point + 1] = y * inverse_spacing / -2;
    sums[point] = value;
}
