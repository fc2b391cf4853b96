// Gather: float32[1, 3, 3, 4], int32[2] -> float32[1, 3, 3, 2]

struct Launch {
    workgroups: i32,
    indices: i32,
    input: i32,
    status: i32,
    output: i32,
}

@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage, read_write> arena: array<u32>;

fn load_indices(i: i32) -> i32 {
    let at = (launch.indices >> 2) + i;
    return bitcast<i32>(arena[at]);
}

fn load_input(i: i32) -> f32 {
    let at = (launch.input >> 2) + i;
    return bitcast<f32>(arena[at]);
}

fn store_quad_status(i: i32, quad: vec4<i32>) {
    let at = (launch.status >> 2) + 4 * i;
    let word_0 = bitcast<u32>(quad[0]);
    arena[at] = word_0;
    let word_1 = bitcast<u32>(quad[1]);
    arena[at + 1] = word_1;
    let word_2 = bitcast<u32>(quad[2]);
    arena[at + 2] = word_2;
    let word_3 = bitcast<u32>(quad[3]);
    arena[at + 3] = word_3;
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
    if (point_1 < 18) {
        let axis3_1 = point_1 % 2;
        let outer_1 = point_1 / 2;
        let axis2_1 = outer_1 % 3;
        let axis1_1 = outer_1 / 3;
        let indices_1 = load_indices(axis3_1);
        var result_1 = 0.0f;
        let as_int64_1 = widen(indices_1);
        let is_less_1 = less_i64(as_int64_1, vec2u(0, 0));
        let sum_1 = add_64(as_int64_1, vec2u(4, 0));
        let chosen_1 = select(as_int64_1, sum_1, is_less_1);
        let is_at_least_1 = less_equal_i64(vec2u(0, 0), chosen_1);
        let is_less_2 = less_i64(chosen_1, vec2u(4, 0));
        let both_1 = is_at_least_1 & is_less_2;
        let both_2 = true & both_1;
        if (both_2) {
            let index_1 = i32(chosen_1.x);
            let input_1 = load_input(axis1_1 * 12 + axis2_1 * 4 + index_1);
            result_1 = input_1;
        }
        else {
            store_quad_status(0, vec4<i32>(1i, 1i, 1i, 1i));
        }
        store_output(axis1_1 * 6 + axis2_1 * 2 + axis3_1, result_1);
    }
}

fn widen(a: i32) -> vec2u { return vec2u(u32(a), u32(a >> 31)); }
fn less_i64(a: vec2u, b: vec2u) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }
fn less_equal_i64(a: vec2u, b: vec2u) -> bool { return !less_i64(b, a); }

fn add_64(a: vec2u, b: vec2u) -> vec2u { return a + b + vec2u(0, u32(a.x + b.x < a.x)); }
