// t-SNE's 1 / q, and its similarity w from q, as in layout/tsne/student.py

#include "map.cuh"

HELPER float inverse_q(float squared) { return 1 + squared * (float)INVERSE_WIDTH; }
HELPER float similarity(float q) {
    float w = DIM > 2 && DIM % 2 ? q * sqrtf(q) : q;
    EACH(factor, DIM / 2 - 1) w *= q;
    return IS_USUAL ? w : powf(q, (float)POWER);
}
