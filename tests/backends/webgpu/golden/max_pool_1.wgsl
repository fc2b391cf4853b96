// MaxPool 2x2, stride 2: int8[1, 6, 6, 4] -> int8[1, 3, 3, 4]

struct Launch {
    workgroups: i32,
    input: i32,
    output: i32,
}

@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage, read_write> arena: array<atomic<u32>>;

fn load_input(i: i32) -> i32 {
    let byte = launch.input + i;
    let at = byte >> 2;
    return extractBits(bitcast<i32>(atomicLoad(&arena[at])), u32(byte & 3) * 8, 8);
}

// Other threads may store the other parts of the word, so only this part's bits are flipped.
fn store_output(i: i32, value: i32) {
    let byte = launch.output + i;
    let old = atomicLoad(&arena[byte >> 2]);
    let changed = insertBits(old, bitcast<u32>(value), u32(byte & 3) * 8, 8);
    atomicXor(&arena[byte >> 2], old ^ changed);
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
        let axis3_1 = point_1 % 4;
        let outer_1 = point_1 / 4;
        let axis2_1 = outer_1 % 3;
        let axis1_1 = outer_1 / 3;
        var result_1 = (-128i);
        for (var step_1 = 0; step_1 < 2; step_1++) {
            for (var step_2 = 0; step_2 < 2; step_2++) {
                if ((axis1_1 * 2 + step_1 < 6) & (axis2_1 * 2 + step_2 < 6)) {
                    let input_1 = load_input(axis1_1 * 48 + axis2_1 * 8 + axis3_1 + step_1 * 24 + step_2 * 4);
                    result_1 = max(result_1, input_1);
                }
            }
        }
        store_output(axis1_1 * 12 + axis2_1 * 4 + axis3_1, result_1);
    }
}
