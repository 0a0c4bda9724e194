// Decides whether a ray that steps through an edge or a corner squeezes between blocks.
#pragma once

#include <optional>

#include "rays/grid.h"

namespace voxjax {

struct Seal {
  Cell beside;  // from the ray's mirrored cell
  uint16_t id;
  int face;
};

// The gap is sealed when every way into the ray's cell that takes the `stepped` axes one at a
// time meets a block. The ray then hits the first block on the way that takes them in order.
// `touch(beside, face)` gives the seal that the block in a cell makes, if it comes up to the ray.
template <typename Touch>
std::optional<Seal> find_seal(int stepped, Touch&& touch) {
  const auto after = [&](int taken, int face) {
    Cell between{};
    for_each_bit(stepped & ~taken, [&](int axis) { --between[axis]; });
    return touch(between, face);
  };
  const auto open = [&](int taken) { return taken == stepped || !after(taken, 0); };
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
