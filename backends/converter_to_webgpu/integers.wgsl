// A 64-bit integer is a vec2u of its low and its high word. Every function has an answer for every input:
// a division by zero gives 0, and a long shift gives 0 or -1.

const ZERO = vec2u(0, 0);
const ONE = vec2u(1, 0);

fn floor_div(a: i32, b: i32) -> i32 {
    let quotient = a / b;
    return select(quotient - i32(quotient * b != a && (a < 0) != (b < 0)), 0, b == 0);
}

fn widen(a: i32) -> vec2u { return vec2u(u32(a), u32(a >> 31)); }
fn is_negative(a: vec2u) -> bool { return i32(a.y) < 0; }

fn equal_64(a: vec2u, b: vec2u) -> bool { return all(a == b); }
fn less_u64(a: vec2u, b: vec2u) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn less_i64(a: vec2u, b: vec2u) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }
fn less_equal_u64(a: vec2u, b: vec2u) -> bool { return !less_u64(b, a); }
fn less_equal_i64(a: vec2u, b: vec2u) -> bool { return !less_i64(b, a); }
fn min_u64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_u64(b, a)); }
fn min_i64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_i64(b, a)); }
fn max_u64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_u64(a, b)); }
fn max_i64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_i64(a, b)); }

fn add_64(a: vec2u, b: vec2u) -> vec2u { return a + b + vec2u(0, u32(a.x + b.x < a.x)); }
fn sub_64(a: vec2u, b: vec2u) -> vec2u { return a - b - vec2u(0, u32(a.x < b.x)); }
fn neg_64(a: vec2u) -> vec2u { return sub_64(ZERO, a); }
fn negated_if(a: vec2u, negate: bool) -> vec2u { return select(a, neg_64(a), negate); }
fn abs_i64(a: vec2u) -> vec2u { return negated_if(a, is_negative(a)); }
fn sign_u64(a: vec2u) -> vec2u { return min_u64(a, ONE); }
fn sign_i64(a: vec2u) -> vec2u { return negated_if(sign_u64(a), is_negative(a)); }

fn whole_product(a: u32, b: u32) -> vec2u {
    let first = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    let second = (a & 0xffff) * (b >> 16) + (first & 0xffff);
    return vec2u(a * b, (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16));
}

fn mul_64(a: vec2u, b: vec2u) -> vec2u { return whole_product(a.x, b.x) + vec2u(0, a.x * b.y + a.y * b.x); }

// WGSL takes the length of a shift modulo 32.
fn shift_left_64(a: vec2u, length: vec2u) -> vec2u {
    let n = length.x;
    let shifted = select(vec2u(0, a.x << n), vec2u(a.x << n, (a.y << n) | ((a.x >> 1) >> (31 - n))), n < 32);
    return select(ZERO, shifted, length.y == 0 && n < 64);
}

fn shift_right_u64(a: vec2u, length: vec2u) -> vec2u {
    let n = length.x;
    let shifted = select(vec2u(a.y >> n, 0), vec2u((a.x >> n) | ((a.y << 1) << (31 - n)), a.y >> n), n < 32);
    return select(ZERO, shifted, length.y == 0 && n < 64);
}

fn shift_right_i64(a: vec2u, length: vec2u) -> vec2u {
    let signs = vec2u(u32(i32(a.y) >> 31));
    return shift_right_u64(a ^ signs, length) ^ signs;
}

fn div_u64(a: vec2u, b: vec2u) -> vec2u {
    if (equal_64(b, ZERO)) { return ZERO; }
    if (a.y == 0 && b.y == 0) { return vec2u(a.x / b.x, 0); }
    var quotient = ZERO;
    var rest = a;
    for (var bit = 63; bit >= 0; bit--) {
        if (less_equal_u64(b, shift_right_u64(rest, widen(bit)))) {
            rest = sub_64(rest, shift_left_64(b, widen(bit)));
            quotient |= shift_left_64(ONE, widen(bit));
        }
    }
    return quotient;
}

fn remainder(a: vec2u, b: vec2u, quotient: vec2u) -> vec2u {
    return select(sub_64(a, mul_64(quotient, b)), ZERO, equal_64(b, ZERO));
}

fn div_i64(a: vec2u, b: vec2u) -> vec2u { return negated_if(div_u64(abs_i64(a), abs_i64(b)), is_negative(a ^ b)); }
fn trunc_mod_u64(a: vec2u, b: vec2u) -> vec2u { return remainder(a, b, div_u64(a, b)); }
fn trunc_mod_i64(a: vec2u, b: vec2u) -> vec2u { return remainder(a, b, div_i64(a, b)); }
fn floor_mod_i64(a: vec2u, b: vec2u) -> vec2u { return remainder(a, b, floor_div_i64(a, b)); }

fn floor_div_i64(a: vec2u, b: vec2u) -> vec2u {
    let quotient = div_i64(a, b);
    return sub_64(quotient, select(ZERO, sign_u64(remainder(a, b, quotient)), is_negative(a ^ b)));
}

fn pow_u64(base: vec2u, exponent: vec2u) -> vec2u {
    var result = ONE;
    var square = base;
    for (var rest = exponent; !equal_64(rest, ZERO); rest = shift_right_u64(rest, ONE)) {
        result = select(result, mul_64(result, square), (rest.x & 1) == 1);
        square = mul_64(square, square);
    }
    return result;
}

fn pow_i64(base: vec2u, exponent: vec2u) -> vec2u {
    return select(pow_u64(base, exponent), ZERO, is_negative(exponent) && !equal_64(abs_i64(base), ONE));
}

fn leading_zeros(a: vec2u) -> i32 { return i32(select(countLeadingZeros(a.y), 32 + countLeadingZeros(a.x), a.y == 0)); }

// The nearest number with 53 significant bits, and in a tie the even one. `a` is at most 2^63.
fn round_to_float64(a: vec2u) -> vec2u {
    let unit = 1u << u32(max(11 - leading_zeros(a), 0));
    let nudge = (unit - u32((a.x & unit) == 0)) >> 1;
    return add_64(a, vec2u(nudge, 0)) & vec2u(0 - unit, 0xffffffff);
}

// The high half of the product, whose lowest bit is also set if the low half is not zero.
fn high_product(a: vec2u, b: vec2u) -> vec2u {
    let low = whole_product(a.x, b.x);
    let first = add_64(whole_product(a.y, b.x), vec2u(low.y, 0));
    let second = add_64(whole_product(a.x, b.y), vec2u(first.x, 0));
    let high = add_64(whole_product(a.y, b.y), add_64(vec2u(first.y, 0), vec2u(second.y, 0)));
    return high | sign_u64(vec2u(low.x, second.x));
}

// x * multiplier / 2^shift as float64 arithmetic gives it, with halves rounded away from zero. Exact below 2^60.
fn scale_as_float64(x: vec2u, multiplier: vec2u, shift: i32) -> vec2u {
    let a = round_to_float64(abs_i64(x));
    let b = round_to_float64(abs_i64(multiplier));
    let high = high_product(shift_left_64(a, widen(leading_zeros(a))), shift_left_64(b, widen(leading_zeros(b))));
    let product = round_to_float64(shift_right_u64(high, ONE) | (high & ONE));
    let halves = shift_right_u64(product, widen(max(shift + leading_zeros(a) + leading_zeros(b) - 66, 0)));
    return negated_if(shift_right_u64(add_64(halves, ONE), ONE), is_negative(x ^ multiplier));
}
