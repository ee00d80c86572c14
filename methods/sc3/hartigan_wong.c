/* Hartigan and Wong's k-means (Applied Statistics 28, 1979), making the same transfers in the same
 * order as stats::kmeans. It asks for far more distances than it makes transfers. So each cluster
 * keeps the inner product of its points' sum with every point: a distance is then two operations,
 * and a transfer adds one row of the points' inner products. */

#include <R.h>
#include <R_ext/BLAS.h>
#include <Rinternals.h>
#include <stdint.h>
#include <string.h>

enum { QUICK_PASSES = 50, LINE_BYTES = 64, LINE = LINE_BYTES / sizeof(double) };
/* A smaller gain, as a share of the mean squared length, is rounding among equal points. */
static const double SMALLEST_GAIN = 1e-12;

typedef struct {
  double *along; /* the sum of its points, times each point */
  double square; /* that sum times itself */
  double slope, offset;
  double leave, join; /* times a squared distance: what leaving saves and joining costs */
  int size;
  int changed_at; /* step of the last change, counted within the current stage */
  int live_until; /* points before this one have not seen the last change */
  int quick_changed;
} Cluster;

typedef struct {
  Cluster *home, *runner_up;
  double square, saving;
} Point;

typedef struct {
  int n, k, dimensions, stride;
  int settled; /* optimal-transfer steps since any point moved */
  double smallest_gain;
  const double *x, *products;
  double *sums;
  Point *points;
  Cluster *clusters;
} State;

static inline double distance(const State *s, int i, const Cluster *c) {
  return s->points[i].square + c->slope * c->along[i] + c->offset;
}

static inline double saving(const State *s, int i) {
  const Cluster *home = s->points[i].home;
  return distance(s, i, home) * home->leave - s->smallest_gain;
}

static inline void resize(Cluster *c, int size) {
  c->size = size;
  c->slope = -2.0 / size;
  c->offset = c->square / size / size;
  c->leave = size / (size - 1.0);
  c->join = size / (size + 1.0);
}

static void move_row(double *restrict from, double *restrict to, const double *row, int n) {
  for (int i = 0; i < n; i++) from[i] -= row[i], to[i] += row[i];
}

static void transfer(State *s, int i, Cluster *to) {
  Point *p = s->points + i;
  Cluster *from = p->home;
  from->square += p->square - 2 * from->along[i];
  to->square += p->square + 2 * to->along[i];
  move_row(from->along, to->along, s->products + (size_t)i * s->n, s->n);
  resize(from, from->size - 1);
  resize(to, to->size + 1);
  p->home = to;
  p->runner_up = from;
  s->settled = 0;
}

/* Each sum times all points comes from the coordinates, which are fewer than the products. */
static void sum_clusters(State *s) {
  int d = s->dimensions;
  double one = 1, zero = 0;
  memset(s->sums, 0, s->k * d * sizeof(double));
  for (int i = 0; i < s->n; i++) {
    double *sum = s->sums + (s->points[i].home - s->clusters) * d;
    for (int j = 0; j < d; j++) sum[j] += s->x[(size_t)i * d + j];
    s->points[i].home->size++;
  }
  F77_CALL(dgemm)("T", "N", &s->n, &s->k, &d, &one, s->x, &d, s->sums, &d, &zero,
                  s->clusters[0].along, &s->stride FCONE FCONE);
  for (int l = 0; l < s->k; l++) {
    for (int j = l * d; j < (l + 1) * d; j++) s->clusters[l].square += s->sums[j] * s->sums[j];
    resize(s->clusters + l, s->clusters[l].size);
  }
}

static void start_from(State *s, const int *rows) {
  for (Cluster *c = s->clusters; c < s->clusters + s->k; c++)
    *c = (Cluster){.along = c->along, .changed_at = -1, .quick_changed = 1};
  for (int i = 0; i < s->n; i++) {
    double nearest = R_PosInf, second = R_PosInf;
    int home = 0, runner_up = 0;
    for (int l = 0; l < s->k; l++) {
      int row = rows[l] - 1;
      double d = s->points[row].square - 2 * s->products[(size_t)row * s->n + i];
      /* Rounding must not take a cluster's first point from it. */
      if (row == i) d = R_NegInf;
      runner_up = d < nearest ? home : d < second ? l : runner_up;
      second = d < nearest ? nearest : d < second ? d : second;
      home = d < nearest ? l : home;
      nearest = d < nearest ? d : nearest;
    }
    s->points[i].home = s->clusters + home;
    s->points[i].runner_up = s->clusters + runner_up;
  }
  sum_clusters(s);
  s->settled = 0;
}

/* One pass that offers each point to every cluster that might now want it. */
static void optimal_transfers(State *s) {
  Cluster *end = s->clusters + s->k;
  for (Cluster *c = s->clusters; c < end; c++)
    if (c->quick_changed) c->live_until = s->n + 1;
  for (int i = 0, step = 1; i < s->n && s->settled < s->n; i++, step++) {
    Point *p = s->points + i;
    Cluster *home = p->home, *best = p->runner_up;
    s->settled++;
    if (home->size == 1) continue;
    if (home->changed_at != 0) p->saving = saving(s, i);
    double cost = distance(s, i, best) * best->join;
    /* Most points have no better offer, and counting them takes no branch. */
    int better = 0;
    for (Cluster *c = s->clusters; c < end; c++)
      better += (distance(s, i, c) * c->join < cost) & (c != home);
    for (Cluster *c = s->clusters; better && c < end; c++) {
      if (c == home || (step >= home->live_until && step >= c->live_until)) continue;
      double offer = distance(s, i, c) * c->join;
      if (offer < cost) cost = offer, best = c;
    }
    p->runner_up = best;
    if (cost < p->saving) {
      home->live_until = best->live_until = s->n + step;
      home->changed_at = best->changed_at = step;
      transfer(s, i, best);
    }
  }
  for (Cluster *c = s->clusters; c < end; c++) c->quick_changed = 0, c->live_until -= s->n;
}

/* Offers each point to its runner-up until none moves. Returns 0 at stats::kmeans' step limit. */
static int quick_transfers(State *s) {
  for (int i = 0, step = 1, unmoved = 0; unmoved < s->n; step++) {
    if (step >= QUICK_PASSES * s->n) return 0;
    Point *p = s->points + i;
    Cluster *home = p->home, *other = p->runner_up;
    unmoved++;
    /* The original skips clusters that have not changed. Asking anyway is faster, and no move. */
    p->saving = saving(s, i);
    if (distance(s, i, other) * other->join < p->saving && home->size > 1 &&
        (step < home->changed_at || step < other->changed_at)) {
      unmoved = 0;
      home->quick_changed = other->quick_changed = 1;
      home->changed_at = other->changed_at = step + s->n;
      transfer(s, i, other);
    }
    if (++i == s->n) i = 0;
  }
  return 1;
}

/* Returns the sum of squares between the clusters, which rises as that within them falls. */
static double converge(State *s) {
  for (;;) {
    optimal_transfers(s);
    if (s->settled == s->n || !quick_transfers(s) || s->k == 2) break;
    for (int l = 0; l < s->k; l++) s->clusters[l].changed_at = 0;
  }
  double between = 0;
  for (int l = 0; l < s->k; l++) between += s->clusters[l].square / s->clusters[l].size;
  return between;
}

/* `x` is dimensions x n and centred. Each column of `starts` holds k rows, counted from 1. */
SEXP best_of_starts(SEXP x, SEXP products, SEXP starts) {
  State s = {.n = ncols(x), .k = nrows(starts), .dimensions = nrows(x)};
  s.x = REAL(x), s.products = REAL(products);
  s.sums = (double *)S_alloc(s.k * s.dimensions, sizeof(double));
  s.points = (Point *)S_alloc(s.n, sizeof(Point));
  s.clusters = (Cluster *)S_alloc(s.k, sizeof(Cluster));
  s.stride = (s.n + LINE - 1) / LINE * LINE;
  uintptr_t memory = (uintptr_t)S_alloc((long)s.k * s.stride + LINE, sizeof(double));
  double *rows = (double *)(memory + -memory % LINE_BYTES);
  for (int l = 0; l < s.k; l++) s.clusters[l].along = rows + (size_t)l * s.stride;
  for (int i = 0; i < s.n; i++) {
    s.points[i].square = s.products[(size_t)i * s.n + i];
    s.smallest_gain += SMALLEST_GAIN * s.points[i].square / s.n;
  }

  SEXP labels = PROTECT(allocVector(INTSXP, s.n));
  double highest = R_NegInf;
  for (int start = 0; start < ncols(starts); start++) {
    start_from(&s, INTEGER(starts) + start * s.k);
    double between = converge(&s);
    if (between <= highest) continue;
    highest = between;
    for (int i = 0; i < s.n; i++) INTEGER(labels)[i] = (int)(s.points[i].home - s.clusters) + 1;
  }
  UNPROTECT(1);
  return labels;
}
