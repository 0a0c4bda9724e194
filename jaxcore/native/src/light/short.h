// Copies a short section into a whole one, which the flood needs, and its light back.
#pragma once

#include <cstring>

#include "sections.h"

namespace voxjax {

// Calls `copy(index in a whole section, index in a short one, cells)` for each run of kept cells.
template <typename Copy>
void for_each_kept_run(Sides sides, Copy&& copy) {
  const int rows = sides.z == kSide ? sides.y : 1;  // whole rows lie end to end in both
  for (int x = 0; x < sides.x; ++x) {
    for (int y = 0; y < sides.y; y += rows) {
      copy(cell_index(x, y, 0), sides.index_of(std::array{x, y, 0}), rows * sides.z);
    }
  }
}

// The cells that were not kept become unloaded.
inline void lengthen(const uint16_t* cells, Sides sides, uint16_t* whole) {
  static_assert(kUnloaded == 0xFFFF);
  std::memset(whole, 0xFF, kSectionCells * sizeof *whole);
  for_each_kept_run(
      sides, [&](int to, int from, int count) { std::copy_n(cells + from, count, whole + to); });
}

inline void shorten(const uint16_t* whole, Sides sides, uint16_t* cells) {
  for_each_kept_run(
      sides, [&](int from, int to, int count) { std::copy_n(whole + from, count, cells + to); });
}

}  // namespace voxjax
