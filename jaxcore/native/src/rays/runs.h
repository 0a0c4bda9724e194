// Cuts a job's rays into runs for the CPU: single rays without SIMD, and otherwise bundles.
#pragma once


#include "call.h"

#if defined(__AVX2__)
#include "rays/march.h"
#else
#include "rays/bundle.h"
#include "rays/single.h"
#endif

namespace voxjax {

constexpr int64_t kTaskRays = 4 * kBundleRays;

#if defined(__AVX2__)

template <typename Rays>
void cast_in_runs(const Rays& job, int64_t first, int64_t end) {
  const Grid grid = job.grid();
  for (int64_t done = 0; first + done < end; done += kBundleRays) {
    const int count = std::min<int64_t>(kBundleRays, end - first - done);
    job.cast(grid, March::of_this_thread(), {first + done, count});
  }
}

#else

template <typename Rays>
VOXJAX_FLATTEN void cast_in_runs(const Rays& job, int64_t first, int64_t end) {
  const Grid grid = job.grid();
  for (; first < end; ++first) job.cast(grid, SingleTracer<>(), {first, 1});
}

#endif

// Runs a kernel that casts each of a job's rays on its own, in all worlds and on all threads.
template <typename Given, typename Rays>
void cast_all(const Call& call) {
  const Rays first_job(Given::of(call));
  call.for_each_run(first_job.rays(), kTaskRays,
                    [&](int64_t world, int64_t first, int64_t end) {
                      const Rays job(Given::of(call, world));
                      cast_in_runs(job, first, end);
                    });
}

}  // namespace voxjax
