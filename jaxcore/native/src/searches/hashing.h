// Hashes the cubes that space is cut into.
#pragma once

#include "buffer_rows.h"
#include "declared.h"
#include "fours.h"

namespace voxjax {

constexpr uint32_t kXWeight = 0x9E3779B1, kYWeight = 0x85EBCA77;

// Mixes the coordinates of a cell's cube. `z_weight` is 1 where cubes along z are to follow each
// other.
VOXJAX_ANYWHERE inline uint32_t key_of_cube(const std::array<int32_t, 3>& cell, int32_t side,
                                            uint32_t z_weight) {
  side = side > 0 ? side : 1;
  const auto cube = [&](int axis) { return uint32_t(cell[axis] / side - (cell[axis] % side < 0)); };
  return cube(0) * kXWeight + cube(1) * kYWeight + cube(2) * z_weight;
}

}  // namespace voxjax
