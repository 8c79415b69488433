/* The short way through a sweep's point, for the open sea. Where the mask is 1 all round, its loads
 * and the branches on it drop out, and so what is left is one straight run of arithmetic.
 * The support code defines PSY_IS_OPEN(i, j) for a sweep that may go this way; see psyocl_open_sea.f90. */
#define PSY_CELL 4
/* The map follows the mask's own bytes, and the mask's `value` is then more than 1. */
#define PSY_MAP(mask, i, j) ((__global const char *)mask)[(psy_offset)PSY_NX * PSY_NY \
  + ((uint)(j) - 1) / PSY_CELL * ((PSY_NX - 1) / PSY_CELL + 1) + ((uint)(i) - 1) / PSY_CELL]
#define PSY_LOAD_MASK(g, di, dj) (open_sea && g##_value > 1 && !PSY_UNIFORM(g) ? 1 : PSY_LOAD_GRID(g, di, dj))

#if defined(PSY_IS_OPEN) && PSY_ONLY == 1 && !defined(PSY_NO_MAP)
#if PSY_ROWS > 2 * PSY_CELL + 2
#error "The map at the two ends of a run says nothing of its middle."
#endif
/* A point that meets an `unusual` number stores nothing. It and the rest of its run go the long way. */
#undef PSY_COLUMN
#define PSY_COLUMN \
  int done = 0; \
  if (PSY_RUN_IS_INSIDE && (PSY_IS_OPEN(i, first) & PSY_IS_OPEN(i, last))) { \
    const bool open_sea = true; \
    int unusual = 0; \
    PSY_UNROLL_ROWS for (; done < PSY_ROWS; ++done) { PSY_MARCH(first, done) if (unusual) break; } } \
  _Pragma("unroll 1") for (int j = first + done; j <= min(last, window_j2); ++j) PSY_ANY_POINT
#endif

#ifdef cl_khr_fp64
/* NVIDIA's own division and square root each branch to code for unusual numbers, so no two of them
 * can overlap. These refine the hardware's first guess by Newton's method and a last correction,
 * which rounds correctly for all other numbers, and leave the branch to the end of the point.
 * Other devices set the same numbers aside, so that every device takes a point the same way. */
PSY_INLINE int psy_is_extreme(const double x) {
  return ((uint)(as_ulong(x) >> 32) & 0x7ff00000u) - (623u << 20) > (800u << 20);
}

PSY_INLINE double psy_quotient(const bool built_in, const double a, const double b, const bool open_sea, int *unusual) {
  if (built_in || !open_sea) return psy_divide(built_in, a, b);
  *unusual |= psy_is_extreme(b) | (psy_is_extreme(a) & (a != 0));
#ifdef __NV_CL_C_VERSION
  double reciprocal;
  __asm__("rcp.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(b));
  /* The last bit breaks the tie that comes of a divisor whose bits are all ones. */
  reciprocal = as_double(as_ulong(reciprocal) | 1);
  const double error = fma(-b, reciprocal, 1.0);
  reciprocal = fma(reciprocal, fma(error, error, error), reciprocal);
  reciprocal = fma(reciprocal, fma(-b, reciprocal, 1.0), reciprocal);
  const double quotient = a * reciprocal;
  return copysign(fma(reciprocal, fma(-b, quotient, a), quotient), quotient);
#else
  return a / b;
#endif
}

PSY_INLINE double psy_root(const double a, const bool open_sea, int *unusual) {
  if (!open_sea) return sqrt(a);
  *unusual |= (psy_is_extreme(a) | (as_long(a) < 0)) & (a != 0);
#ifdef __NV_CL_C_VERSION
  double reciprocal;
  __asm__("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(a));
  const double error = fma(-a, reciprocal * reciprocal, 1.0);
  reciprocal = fma(fma(error, 0.375, 0.5), reciprocal * error, reciprocal);
  const double root = a * reciprocal;
  return a == 0 ? a : fma(fma(-root, root, a), 0.5 * reciprocal, root);
#else
  return sqrt(a);
#endif
}
#endif
