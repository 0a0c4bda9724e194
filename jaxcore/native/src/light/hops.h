// How the Hytale server lets light into a section from the 26 sections around it.
#pragma once

#include "light/batch.h"

namespace voxjax {

// A cell of a neighbour whose light may raise the one cell of this section that it touches.
struct Hop {
  std::array<int, 3> cell;
  int leave;  // the cost of leaving that cell
  uint16_t light;
  int cost;
};

// Lists the Hytale server's hops from one neighbour.
inline void list_hops(const Batch& batch, const Sections& local, int64_t section,
                      const Offset& offset, std::vector<Hop>& hops) {
  const int64_t neighbour = batch.neighbour(section, offset);
  if (neighbour < 0 || local.slots[neighbour] == ~0) return;
  if (local.is_uniform(section) && local.slots[neighbour] == local.slots[section]) return;
  Offset first, last;
  int axes_crossed = 0, face = 0;
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = offset[axis] > 0 ? kSide - 1 : 0;
    last[axis] = offset[axis] < 0 ? 0 : kSide - 1;
    axes_crossed += offset[axis] != 0;
    if (offset[axis]) face = 2 * axis + (offset[axis] > 0);
  }
  for (int x = first[0]; x <= last[0]; ++x) {
    for (int y = first[1]; y <= last[1]; ++y) {
      for (int z = first[2]; z <= last[2]; ++z) {
        const Offset beyond = {(x + offset[0]) & 31, (y + offset[1]) & 31, (z + offset[2]) & 31};
        const uint16_t light = local.at(neighbour, cell_index(beyond[0], beyond[1], beyond[2]));
        if (light == 0 || light == local.at(section, cell_index(x, y, z))) continue;
        const Material& from = batch.material(neighbour, beyond);
        const Material& to = batch.material(section, {x, y, z});
        const int cost =
            cost_of_hop(from.leave, to.enter, axes_crossed, batch.table.seals(to, face, from));
        if (cost >= kImpassable) continue;
        hops.push_back({{x, y, z}, to.leave, light, cost});
      }
    }
  }
}

}  // namespace voxjax
