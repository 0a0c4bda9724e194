// Counts a scan's beams in a dense grid, on the CPU and on a GPU.
#pragma once

#include "blocks.h"
#include "buffer_rows.h"
#include "scans/beams.h"

namespace voxjax {

// A call's beams in one world. Making this checks sizes and reads no buffer.
class DenseScan {
 public:
  VOXJAX_ANYWHERE explicit DenseScan(const declared::TraceBeams& given)
      : given_(given), cells_(given.beams.cells, beams()), offsets_(given.beams.offsets, beams()) {
    const auto [x, y, z] = given.shape;
    require(given.beams.origin_cell.size == 3 && given.beams.origin_offset.size == 3, "one origin");
    require(x > 0 && y > 0 && z > 0 && 1.0 * x * y * z == given.out.passed.size &&
                given.out.passed.size <= 1 << 30,
            "a count for each cell of a grid of fair size");
  }

  VOXJAX_ANYWHERE int64_t beams() const { return given_.out.ends.size; }
  VOXJAX_ANYWHERE Box whole_box() const { return {{}, given_.shape}; }
  VOXJAX_ANYWHERE int32_t origin_along(int axis) const {
    return given_.beams.origin_cell.data[axis];
  }

  // Calls `add(count, 1)` for each cell of a part of the grid that a beam enters, and takes that
  // back for its last, which it does not pass. It notes that cell's place if it lies in the part.
  template <typename Add>
  VOXJAX_ANYWHERE void trace(int64_t number, const Box& part, Add&& add) const {
    Beam beam;
    if (!aim(number, part, beam)) return;
    const auto add_at = [&](int32_t place, int32_t amount) {
      if (place >= 0) add(given_.out.passed.data[place], amount);
    };
    const auto enter = [&](const Ints& cells, int count) {
      Int places = places_of(cells, part);
      for (int n = 0; n < count; ++n) add_at(lane(places, n), 1);
    };
    Int end =
        places_of({splat(beam[0].last()), splat(beam[1].last()), splat(beam[2].last())}, part);
    if (lane(end, 0) >= 0) given_.out.ends.data[number] = lane(end, 0);
    add_at(lane(end, 0), -1);
    enter({splat(beam[0].first), splat(beam[1].first), splat(beam[2].first)}, 1);
    const Shares near = shares_near(part, beam);
    if (near.entry > near.exit) return;
    cross_planes<0>(beam, near.first_plane(beam[0]), near.last_plane(beam[0]), enter);
    cross_planes<1>(beam, near.first_plane(beam[1]), near.last_plane(beam[1]), enter);
    cross_planes<2>(beam, near.first_plane(beam[2]), near.last_plane(beam[2]), enter);
  }

 private:
  static constexpr int32_t kLongest = 1 << 24;  // cells; a longer beam is skipped

  // A stretch of a beam, as shares of its length.
  struct Shares {
    double entry = 0, exit = 1;

    VOXJAX_ANYWHERE int32_t first_plane(const BeamAxis& along) const {
      return std::max(int32_t(along.start + entry * along.length), 1);
    }
    VOXJAX_ANYWHERE int32_t last_plane(const BeamAxis& along) const {
      return std::min(int32_t(along.start + exit * along.length) + 1, +along.steps);
    }
  };

  // Returns false for a beam that cannot meet the part.
  VOXJAX_ANYWHERE bool aim(int64_t number, const Box& part, Beam& beam) const {
    const Cell cells = cells_[number];
    const Vector offsets = offsets_[number];
    VOXJAX_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int32_t first = origin_along(axis), last = cells[axis];
      const double from = given_.beams.origin_offset.data[axis], to = offsets[axis];
      const bool overlaps =
          std::max(first, last) >= part.low[axis] && std::min(first, last) < part.high[axis];
      const bool is_sound = std::abs(double(last) - first) <= kLongest &&
                            std::abs(from - 0.5) <= 0.5 && std::abs(to - 0.5) <= 0.5;
      if (!overlaps || !is_sound) return false;
      beam[axis] = BeamAxis::between(first, from, last, to);
    }
    return true;
  }

  // Returns where a beam is in the part, or within a cell of it.
  VOXJAX_ANYWHERE static Shares shares_near(const Box& part, const Beam& beam) {
    Shares near;
    VOXJAX_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const BeamAxis& own = beam[axis];
      const int32_t before =
          own.sign > 0 ? part.low[axis] - own.first : own.first - part.high[axis] + 1;
      const int32_t beyond = before + part.high[axis] - part.low[axis];
      if (before > 1) near.entry = std::max(near.entry, (before - 1) / own.length);
      if (beyond < own.steps) near.exit = std::min(near.exit, (beyond + 1) / own.length);
    }
    return near;
  }

  // Returns cells' places among the counts, or -1 beyond the part.
  VOXJAX_ANYWHERE Int places_of(const Ints& cells, const Box& part) const {
    const auto is_in = [&](int axis) {
      return (cells[axis] >= part.low[axis]) & (cells[axis] < part.high[axis]);
    };
    const Int row = wrapping_sum(wrapping_product(cells[0], given_.shape[1]), cells[1]);
    const Int place = wrapping_sum(wrapping_product(row, given_.shape[2]), cells[2]);
    return is_in(0) & is_in(1) & is_in(2) ? place : splat(-1);
  }

  declared::TraceBeams given_;
  CellRows cells_;
  VectorRows offsets_;
};

}  // namespace voxjax
