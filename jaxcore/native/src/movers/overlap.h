// Finds the first block that a box overlaps. jaxcore/movers/overlap.py is its portable twin.
#pragma once

#include <cmath>
#include <vector>

#include "blocks.h"

namespace voxjax {

using Vector = std::array<float, 3>;

constexpr float kPointReach = 0.005f;
// Touching counts, so the soles are raised by more than the rounding of a height below 512.
constexpr float kSoleLift = 0x1p-16f;

// An upright box at the end of a step, stretched over whatever the step would leap.
struct Body {
  Cell origin_cell;
  Vector start, end;  // of the middle of the box's bottom
  Vector size;
  int32_t stopped_by;  // traits
  bool is_point;       // it looks into its own cell only, but meets shapes there as a small cube
};

// A box whose corners are measured from the low corner of `base`.
struct Extent {
  Cell base;
  Vector low, high;
  bool is_valid = true;
};

inline int32_t whole_below(float value) {
  constexpr float kFurthest = 0x1p30f;
  return std::floor(value > -kFurthest ? std::min(value, kFurthest) : -kFurthest);
}

inline Extent extent_of(const Body& body) {
  constexpr float kLimit = kCoordinateLimit, kBelowOne = 1 - 0x1p-24f;
  Extent box;
  for (int axis = 0; axis < 3; ++axis) {
    const float end = body.end[axis], size = body.size[axis], back = body.start[axis] - end;
    const int32_t whole = whole_below(end);
    const float within = std::min(end - whole, kBelowOne), below = axis == 1 ? 0 : size / 2;
    const float low = within - below + (axis == 1 && !body.is_point ? kSoleLift : 0);
    const float high = std::max(within + (size - below), low);
    const float leapt = std::max(std::abs(back) - (high - low), 0.0f);
    box.base[axis] = body.origin_cell[axis] + whole;
    box.low[axis] = low - leapt * (back < 0);
    box.high[axis] = high + leapt * (back > 0);
    box.is_valid &= (std::abs(end) <= kLimit) & (std::abs(end + body.origin_cell[axis]) <= kLimit) &
                    (size >= 0) & (leapt >= 0);
  }
  return box;
}

struct Overlap {
  int32_t id;  // 0 for none, and `kUnloaded` for a wall
  Cell cell;
};

class Obstacles {
 public:
  explicit Obstacles(const BlockBuffers& buffers)
      : blocks_(buffers.slots, buffers.ids),
        islands_(read_islands(buffers.islands, blocks_.count)),
        bounds_(read_bounds(buffers.bounds)),
        shapes_(buffers.shapes) {}

  // Goes through the cells in layers from the bottom up.
  Overlap first_overlap(const Body& body) const {
    const bool minds_walls = body.stopped_by & kWall;
    const Extent box = extent_of(body);
    if (!box.is_valid) return {minds_walls ? kUnloaded : 0, {}};
    Box cells;
    for (int axis = 0; axis < 3; ++axis) {
      const int32_t low = box.base[axis] + whole_below(box.low[axis]);
      const int32_t high = box.base[axis] + whole_below(box.high[axis]) + 1;
      cells.low[axis] = std::max(low, bounds_.low[axis]);
      cells.high[axis] = std::min(high, bounds_.high[axis]);
      const bool juts_out = cells.low[axis] != low || cells.high[axis] != high;
      if (juts_out && minds_walls && axis != 1) return {kUnloaded, {}};
    }
    for (int32_t y = cells.low[1]; y < cells.high[1]; ++y) {
      for (int32_t x = cells.low[0]; x < cells.high[0]; ++x) {
        for (int32_t z = cells.low[2]; z < cells.high[2]; ++z) {
          const uint16_t id = id_of({x, y, z});
          if (id == kUnloaded) return {minds_walls ? kUnloaded : 0, {}};
          if (id && overlaps(body, box, id, {x, y, z})) return {id, {x, y, z}};
        }
      }
    }
    return {};
  }

 private:
  uint16_t id_of(const Cell& cell) const {
    for (const Island& island : islands_) {
      const Cell& corner = island.corner;
      const Cell within = {cell[0] - corner[0], cell[1] - corner[1], cell[2] - corner[2]};
      if (island.contains(within)) return id_at(blocks_, island, within);
    }
    return kUnloaded;
  }

  bool overlaps(const Body& body, const Extent& box, uint16_t id, const Cell& cell) const {
    const int32_t traits = shapes_.traits_of(id);
    if (!(traits & body.stopped_by)) return false;
    if (!(traits & kShaped)) return true;
    const float reach = body.is_point ? kPointReach : 0;
    Vector low, high;
    for (int axis = 0; axis < 3; ++axis) {
      const float corner = cell[axis] - box.base[axis];
      low[axis] = std::max(box.low[axis] - corner - reach, 0.0f);
      high[axis] = std::min(box.high[axis] - corner + reach, 1.0f);
    }
    return shapes_.any_piece(id, kHull, [&](int first, int end) {
      for (int plane = first; plane < end; plane += kLanes) {
        if (lane_bits(keeps_out(shapes_.planes_from(plane), low, high))) return false;
      }
      return true;
    });
  }

  static Mask keeps_out(const Planes& planes, const Vector& low, const Vector& high) {
    Float deepest{};
    for (int axis = 0; axis < 3; ++axis) {
      deepest += min(planes.normal[axis] * low[axis], planes.normal[axis] * high[axis]);
    }
    return deepest > planes.limit;
  }

  const Sections blocks_;
  const std::vector<Island> islands_;
  const Box bounds_;
  const Shapes shapes_;
};

}  // namespace voxjax
