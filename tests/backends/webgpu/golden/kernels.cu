// The kernels of a model, for NVRTC.

typedef signed char int8_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned long long uint64_t;
typedef int index_t;

#define SCALAR __device__ inline

/* Four neighbouring elements, which one instruction moves. */
template <class T> struct __align__(4 * sizeof(T)) Quad {
    T lanes[4];
    SCALAR T operator[](int lane) const { return lanes[lane]; }
};

template <class T> SCALAR Quad<T> quad(T a, T b, T c, T d) { return {{a, b, c, d}}; }

/* The tensor's type may be narrower than that of the values, as it is for a float16. */
template <class T, class V> SCALAR void store_quad(T *tensor, index_t at, Quad<V> values) {
    ((Quad<T> *)tensor)[at] = quad<T>(values[0], values[1], values[2], values[3]);
}

/* From compute capability 9.0 on, a kernel starts while the one before still runs. This waits for that one to end,
   and lets the next one start. */
SCALAR void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// MaxPool 2x2, stride 2: int8[1, 6, 6, 4] -> int8[1, 3, 3, 4]
extern "C" __global__ void __launch_bounds__(128) max_pool_1(
    const int8_t *input,
    int8_t *output
) {
    wait_for_inputs();
    const index_t point_1 = (index_t)threadIdx.x;
    if (point_1 < 36) {
        const index_t axis3_1 = point_1 % 4;
        const index_t outer_1 = point_1 / 4;
        const index_t axis2_1 = outer_1 % 3;
        const index_t axis1_1 = outer_1 / 3;
        int8_t result_1 = (-128);
        for (index_t step_1 = 0; step_1 < 2; step_1++) {
            for (index_t step_2 = 0; step_2 < 2; step_2++) {
                if (axis1_1 * 2 + step_1 < 6 && axis2_1 * 2 + step_2 < 6) {
                    const int8_t input_1 = input[axis1_1 * 48 + axis2_1 * 8 + axis3_1 + step_1 * 24 + step_2 * 4];
                    result_1 = result_1 < input_1 ? input_1 : result_1;
                }
            }
        }
        output[axis1_1 * 12 + axis2_1 * 4 + axis3_1] = result_1;
    }
}

// Cast to float32 + Mul + Tanh: int8[1, 3, 3, 4] -> float32[1, 3, 3, 4]
extern "C" __global__ void __launch_bounds__(128) cast_1(
    const int8_t *input,
    float *output
) {
    wait_for_inputs();
    const index_t point_1 = (index_t)threadIdx.x;
    if (point_1 < 36) {
        const int8_t input_1 = input[point_1];
        const float as_float32_1 = (float)input_1;
        const float product_1 = as_float32_1 * 0.125f;
        const float tanh_1 = tanhf(product_1);
        output[point_1] = tanh_1;
    }
}

// Gather: float32[1, 3, 3, 4], int32[2] -> float32[1, 3, 3, 2]
extern "C" __global__ void __launch_bounds__(128) gather_1(
    const int32_t *indices,
    const float *input,
    int32_t *status,
    float *output
) {
    wait_for_inputs();
    const index_t point_1 = (index_t)threadIdx.x;
    if (point_1 < 18) {
        const index_t axis3_1 = point_1 % 2;
        const index_t outer_1 = point_1 / 2;
        const index_t axis2_1 = outer_1 % 3;
        const index_t axis1_1 = outer_1 / 3;
        const int32_t indices_1 = indices[axis3_1];
        float result_1 = 0.0f;
        const int64_t as_int64_1 = (int64_t)indices_1;
        const uint8_t is_less_1 = as_int64_1 < ((int64_t)0);
        const int64_t sum_1 = (int64_t)((uint64_t)as_int64_1 + (uint64_t)((int64_t)4));
        const int64_t chosen_1 = is_less_1 ? sum_1 : as_int64_1;
        const uint8_t is_at_least_1 = chosen_1 >= ((int64_t)0);
        const uint8_t is_less_2 = chosen_1 < ((int64_t)4);
        const uint8_t both_1 = is_at_least_1 & is_less_2;
        const uint8_t both_2 = 1 & both_1;
        if (both_2) {
            const index_t index_1 = (index_t)chosen_1;
            const float input_1 = input[axis1_1 * 12 + axis2_1 * 4 + index_1];
            result_1 = input_1;
        }
        else {
            store_quad(status, 0, quad<int32_t>(1, 1, 1, 1));
        }
        output[axis1_1 * 6 + axis2_1 * 2 + axis3_1] = result_1;
    }
}
