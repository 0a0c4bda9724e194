// A call's rays in one world: how they come out of their buffers, and how their results go in.
#pragma once

#include "column.h"
#include "rays/outcome.h"

namespace voxjax {

// Without details, rays are lines of sight: a shape that one meets only at its end hides nothing.
using declared::MarchOptions;

// The operands that all kernels of rays share. Making this checks their sizes and reads none of
// them, for they may be on a GPU.
class Search {
 public:
  VOXJAX_ANYWHERE explicit Search(const declared::Search& search)
      : options_(search.options),
        map_(search.grid.map),
        blocks_(search.grid.blocks),
        shapes_(search.grid.shapes),
        directory_(search.grid.directory),
        bricks_(search.grid.bricks),
        layer_(search.layer),
        stops_(search.stops) {
    SectionMap::check(map_, blocks_.count);
    require(layer_.size == 1 && stops_.size > 0, "one layer and some stops");
    require(directory_.size == blocks_.count * kEntryWords, "a directory of two layers");
    const int64_t pages = bricks_.rows(page_bytes(blocks_.sides));
    require(0 < pages && pages <= UINT32_MAX / kPageBytes, "between one page and 4 GB of bricks");
  }

  VOXJAX_ANYWHERE MarchOptions options() const { return options_; }
  bool meets_only_cubes() const { return !shapes_.has_rows() && !options_.seal_diagonals; }

  VOXJAX_ANYWHERE Grid grid() const {
    return {SectionMap(map_, blocks_),
            blocks_,
            directory_.data + (read_only(layer_.data) ? kOctants : 0),
            bricks_.data,
            static_cast<int32_t>(bricks_.size / page_bytes(blocks_.sides) - 1),
            stops_.data,
            static_cast<int32_t>(std::min(stops_.size, int64_t{kUnloaded}) - 1),
            shapes_};
  }

 private:
  MarchOptions options_;
  declared::SectionMap map_;
  Sections blocks_;
  Shapes shapes_;
  Span<int32_t> directory_;
  Span<uint8_t> bricks_;
  Span<int32_t> layer_;
  Span<uint8_t> stops_;
};

// Some consecutive rays that are cast together.
struct RayRun {
  int64_t first;
  int count;
  const float* head_starts = nullptr;  // one for each ray, if scouts have found any

  VOXJAX_ANYWHERE int64_t first_of(int vector) const { return first + vector * kLanes; }

  VOXJAX_ANYWHERE Ray start(int vector, const Aim& aim, MarchOptions options) const {
    Ray ray = start_ray(aim, options.range_is_fraction);
    if (head_starts) ray.earliest = time_of_head_start(load(head_starts + vector * kLanes), ray);
    return ray;
  }
};

// What a ray has added up on its way through blocks. Leaps are not timed: air gets the time that
// the blocks leave over.
struct RunningSum {
  Float &value, &filled;  // `filled` ends at minus the time spent in air

  // Readies a ray that is in the world from `time` to `limit`, and ends it at just its range.
  VOXJAX_ANYWHERE void start(const Ray& ray, Mask enters, Float time, Float& limit) const {
    limit = min(limit, ray.range / ray.rate);
    filled = enters ? -max(limit - time, Float{}) : Float{};
  }

  template <typename Summing>
  VOXJAX_ANYWHERE void pass(const Summing& job, Mask passes, Int id, Float time) const {
    passes &= time > 0.0f;
    filled += passes ? time : Float{};
    job.add(value, passes, id, time);
  }

  VOXJAX_ANYWHERE Float time_in_air() const { return max(-filled, Float{}); }
};

// The fields of jaxcore.Hits. Those that have no rows are not worked out.
class HitColumns {
 public:
  template <typename Results>
  VOXJAX_ANYWHERE explicit HitColumns(const Results& out)
      : statuses_(out.status),
        distances_(out.distance),
        points_(out.point),
        cells_(out.cell),
        normals_(out.normal),
        ids_(out.block) {}

  VOXJAX_ANYWHERE void require_rays(int64_t count) const {
    const auto fits = [&](int64_t rows) { return rows == count || rows == 0; };
    require(fits(statuses_.rows()) && fits(distances_.rows()) && ids_.rows() == distances_.rows() &&
                fits(points_.rows()) && cells_.rows() == points_.rows() &&
                normals_.rows() == points_.rows(),
            "results with a row for each ray");
  }

  // Results go to memory that is seldom in the cache. It can arrive while the rays march.
  VOXJAX_ANYWHERE void prefetch(int64_t first) const {
    statuses_.prefetch(first), distances_.prefetch(first), ids_.prefetch(first);
    points_.prefetch(first), cells_.prefetch(first), normals_.prefetch(first);
  }

  // `get_aim()` gives the rays as they were given.
  template <typename GetAim>
  VOXJAX_ANYWHERE void store(int64_t first, const Grid& grid, const Ray& ray, const Ending& ending,
                             GetAim&& get_aim) const {
    if (statuses_.rows())
      statuses_.store(first, {float_of(status_of(ray, ending, grid.map.bounds))});
    if (!distances_.rows()) return;
    const Mask hit = is_hit(ray, ending);
    distances_.store(first, {hit ? ending.time * ray.length : splat(kInfinity)});
    ids_.store(first, {float_of(hit ? ending.id : Int{})});
    if (!points_.rows()) return;
    const Surface surface = surface_of(grid.shapes, get_aim(), ray, ending, hit);
    cells_.store(first, floats_of(surface.cell));
    points_.store(first, surface.point);
    normals_.store(first, surface.normal);
  }

 private:
  Column<1> statuses_, distances_;
  Column<3> points_, cells_, normals_;
  Column<1> ids_;
};

// A flat batch of rays in one world.
class RaysInWorld : public Search {
 public:
  VOXJAX_ANYWHERE RaysInWorld(const declared::Search& search, const declared::Rays& rays)
      : Search(search),
        origins_(rays.origins),
        origin_cells_(rays.origin_cells),
        directions_(rays.directions),
        ranges_(rays.ranges) {}

  VOXJAX_ANYWHERE void require_rays(int64_t count) const {
    const auto fits = [&](int64_t rows) { return rows == count || rows == 1; };
    require(fits(origins_.rows()) && fits(origin_cells_.rows()) && fits(directions_.rows()) &&
                fits(ranges_.rows()),
            "inputs with one row, or one for each ray");
  }

  VOXJAX_ANYWHERE int64_t most_rows() const {
    return std::max(std::max(origins_.rows(), origin_cells_.rows()),
                    std::max(directions_.rows(), ranges_.rows()));
  }

  bool have_one_origin(int64_t first, int64_t end) const {
    return origins_.are_equal(first, end) && origin_cells_.are_equal(first, end);
  }

  VOXJAX_ANYWHERE Floats direction(int64_t first) const { return directions_.load(first); }

  VOXJAX_ANYWHERE Aim aim(int64_t first) const {
    return {origins_.load(first), bits_of(origin_cells_.load(first)), direction(first),
            ranges_.load(first)[0]};
  }

  VOXJAX_ANYWHERE Ray start(const RayRun& run, int vector) const {
    return run.start(vector, aim(run.first_of(vector)), options());
  }

 private:
  Column<3> origins_, origin_cells_, directions_;
  Column<1> ranges_;
};

// Casts a run of a job's rays, and stores their first hits.
template <typename Rays, typename Tracer>
VOXJAX_ANYWHERE void cast_first_hits(const Rays& job, const HitColumns& hits, const Grid& grid,
                                     Tracer&& tracer, const RayRun& run) {
  tracer.trace(
      grid, job.options(), run.count,
      [&](int vector) {
        hits.prefetch(run.first_of(vector));
        return run.start(vector, job.aim(run.first_of(vector)), job.options());
      },
      [&](int vector, const Ray& ray, const Ending& ending) {
        const int64_t first = run.first_of(vector);
        hits.store(first, grid, ray, ending, [&] { return job.aim(first); });
      });
}

// Rays whose first hits are wanted.
class Job : public RaysInWorld {
 public:
  VOXJAX_ANYWHERE explicit Job(const declared::CastRays& given)
      : RaysInWorld(given.search, given.rays), hits_(given.out), rays_(given.out.status.size) {
    require_rays(rays_);
    hits_.require_rays(rays_);
  }

  VOXJAX_ANYWHERE int64_t rays() const { return rays_; }
  int64_t columns() const { return 0; }  // they come as a flat batch

  template <typename Tracer>
  VOXJAX_ANYWHERE void cast(const Grid& grid, Tracer&& tracer, const RayRun& run) const {
    cast_first_hits(*this, hits_, grid, tracer, run);
  }

 private:
  HitColumns hits_;
  int64_t rays_;
};

}  // namespace voxjax
