/* Hartigan and Wong's k-means (Applied Statistics 28, 1979), making the same transfers in the same
 * order as stats::kmeans. That routine strides across a column-major matrix; here each point is
 * contiguous and distances are vector operations. The lanes are summed in a fixed order, so the
 * result does not depend on the CPU's vector width. */

#include <R.h>
#include <stdint.h>
#include <string.h>

enum { LANES = 8, QUICK_PASSES = 50 };
typedef double Lanes __attribute__((vector_size(LANES * sizeof(double))));

typedef struct {
  Lanes *centre;
  int size;
  double leave, join; /* times a squared distance: what leaving saves and joining costs */
  int changed_at;     /* step of the last change, counted within the current stage */
  int live_until;     /* points before this one have not seen the last change */
  int quick_changed;
} Cluster;

typedef struct {
  Lanes *position;
  Cluster *home, *runner_up;
  double saving;
} Point;

typedef struct {
  int n, k, width;
  int settled; /* optimal-transfer steps since any point moved */
  Point *points;
  Cluster *clusters;
} State;

static inline double distance(const State *s, const Point *p, const Cluster *c) {
  Lanes sum = {0};
  for (int j = 0; j < s->width; j++) {
    Lanes gap = p->position[j] - c->centre[j];
    sum += gap * gap;
  }
  return ((sum[0] + sum[4]) + (sum[2] + sum[6])) + ((sum[1] + sum[5]) + (sum[3] + sum[7]));
}

static inline void resize(Cluster *c, int size) {
  c->size = size;
  c->leave = size / (size - 1.0);
  c->join = size / (size + 1.0);
}

static inline void transfer(State *s, Point *p, Cluster *to) {
  Cluster *from = p->home;
  double losing = from->size, gaining = to->size;
  for (int j = 0; j < s->width; j++) {
    from->centre[j] = (from->centre[j] * losing - p->position[j]) / (losing - 1);
    to->centre[j] = (to->centre[j] * gaining + p->position[j]) / (gaining + 1);
  }
  resize(from, from->size - 1);
  resize(to, to->size + 1);
  p->home = to;
  p->runner_up = from;
  s->settled = 0;
}

static void set_centres_to_means(State *s) {
  for (Cluster *c = s->clusters; c < s->clusters + s->k; c++) {
    memset(c->centre, 0, s->width * sizeof(Lanes));
    c->size = 0;
  }
  for (Point *p = s->points; p < s->points + s->n; p++) {
    p->home->size++;
    for (int j = 0; j < s->width; j++) p->home->centre[j] += p->position[j];
  }
  for (Cluster *c = s->clusters; c < s->clusters + s->k; c++) {
    if (c->size == 0) error("k-means started with an empty cluster");
    for (int j = 0; j < s->width; j++) c->centre[j] /= (double)c->size;
    resize(c, c->size);
  }
}

static void start_from(State *s, const int *rows) {
  for (int l = 0; l < s->k; l++) {
    Cluster *c = s->clusters + l;
    memcpy(c->centre, s->points[rows[l] - 1].position, s->width * sizeof(Lanes));
    c->changed_at = -1;
    c->quick_changed = 1;
  }
  for (Point *p = s->points; p < s->points + s->n; p++) {
    double nearest = R_PosInf, second = R_PosInf;
    for (Cluster *c = s->clusters; c < s->clusters + s->k; c++) {
      double d = distance(s, p, c);
      if (d < nearest) {
        second = nearest, p->runner_up = p->home;
        nearest = d, p->home = c;
      } else if (d < second) {
        second = d, p->runner_up = c;
      }
    }
  }
  set_centres_to_means(s);
  s->settled = 0;
}

/* One pass that offers each point to every cluster that might now want it. */
static void optimal_transfers(State *s) {
  Cluster *end = s->clusters + s->k;
  for (Cluster *c = s->clusters; c < end; c++)
    if (c->quick_changed) c->live_until = s->n + 1;
  for (int i = 1; i <= s->n && s->settled < s->n; i++) {
    Point *p = s->points + i - 1;
    Cluster *home = p->home, *best = p->runner_up;
    s->settled++;
    if (home->size == 1) continue;
    if (home->changed_at != 0) p->saving = distance(s, p, home) * home->leave;
    double cost = distance(s, p, best) * best->join;
    for (Cluster *c = s->clusters; c < end; c++) {
      if (c == home || c == p->runner_up || (i >= home->live_until && i >= c->live_until)) continue;
      double offer = distance(s, p, c) * c->join;
      if (offer < cost) cost = offer, best = c;
    }
    p->runner_up = best;
    if (cost < p->saving) {
      home->live_until = best->live_until = s->n + i;
      home->changed_at = best->changed_at = i;
      transfer(s, p, best);
    }
  }
  for (Cluster *c = s->clusters; c < end; c++) c->quick_changed = 0, c->live_until -= s->n;
}

/* Offers each point to its runner-up until none moves. Returns 0 at stats::kmeans' step limit,
 * which ends the cycles that rounding causes among nearly equal points. */
static int quick_transfers(State *s) {
  Point *p = s->points;
  for (int step = 1, unmoved = 0; unmoved < s->n; step++) {
    if (step >= QUICK_PASSES * s->n) return 0;
    Cluster *home = p->home, *other = p->runner_up;
    unmoved++;
    if (home->size > 1) {
      if (step <= home->changed_at) p->saving = distance(s, p, home) * home->leave;
      if ((step < home->changed_at || step < other->changed_at) &&
          distance(s, p, other) * other->join < p->saving) {
        unmoved = 0;
        home->quick_changed = other->quick_changed = 1;
        home->changed_at = other->changed_at = step + s->n;
        transfer(s, p, other);
      }
    }
    if (++p == s->points + s->n) p = s->points;
  }
  return 1;
}

/* Returns the within-cluster sum of squares. */
static double converge(State *s) {
  for (;;) {
    optimal_transfers(s);
    if (s->settled == s->n || !quick_transfers(s) || s->k == 2) break;
    for (int l = 0; l < s->k; l++) s->clusters[l].changed_at = 0;
  }
  set_centres_to_means(s);
  double total = 0;
  for (Point *p = s->points; p < s->points + s->n; p++) total += distance(s, p, p->home);
  return total;
}

/* `x` is dimensions x n. `starts` is k x n_starts and holds points' numbers, counted from 1. */
void best_of_starts(const double *x, const int *dimensions, const int *n, const int *starts,
                    const int *k, const int *n_starts, int *labels) {
  State s = {.n = *n, .k = *k, .width = (*dimensions + LANES - 1) / LANES};
  s.points = (Point *)S_alloc(s.n, sizeof(Point));
  s.clusters = (Cluster *)S_alloc(s.k, sizeof(Cluster));
  uintptr_t memory = (uintptr_t)S_alloc((long)(s.n + s.k) * s.width + 1, sizeof(Lanes));
  Lanes *row = (Lanes *)(memory + -memory % sizeof(Lanes));
  for (int i = 0; i < s.n; i++, row += s.width)
    s.points[i].position = memcpy(row, x + (size_t)i * *dimensions, *dimensions * sizeof(double));
  for (int l = 0; l < s.k; l++, row += s.width) s.clusters[l].centre = row;

  double lowest = R_PosInf;
  for (int start = 0; start < *n_starts; start++) {
    start_from(&s, starts + start * s.k);
    double total = converge(&s);
    if (total >= lowest) continue;
    lowest = total;
    for (int i = 0; i < s.n; i++) labels[i] = (int)(s.points[i].home - s.clusters) + 1;
  }
}
