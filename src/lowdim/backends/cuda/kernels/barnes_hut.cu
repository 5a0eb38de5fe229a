// The twins of layout/tsne/barnes_hut.py and layout/tsne/transform.py.
//
// `order` has the points leaf by leaf, each in the low `point_bits` bits of the key that it was
// last sorted by. A source is a position followed by a mass: `points` and `nodes` are tables of
// them.

#include "student.cuh"

#define SOURCE (DIM + 1)

HELPER i64 point_in(u64 key, int point_bits) { return (i64)(key & ((1ULL << point_bits) - 1)); }

// A thread for each node of `span` points, which finds its widest axis and its range along that
KERNEL widest_axes(i64 n_threads, IN(float) table, IN(u64) order, i64 n_points, int point_bits,
                   i64 span, OUT(int) axes, OUT(float) ranges) {
    THREAD(node);
    const i64 first = node * span, last = lesser(first + span, n_points) - 1;
    float widest = -1;
    for (int axis = 0; axis < DIM; axis++) {
        float low = (float)infinity(), high = -low;
        for (i64 at = first; at <= last; at += (last - first) / EXTENT_SAMPLE + 1) {
            const float value = table[point_in(order[at], point_bits) * DIM + axis];
            low = lesser(low, value);
            high = greater(high, value);
        }
        if (high - low > widest) {
            axes[node] = axis;
            ranges[2 * node] = low;
            ranges[2 * node + 1] = widest = high - low;
        }
    }
}

// A thread for each point, whose key becomes its node, its place along that node's axis, and itself
KERNEL split_keys(i64 n_threads, IN(float) table, int point_bits, int place_bits, i64 span,
                  IN(int) axes, IN(float) ranges, OUT(u64) order) {
    THREAD(at);
    const i64 node = at / span, point = point_in(order[at], point_bits);
    // The range is a sample's, so as much again is left on either side.
    const double along = (double)table[point * DIM + axes[node]] - ranges[2 * node];
    const double share = clipped((along / (ranges[2 * node + 1] + 1e-100) + 1) / 3, 0.0, 1.0);
    const u64 place = (u64)(share * (double)((1ULL << place_bits) - 1));
    order[at] = ((u64)node << place_bits | place) << point_bits | (u64)point;
}

KERNEL gather_points(i64 n_threads, IN(float) table, IN(u64) order, int point_bits,
                     OUT(float) points) {
    THREAD(at);
    EACH(axis, DIM)
        points[at * SOURCE + axis] = table[point_in(order[at], point_bits) * DIM + axis];
    points[at * SOURCE + DIM] = 1;
}

// A thread for each node of one level, whose children are in the level below, or are points
KERNEL refit(i64 n_threads, IN(float) points, i64 n_points, i64 leaves, OUT(float) nodes,
             OUT(float) radii) {
    THREAD(number);
    const i64 node = n_threads + number;
    const bool is_leaf = node >= leaves;
    const i64 first = is_leaf ? number * WIDTH : 2 * node;
    const i64 end = is_leaf ? lesser(first + WIDTH, n_points) : first + 2;
    const float* children = is_leaf ? points : (const float*)nodes;
    float mass = 0, moment = 0;
    Point center = {}, offset;
    for (i64 child = first; child < end; child++) {
        const float* source = children + child * SOURCE;
        mass += source[DIM];
        EACH(axis, DIM) center.at[axis] += source[axis] * source[DIM];
    }
    EACH(axis, DIM) center.at[axis] /= greater(mass, 1.0f);
    for (i64 child = first; child < end; child++) {
        const float* source = children + child * SOURCE;
        moment += (offset_from(center, source, offset) + (is_leaf ? 0 : square(radii[child]))) *
                  source[DIM];
    }
    EACH(axis, DIM) nodes[node * SOURCE + axis] = center.at[axis];
    nodes[node * SOURCE + DIM] = mass;
    radii[node] = sqrtf(moment / greater(mass, 1.0f));
}

// Call `meet` on each source that stands for the points, as they are seen from a ball.
template <class Meet>
HELPER void walk(const float* points, i64 n_points, i64 leaves, const float* nodes,
                 const float* radii, const Point& center, float reach, float angle2, Meet meet) {
    Point offset;
    for (u32 node = 1;;) {
        const float* sources = nodes + (i64)node * SOURCE;
        const float distance = greater(sqrtf(offset_from(center, sources, offset)) - reach, 0.0f);
        i64 count = 1;
        if (square(radii[node]) > angle2 * (square(distance) + (float)FLAT_SQUARE)) {
            if (node < leaves) {
                node *= 2;
                continue;
            }
            sources = points + (node - leaves) * WIDTH * SOURCE;
            count = lesser<i64>(WIDTH, n_points - (node - leaves) * WIDTH);
        }
        for (int at = 0; at < count; at++) meet(sources + at * SOURCE);
        node += 1;  // on to the next sibling, of this node or of an ancestor
        node >>= __ffs((int)node) - 1;
        if (node == 1) return;
    }
}

// A thread for each leaf, which writes its points' repulsion, and their sum of w
KERNEL repel(i64 n_threads, IN(float) points, i64 n_points, i64 leaves, IN(float) nodes,
             IN(float) radii, IN(u64) order, int point_bits, float angle2, OUT(float) push,
             OUT(double) sums) {
    THREAD(leaf);
    const i64 first = leaf * WIDTH;
    const int count = (int)lesser<i64>(WIDTH, n_points - first);
    float here[DIM][WIDTH], force[DIM][WIDTH] = {}, weights[WIDTH] = {}, reach = 0;
    Point center, offset;
    EACH(axis, DIM) center.at[axis] = nodes[(leaves + leaf) * SOURCE + axis];
    EACH(lane, WIDTH) {
        const float* own = points + (first + lesser(lane, count - 1)) * SOURCE;
        EACH(axis, DIM) here[axis][lane] = own[axis];
        reach = greater(reach, offset_from(center, own, offset));
    }
    walk(points, n_points, leaves, nodes, radii, center, sqrtf(reach), angle2,
         [&](const float* source) {
             float x[SOURCE];
             EACH(axis, SOURCE) x[axis] = source[axis];
             EACH(lane, WIDTH) {
                 float squared = 0;
                 EACH(axis, DIM) squared += square(here[axis][lane] - x[axis]);
                 const float q = __fdividef(1.0f, inverse_q(squared)),
                             weighted = similarity(q) * x[DIM];
                 weights[lane] += weighted;
                 EACH(axis, DIM) force[axis][lane] += weighted * q * (here[axis][lane] - x[axis]);
             }
         });
    double sum = 0;
    EACH(lane, WIDTH)
        if (lane < count) {
            sum += weights[lane];
            EACH(axis, DIM)
                push[point_in(order[first + lane], point_bits) * DIM + axis] = force[axis][lane];
        }
    sums[leaf] = sum;
}

// A thread for each new row, which descends from the position of its best neighbour
KERNEL place(i64 n_threads, IN(float) points, i64 n_points, i64 leaves, IN(float) nodes,
             IN(float) radii, IN(float) table, IN(int) indices, IN(float) affinities, int k,
             OUT(float) placed) {
    THREAD(row);
    const int* neighbors = indices + row * k;
    const float* p = affinities + row * k;
    // Padding has no affinity, so any point can stand in for it.
    auto neighbor = [&](int j) { return point_of(table, greater(neighbors[j], 0)); };
    Point y = neighbor(0), speed = {}, offset;
    double least = infinity();
    for (int candidate = 0; candidate < lesser<int>(k, CANDIDATES) && neighbors[candidate] >= 0;
         candidate++) {
        const Point start = neighbor(candidate);
        double cost = 0;
        for (int j = 0; j < k; j++)
            cost += p[j] * log(1.0 + offset_from(start, neighbor(j).at, offset));
        if (cost < least) {
            least = cost;
            y = start;
        }
    }
    for (int lap = 0; lap < ROUNDS; lap++) {
        const Point center = y;
        for (int step = 0; step < STEPS; step++) {
            Point attraction = {}, repulsion = {};
            float stiffness = 0, z = 0;
            for (int j = 0; j < k; j++) {
                const float weighted =
                    __fdividef(p[j], inverse_q(offset_from(y, neighbor(j).at, offset)));
                stiffness += weighted;
                add_scaled(attraction, offset, weighted);
            }
            walk(points, n_points, leaves, nodes, radii, center, REACH, (float)(ANGLE * ANGLE),
                 [&](const float* source) {
                     const float q = __fdividef(1.0f, inverse_q(offset_from(y, source, offset)));
                     const float weighted = similarity(q) * source[DIM];
                     z += weighted;
                     add_scaled(repulsion, offset, weighted * q);
                 });
            EACH(axis, DIM) {
                const float stride =
                    (repulsion.at[axis] / greater(z, 1e-30f) - attraction.at[axis]) /
                    greater(stiffness, 1e-30f);
                const float blend =
                    (float)MOMENTUM * speed.at[axis] + (float)(1 - MOMENTUM) * stride;
                speed.at[axis] = clipped<float>(blend, -LONGEST_STEP, LONGEST_STEP);
                y.at[axis] += speed.at[axis];
            }
        }
    }
    ((Point*)placed)[row] = y;
}
