// One thread's share of a job on the CPU: in bundles where there are lanes, else ray by ray.
#pragma once

#include <vector>

#if defined(__AVX2__)
#include "rays/march.h"
#else
#include "rays/single.h"
#endif

namespace voxjax {

#if defined(__AVX2__)

class Caster {
 public:
  Caster(const Job& job, const std::vector<Island>& islands)
      : job_(job), grid_(job.grid()), islands_(islands), march_(grid_, job.options()) {}

  // Casts the rays from `first`, which starts a bundle, up to `end`.
  void cast(int64_t first, int64_t end) {
    for (; first < end; first += kBundleRays) cast_bundle(first);
  }

 private:
  void cast_bundle(int64_t first) {
    const int count = std::min<int64_t>(kBundleRays, job_.rays() - first);
    const int vectors = (count + kLanes - 1) / kLanes;
    for (int vector = 0; vector < vectors; ++vector) start(vector, first + vector * kLanes);
    for (const Island& island : islands_) march_.run(island, rays_, vectors, endings_);
    for (int vector = 0; vector < vectors; ++vector) finish(vector, first + vector * kLanes);
  }

  __attribute__((flatten)) void start(int vector, int64_t first) {
    rays_[vector] = job_.start(first);
    endings_[vector] = Ending{};
  }

  __attribute__((flatten)) void finish(int vector, int64_t first) {
    job_.finish(first, grid_, rays_[vector], endings_[vector]);
  }

  const Job& job_;
  const Grid grid_;
  const std::vector<Island>& islands_;
  Ray rays_[kBundleVectors];
  Endings endings_;
  March march_;
};

#else

class Caster {
 public:
  Caster(const Job& job, const std::vector<Island>&) : job_(job) {}

  __attribute__((flatten)) void cast(int64_t first, int64_t end) {
    const Grid grid = job_.grid();
    for (; first < end; ++first) cast_ray(job_, grid, first);
  }

 private:
  const Job& job_;
};

#endif

}  // namespace voxjax
