// A view of jaxcore.Grid. The layout and its vocabulary are set out in jaxcore/rays/grid.py.
#pragma once

#include <array>
#include <cstdint>

#include "sections.h"

namespace voxjax {

using Cell = std::array<int32_t, 3>;

constexpr int32_t kCoordinateLimit = 1'000'000'000;
constexpr int kOctants = 8;
constexpr int kBrickBytes = 16;  // eight bytes of cell bits, then a reach per octant
constexpr int kPageBytes = 512 * kBrickBytes;

struct Box {
  Cell low, high;
};

struct Island {
  Cell corner;  // of its lowest section; the march counts cells from here
  Box box;      // relative to `corner`
  int32_t first_entry;
  Cell sections;  // how many along each axis

  // From a row of `Grid.islands`: low, high and the first directory entry.
  explicit Island(const int32_t* row) : first_entry(row[6]) {
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] = row[axis] & -kSide;
      box.low[axis] = row[axis] - corner[axis];
      box.high[axis] = row[3 + axis] - corner[axis];
      sections[axis] = (box.high[axis] + kSide - 1) >> 5;
    }
  }

  template <typename Integer>
  Integer entry_of(const std::array<Integer, 3>& cell) const {
    return ((cell[0] >> 5) * sections[1] + (cell[1] >> 5)) * sections[2] + (cell[2] >> 5) +
           first_entry;
  }

  bool fills(const Box& bounds) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (corner[axis] + box.low[axis] != bounds.low[axis]) return false;
      if (corner[axis] + box.high[axis] != bounds.high[axis]) return false;
    }
    return true;
  }

  bool contains(const Cell& cell) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (cell[axis] < box.low[axis] || cell[axis] >= box.high[axis]) return false;
    }
    return true;
  }
};

struct Grid {
  Sections blocks;           // one section per directory entry
  const int32_t* directory;  // [entry, octant], of the layer in use
  const uint8_t* bricks;
  int32_t last_page;
  const bool* stops;
  int32_t last_state;  // below `kUnloaded`
  Box bounds;

  bool stopped_by(uint16_t id) const {
    return (id <= last_state) & stops[std::min<int32_t>(id, last_state)];
  }

  uint16_t id_at(const Island& island, const Cell& cell) const {
    if (!island.contains(cell)) return kUnloaded;
    return blocks.at(island.entry_of(cell), cell_index(cell[0] & 31, cell[1] & 31, cell[2] & 31));
  }
};

}  // namespace voxjax
