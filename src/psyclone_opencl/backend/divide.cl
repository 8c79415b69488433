/* a / b. Division is slow, so where b is built in this multiplies by its reciprocal, in one of
 * two ways that round as the division does. Quotients beyond 2**900 or below 2**-900 may be wrong
 * in the last bit. Whatever depends on b alone is worked out by the compiler. */
PSY_INLINE double psy_divide(const bool built_in, const double a, const double b) {
#if defined(PSY_FIXED) && (!defined(PSY_WHOLE_ROWS) || defined(__FMA__) || defined(__ARM_FEATURE_FMA))
  if (built_in && fabs(b) >= 0x1p-60 && fabs(b) <= 0x1p60) {
    const double reciprocal = 1.0 / b, quotient = a * reciprocal;
    /* If b has at most 47 significant bits, as round numbers do, a / b is at least 2**-101 of itself
     * from a tie, and a reciprocal in two parts gives it to 2**-104. The first part is rounded
     * towards zero, so that both have one sign, which keeps zeros and infinities right. */
    if ((as_ulong(b) & 63) == 0) {
      /* 2**105 (1 - b * reciprocal), in integers, since NVIDIA's compiler does not fold an fma. */
      const ulong one = 1UL << 52, digits = (as_ulong(b) & (one - 1)) | one;
      const long shortfall = -(long)(digits * ((as_ulong(reciprocal) & (one - 1)) | one));
      const double high = as_double(as_ulong(reciprocal) - (shortfall < 0));
      const double low = (double)(shortfall < 0 ? shortfall + (long)digits : shortfall) * 0x1p-105 / b;
      return shortfall == 0 ? quotient : fma(a, high, a * low);
    }
#ifndef PSY_WHOLE_ROWS
    /* Otherwise a GPU corrects the product once (Markstein), unless it is zero, infinite or a NaN. */
    const uint exponent = (uint)(as_ulong(quotient) >> 32) & 0x7ff00000u;
    const double corrected = fma(fma(-quotient, b, a), reciprocal, quotient);
    return exponent - (123u << 20) < (1800u << 20) ? corrected : quotient;
#endif
  }
#endif
  return a / b;
}
