/* The kernels of a model, for NVRTC, which has no standard headers. */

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
template <class T> SCALAR Quad<T> *quads(T *elements) { return (Quad<T> *)elements; }
template <class T> SCALAR const Quad<T> *quads(const T *elements) { return (const Quad<T> *)elements; }

/* From compute capability 9.0 on, a kernel starts while the one before still runs. This waits for that one to end,
   and lets the next one start. */
SCALAR void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
