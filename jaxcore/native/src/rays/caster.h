// Takes bundles of rays from their buffers, through the march, to their results.
#pragma once

#include <vector>

#include "rays/column.h"
#include "rays/march.h"
#include "rays/outcome.h"

namespace voxjax {

struct Job {
  Grid grid;
  std::vector<Island> islands;
  MarchOptions options;
  bool range_is_fraction;
  Column<3> origins, origin_cells, directions;
  Column<1> ranges;
  Column<1> statuses, distances, blocks;  // all but the first are empty if only it is wanted
  Column<3> points, cells, normals;

  Ints origin_cell(int64_t first) const { return std::bit_cast<Ints>(origin_cells.load(first)); }
};

// One thread's working memory, and the three stages that a bundle goes through.
class Caster {
 public:
  explicit Caster(const Job& job) : job_(job), march_(job.grid, job.options) {}

  // Casts the rays from `first`, which starts a bundle, up to `end`.
  void cast(int64_t first, int64_t end) {
    for (; first < end; first += kBundleRays) cast_bundle(first);
  }

 private:
  void cast_bundle(int64_t first) {
    const int count = std::min<int64_t>(kBundleRays, job_.statuses.rows() - first);
    const int vectors = (count + kLanes - 1) / kLanes;
    for (int vector = 0; vector < vectors; ++vector) start(vector, first + vector * kLanes);
    for (const Island& island : job_.islands) march_.run(island, rays_, vectors, endings_);
    for (int vector = 0; vector < vectors; ++vector) finish(vector, first + vector * kLanes);
  }

  __attribute__((flatten)) void start(int vector, int64_t first) {
    rays_[vector] =
        start_ray(job_.origins.load(first), job_.origin_cell(first), job_.directions.load(first),
                  job_.ranges.load(first)[0], job_.range_is_fraction);
    endings_[vector] = Ending{splat(kInfinity), Ints{}, Int{}, Int{}};
  }

  __attribute__((flatten)) void finish(int vector, int64_t first) {
    const Ray& ray = rays_[vector];
    const Ending& ending = endings_[vector];
    const Int status = status_of(ray, ending, job_.grid.bounds);
    job_.statuses.store(first, {float_of(status)});
    if (job_.distances.rows() == 0) return;

    const Mask hit = status == splat(kHit);
    Surface surface =
        surface_of(ray, ending, hit, job_.origins.load(first), job_.origin_cell(first));
    if (const Mask on_plane = hit & (ending.face >= kFirstPlane); lane_bits(on_plane)) {
      move_onto_shapes(job_.grid.shapes, ray, ending, on_plane, job_.origin_cell(first), surface);
    }
    job_.distances.store(first, {hit ? ending.time * ray.length : splat(kInfinity)});
    job_.blocks.store(first, {float_of(hit ? ending.id : Int{})});
    job_.cells.store(first, std::bit_cast<Floats>(surface.cell));
    job_.points.store(first, surface.point);
    job_.normals.store(first, surface.normal);
  }

  const Job& job_;
  Ray rays_[kBundleVectors];
  Endings endings_;
  March march_;
};

}  // namespace voxjax
