// Decides whether a ray that steps through an edge or a corner squeezes between blocks.
#pragma once

#include <optional>

#include "rays/grid.h"

namespace voxjax {

struct Seal {
  Cell cell;  // mirrored
  uint16_t id;
  int face;
};

// The gap is sealed when every way into the mirrored `cell` that takes the `stepped` axes one at a
// time meets a block. The ray then hits the first block on the way that takes them in order.
__attribute__((noinline)) inline std::optional<Seal> find_seal(const Grid& grid,
                                                               const Island& island, Cell cell,
                                                               int stepped) {
  const auto after = [&](int taken, int face) {
    Cell between = cell, unmirrored;
    for_each_bit(stepped & ~taken, [&](int axis) { --between[axis]; });
    for (int axis = 0; axis < 3; ++axis) unmirrored[axis] = between[axis] ^ (cell[axis] >> 31);
    return Seal{between, grid.id_at(island, unmirrored), face};
  };
  const auto open = [&](int taken) {
    return taken == stepped || !grid.stopped_by(after(taken, 0).id);
  };
  bool passable = false;
  for_each_bit(stepped, [&](int first) {
    for_each_bit(stepped ^ 1 << first, [&](int second) {
      passable |= open(1 << first) && open(1 << first | 1 << second);
    });
  });
  if (passable) return std::nullopt;
  const int first = std::countr_zero<uint32_t>(stepped);
  return open(1 << first) ? after(0b011, 1) : after(1 << first, first);
}

}  // namespace voxjax
