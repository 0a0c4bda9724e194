// Cuts a job's rays into runs for the CPU: single rays without SIMD, and otherwise bundles, which
// get a head start if they make a picture.
#pragma once

#include <numeric>

#include "call.h"

#if defined(__AVX2__)
#include "rays/scouts.h"
#else
#include "rays/bundle.h"
#include "rays/single.h"
#endif

namespace voxjax {

constexpr int64_t kTaskRays = 4 * kBundleRays;
constexpr int64_t kMostColumns = 1 << 14;

#if defined(__AVX2__)

// Returns the length of the rows if a job's rays look like a fine picture, and otherwise 0. A wrong
// guess costs only time.
template <typename Rays>
int64_t picture_width(const Rays& job) {
  const int64_t rays = job.rays();
  int64_t columns = job.columns();
  constexpr float kWidestTile = 0.08f;  // in radians
  if (rays < kBundleRays || !job.have_one_origin(0, kTileSide + 1)) return 0;
  Floats corner = job.direction(0);
  for (Float& part : corner) part = lane_of(part, 0);
  const auto squared_gaps = [&](int64_t first) {
    Floats gap = job.direction(first);
    for (int axis = 0; axis < 3; ++axis) gap[axis] -= corner[axis];
    return dot(gap, gap);
  };
  const float widest = kWidestTile * kWidestTile * first_lane(dot(corner, corner));
  if (!(first_lane(squared_gaps(kTileSide)) < widest)) return 0;
  if (columns) return columns <= kMostColumns ? columns : 0;
  // The second row begins with the ray that comes back nearest to the first.
  float nearest_gap = widest;
  for (int64_t first = 2 * kTileSide; first < std::min(rays / 2, kMostColumns); first += kLanes) {
    const Float gaps = squared_gaps(first), smallest = least(gaps);
    if (!(first_lane(smallest) < nearest_gap)) continue;
    nearest_gap = first_lane(smallest), columns = first + lowest_lane(gaps == smallest);
  }
  return columns;
}

// Returns how many rays make a task: whole vectors, and whole rows of tiles in a picture.
inline int64_t task_rays(int64_t columns) {
  const int64_t band = std::lcm(kTileSide * columns, kLanes);
  return columns ? (kTaskRays + band - 1) / band * band : kTaskRays;
}

template <typename Rays>
const float* head_starts_of(const Rays& job, int64_t first, int64_t end, int64_t columns) {
  if (!columns || !job.have_one_origin(first, end)) return nullptr;
  return Scouts::of_this_thread().survey(job, job.grid(), first, end - first, columns);
}

template <typename Rays>
void cast_in_runs(const Rays& job, int64_t first, int64_t end, const float* head_starts = nullptr) {
  const Grid grid = job.grid();
  for (int64_t done = 0; first + done < end; done += kBundleRays) {
    const int count = std::min<int64_t>(kBundleRays, end - first - done);
    job.cast(grid, March::of_this_thread(),
             {first + done, count, head_starts ? head_starts + done : nullptr});
  }
}

#else

template <typename Rays>
int64_t picture_width(const Rays&) {
  return 0;
}

inline int64_t task_rays(int64_t) { return kTaskRays; }

template <typename Rays>
const float* head_starts_of(const Rays&, int64_t, int64_t, int64_t) {
  return nullptr;
}

template <typename Rays>
VOXJAX_FLATTEN void cast_in_runs(const Rays& job, int64_t first, int64_t end,
                                 const float* = nullptr) {
  const Grid grid = job.grid();
  for (; first < end; ++first) job.cast(grid, SingleTracer<>(), {first, 1});
}

#endif

// Runs a kernel that casts each of a job's rays on its own, in all worlds and on all threads.
template <typename Given, typename Rays>
void cast_all(const Call& call) {
  const Rays first_job(Given::of(call));
  const int64_t columns = picture_width(first_job);
  call.for_each_run(first_job.rays(), task_rays(columns),
                    [&](int64_t world, int64_t first, int64_t end) {
                      const Rays job(Given::of(call, world));
                      cast_in_runs(job, first, end, head_starts_of(job, first, end, columns));
                    });
}

}  // namespace voxjax
