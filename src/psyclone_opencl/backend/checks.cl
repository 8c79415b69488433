/* A point's `fault` holds the number of its first bad subscript, or 0; which call of the launch that
 * is in; the subscript; and the bound that it passes. `position` counts from 0. */
PSY_INLINE bool psy_is_outside(int *fault, const int site, const int position, const int extent, const int lower) {
  if (fault[0] == 0 && (position < 0 || position >= extent)) {
    fault[0] = site;
    fault[2] = lower + position;
    fault[3] = position < 0 ? lower : lower + max(extent, 0) - 1;
  }
  return fault[0] != 0;
}
/* Element 0 tells the host that there is a fault, and each point has four elements of its own. */
#define PSY_REPORT_FAULT(faults, fault) if (fault[0] != 0) { \
  faults[0] = 1; \
  for (int k = 0; k < 4; ++k) faults[4 * ((long)PSY_AT(i, j, faults##_pitch) + 1) + k] = fault[k]; }
