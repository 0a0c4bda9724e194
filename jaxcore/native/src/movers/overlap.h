// Finds the first block that a box overlaps. jaxcore/movers/overlap.py is its portable twin.
#pragma once

#include <cmath>

#include "blocks.h"
#include "buffer_rows.h"
#include "fours.h"

namespace voxjax {

constexpr float kPointReach = 0.005f;
// Touching counts, so the soles are raised by more than the rounding of a height below 512.
constexpr float kSoleLift = 0x1p-16f;

// An upright box at the end of a step, stretched over whatever the step would leap.
struct Body {
  FourInts origin_cell;
  Four start, end;  // of the middle of the box's bottom
  Four size;
  int32_t stopped_by;  // traits
  bool is_point;       // it looks into its own cell only, but meets shapes there as a small cube
};

// A box whose corners are measured from the low corner of `base`.
struct Extent {
  FourInts base;
  Four low, high;
  bool is_valid;
};

VOXJAX_ANYWHERE inline FourInts whole_below(Four values) {
  const Four furthest = Four{} + 0x1p30f;
  values = lesser(greater(-furthest, values), furthest);
  const FourInts whole = truncated(values);
  return whole + (floats_of(whole) > values);
}

VOXJAX_ANYWHERE inline Extent extent_of(const Body& body) {
  constexpr float kLimit = kCoordinateLimit, kBelowOne = 1 - 0x1p-24f;
  const FourInts whole = whole_below(body.end);
  const Four within = lesser(body.end - floats_of(whole), Four{} + kBelowOne);
  const Four back = body.start - body.end, below = body.size * Four{0.5f, 0, 0.5f};
  const Four low = within - below + Four{0, body.is_point ? 0 : kSoleLift};
  const Four high = greater(within + (body.size - below), low);
  const Four leapt = greater(magnitudes(back) - (high - low), Four{});
  const FourInts is_valid = (magnitudes(body.end) <= kLimit) &
                            (magnitudes(body.end + floats_of(body.origin_cell)) <= kLimit) &
                            (body.size >= 0) & (leapt >= 0);
  return {body.origin_cell + whole, where(back < 0, low - leapt, low),
          where(back > 0, high + leapt, high), axes_of(is_valid) == kAllAxes};
}

struct Overlap {
  int32_t id;  // 0 for none, and `kUnloaded` for a wall
  FourInts cell;
};

class Obstacles {
 public:
  VOXJAX_ANYWHERE explicit Obstacles(const declared::MoverGrid& grid)
      : blocks_(grid.blocks), map_(grid.map, blocks_), shapes_(grid.shapes) {
    const CellRows overhang(grid.overhang, 2);
    look_above_ = four_of(overhang[0]) & 1, look_below_ = four_of(overhang[1]) & 1;
  }

  // Looks at sizes only, so the buffers may be on a GPU.
  static void check(const declared::MoverGrid& grid) {
    SectionMap::check(grid.map, Sections(grid.blocks).count);
    Shapes{grid.shapes}, CellRows(grid.overhang, 2);
  }

  VOXJAX_ANYWHERE int32_t bottom() const { return world_low_[1]; }

  VOXJAX_ANYWHERE uint16_t id_of(FourInts cell) const {
    return id_at(blocks_, map_, three_of(cell - corner_));
  }

  // Goes through the cells in layers from the bottom up. A tick has a dozen calls, which share it.
  VOXJAX_FLATTEN VOXJAX_ANYWHERE __attribute__((noinline)) Overlap
  first_overlap(const Body& body) const {
    const Overlap wall = {body.stopped_by & kWall ? kUnloaded : 0, FourInts{}};
    const Extent box = extent_of(body);
    const FourInts low = box.base + whole_below(box.low),
                   high = box.base + whole_below(box.high) + 1;
    const bool juts_out = axes_of((low < world_low_) | (high > world_high_)) & kLevelAxes;
    if (!box.is_valid || (juts_out && wall.id)) return wall;
    const FourInts first = greater(low - look_below_, world_low_) - corner_;
    const FourInts end = lesser(high + look_above_, world_high_) - corner_;
    if (axes_of(first >= end)) return {0, FourInts{}};

    Overlap found{};
    for_each_block(first, end, [&](FourInts from_corner, uint16_t id) {
      const FourInts cell = from_corner + corner_;
      const bool is_entered = !axes_of((cell < low) | (cell >= high));
      if (id == kUnloaded) {
        if (is_entered) found = wall;
        return is_entered;
      }
      if (overlaps(body, box, id, cell, is_entered)) found = {id, cell};
      return found.id != 0;
    });
    return found;
  }

  VOXJAX_ANYWHERE const Shapes& shapes() const { return shapes_; }
  VOXJAX_ANYWHERE FourInts world_low() const { return world_low_; }
  VOXJAX_ANYWHERE FourInts world_high() const { return world_high_; }

  // Calls `visit(cell, id)` for every loaded block that may reach into the cells up to `high`.
  template <typename Visit>
  VOXJAX_ANYWHERE void for_each_near(FourInts low, FourInts high, Visit&& visit) const {
    const FourInts first = greater(low - look_below_, world_low_) - corner_;
    const FourInts end = lesser(high + look_above_, world_high_) - corner_;
    if (axes_of(first >= end)) return;
    for_each_block(first, end, [&](FourInts from_corner, uint16_t id) {
      if (id != kUnloaded) visit(from_corner + corner_, id);
      return false;
    });
  }

  // Asks for the memory of a few cells that will be looked at soon. Each x and y has a cache line.
  void expect(FourInts low, FourInts high) const {
    const FourInts first = greater(low - look_below_, world_low_) - corner_;
    const FourInts end = lesser(lesser(high, low + 8), world_high_) - corner_;
    if (axes_of(first >= end)) return;
    for (int32_t x = first[0]; x < end[0]; ++x) {
      const uint16_t* section = blocks_.dense(map_.entry_of(Cell{x, first[1], first[2]}));
      for (int32_t y = first[1]; y < end[1]; ++y) {
        __builtin_prefetch(section + blocks_.sides.index_of(Cell{x, y, 0}));
      }
    }
  }

 private:
  // Calls `visit(cell, id)` for the cells that are not air, until it returns true.
  template <typename Visit>
  VOXJAX_ANYWHERE void for_each_block(FourInts first, FourInts end, Visit&& visit) const {
    const auto [x0, y0, z0] = three_of(first);
    const auto [x1, y1, z1] = three_of(end);
    const int32_t entry = map_.entry_of(Cell{x0, y0, z0});
    const bool is_in_one = !axes_of((first ^ (end - 1)) >> 5 != 0) && !blocks_.is_uniform(entry);
    const uint16_t* const section = blocks_.dense(entry);
    const auto id_in = [&](int32_t x, int32_t y, int32_t z) {
      const int cell = blocks_.sides.index_of(Cell{x, y, z});
      return is_in_one ? read_only(section + cell) : blocks_.at(map_.entry_of(Cell{x, y, z}), cell);
    };
    // A small body is in a cell or two along each axis, and a loop over so few is not predicted.
    if (is_in_one && !axes_of(end - first > 2)) {
      const uint16_t* const lowest = section + blocks_.sides.index_of(Cell{x0, y0, z0});
      const auto [dx, dy, dz] = three_of(end - first - 1);
      const auto id_of_corner = [&](int n) {
        return read_only(lowest + blocks_.sides.index_of(Cell{n >> 1 & dx, n >> 2 & dy, n & dz}));
      };
      uint32_t filled = 0;
      VOXJAX_UNROLL
      for (int n = 0; n < 8; ++n) filled |= (id_of_corner(n) != 0) << n;
      filled &= (dy ? 0xFF : 0x0F) & (dx ? 0xFF : 0x33) & (dz ? 0xFF : 0x55);
      for (; filled; filled &= filled - 1) {
        const int n = lowest_set_bit(filled);
        if (visit(first + FourInts{n >> 1 & 1, n >> 2, n & 1}, id_of_corner(n))) return;
      }
      return;
    }
    for (int32_t y = y0; y < y1; ++y) {
      for (int32_t x = x0; x < x1; ++x) {
        for (int32_t z = z0; z < z1; ++z) {
          if (const uint16_t id = id_in(x, y, z); id && visit(FourInts{x, y, z}, id)) return;
        }
      }
    }
  }

  VOXJAX_ANYWHERE bool overlaps(const Body& body, const Extent& box, uint16_t id, FourInts cell,
                                bool is_entered) const {
    const int32_t traits = shapes_.traits_of(id);
    if (!(traits & body.stopped_by) || !(is_entered || traits & kOverhangs)) return false;
    if (!(traits & kShapedHull)) return true;
    const float reach = body.is_point ? kPointReach : 0, beyond = traits & kOverhangs ? 1 : 0;
    const Four corner = floats_of(cell - box.base);
    const Vector low = three_of(greater(box.low - corner - reach, Four{} - beyond));
    const Vector high = three_of(lesser(box.high - corner + reach, Four{} + 1 + beyond));
    return shapes_.any_piece(id, kHull, [&](int first, int end) {
      for (int plane = first; plane < end; plane += kPlanesAtOnce) {
        if (lane_bits(keeps_out(shapes_.planes_from(plane), low, high))) return false;
      }
      return true;
    });
  }

  VOXJAX_ANYWHERE static Mask keeps_out(const Planes& planes, const Vector& low,
                                        const Vector& high) {
    Float deepest{};
    for (int axis = 0; axis < 3; ++axis) {
      deepest += min(planes.normal[axis] * low[axis], planes.normal[axis] * high[axis]);
    }
    return deepest > planes.limit;
  }

  const Sections blocks_;
  const SectionMap map_;
  const Shapes shapes_;
  const FourInts corner_ = four_of(map_.corner);
  const FourInts world_low_ = four_of(map_.bounds.low), world_high_ = four_of(map_.bounds.high);
  FourInts look_below_, look_above_;  // for hulls that reach in from the cells around
};

}  // namespace voxjax
