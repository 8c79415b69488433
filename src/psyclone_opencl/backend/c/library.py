"""OpenCL C for the operations of Fortran that the language lacks.

Each helper is a template on its result type `$T`. `$U` is the unsigned type of that size, `$BITS`
its width, and `$F` the suffix of a real literal.
"""

from string import Template

from psyclone_opencl.ir.kernel import Type

_HELPERS = {
    "muladd": """($T a, $T b, $T c) {
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
}""",
    "square": "($T x) { return x * x; }",
    "iabs": "($T a) { return a < 0 ? -a : a; }",
    "isign": "($T a, $T b) { return (a < 0) == (b < 0) ? a : -a; }",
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
