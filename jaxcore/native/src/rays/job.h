// A call's rays in one world: how they come out of their buffers, and how their results go in.
#pragma once

#include "column.h"
#include "rays/outcome.h"

namespace voxjax {

// Without details, rays are lines of sight: a shape that one meets only at its end hides nothing.
using declared::MarchOptions;

// The operands that all kernels of rays share. Making this checks their sizes and reads none of
// them, for they may be on a GPU.
class RaysInWorld {
 public:
  VOXJAX_ANYWHERE RaysInWorld(const declared::Search& search, const declared::Rays& rays)
      : options_(search.options),
        map_(search.grid.map),
        blocks_(search.grid.blocks),
        shapes_(search.grid.shapes),
        directory_(search.grid.directory),
        bricks_(search.grid.bricks),
        layer_(search.layer),
        stops_(search.stops),
        origins_(rays.origins),
        origin_cells_(rays.origin_cells),
        directions_(rays.directions),
        ranges_(rays.ranges) {
    SectionMap::check(map_, blocks_.count);
    require(layer_.size == 1 && stops_.size > 0, "one layer and some stops");
    require(directory_.size == blocks_.count * kEntryWords, "a directory of two layers");
    const int64_t pages = bricks_.rows(page_bytes(blocks_.sides));
    require(0 < pages && pages <= UINT32_MAX / kPageBytes, "between one page and 4 GB of bricks");
  }

  VOXJAX_ANYWHERE MarchOptions options() const { return options_; }

  VOXJAX_ANYWHERE void require_rays(int64_t count) const {
    const auto fits = [&](int64_t rows) { return rows == count || rows == 1; };
    require(fits(origins_.rows()) && fits(origin_cells_.rows()) && fits(directions_.rows()) &&
                fits(ranges_.rows()),
            "inputs with one row, or one for each ray");
  }

  int64_t most_rows() const {
    return std::max({origins_.rows(), origin_cells_.rows(), directions_.rows(), ranges_.rows()});
  }

  VOXJAX_ANYWHERE Grid grid() const {
    return {SectionMap(map_, blocks_),
            blocks_,
            directory_.data + (*layer_.data ? kOctants : 0),
            bricks_.data,
            static_cast<int32_t>(bricks_.size / page_bytes(blocks_.sides) - 1),
            stops_.data,
            static_cast<int32_t>(std::min(stops_.size, int64_t{kUnloaded}) - 1),
            shapes_};
  }

  VOXJAX_ANYWHERE Ray start(int64_t first) const {
    return start_ray(origins_.load(first), origin_cell(first), directions_.load(first),
                     ranges_.load(first)[0], options_.range_is_fraction);
  }

 protected:
  VOXJAX_ANYWHERE Ints origin_cell(int64_t first) const {
    return std::bit_cast<Ints>(origin_cells_.load(first));
  }

  MarchOptions options_;
  declared::SectionMap map_;
  Sections blocks_;
  Shapes shapes_;
  Span<int32_t> directory_;
  Span<uint8_t> bricks_;
  Span<int32_t> layer_;
  Span<uint8_t> stops_;
  Column<3> origins_, origin_cells_, directions_;
  Column<1> ranges_;
};

// Rays whose first hits are wanted.
class Job : public RaysInWorld {
 public:
  VOXJAX_ANYWHERE explicit Job(const declared::CastRays& given)
      : RaysInWorld(given.search, given.rays),
        statuses_(given.out.status),
        distances_(given.out.distance),
        points_(given.out.point),
        cells_(given.out.cell),
        normals_(given.out.normal),
        ids_(given.out.block) {
    const int64_t details = options_.has_details ? rays() : 0;
    require_rays(rays());
    require(distances_.rows() == details && points_.rows() == details && cells_.rows() == details &&
                normals_.rows() == details && ids_.rows() == details,
            "results with a row for each ray");
  }

  VOXJAX_ANYWHERE int64_t rays() const { return statuses_.rows(); }

  VOXJAX_ANYWHERE void finish(int64_t first, const Grid& grid, const Ray& ray,
                              const Ending& ending) const {
    const Int status = status_of(ray, ending, grid.map.bounds);
    statuses_.store(first, {float_of(status)});
    if (!options_.has_details) return;

    const Mask hit = status == splat(kHit);
    Surface surface = surface_of(ray, ending, hit, origins_.load(first), origin_cell(first));
    if (const Mask on_plane = hit & (ending.face >= kFirstPlane); lane_bits(on_plane)) {
      move_onto_shapes(grid.shapes, ray, ending, on_plane, origin_cell(first), surface);
    }
    distances_.store(first, {hit ? ending.time * ray.length : splat(kInfinity)});
    ids_.store(first, {float_of(hit ? ending.id : Int{})});
    cells_.store(first, std::bit_cast<Floats>(surface.cell));
    points_.store(first, surface.point);
    normals_.store(first, surface.normal);
  }

 private:
  Column<1> statuses_, distances_;  // all but the first are empty if only it is wanted
  Column<3> points_, cells_, normals_;
  Column<1> ids_;
};

}  // namespace voxjax
