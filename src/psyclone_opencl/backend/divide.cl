/* a / b. A GPU divides slowly, so where b is built in this multiplies by its reciprocal and
 * corrects the result once, which rounds as the division does (Markstein). Zeros, infinities
 * and NaNs skip the correction, and so do quotients beyond 2**900 or below 2**-900, which may
 * then be wrong in the last bit. */
PSY_INLINE double psy_divide(const bool built_in, const double a, const double b) {
#if defined(PSY_FIXED) && !defined(PSY_WHOLE_ROWS)
  if (built_in && fabs(b) >= 0x1p-60 && fabs(b) <= 0x1p60) {
    const double reciprocal = 1.0 / b, quotient = a * reciprocal;
    const uint exponent = (uint)(as_ulong(quotient) >> 32) & 0x7ff00000u;
    const double corrected = fma(fma(-quotient, b, a), reciprocal, quotient);
    return exponent - (123u << 20) < (1800u << 20) ? corrected : quotient;
  }
#endif
  return a / b;
}
