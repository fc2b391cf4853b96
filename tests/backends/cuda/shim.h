// What NVRTC gives a kernel, for a host compiler. Like NVRTC it includes no standard header.

#define __CUDA_ARCH__ 800
#define __device__
#define __global__
#define __shared__ static  // blocks run one after another
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads)
#define __int_as_float(bits) __builtin_bit_cast(float, bits)
#define isnan __builtin_isnan
#define isinf __builtin_isinf

#define UNARY(name) double name(double); float name##f(float);
#define BINARY(name) double name(double, double); float name##f(float, float);

struct Index { unsigned x; };

extern "C" {
UNARY(fabs) UNARY(rint) UNARY(round) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(sqrt) UNARY(erf)
UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) BINARY(fmod) BINARY(pow) BINARY(atan2)
double fma(double, double, double);
float fmaf(float, float, float);

extern Index blockIdx, threadIdx;
void __syncthreads();

// PTX instructions, with their operands in the order of the assembly text.
#define MMA(name) void name(float &, float &, float &, float &, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, float, float, float, float);
MMA(mma_sync_aligned_m16n8k8_row_col_f32_tf32_tf32_f32)
MMA(mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32)
void dp4a_s32_s32(int &, int, int, int);
int atomicMax(int *, int);
void cvt_rn_f16_f32(unsigned short &, float);
void cvt_f32_f16(float &, unsigned short);
void cvt_rna_tf32_f32(unsigned &, float);
void cvt_rn_f16x2_f32(unsigned &, float, float);
}

// Arguments come as the driver passes them: an array of pointers to the values. Braces fix the order of evaluation.
template <class... Types> void call(void (*kernel)(Types...), void **arguments) {
    struct Call { Call(void (*kernel)(Types...), Types... values) { kernel(values...); } };
    Call{kernel, *(Types *)*arguments++...};
}

#define ENTRY(name) extern "C" void enter_##name(void **arguments) { call(name, arguments); }
