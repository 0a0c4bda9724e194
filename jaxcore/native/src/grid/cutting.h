// Cuts a dense array of ids into sections. `BlockStore.write` does the same in NumPy.
#pragma once

#include <cstring>

#include "blocks.h"

namespace voxjax {

// The part of a dense array that falls into one section.
class SectionPart {
 public:
  // `corner` is where the section begins in the array, and may lie before it.
  SectionPart(const uint16_t* ids, const Cell& shape, const Cell& corner)
      : ids_(ids), shape_(shape), corner_(corner) {
    for (int axis = 0; axis < 3; ++axis) {
      inside_.low[axis] = std::max(-corner[axis], 0);
      inside_.high[axis] = std::min(shape[axis] - corner[axis], kSide);
    }
  }

  bool is_whole() const {
    return inside_.low == Cell{} && inside_.high == Cell{kSide, kSide, kSide};
  }

  // Fills `cells`, and returns the lowest and the highest id that came from the array.
  std::array<uint16_t, 2> copy(uint16_t* cells) const {
    std::array<uint16_t, 2> range = {kUnloaded, 0};
    if (is_whole()) {
      for_each_row(
          [&](const uint16_t* row, int cell) { std::memcpy(cells + cell, row, 2 * kSide); });
      return widened(range, cells, kSectionCells);
    }
    std::fill_n(cells, kSectionCells, kUnloaded);
    const int length = inside_.high[2] - inside_.low[2];
    for_each_row([&](const uint16_t* row, int cell) {
      std::memcpy(cells + cell, row, 2 * length);
      range = widened(range, row, length);
    });
    return range;
  }

 private:
  static std::array<uint16_t, 2> widened(std::array<uint16_t, 2> range, const uint16_t* ids,
                                         int count) {
    auto [lowest, highest] = range;
    for (int n = 0; n < count; ++n) {
      const uint16_t id = ids[n];
      lowest = id < lowest ? id : lowest;
      highest = id > highest ? id : highest;
    }
    return {lowest, highest};
  }

  // Calls `visit(row of the array, where its first cell goes in the section)`.
  template <typename Visit>
  void for_each_row(Visit&& visit) const {
    const auto [low, high] = inside_;
    const int64_t row_step = shape_[2], layer_step = row_step * shape_[1];
    for (int x = low[0]; x < high[0]; ++x) {
      const uint16_t* row = ids_ + (corner_[0] + x) * layer_step +
                            (corner_[1] + low[1]) * row_step + corner_[2] + low[2];
      for (int y = 0; y < high[1] - low[1]; ++y) {
        if (x + 1 < high[0]) __builtin_prefetch(row + y * row_step + layer_step);
        visit(row + y * row_step, cell_index(x, low[1] + y, low[2]));
      }
    }
  }

  const uint16_t* ids_;
  const Cell shape_, corner_;
  Box inside_;
};

}  // namespace voxjax
