// The textbook walk through a dense array, a cell at a time. It is only a baseline to measure by.
#pragma once

#include <cmath>

#include "anywhere.h"
#include "declared.h"

namespace voxjax {

struct PlainWalk {
  Span<bool> solid;  // [x, y, z]
  Span<float> origins, directions;
  Span<float> distances;
  int32_t size[3];

  static PlainWalk of(const Buffers& call) {
    const auto given = declared::WalkPlainly::of(call);
    const int32_t height = given.shape[1], depth = given.shape[2];
    PlainWalk walk = {.solid = given.solid,
                      .origins = given.origins,
                      .directions = given.directions,
                      .distances = given.out.distances,
                      .size = {0, height, depth}};
    walk.size[0] = walk.solid.rows(int64_t{height} * depth);
    require(walk.origins.size == 3 * walk.rays() && walk.directions.size == 3 * walk.rays(),
            "an origin and a direction for each distance");
    return walk;
  }

  VOXJAX_ANYWHERE int64_t rays() const { return distances.size; }

  // The ray starts within the array, and its direction has the length 1.
  VOXJAX_ANYWHERE void cast(int64_t ray) const {
    int32_t cell[3], step[3];
    float next[3], spacing[3], time = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const float origin = origins.data[3 * ray + axis], speed = directions.data[3 * ray + axis];
      cell[axis] = 0 <= origin && origin < size[axis] ? int32_t(origin) : -1;
      step[axis] = speed < 0 ? -1 : 1;
      spacing[axis] = 1 / std::abs(speed);
      next[axis] = (speed < 0 ? origin - cell[axis] : cell[axis] + 1 - origin) * spacing[axis];
    }
    const auto within = [&](int axis) { return uint32_t(cell[axis]) < uint32_t(size[axis]); };
    distances.data[ray] = INFINITY;
    while (within(0) && within(1) && within(2)) {
      if (solid.data[(int64_t{cell[0]} * size[1] + cell[1]) * size[2] + cell[2]]) {
        distances.data[ray] = time;
        return;
      }
      // Each axis has a branch of its own, which keeps the arrays in a GPU's registers.
      const auto cross = [&](int axis) {
        time = next[axis];
        next[axis] += spacing[axis];
        cell[axis] += step[axis];
      };
      next[0] <= next[1] && next[0] <= next[2] ? cross(0)
      : next[1] <= next[2]                     ? cross(1)
                                               : cross(2);
    }
  }
};

}  // namespace voxjax
