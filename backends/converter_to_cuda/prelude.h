/* What kernels need from NVRTC, which has no standard headers. A model gets the definitions that it uses. */

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
typedef int index_t;

#define SCALAR __device__ inline
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

/* Four neighbouring elements, which one instruction moves. */
template <class T> struct __align__(4 * sizeof(T)) Quad {
    T lanes[4];
    SCALAR T operator[](int lane) const { return lanes[lane]; }
};

template <class T> SCALAR Quad<T> quad(T a, T b, T c, T d) { return {{a, b, c, d}}; }

template <class T> SCALAR Quad<T> load_quad(const T *tensor, index_t at) { return ((const Quad<T> *)tensor)[at]; }

/* The tensor's type may be narrower than that of the values, as it is for a float16. */
template <class T, class V> SCALAR void store_quad(T *tensor, index_t at, Quad<V> values) {
    ((Quad<T> *)tensor)[at] = quad<T>(values[0], values[1], values[2], values[3]);
}

/* A float16 in memory. It is loaded as a float, and rounded when a float is stored. */
struct Half {
    uint16_t bits;
    SCALAR Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    SCALAR operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
};

SCALAR Quad<float> load_widened_quad(const Half *tensor, index_t at) {
    const Quad<Half> halves = load_quad(tensor, at);
    return quad<float>(halves[0], halves[1], halves[2], halves[3]);
}

/* Adds the products of the four signed bytes in each word. */
SCALAR int32_t dot_of_bytes(int32_t a, int32_t b, int32_t total) {
#if __CUDA_ARCH__ >= 610
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(total) : "r"(a), "r"(b));
#else
    for (int shift = 0; shift < 32; shift += 8) total = (uint32_t)total + (int8_t)(a >> shift) * (int8_t)(b >> shift);
#endif
    return total;
}

/* From compute capability 9.0 on, a kernel starts while the one before still runs. This waits for that one to end,
   and lets the next one start. */
SCALAR void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
