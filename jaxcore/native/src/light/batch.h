// A view of jaxcore.SectionBatch, and the state of one section while it is being lit.
#pragma once

#include "light/flood.h"
#include "light/store.h"

namespace voxjax {

using Offset = std::array<int, 3>;

constexpr Offset offset_of(int face) {
  Offset offset{};
  offset[face / 2] = face % 2 ? 1 : -1;
  return offset;
}

struct Batch {
  Sections blocks;
  const int32_t* keys;        // [section, 3]
  const int32_t* neighbours;  // [section, 3, 3, 3]
  const LightTable& table;
  Sides kept = blocks.sides;  // beyond these, all of a section is unloaded

  bool is_unloaded(int64_t section) const { return blocks.slots[section] == ~int32_t{kUnloaded}; }
  int64_t floor_of(int64_t section) const { return int64_t{keys[section * 3 + 1]} * kSide; }

  // Returns -1 where the batch has no such section.
  int64_t neighbour(int64_t section, const Offset& offset) const {
    const int place = (offset[0] + 1) * 9 + (offset[1] + 1) * 3 + offset[2] + 1;
    const int32_t found = neighbours[section * kNeighbourhood + place];
    return found >= 0 && found < blocks.count ? found : -1;
  }

  const Material& material(int64_t section, const std::array<int, 3>& cell) const {
    return table[blocks.at(section, cell_index(cell[0], cell[1], cell[2]))];
  }
};

struct SectionState {
  Medium medium;
  SectionLight light;
};

// One thread's working memory.
struct Workspace {
  Flood flood;
  Contents contents;
  Channels channels;
  std::array<Plane, 2 * kOpacities> planes;  // for a medium that no later pass needs
};

}  // namespace voxjax
