/* A probe finds out whether a point reads what another writes. psyocl_order.f90 runs it twice for
 * each field: to mark the points that write the field, and then to test each read against that.
 * `point_count` holds the flags below and, from bit 3, the arguments that are this field.
 * `points` holds the verdict, and from element 2 the marks: with PSY_DETAILED an int for each
 * point's conflicts, and then a byte for each point's write. */
#ifdef PSY_PROBE
#define PSY_TESTING 1
#define PSY_DETAILED 2
#define PSY_BY_VALUE 4
/* Bits 0 to 24 of a point's conflicts are for the points up to two steps away, row by row. */
#define PSY_FAR (1 << 25)
#define PSY_WRITES (1 << 26)

/* `i` and `j` count from the window's first point, and from 0. */
typedef struct {
  __global int *marks;
  int flags, west, south, width, height, i, j, conflicts, writes_field;
} psy_probe;

PSY_INLINE bool psy_watches(const psy_probe *probe, int argument) {
  return (probe->flags >> (3 + argument % 28)) & 1;
}

PSY_INLINE __global char *psy_writers(const psy_probe *probe) {
  return (__global char *)(probe->marks + 2 + (probe->flags & PSY_DETAILED ? (long)probe->width * probe->height : 0));
}

PSY_INLINE void psy_note_write(psy_probe *probe, int argument) {
  probe->conflicts |= PSY_WRITES;
  if (psy_watches(probe, argument)) probe->writes_field = 1;
}

PSY_INLINE void psy_note_anywhere(psy_probe *probe, int argument) {
  if (psy_watches(probe, argument)) probe->conflicts |= PSY_FAR;
}

static void psy_note_read(psy_probe *probe, int argument, int i, int j) {
  if (!(probe->flags & PSY_TESTING) || !psy_watches(probe, argument)) return;
  const long x = (long)i - probe->west, y = (long)j - probe->south;
  if (x < 0 || x >= probe->width || y < 0 || y >= probe->height) return;
  const int di = x - probe->i, dj = y - probe->j;
  if ((di == 0 && dj == 0) || !psy_writers(probe)[y * probe->width + x]) return;
  probe->conflicts |= di < -2 || di > 2 || dj < -2 || dj > 2 ? PSY_FAR : 1 << (5 * dj + di + 12);
}

PSY_INLINE void psy_end_probe(const psy_probe *probe) {
  const long place = (long)probe->j * probe->width + probe->i;
  if (!(probe->flags & PSY_TESTING)) {
    psy_writers(probe)[place] = probe->writes_field;
    if (place == 0) probe->marks[0] = probe->marks[1] = 0;
  } else if (probe->flags & PSY_DETAILED) {
    probe->marks[2 + place] = probe->conflicts;
  } else if (probe->conflicts & ~PSY_WRITES) {
    probe->marks[0] = 1;
  }
}

#define PSY_BEGIN_PROBE \
  psy_probe probe; \
  probe.marks = points, probe.flags = point_count, probe.conflicts = probe.writes_field = 0; \
  probe.west = window_i1, probe.width = window_i2 - window_i1 + 1; \
  probe.south = window_j1, probe.height = window_j2 - window_j1 + 1; \
  probe.i = PSY_WORK_SLOT % probe.width, probe.j = PSY_WORK_SLOT / probe.width; \
  if (probe.j >= probe.height) return; \
  const int i = window_i1 + probe.i, j = window_j1 + probe.j; \
  const bool probe_by_value = point_count & PSY_BY_VALUE;
#define PSY_MASK(g, i, j, nx, ny) ((i) >= 1 && (i) <= nx && (j) >= 1 && (j) <= ny ? PSY_GRID(g, i, j) : 0)
#undef PSY_RUNS
#define PSY_RUNS(box) PSY_IN(box, i, j)
#endif
