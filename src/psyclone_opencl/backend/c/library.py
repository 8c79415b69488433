"""OpenCL C for the operations of Fortran that the language lacks.

Each helper is a template on its result type `$T`. `$U` is the unsigned type of that size, `$BITS`
its width, and `$F` the suffix of a real literal.
"""

import re
from string import Template

from psyclone_opencl.ir.kernel import Type

_HELPERS = {
    "muladd": """($T a, $T b, $T c) {
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
}""",
    "square": "($T x) { return x * x; }",
    "iabs": "($T a) { return abs(a); }",
    "isign": "($T a, $T b) { return b < 0 ? -abs(a) : abs(a); }",
    "imodulo": """($T a, $T p) {
  const $T r = a % p;
  return r != 0 && (r ^ p) < 0 ? r + p : r;
}""",
    "modulo": """($T a, $T p) {
  const $T r = fmod(a, p);
  return r == 0 ? copysign(r, p) : (a < 0) != (p < 0) ? r + p : r;
}""",
    "ipow": """($T base, long n) {
  if (n < 0) return base == 1 || base == -1 ? (n & 1 ? base : 1) : 0;
  $U result = 1;
  for ($U x = base; n != 0; n >>= 1, x *= x)
    if (n & 1) result *= x;
  return result;
}""",
    "powi": """($T x, long n) {
  $T result = 1;
  for (ulong m = abs(n); m != 0; m >>= 1, x *= x)
    if (m & 1) result *= x;
  return n < 0 ? 1 / result : result;
}""",
    "shiftl": "($T a, int n) { return n < $BITS ? ($U)a << n : 0; }",
    "shiftr": "($T a, int n) { return n < $BITS ? ($U)a >> n : 0; }",
    "shifta": "($T a, int n) { return a >> min(n, $BITS - 1); }",
    "trailz": "($T a) { return popcount(($U)(~($U)a & (($U)a - 1))); }",
    "erfc_scaled": """($T x) {
  if (x < 4) return exp(x * x) * erfc(x);
  $T tail = x;  // Laplace's continued fraction, where the product would overflow.
  for (int k = 40; k > 0; k--) tail = x + 0.5$F * k / tail;
  return 0.56418958354775628695$F / tail;
}""",
    # J_n(x), Y_0(x) and Y_1(x) for x > 0, by Miller's downward recurrence and Neumann's series.
    "miller": """($T x, int n, $T *y0, $T *y1) {
  $T above = 0, j = 0x1p-40$F, norm = 0, even = 0, odd = 0, wanted = 0;
  const $T top = fmax(x, ($T)n);
  for (int k = (int)(top + 14 * cbrt(top)) + 12; k > 0; k--) {
    const $T term = k & 2 ? -j : j, below = 2 * k / x * j - above;
    if (k == n) wanted = j;
    if (k % 2 == 0) norm += 2 * j, even += term / (k / 2);
    else if (k > 1) odd += term * k / (k / 2) / (k / 2 + 1);
    const $T shrink = fabs(below) > 1 ? ldexp(($T)1, -ilogb(below)) : 1;
    above = j * shrink, j = below * shrink;
    norm *= shrink, even *= shrink, odd *= shrink, wanted *= shrink;
  }
  norm += j;
  const $T l = log(x / 2) + 0.57721566490153286061$F, scale = 0.63661977236758134308$F / norm;
  *y0 = scale * (l * j - 2 * even);
  *y1 = scale * ((l - 1) * above - j / x - odd);
  return (n ? wanted : j) / norm;
}""",
    # J_n(x), or Y_n(x) if `second`, for x well above n * n, by Hankel's expansion.
    "hankel": """($T x, int n, int second) {
  $T p = 1, q = 0, term = 1;
  for (int k = 1; k < 30; k++) {
    term *= (($T)4 * n * n - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    if (k & 1) q += k & 2 ? -term : term;
    else p += k & 2 ? -term : term;
  }
  const $T c = cos(x) + sin(x), s = sin(x) - cos(x);
  const int turns = n + second;
  const $T sum = turns & 1 ? p * s + q * c : p * c - q * s;
  return (turns & 2 ? -sum : sum) * 0.56418958354775628695$F / sqrt(x);
}""",
    "bessel_j": """($T x, int n) {
  const $T size = fabs(x), side = x < 0 && (n & 1) ? -1 : 1;
  if (size < 0x1p-27$F) return side * pown(size / 2, n) / tgamma(($T)(n + 1));
  if (!(size < 25 + ($T)n * n / 2)) return side * fortran_hankel_$T(size, n, 0);
  $T y0, y1;
  return side * fortran_miller_$T(size, n, &y0, &y1);
}""",
    "bessel_y": """($T x, int n) {
  if (x <= 0) return log(x);
  $T y0 = 0.63661977236758134308$F * (log(x / 2) + 0.57721566490153286061$F);
  $T y1 = -0.63661977236758134308$F / x;
  if (!(x < 25)) y0 = fortran_hankel_$T(x, 0, 1), y1 = fortran_hankel_$T(x, 1, 1);
  else if (x > 0x1p-30$F) fortran_miller_$T(x, 0, &y0, &y1);
  for (int k = 1; k <= n && isfinite(y0); k++) {
    const $T next = 2 * k / x * y1 - y0;
    y0 = y1, y1 = next;
  }
  return y0;
}""",
    # Philox 4x32-10 of Salmon et al. (2011). The result has as many random bits as $T holds.
    "random": """(long seed, long call, int i, int j, int draw) {
  uint a = i, b = j, c = draw, d = call;
  uint key0 = seed, key1 = (seed ^ call) >> 32;
  for (int pass = 0; pass < 10; pass++) {
    const ulong p = 0xD2511F53UL * a, q = 0xCD9E8D57UL * c;
    a = (uint)(q >> 32) ^ b ^ key0;
    b = q;
    c = (uint)(p >> 32) ^ d ^ key1;
    d = p;
    key0 += 0x9E3779B9U;
    key1 += 0xBB67AE85U;
  }
  return ($T)(upsample(a, b) >> (64 - $DIGITS)) * 0x1p-$DIGITS$F;
}""",
}


def is_helper(name: str) -> bool:
    return name in _HELPERS


def needed(name: str) -> list[str]:
    """A helper and, before it, those that it calls."""
    return [*re.findall(r"fortran_(\w+)_\$T", _HELPERS[name]), name]


def function_name(name: str, type: Type) -> str:
    """What to call for the `Builtin` of this name and result type."""
    return f"fortran_{name}_{type.value}" if is_helper(name) else name


def helper(name: str, type: Type) -> str:
    single = type is Type.F32
    rest = Template(_HELPERS[name]).substitute(
        T=type.value,
        U=f"u{type.value}",
        BITS=8 * type.bytes,
        F="f" if single else "",
        DIGITS=24 if single else 53,
    )
    return f"static inline {type.value} {function_name(name, type)}{rest}"
