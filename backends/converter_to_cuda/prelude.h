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
