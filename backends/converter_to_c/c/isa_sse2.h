/* SSE2, which every x86-64 processor has. */
#define LANES 4
#include "vector_types.h"

#define multiply_add_pairs multiply_add_pairs
INLINE int_vec multiply_add_pairs(int_vec a, int_vec b, int_vec sum) {
    return add_wrapping(sum, __builtin_ia32_pmaddwd128((short_vec)a, (short_vec)b));
}
