// A call's rays: how they come out of their buffers, and how their results go in.
#pragma once

#include "rays/column.h"
#include "rays/outcome.h"

namespace voxjax {

// In the order in which jaxcore/rays/native.py lists them.
struct RayBuffers {
  BlockBuffers world;
  Span<int32_t> directory;
  Span<uint8_t> bricks;
  Span<int32_t> layer;
  Span<uint8_t> stops;

  Span<float> origins;
  Span<int32_t> origin_cells;
  Span<float> directions, ranges;

  Span<int32_t> statuses;
  Span<float> distances, points;
  Span<int32_t> cells;
  Span<float> normals;
  Span<int32_t> blocks;

  template <typename Operands, typename Results>
  static RayBuffers of(Operands in, Results out) {
    // clang-format off
    return {{in, in, in, in, {in, in, in, in}}, in, in, in, in,  // the world
            in, in, in, in,                                      // the rays
            out, out, out, out, out, out};
    // clang-format on
  }
};

struct MarchOptions {
  bool through_unloaded, seal_diagonals, range_is_fraction;
  bool is_sight = false;  // a shape that a ray meets only at its very end hides nothing
};

// Making one checks the buffers' sizes and reads none of them, for they may be on a GPU.
class Job {
 public:
  Job(const RayBuffers& buffers, MarchOptions options)
      : options_(options),
        blocks_(buffers.world.slots, buffers.world.ids),
        shapes_(buffers.world.shapes),
        buffers_(buffers),
        origins_(buffers.origins),
        origin_cells_(buffers.origin_cells),
        directions_(buffers.directions),
        ranges_(buffers.ranges),
        statuses_(buffers.statuses),
        distances_(buffers.distances),
        ids_(buffers.blocks),
        points_(buffers.points),
        cells_(buffers.cells),
        normals_(buffers.normals) {
    options_.is_sight = distances_.rows() == 0;
    check_grid();
    check_columns();
  }

  VOXJAX_ANYWHERE int64_t rays() const { return statuses_.rows(); }
  VOXJAX_ANYWHERE MarchOptions options() const { return options_; }
  VOXJAX_ANYWHERE Span<int32_t> islands() const { return buffers_.world.islands; }

  VOXJAX_ANYWHERE Grid grid() const {
    const int64_t layer_start = *buffers_.layer.data ? blocks_.count * kOctants : 0;
    return {blocks_,
            buffers_.directory.data + layer_start,
            buffers_.bricks.data,
            static_cast<int32_t>(buffers_.bricks.size / kPageBytes - 1),
            buffers_.stops.data,
            static_cast<int32_t>(std::min(buffers_.stops.size, int64_t{kUnloaded}) - 1),
            box_at(buffers_.world.bounds.data),
            shapes_};
  }

  VOXJAX_ANYWHERE Ray start(int64_t first) const {
    return start_ray(origins_.load(first), origin_cell(first), directions_.load(first),
                     ranges_.load(first)[0], options_.range_is_fraction);
  }

  VOXJAX_ANYWHERE void finish(int64_t first, const Grid& grid, const Ray& ray,
                              const Ending& ending) const {
    const Int status = status_of(ray, ending, grid.bounds);
    statuses_.store(first, {float_of(status)});
    if (options_.is_sight) return;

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
  VOXJAX_ANYWHERE Ints origin_cell(int64_t first) const {
    return std::bit_cast<Ints>(origin_cells_.load(first));
  }

  void check_grid() const {
    require(0 < blocks_.count && blocks_.count < INT32_MAX / kOctants, "a directory of fair size");
    require(buffers_.layer.size == 1 && buffers_.stops.size > 0, "one layer and some stops");
    require(buffers_.directory.rows(blocks_.count * kOctants) == 2, "a directory of two layers");
    require(buffers_.world.bounds.size == 6, "one box of bounds");
    const int64_t pages = buffers_.bricks.rows(kPageBytes);
    require(0 < pages && pages <= UINT32_MAX / kPageBytes, "between one page and 4 GB of bricks");
  }

  void check_columns() const {
    for (int64_t rows :
         {origins_.rows(), origin_cells_.rows(), directions_.rows(), ranges_.rows()}) {
      require(rows == rays() || rows == 1, "inputs with one row, or one for each ray");
    }
    for (int64_t rows : {ids_.rows(), points_.rows(), cells_.rows(), normals_.rows()}) {
      require(rows == distances_.rows() && (rows == rays() || rows == 0),
              "results with a row for each ray");
    }
  }

  MarchOptions options_;
  Sections blocks_;
  Shapes shapes_;
  RayBuffers buffers_;
  Column<3> origins_, origin_cells_, directions_;
  Column<1> ranges_;
  Column<1> statuses_, distances_, ids_;  // all but the first are empty if only it is wanted
  Column<3> points_, cells_, normals_;
};

}  // namespace voxjax
