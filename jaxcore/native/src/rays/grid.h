// A view of jaxcore.Grid. The layout and its vocabulary are set out in jaxcore/grid/pages.py.
#pragma once

#include "blocks.h"

namespace voxjax {

constexpr int kOctants = 8, kLayers = 2, kEntryWords = kLayers * kOctants;
constexpr int kBrickBytes = 16;  // eight bytes of cell bits, then a reach per octant
constexpr int kPageBytes = 512 * kBrickBytes;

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
    return -(id <= last_state) & stops[std::min<int32_t>(id, last_state)];
  }
};

}  // namespace voxjax
