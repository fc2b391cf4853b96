// WGSL lets a GPU assume that no number is NaN or infinite, and allows several built-in functions large errors.
// So these functions look at the bits, and sum their own series.

const PI = 3.141592653589793;
const LN_2 = 0.6931471805599453;

fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn nan() -> f32 { return from_bits(0x7fc00000); }
fn infinity() -> f32 { return from_bits(0x7f800000); }
fn magnitude(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffff; }
fn has_minus(x: f32) -> bool { return bitcast<i32>(x) < 0; }
// Not by setting the bit, which LLVM 15 miscompiles for AVX-512 on Mesa's software device.
fn with_minus(x: f32, minus: bool) -> f32 { return select(abs(x), -abs(x), minus); }
fn is_nan_f32(x: f32) -> bool { return magnitude(x) > 0x7f800000; }
fn is_inf_f32(x: f32) -> bool { return magnitude(x) == 0x7f800000; }
fn is_finite(x: f32) -> bool { return magnitude(x) < 0x7f800000; }
fn are_numbers(a: f32, b: f32) -> bool { return max(magnitude(a), magnitude(b)) <= 0x7f800000; }
fn unless_nan(result: f32, x: f32) -> f32 { return select(result, x, is_nan_f32(x)); }
fn odd_function(result: f32, x: f32) -> f32 { return unless_nan(with_minus(result, has_minus(x)), x); }

fn equal_f32(a: f32, b: f32) -> bool { return a == b && are_numbers(a, b); }
fn less_f32(a: f32, b: f32) -> bool { return a < b && are_numbers(a, b); }
fn less_equal_f32(a: f32, b: f32) -> bool { return a <= b && are_numbers(a, b); }
fn min_f32(a: f32, b: f32) -> f32 { return select(nan(), min(a, b), are_numbers(a, b)); }
fn max_f32(a: f32, b: f32) -> f32 { return select(nan(), max(a, b), are_numbers(a, b)); }
fn sign_f32(x: f32) -> f32 { return unless_nan(sign(x), x); }
fn div_f32(a: f32, b: f32) -> f32 { return a / b; }  // in a function, constants may divide by zero
fn sqrt_f32(x: f32) -> f32 { return select(sqrt(x), nan(), x < 0); }

// A finite x is mantissa(x) * 2^exponent(x), apart from its sign.
fn mantissa(x: f32) -> u32 { return (magnitude(x) & 0x7fffff) | select(0u, 0x800000u, magnitude(x) >= 0x800000); }
fn exponent(x: f32) -> i32 { return max(i32(magnitude(x) >> 23), 1) - 150; }

fn scaled(whole: u32, power: i32) -> vec2u {
    return shift_right_u64(shift_left_64(vec2u(whole, 0), widen(max(power, 0))), widen(max(-power, 0)));
}

fn to_integer(x: f32) -> vec2u { return negated_if(scaled(mantissa(x), exponent(x)), has_minus(x)); }
fn to_float_i64(a: vec2u) -> f32 { return with_minus(to_float_u64(abs_i64(a)), is_negative(a)); }

fn to_float_u64(a: vec2u) -> f32 {
    let dropped = 32 - i32(countLeadingZeros(a.y));
    let top = shift_right_u64(a, widen(dropped)).x;
    return ldexp(f32(top | u32(!equal_64(scaled(top, dropped), a))), dropped);  // the lowest bit breaks a tie
}

fn from_float16(bits: u32) -> f32 {
    let power = (bits >> 10) & 31;
    let fraction = bits & 0x3ff;
    let normal = from_bits((select(power + 112, 255u, power == 31) << 23) | (fraction << 13));
    let size = select(normal, f32(fraction) * 0x1p-24, power == 0);
    return with_minus(size, bits >= 0x8000);
}

// Rounds to the nearest, and in a tie to the even one. The built-in functions need not.
fn to_float16(x: f32) -> u32 {
    let bits = magnitude(x);
    let normal = min((bits - 0x38000000 + 0xfff + ((bits >> 13) & 1)) >> 13, 0x7c00u);
    let size = select(normal, u32(round(min(abs(x), 1) * 0x1p24)), bits < 0x38800000);
    return select(size, 0x7e00u, is_nan_f32(x)) | select(0u, 0x8000u, has_minus(x));
}

fn trunc_mod_f32(a: f32, b: f32) -> f32 {
    if (!is_finite(a) || is_nan_f32(b) || magnitude(b) == 0) { return nan(); }
    if (magnitude(a) < magnitude(b)) { return a; }
    var rest = mantissa(a) % mantissa(b);
    for (var left = exponent(a) - exponent(b); left > 0; left -= 8) { rest = (rest << u32(min(left, 8))) % mantissa(b); }
    let half = exponent(b) / 2;
    return with_minus(ldexp(ldexp(f32(rest), half), exponent(b) - half), has_minus(a));
}

fn floor_mod_f32(a: f32, b: f32) -> f32 {
    let rest = trunc_mod_f32(a, b);
    return select(select(rest, rest + b, has_minus(rest) != has_minus(b)), with_minus(0, has_minus(b)), magnitude(rest) == 0);
}

fn exp_f32(x: f32) -> f32 {
    let root = exp(clamp(x / 2, -60, 60));
    return unless_nan(select(select(exp(x), root * root, abs(x) > 87), infinity(), x > 88.72284), x);
}

fn expm1_f32(x: f32) -> f32 {
    let tail = 1. / 120 + x * (1. / 720 + x * (1. / 5040 + x / 40320));
    return select(exp_f32(x) - 1, x + x * x * (0.5 + x * (1. / 6 + x * (1. / 24 + x * tail))), abs(x) < 0.5);
}

// x + x * z / 3 + x * z^2 / 5 + ..., for |z| up to 0.18: atanh(x) if z is x^2, and atan(x) if it is -x^2.
fn odd_series(x: f32, z: f32) -> f32 {
    let tail = 1. / 11 + z * (1. / 13 + z * (1. / 15 + z / 17));
    return x + x * z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * tail))));
}

fn log_near_one(difference: f32) -> f32 {
    let s = difference / (2 + difference);
    return 2 * odd_series(s, s * s);
}

fn log_f32(x: f32) -> f32 {
    if (magnitude(x) == 0) { return -infinity(); }
    if (has_minus(x)) { return nan(); }
    if (!is_finite(x)) { return x; }
    let whole = f32(mantissa(x));
    let power = i32(magnitude(whole * 1.4142135) >> 23) - 127;
    return f32(exponent(x) + power) * LN_2 + log_near_one(ldexp(whole, -power) - 1);
}

fn log1p_f32(x: f32) -> f32 { return select(log_f32(1 + x), log_near_one(x), abs(x) < 0.5); }

fn pow_f32(x: f32, y: f32) -> f32 {
    if (magnitude(y) == 0 || equal_f32(x, 1) || (equal_f32(x, -1) && is_inf_f32(y))) { return 1; }
    if (!are_numbers(x, y) || (x < 0 && is_finite(x) && floor(y) != y)) { return nan(); }
    if (floor(y) != y || abs(y) > 64) {
        let is_odd = floor(y) == y && floor(y / 2) != y / 2;
        return with_minus(exp_f32(y * log_f32(abs(x))), has_minus(x) && is_odd);
    }
    var result = 1f;
    var square = select(x, 1 / x, y < 0);
    for (var rest = u32(abs(y)); rest != 0; rest >>= 1) {
        result = select(result, result * square, (rest & 1) == 1);
        square *= square;
    }
    return result;
}

// Taylor's series, and from 0.75 on formula 7.1.26 of Abramowitz and Stegun.
fn erf_f32(x: f32) -> f32 {
    let z = -x * x;
    let tail = 1. / 216 + z * (1. / 1320 + z * (1. / 9360 + z / 75600));
    let near = 2 / sqrt(PI) * x * (1 + z * (1. / 3 + z * (1. / 10 + z * (1. / 42 + z * tail))));
    let t = 1 / (1 + 0.3275911 * abs(x));
    let sum = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return odd_function(select(1 - sum * exp(max(z, -80)), near, abs(x) < 0.75), x);
}

fn cosh_f32(x: f32) -> f32 { return exp_f32(abs(x) - LN_2) + exp_f32(-abs(x) - LN_2); }

fn sinh_f32(x: f32) -> f32 {
    return odd_function(select(cosh_f32(x), (expm1_f32(x) - expm1_f32(-x)) / 2, abs(x) < 10), x);
}

fn tanh_f32(x: f32) -> f32 {
    let t = expm1_f32(2 * min(abs(x), 10));
    return odd_function(t / (t + 2), x);
}

fn asinh_f32(x: f32) -> f32 {
    let a = abs(x);
    return odd_function(select(log_f32(a) + LN_2, log1p_f32(a + a * a / (1 + sqrt(1 + a * a))), a < 1e4), x);
}

fn acosh_f32(x: f32) -> f32 {
    return select(asinh_f32(select(x, sqrt((x - 1) * (x + 1)), x < 1e4)), nan(), x < 1);
}

fn atanh_f32(x: f32) -> f32 { return (log1p_f32(x) - log1p_f32(-x)) / 2; }

fn atan2_f32(y: f32, x: f32) -> f32 {
    let low = min(abs(x), abs(y));
    let ratio = select(low / max(abs(x), abs(y)), f32(low != 0), magnitude(x) == magnitude(y));
    let s = select(ratio, (ratio - 1) / (ratio + 1), ratio > 0.4142);
    let flat = odd_series(s, -s * s) + select(0, PI / 4, ratio > 0.4142);
    let acute = select(flat, PI / 2 - flat, abs(y) > abs(x));
    return unless_nan(odd_function(select(acute, PI - acute, has_minus(x)), y), x);
}

fn atan_f32(x: f32) -> f32 { return atan2_f32(x, 1); }
fn asin_f32(x: f32) -> f32 { return atan2_f32(x, sqrt_f32((1 - x) * (1 + x))); }
fn acos_f32(x: f32) -> f32 { return atan2_f32(sqrt_f32((1 - x) * (1 + x)), x); }

// The 32 bits of 2 / pi that follow the first `skipped` after the binary point.
fn two_over_pi(skipped: i32) -> u32 {
    var words = array<u32, 8>(0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab);
    let at = (skipped + 32) >> 5;
    return shift_left_64(vec2u(words[at + 1], words[at]), widen(skipped & 31)).y;
}

// sin(|x| + quarters * pi / 2). Whole turns are dropped in fixed point, which loses nothing however large x is.
fn shifted_sine(x: f32, quarters: u32) -> f32 {
    var r = abs(x);
    var quadrant = quarters;
    if (r > PI / 4) {
        let high = vec2u(two_over_pi(exponent(x) + 30), two_over_pi(exponent(x) - 2));
        let carry = whole_product(mantissa(x), two_over_pi(exponent(x) + 62)).y;
        let turns = add_64(mul_64(vec2u(mantissa(x), 0), high), vec2u(carry, 0));
        quadrant += (turns.y + (1u << 29)) >> 30;
        r = to_float_i64(shift_left_64(turns, widen(2))) * (PI / 2 * 0x1p-64);
    }
    let z = -r * r;
    let sine = r + r * z * (1. / 6 + z * (1. / 120 + z * (1. / 5040 + z / 362880)));
    let cosine = 1 + z * (0.5 + z * (1. / 24 + z * (1. / 720 + z / 40320)));
    let result = select(sine, cosine, (quadrant & 1) == 1);
    return select(nan(), select(result, -result, (quadrant & 2) == 2), is_finite(x));
}

fn sin_f32(x: f32) -> f32 { return shifted_sine(x, 2 * u32(has_minus(x))); }
fn cos_f32(x: f32) -> f32 { return shifted_sine(x, 1); }
fn tan_f32(x: f32) -> f32 { return sin_f32(x) / cos_f32(x); }
