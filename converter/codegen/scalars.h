/* Scalar arithmetic with an answer for every input: a division by zero gives 0, and a long shift gives 0 or -1.
   The including file provides index_t, the fixed-width integers, fmod, and SCALAR as the functions' qualifiers. */

SCALAR index_t index_min(index_t a, index_t b) { return a < b ? a : b; }
SCALAR index_t index_max(index_t a, index_t b) { return a > b ? a : b; }
SCALAR index_t floor_div(index_t a, index_t b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)); }

SCALAR uint64_t div_unsigned(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }
SCALAR uint64_t floor_div_unsigned(uint64_t a, uint64_t b) { return div_unsigned(a, b); }
SCALAR uint64_t trunc_mod_unsigned(uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }
SCALAR uint64_t floor_mod_unsigned(uint64_t a, uint64_t b) { return trunc_mod_unsigned(a, b); }
SCALAR uint64_t shift_left_unsigned(uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; }
SCALAR uint64_t shift_right_unsigned(uint64_t a, uint64_t b) { return b < 64 ? a >> b : 0; }

SCALAR uint64_t pow_unsigned(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

SCALAR int64_t div_signed(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b; }
SCALAR int64_t trunc_mod_signed(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
SCALAR int rounds_up(int64_t a, int64_t b) { return trunc_mod_signed(a, b) != 0 && (a < 0) != (b < 0); }
SCALAR int64_t floor_div_signed(int64_t a, int64_t b) { return div_signed(a, b) - rounds_up(a, b); }
SCALAR int64_t floor_mod_signed(int64_t a, int64_t b) { return trunc_mod_signed(a, b) + (rounds_up(a, b) ? b : 0); }
SCALAR int64_t shift_left_signed(int64_t a, int64_t b) {
    return (int64_t)shift_left_unsigned((uint64_t)a, (uint64_t)b);
}

SCALAR int64_t shift_right_signed(int64_t a, int64_t b) { return a >> ((uint64_t)b < 63 ? b : 63); }

SCALAR int64_t pow_signed(int64_t base, int64_t exponent) {
    return exponent < 0 && base != 1 && base != -1 ? 0 : (int64_t)pow_unsigned((uint64_t)base, (uint64_t)exponent);
}

SCALAR double floor_mod_real(double a, double b) {
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

SCALAR int64_t to_integer(double a) {
    return a > -9.2233720368547758e18 && a < 9.2233720368547758e18 ? (int64_t)a : -9223372036854775807LL - 1;
}
