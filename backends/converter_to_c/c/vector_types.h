/* Vectors of LANES lanes, on the extensions of gcc and clang. The header of an instruction set includes this one. */
#if !defined(__GNUC__) && !defined(__clang__)
#error "These kernels need gcc, clang or clang-cl. For another compiler, convert the model with --no-optimize."
#endif

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t int_vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t bit_vec __attribute__((vector_size(4 * LANES)));

/* The same bits, cut into other lanes. */
typedef int16_t short_vec __attribute__((vector_size(4 * LANES)));
typedef uint16_t short_bit_vec __attribute__((vector_size(4 * LANES)));
typedef uint64_t long_bit_vec __attribute__((vector_size(4 * LANES)));

/* The same number of lanes, of narrower types. */
typedef int16_t lane_shorts __attribute__((vector_size(2 * LANES)));
typedef int8_t lane_bytes __attribute__((vector_size(LANES)));
typedef uint8_t lane_unsigned_bytes __attribute__((vector_size(LANES)));

INLINE vec splat(float x) { return x - (vec){0}; }
INLINE int_vec splat_integer(int32_t x) { return (int_vec){0} + x; }
INLINE int_vec add_wrapping(int_vec a, int_vec b) { return (int_vec)((bit_vec)a + (bit_vec)b); }
INLINE int_vec subtract_wrapping(int_vec a, int_vec b) { return (int_vec)((bit_vec)a - (bit_vec)b); }

INLINE vec choose(int_vec condition, vec yes, vec no) {
    return (vec)((condition & (int_vec)yes) | (~condition & (int_vec)no));
}

/* For the last vector of an axis. It is not inlined, since it is rare and a loop holds many copies of it. */
static __attribute__((noinline, unused)) void copy_part(void *to, const void *from, int bytes) {
    memcpy(to, from, (size_t)bytes);
}
