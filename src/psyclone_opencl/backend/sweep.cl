/* For sweeps, which the support code composes. A point `p` is a pair of variables, p_i and p_j. */
#define PSY_FIXED
#ifdef PSY_WHOLE_ROWS
/* A CPU has no masked load of bytes, so a mask's loads must not sink into the branches that use them.
 * They stay put if they go into `anchor`, which the kernel stores at its end. */
#undef PSY_USE_NOW
#define PSY_USE_NOW(constraint, value) PSY_ANCHOR_##constraint(value)
#define PSY_ANCHOR_r(value) if (inside) *anchor |= value
#define PSY_ANCHOR_d(value)
#define PSY_ANCHOR_f(value)
#define PSY_DROP_ANCHOR volatile int anchored = anchor;
#else
#define PSY_DROP_ANCHOR
#endif
#ifdef PSY_PREFETCH
/* A long kernel has too few work-items under way to hide the time of a load. So each asks for a point
 * that is soon to be wanted: its own next one, or that of a work-item which is yet to start.
 * The sweep moves PSY_BYTES_AHEAD before it gets there. Much more would not last in the cache. */
#define PSY_BYTES_AHEAD 5000000
#define PSY_MARCHES (PSY_TOTALS > 0 || PSY_ROWS > 2)
#define PSY_ROWS_AHEAD (PSY_MARCHES ? 1 : PSY_ROWS * (1 + PSY_BYTES_AHEAD / PSY_POINT_BYTES / PSY_NX / PSY_ROWS))
#define PSY_ASK_FOR(f, bytes) __asm__ volatile("prefetch.global.L2 [%0];" : : \
  "l"((__global const char *)f + bytes * (long)PSY_AT(i, min(j + PSY_ROWS_AHEAD, PSY_NY), PSY_NX)));
#else
#define PSY_ASK_FOR(f, bytes)
#endif
#define PSY_POINT_IN(p, i1, i2, j1, j2) (p##_i >= i1 && p##_i <= i2 && p##_j >= j1 && p##_j <= j2)
#define PSY_AT_POINT(p) PSY_AT(p##_i, p##_j, PSY_NX)
#define PSY_VALUE(f, p) (PSY_POINT_IN(p, 1, PSY_NX, 1, PSY_NY) ? ((__global const psy_real *)f)[PSY_AT_POINT(p)] : 0)
#define PSY_INNER_VALUE(f, p) ((__global const psy_real *)f)[PSY_AT_POINT(p)]
#define PSY_STORE(f, p, value) ((__global psy_real *)f)[PSY_AT_POINT(p)] = value
/* Moves a point that a region copy writes to the point that it was copied from. */
#define PSY_UNWRAP(p, i1, i2, j1, j2, di, dj) if (PSY_POINT_IN(p, i1, i2, j1, j2)) { p##_i += di; p##_j += dj; }
#define PSY_HOLE const int hole_i1, const int hole_i2, const int hole_j1, const int hole_j2
/* The points of a rectangle that lie outside the hole, numbered from 0: the rows to the south,
 * those to the north, and then the ends of the rows between. */
#define PSY_RIM_POINT(k, i1, i2, j1, j2) \
  const int width = i2 - i1 + 1, below = hole_j1 - j1, in_rows = width * (below + j2 - hole_j2); \
  const int west = hole_i1 - i1, ends = max(west + i2 - hole_i2, 1); \
  const int column = k < in_rows ? k % width : (k - in_rows) % ends; \
  const int row = k < in_rows ? k / width : (k - in_rows) / ends; \
  const int i = k < in_rows || column < west ? i1 + column : hole_i2 + 1 + column - west; \
  const int j = k >= in_rows ? hole_j1 + row : row < below ? j1 + row : hole_j2 + 1 + row - below;
/* All the points of a rectangle, numbered from 0: those outside the hole, and then those in it.
 * Work-items that run together then go the same way, and the slower way starts first. */
#define PSY_NUMBERED_POINT(place, i1, i2, j1, j2) { \
  const int across = hole_i2 - hole_i1 + 1, in_hole = across * (hole_j2 - hole_j1 + 1); \
  const int number = place, inner = number - ((i2 - i1 + 1) * (j2 - j1 + 1) - in_hole); \
  if (inner < 0) { \
    PSY_RIM_POINT(number, i1, i2, j1, j2) PSY_ANYWHERE \
  } else if (inner < in_hole) { \
    const int i = hole_i1 + inner % across, j = hole_j1 + inner / across; \
    PSY_INTERIOR } }
