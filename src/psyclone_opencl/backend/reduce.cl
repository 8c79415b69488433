/* Reductions, in an order that is the same on every device and for every work-group shape.
 * The window is cut into tiles. Each column of a tile, a lane, is taken from south to north; the
 * lanes are merged in a binary tree; and the result goes to element 1 + tile of `points`. Further
 * launches merge `point_count` elements, from element `window_i1` on, into fewer from `window_i2` on.
 * psyocl_reductions.f90 has these sizes too. */
#define PSY_LANES 128
#define PSY_TILE_ROWS 4
#define PSY_MERGED (8 * PSY_LANES)
#define PSY_FOR_LANES(count) for (int lane = get_local_id(0); lane < (count); lane += get_local_size(0))
#define PSY_ANY_POINT PSY_POINT(PSY_IN(inside, i, j))

#ifdef PSY_WHOLE_ROWS
/* One work-item does the whole tile, a row at a time, so that its loop over lanes is vectorised. */
#define PSY_SYNCHRONISE
#define PSY_LANE_SPACE
/* Meanwhile each of the totals has an array of its own, with eight bytes for each lane. */
#define PSY_EACH_WORD(Totals) _Pragma("unroll") for (int word = 0; word < (int)sizeof(Totals) / 8; ++word)
#define PSY_IN_LANE(Totals, action) { \
  union { Totals all; long words[sizeof(Totals) / 8]; } held; \
  PSY_EACH_WORD(Totals) held.words[word] = columns[word][lane]; \
  Totals totals = held.all; action; held.all = totals; \
  PSY_EACH_WORD(Totals) columns[word][lane] = held.words[word]; }
#define PSY_TILE(Totals) \
  const int width = min(PSY_LANES, window_i2 - west + 1); \
  long columns[sizeof(Totals) / 8][PSY_LANES] = {{0}}; \
  for (int lane = 0; lane < PSY_LANES; ++lane) PSY_IN_LANE(Totals, totals = start) \
  for (int j = south; j <= north; ++j) { \
    int from = max(inside_i1 - west, 0), to = min(inside_i2 - west + 1, width); \
    if (j < inside_j1 || j > inside_j2 || from > to) from = to = 0; \
    PSY_VECTORISE for (int lane = from; lane < to; ++lane) \
      PSY_IN_LANE(Totals, const int i = west + lane; PSY_POINT(true)) \
    for (int k = 0; k < width - (to - from); ++k) { \
      const int lane = k < from ? k : k + to - from, i = west + lane; \
      PSY_IN_LANE(Totals, PSY_POINT(false)) } } \
  for (int lane = 0; lane < PSY_LANES; ++lane) PSY_IN_LANE(Totals, lanes[lane] = totals)
#else
#define PSY_SYNCHRONISE barrier(CLK_LOCAL_MEM_FENCE);
#define PSY_LANE_SPACE __local
/* Unrolling helps a short kernel to keep loads in flight, and costs a long one registers. */
#if PSY_ROWS == 1
#define PSY_UNROLL_TILE _Pragma("unroll 1")
#elif PSY_ROWS == 2
#define PSY_UNROLL_TILE _Pragma("unroll 2")
#else
#define PSY_UNROLL_TILE _Pragma("unroll")
#endif
#define PSY_TILE(Totals) PSY_FOR_LANES(PSY_LANES) { \
  const int i = west + lane; \
  Totals totals = start; \
  if (PSY_IN(inside, i, south) && south + PSY_TILE_ROWS - 1 <= inside_j2) { \
    PSY_SERIAL PSY_UNROLL_TILE \
    for (int k = 0; k < PSY_TILE_ROWS; ++k) PSY_MARCH(south, k) \
  } else if (i <= window_i2) { \
    PSY_SERIAL _Pragma("unroll 1") for (int j = south; j <= north; ++j) PSY_ANY_POINT; } \
  lanes[lane] = totals; }
#endif

/* A merge takes as long as its loads do one after another, so a lane loads several partial totals at once. */
#define PSY_AT_ONCE(Totals) (sizeof(Totals) <= 48 ? 4 : 1)
#define PSY_EACH_OTHER(Totals) _Pragma("unroll") for (int n = 0; n < PSY_AT_ONCE(Totals); ++n)
/* Each barrier keeps a group from loading, so two levels of the tree are done between one and the next. */
#define PSY_MERGE_LANES(Totals, merge, result) \
  for (int step = PSY_LANES / 4; step > 1; step /= 4) { \
    PSY_SYNCHRONISE \
    PSY_FOR_LANES(step) { \
      Totals even = lanes[lane], odd = lanes[lane + step]; \
      merge(&even, lanes[lane + 2 * step]); merge(&odd, lanes[lane + 3 * step]); merge(&even, odd); \
      lanes[lane] = even; } } \
  PSY_SYNCHRONISE \
  if (get_local_id(0) == 0) { Totals totals = lanes[0]; merge(&totals, lanes[1]); result = totals; } \
  PSY_SYNCHRONISE

#define PSY_REDUCE(Totals, merge) \
  PSY_LANE_SPACE Totals lanes[PSY_LANES]; \
  __global Totals *partials = (__global Totals *)points; \
  const int across = (window_i2 - window_i1) / PSY_LANES + 1; \
  const int tiles = point_count ? (point_count - 1) / PSY_MERGED + 1 \
                                : across * ((window_j2 - window_j1) / PSY_TILE_ROWS + 1); \
  for (int tile = get_group_id(1); tile < tiles; tile += get_num_groups(1)) { \
    if (point_count) { \
      PSY_FOR_LANES(PSY_LANES) { \
        Totals totals = start; \
        const int end = min(point_count, (tile + 1) * PSY_MERGED); \
        PSY_SERIAL _Pragma("unroll 1") \
        for (int k = tile * PSY_MERGED + lane; k < end; k += PSY_AT_ONCE(Totals) * PSY_LANES) { \
          Totals others[PSY_AT_ONCE(Totals)]; \
          PSY_EACH_OTHER(Totals) others[n] = k + n * PSY_LANES < end ? partials[window_i1 + k + n * PSY_LANES] : start; \
          PSY_EACH_OTHER(Totals) merge(&totals, others[n]); } \
        lanes[lane] = totals; } \
    } else { \
      const int west = window_i1 + tile % across * PSY_LANES, south = window_j1 + tile / across * PSY_TILE_ROWS; \
      const int north = min(south + PSY_TILE_ROWS - 1, window_j2); \
      PSY_TILE(Totals) } \
    PSY_MERGE_LANES(Totals, merge, partials[(point_count ? window_i2 : 1) + tile]) }
