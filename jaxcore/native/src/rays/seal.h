// Decides whether a ray that steps through an edge or a corner squeezes between blocks.
#pragma once

#include "rays/pieces.h"

namespace voxjax {

struct Seal {
  bool exists;
  Cell beside;  // from the ray's mirrored cell
  uint16_t id;
  int face;
};

// Returns a bit for each axis by which a ray has just come into its cell, if there are several.
VOXJAX_ANYWHERE inline Int diagonal_axes(const Axes& axes, const Ints& cell, Float time) {
  Int stepped{};
  for (int axis = 0; axis < 3; ++axis) {
    stepped |= axes[axis].crossing(cell[axis]) == time ? splat(1 << axis) : Int{};
  }
  return (((stepped & (stepped - 1)) != 0) & (time > 0.0f)) ? stepped : Int{};
}

// A block makes a seal if it comes up to the ray. `stay()` gives the ray as its cell sees it.
template <typename GetStay>
VOXJAX_ANYWHERE Seal seal_of(const Grid& grid, uint16_t id, const Cell& beside, int face,
                             GetStay&& stay) {
  if (grid.stop_of(id) != kShape) return {grid.stop_of(id) == kCube, beside, id, face};
  Stay instant = stay();
  instant.end = instant.start;
  const Entry entry = enter_shape(grid.shapes, id, instant);
  return {entry.exists(), beside, id, entry.face_or(face)};
}

// The gap is sealed when every way into the ray's cell that takes the `stepped` axes one at a
// time meets a block. The ray then hits the first block on the way that takes them in order.
// `touch(beside, face)` gives the seal that the block in a cell makes.
template <typename Touch>
VOXJAX_ANYWHERE Seal find_seal(int stepped, Touch&& touch) {
  const int first = stepped & 1 ? 0 : 1;
  Seal seal{};
  uint32_t open = 1 << stepped;  // a bit for each set of axes that leads to an open cell
  for (int taken = 1; taken < stepped; ++taken) {
    if (taken & ~stepped) continue;
    const int left = stepped ^ taken;
    const Cell beside = {-(left & 1), -(left >> 1 & 1), -(left >> 2)};
    const Seal found = touch(beside, taken == 1 << first ? first : 1);
    open |= !found.exists << taken;
    if (!seal.exists && (taken == 1 << first || taken == 0b011)) seal = found;
  }
  for (int one = 1; one < 8; one <<= 1) {
    for (int other = 1; other < 8; other <<= 1) {
      if (one != other && (open >> one & open >> (one | other) & 1)) return {};
    }
  }
  return seal;
}

}  // namespace voxjax
