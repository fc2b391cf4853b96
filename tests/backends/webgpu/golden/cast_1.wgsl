// Cast to float32 + Mul + Tanh: int8[1, 3, 3, 4] -> float32[1, 3, 3, 4]

struct Launch {
    workgroups: i32,
    input: i32,
    output: i32,
}

@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage, read_write> arena: array<u32>;

fn load_input(i: i32) -> i32 {
    let byte = launch.input + i;
    let at = byte >> 2;
    return extractBits(bitcast<i32>(arena[at]), u32(byte & 3) * 8, 8);
}

fn store_output(i: i32, value: f32) {
    arena[(launch.output >> 2) + i] = bitcast<u32>(value);
}

@compute @workgroup_size(128)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) local_index: u32,
) {
    let group = i32(id.y * grid.x + id.x);
    let thread = i32(local_index);
    if (group >= launch.workgroups) { return; }
    let point_1 = thread;
    if (point_1 < 36) {
        let input_1 = load_input(point_1);
        let as_float32_1 = f32(input_1);
        let product_1 = as_float32_1 * 0.125f;
        let tanh_1 = tanh_f32(product_1);
        store_output(point_1, tanh_1);
    }
}

fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return from_bits(0x7f800000); }
fn magnitude(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffff; }
fn has_minus(x: f32) -> bool { return bitcast<i32>(x) < 0; }
// Not by setting the bit, which LLVM 15 miscompiles for AVX-512 on Mesa's software device.
fn with_minus(x: f32, minus: bool) -> f32 { return select(abs(x), -abs(x), minus); }
fn is_nan_f32(x: f32) -> bool { return magnitude(x) > 0x7f800000; }
fn unless_nan(result: f32, x: f32) -> f32 { return select(result, x, is_nan_f32(x)); }
fn odd_function(result: f32, x: f32) -> f32 { return unless_nan(with_minus(result, has_minus(x)), x); }

fn exp_f32(x: f32) -> f32 {
    let root = exp(clamp(x / 2, -60, 60));
    return unless_nan(select(select(exp(x), root * root, abs(x) > 87), infinity(), x > 88.72284), x);
}

fn expm1_f32(x: f32) -> f32 {
    let tail = 1. / 120 + x * (1. / 720 + x * (1. / 5040 + x / 40320));
    return select(exp_f32(x) - 1, x + x * x * (0.5 + x * (1. / 6 + x * (1. / 24 + x * tail))), abs(x) < 0.5);
}

fn tanh_f32(x: f32) -> f32 {
    let t = expm1_f32(2 * min(abs(x), 10));
    return odd_function(t / (t + 2), x);
}
