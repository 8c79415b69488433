/* Build options select a form of the kernels below. With none, each is right on any grid.
 *   PSY_ONLY=n      compile only kernel n
 *   PSY_DISTINCT    no written field is passed twice
 *   PSY_SMALL       offsets fit in an int
 *   PSY_FULL_GRIDS  every grid array is stored whole
 *   PSY_FIXED       FIX_1, FIX_2, ... are the bits of the extents, bounds and grid forms
 *   PSY_ROWS=n      a work-item does n points of a column
 *   PSY_WHOLE_ROWS  a work-item does a band of rows, in loops that a CPU can vectorise
 *   PSY_EAGER       all loads are issued before the first branch (NVIDIA)
 *   PSY_LIST        a work-item does one point of a list
 *   PSY_FIND        build that list
 *   PSY_PROBE       find out whether a point reads what another writes
 *   PSY_ORDERED     a work-item does `window_i2` points of a list in turn, from point `window_i1` on
 *   PSY_LLVMPIPE    allow for that driver's faults; the kernel has a further argument
 *   PSY_ASK_VECTORS the driver vectorises only the loops that ask for it
 * Indices have their Fortran values, from 1. */
#pragma OPENCL FP_CONTRACT OFF

/* A compiler cannot vectorise a loop whose 32-bit offsets might wrap round. */
#if defined(PSY_SMALL) && !defined(PSY_WHOLE_ROWS)
typedef int psy_offset;
#else
typedef long psy_offset;
#endif
#ifdef PSY_DISTINCT
#define PSY_RESTRICT restrict
#else
#define PSY_RESTRICT
#endif
#ifndef PSY_ROWS
#define PSY_ROWS 1
#endif
#if PSY_ROWS > 4
#define PSY_UNROLL_ROWS _Pragma("unroll 1")
#else
#define PSY_UNROLL_ROWS _Pragma("unroll")
#endif
#define PSY_INLINE static inline __attribute__((always_inline))

#define PSY_SERIAL _Pragma("clang loop vectorize(disable)")
#ifdef PSY_ASK_VECTORS
#define PSY_VECTORISE _Pragma("clang loop vectorize(enable)")
/* That happens before PoCL's library is linked in, so a call of it would keep a loop scalar. The
 * compiler's own versions of these functions are as exact. PoCL's header renames each f to _cl_f. */
#define PSY_OWN(T, name, suffix, parameters, arguments) \
  PSY_INLINE __attribute__((overloadable)) T psy_own_##name parameters { return __builtin_##name##suffix arguments; }
#define PSY_OWN_FUNCTIONS(T, f) \
  PSY_OWN(T, sqrt, f, (T x), (x)) PSY_OWN(T, fabs, f, (T x), (x)) PSY_OWN(T, trunc, f, (T x), (x)) \
  PSY_OWN(T, fmin, f, (T x, T y), (x, y)) PSY_OWN(T, fmax, f, (T x, T y), (x, y)) \
  PSY_OWN(T, copysign, f, (T x, T y), (x, y)) PSY_OWN(T, fma, f, (T x, T y, T z), (x, y, z))
/* In both precisions, without naming a type that a file in single precision must not need. */
PSY_OWN_FUNCTIONS(float, f)
PSY_OWN_FUNCTIONS(__typeof__(__builtin_inf()), )
#define _cl_sqrt psy_own_sqrt
#define _cl_fabs psy_own_fabs
#define _cl_trunc psy_own_trunc
#define _cl_fmin psy_own_fmin
#define _cl_fmax psy_own_fmax
#define _cl_copysign psy_own_copysign
#define _cl_fma psy_own_fma
#define _cl_isnan __builtin_isnan
#else
#define PSY_VECTORISE
#endif
#ifdef PSY_LLVMPIPE
/* Mesa 22.3 gets the upper half wrong when it compares an int that a cast has made long. */
PSY_INLINE long psy_long(int x) { return upsample(x >> 31, (uint)x); }
/* Once llvmpipe has counted 65,535 iterations in a work-item, every loop ends after its first. */
#define PSY_LOOPS_CUT , volatile __global int *loops_cut
#define PSY_CHECK_LOOPS { int done = 0; while (done + *loops_cut < 3) ++done; if (done < 3) *loops_cut = 1; }
#else
#define psy_long(x) ((long)(x))
#define PSY_LOOPS_CUT
#define PSY_CHECK_LOOPS
#endif

#define PSY_AT(i, j, pitch) (((psy_offset)(j) - 1) * (pitch) + ((i) - 1))
#define PSY_IN(box, i, j) ((i) >= box##_i1 && (i) <= box##_i2 && (j) >= box##_j1 && (j) <= box##_j2)
/* Interior points are `inside`. A stage whose box holds no others drops out of the code for the
 * edges, once the bounds are fixed. */
#define PSY_HAS_EDGE(box) !(PSY_IN(inside, box##_i1, box##_j1) && PSY_IN(inside, box##_i2, box##_j2))
#define PSY_RUNS(box) (inside || (box##_has_edge && PSY_IN(box, i, j)))
/* A grid array is stored without the axes that it is constant along. If it is uniform, `value`
 * is its value; otherwise a `value` other than 0 says that it is a mask stored in bytes. */
#define PSY_UNIFORM(g) ((g##_stride_i | g##_stride_j) == 0)
#define PSY_STRIDED(g, i, j) (((psy_offset)(j) - 1) * g##_stride_j + ((i) - 1) * g##_stride_i)
#ifdef PSY_FULL_GRIDS
#define PSY_GRID(g, i, j) g[PSY_AT(i, j, g##_stride_j)]
#else
#define PSY_GRID(g, i, j) (PSY_UNIFORM(g) ? g##_value \
  : g##_value != 0 ? ((__global const char *)g)[PSY_STRIDED(g, i, j)] : g[PSY_STRIDED(g, i, j)])
#endif

/* Optimised kernels load their inputs first. Where the point is `inside`, every call runs and
 * every input exists; elsewhere a load ahead of its own test must not leave the array. */
#define PSY_EXISTS(di, dj) (inside || (i + (di) >= 1 && i + (di) <= nx && j + (dj) >= 1 && j + (dj) <= ny))
#define PSY_LOAD(f, di, dj) (PSY_EXISTS(di, dj) ? f[PSY_AT(i + (di), j + (dj), nx)] : 0)
#define PSY_LOAD_GRID(g, di, dj) (PSY_EXISTS(di, dj) ? PSY_GRID(g, i + (di), j + (dj)) : 0)
#ifdef PSY_EAGER
#define PSY_USE_NOW(constraint, value) if (inside) __asm__ volatile("" : : #constraint(value))
#else
#define PSY_USE_NOW(constraint, value)
#endif
/* What differs between a CPU's vectorised loops and a GPU's code for one point. */
#ifdef PSY_WHOLE_ROWS
#define PSY_IN_VECTOR_LOOP inside
#define PSY_ONCE(before, in_place) before
#define PSY_WORK(w, k) w[PSY_WORK_SLOT * w##_length + (k)]
#else
#define PSY_IN_VECTOR_LOOP false
#define PSY_ONCE(before, in_place) in_place
/* The elements of neighbouring work-items lie side by side, so that their accesses coalesce. */
#define PSY_WORK(w, k) w[(k) * PSY_WORK_STRIDE + PSY_WORK_SLOT]
#endif
#define PSY_HERE(before, in_place) in_place
#define PSY_WORK_SLOT (get_global_id(1) * get_global_size(0) + get_global_id(0))
#define PSY_WORK_STRIDE (get_global_size(0) * get_global_size(1))
/* `trapped` is the work-item's own, and goes to element 0 after its last point. */
#define PSY_MARK_TRAP(marks, number) *trapped |= number; if (number) marks[4 + PSY_AT(i, j, marks##_pitch)] = number

/* A list holds its length, then (i, j) pairs from element 2. */
#define PSY_APPEND(active) if (active) { \
  const int place = atomic_inc(points); \
  if (place < point_count) { points[2 * place + 2] = i; points[2 * place + 3] = j; } }

/* The point k of a run of interior points up a column. A sweep carries values from one to the next. */
#define PSY_MARCH(first, k) { const int j = first + k; const bool is_marching = k > 0; PSY_POINT(true); }
#define PSY_NORTHWARDS get_global_id(1)
#define PSY_SOUTHWARDS get_global_size(1) - 1 - get_global_id(1)
/* PSY_SWEEP does PSY_POINT(inside) at this work-item's points (i, j) of the window. A row of
 * work-items starts up to 15 points early, so that it reads whole lines of memory. */
#if defined(PSY_ORDERED)
#define PSY_SWEEP(pitch, row) { \
  const int first = window_i1 + window_i2 * (int)get_global_id(0); \
  for (long k = first; k < min(first + window_i2, point_count); ++k) { \
    const int i = points[2 * k + 2], j = points[2 * k + 3]; \
    PSY_POINT(false); } }
#elif defined(PSY_LIST)
#define PSY_SWEEP(pitch, row) if (get_global_id(0) < point_count) { \
  const int i = points[2 * get_global_id(0) + 2], j = points[2 * get_global_id(0) + 3]; \
  PSY_POINT(false); }
#elif defined(PSY_WHOLE_ROWS)
#define PSY_SWEEP(pitch, row) { \
  const int band = (window_j2 - window_j1) / (int)get_global_size(1) + 1; \
  const int first = window_j1 + band * (int)(row), last = min(first + band - 1, window_j2); \
  for (int j = first; j <= last; ++j) { \
    int from = max(window_i1, inside_i1), to = min(window_i2, inside_i2); \
    if (j < inside_j1 || j > inside_j2 || from > to) { from = window_i2 + 1; to = window_i2; } \
    PSY_VECTORISE for (int i = from; i <= to; ++i) PSY_POINT(true); \
    const int edge = (window_i2 - window_i1) - (to - from); \
    for (int k = 0; k < edge; ++k) { \
      const int i = window_i1 + k < from ? window_i1 + k : window_i1 + k + (to - from + 1); \
      PSY_POINT(false); } } }
#else
#define PSY_RUN_IS_INSIDE (PSY_IN(inside, i, first) && last <= inside_j2 && last <= window_j2)
#define PSY_COLUMN if (PSY_RUN_IS_INSIDE) { \
    PSY_UNROLL_ROWS for (int k = 0; k < PSY_ROWS; ++k) PSY_MARCH(first, k) \
  } else { \
    _Pragma("unroll 1") for (int j = first; j <= min(last, window_j2); ++j) { \
      if (PSY_ROWS > 1 && PSY_IN(inside, i, j)) { PSY_POINT(true); } else { PSY_POINT(false); } } }
#define PSY_SWEEP(pitch, row) { \
  const int first = window_j1 + PSY_ROWS * (int)(row), last = first + PSY_ROWS - 1; \
  const int i = window_i1 - (int)(PSY_AT(window_i1, first, pitch) & 15) + (int)get_global_id(0); \
  if (i >= window_i1 && i <= window_i2 && first <= window_j2) { PSY_COLUMN } }
#endif
#if defined(PSY_ORDERED) || defined(PSY_LIST)
#undef PSY_HAS_EDGE
#define PSY_HAS_EDGE(box) true
#define PSY_MIRRORED i, j
#else
#define PSY_MIRRORED window_i1 + window_i2 - i, window_j1 + window_j2 - j
#endif
