// A view of jaxcore.Grid. The layout and its vocabulary are set out in jaxcore/rays/grid.py.
#pragma once

#include "blocks.h"

namespace voxjax {

constexpr int kOctants = 8;
constexpr int kBrickBytes = 16;  // eight bytes of cell bits, then a reach per octant
constexpr int kPageBytes = 512 * kBrickBytes;

enum Stop : uint8_t { kNothing, kCube, kShape };

struct Grid {
  Sections blocks;           // one section per directory entry
  const int32_t* directory;  // [entry, octant], of the layer in use
  const uint8_t* bricks;
  int32_t last_page;
  const uint8_t* stops;
  int32_t last_state;  // below `kUnloaded`
  Box bounds;
  Shapes shapes;

  VOXJAX_ANYWHERE uint8_t stop_of(uint16_t id) const {
    return -(id <= last_state) & stops[std::min<int32_t>(id, last_state)];
  }
};

}  // namespace voxjax
