// From distances of the type `real` to affinities, with a thread for each row. An infinite distance
// gets the weight 0, and no other does.

#include "common.cuh"

// The twin of affinity/fuzzy.py
KERNEL smooth_knn(i64 n_threads, IN(real) distances, int width, double local_connectivity,
                  OUT(float) weights) {
    THREAD(i);
    const real* row = distances + i * width;
    float* out = weights + i * width;
    int k = 0, zeros = 0;
    for (int j = 0; j < width; j++) {
        k += row[j] < infinity();
        zeros += row[j] == 0;
    }
    const i64 whole = (i64)local_connectivity;
    double rho = 0, mean = 0, rate = 0;
    if (k > zeros) {
        const double low = whole ? (double)row[lesser<i64>(zeros + whole, k) - 1] : 0.0;
        rho = low + (local_connectivity - whole) * (row[lesser<i64>(zeros + whole, k - 1)] - low);
    }
    for (int j = 0; j < k; j++) mean += (double)row[j] / k;
    const double target = log2(k + 1.0), steepest = NARROWEST / greater(mean, 1e-200);
    for (int step = 0; step < FUZZY_STEPS; step++) {
        double total = 0, slope = 0;
        for (int j = 0; j < k; j++) {
            const double excess = greater(row[j] - rho, 0.0);
            const float weight = expf((float)(-rate * excess));
            out[j] = greater(weight, (float)LEAST_WEIGHT);
            total += weight;
            slope += weight * excess;
        }
        if (total <= target * (1 + SUM_TOLERANCE) || slope == 0 || rate == steepest) break;
        rate = lesser(rate + log(total / target) * total / slope, steepest);
    }
    for (int j = k; j < width; j++) out[j] = 0;
}

// The twin of affinity/perplexity.py: add a share of the Gaussian that has the given entropy.
KERNEL add_gaussians(i64 n_threads, IN(real) distances, int k, double entropy, double share,
                     OUT(float) weights) {
    THREAD(i);
    const real* row = distances + i * k;
    double nearest = infinity(), mean = 1e-300;
    for (int j = 0; j < k; j++) nearest = lesser<double>(nearest, row[j]);
    // As a product, so that the nearest is exactly 0 however the compiler fuses operations.
    auto beyond = [&](int j) { return (row[j] - nearest) * (row[j] + nearest); };
    for (int j = 0; j < k; j++)
        if (row[j] < infinity()) mean += beyond(j) / k;
    const double scale = 1 / mean;
    float beta = 0, mass = 1;
    auto energy_of = [&](int j) { return lesser((float)(beyond(j) * scale) * beta, 80.0f); };

    double log_beta = 1, low = LEAST_LOG_BETA, high = MOST_LOG_BETA;
    for (int step = 0; step < GAUSSIAN_STEPS; step++) {
        double sum = 0, first = 0, second = 0;
        beta = (float)exp(log_beta);
        for (int j = 0; j < k; j++) {
            if (!(row[j] < infinity())) continue;
            const float energy = energy_of(j), weight = expf(-energy);
            sum += weight;
            first += weight * energy;
            second += weight * energy * energy;
        }
        mass = greater((float)sum, 1e-30f);
        const double average = first / mass, excess = log((double)mass) + average - entropy;
        if (fabs(excess) < TOLERANCE || high - low < TOLERANCE) break;
        if (excess > 0) low = log_beta;
        else high = log_beta;
        const double newton = excess / greater(second / mass - average * average, 1e-9);
        log_beta += clipped<double>(newton, -LONGEST_STEP, LONGEST_STEP);
        if (!(low < log_beta && log_beta < high)) log_beta = (low + high) / 2;
    }
    for (int j = 0; j < k; j++)
        if (row[j] < infinity())
            weights[i * k + j] +=
                (float)greater(share * expf(-energy_of(j)) / mass, LEAST_AFFINITY);
}

// A thread for each affinity, which it multiplies by its row's share
KERNEL scale_rows(i64 n_threads, int k, IN(float) shares, OUT(float) weights) {
    THREAD(at);
    weights[at] *= shares[at / k];
}
