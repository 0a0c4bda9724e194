// A view of jaxcore.Grid. The layout and its vocabulary are set out in jaxcore/grid/pages.py.
#pragma once

#include "blocks.h"

namespace voxjax {

constexpr int kOctants = 8, kLayers = 2, kEntryWords = kLayers * kOctants;
constexpr int kBrickBytes = 16;                // eight bytes of cell bits, then a reach per octant
constexpr int kPageBytes = 512 * kBrickBytes;  // of a whole section

VOXJAX_ANYWHERE inline int32_t page_bytes(Sides sides) { return sides.cells() / 64 * kBrickBytes; }

// Returns where in its page the brick of a cell begins.
VOXJAX_ANYWHERE inline int32_t brick_of(Sides sides, const Cell& cell) {
  const auto along = [&](int axis) { return cell[axis] >> 2 & 7; };
  return ((along(0) * (sides.y / 4) + along(1)) * (sides.z / 4) + along(2)) * kBrickBytes;
}

// Joins one bit of each axis: bit 1 gives a cell's octet in its brick, and bit 0 its bit in that.
VOXJAX_ANYWHERE inline int32_t join_bits(const Cell& cell, int bit) {
  return (cell[0] >> bit & 1) << 2 | (cell[1] >> bit & 1) << 1 | (cell[2] >> bit & 1);
}

enum Stop : uint8_t { kNothing, kCube, kShape };

struct Grid {
  SectionMap map;
  Sections blocks;           // one section per entry
  const int32_t* directory;  // [entry, layer, octant], from the layer in use on
  const uint8_t* bricks;
  int32_t last_page;
  const uint8_t* stops;
  int32_t last_state;  // below `kUnloaded`
  Shapes shapes;

  VOXJAX_ANYWHERE uint8_t stop_of(uint16_t id) const {
    return -(id <= last_state) & read_only(stops + std::min<int32_t>(id, last_state));
  }
};

}  // namespace voxjax
