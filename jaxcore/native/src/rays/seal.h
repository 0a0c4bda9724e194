// Decides whether a ray that steps through an edge or a corner squeezes between blocks.
#pragma once

#include <optional>

#include "rays/grid.h"

namespace voxjax {

struct Seal {
  Cell cell;
  int face;
};

// The gap is sealed when every way into `cell` that takes the `stepped` axes one at a time meets a
// block. The ray then hits the first block on the way that takes them in ascending order.
inline std::optional<Seal> find_seal(const Grid& grid, const Island& island, const Cell& cell,
                                     const Cell& step, int stepped) {
  const auto after = [&](int taken) {
    Cell between = cell;
    for_each_bit(stepped & ~taken, [&](int axis) { between[axis] -= step[axis]; });
    return between;
  };
  const auto open = [&](int taken) {
    return taken == stepped || !grid.stopped_by(grid.id_at(island, after(taken)));
  };
  bool passable = false;
  for_each_bit(stepped, [&](int first) {
    for_each_bit(stepped ^ 1 << first, [&](int second) {
      passable |= open(1 << first) && open(1 << first | 1 << second);
    });
  });
  if (passable) return std::nullopt;
  const int first = std::countr_zero<uint32_t>(stepped);
  return open(1 << first) ? Seal{after(0b011), 1} : Seal{after(1 << first), first};
}

}  // namespace voxjax
