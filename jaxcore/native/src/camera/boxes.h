// Finds the nearest of the boxes that stand for entities in a camera's picture.
#pragma once

#include "rays/sensor.h"

namespace voxjax {

struct BoxHit {
  Float distance;  // infinite if there is none
  Int number, axis, look;
};

// A box that holds the eye is not seen, nor one that is empty or has a NaN.
VOXJAX_ANYWHERE inline BoxHit nearest_box(const declared::Shots& shots, int32_t count,
                                          const SensorLanes& lanes, const Aim& aim) {
  Floats inverse;  // finite, so that a ray in the plane of a face makes no NaN
  for (int axis = 0; axis < 3; ++axis) {
    inverse[axis] = min(max(1.0f / aim.direction[axis], splat(-0x1p60f)), splat(0x1p60f));
  }
  BoxHit nearest = {splat(kInfinity), Int{}, Int{}, Int{}};
  for (int32_t box = 0; box < count; ++box) {
    const Floats low = floats_of(lanes.triple_of_pose(shots.box_lows, 3 * count, 3 * box));
    const Floats high = floats_of(lanes.triple_of_pose(shots.box_highs, 3 * count, 3 * box));
    Float entry{}, exit = nearest.distance;
    Int entry_axis{};
    Mask is_seen = aim.range >= 0.0f;
    for (int axis = 0; axis < 3; ++axis) {
      const Float to_low = (low[axis] - aim.origin[axis]) * inverse[axis];
      const Float to_high = (high[axis] - aim.origin[axis]) * inverse[axis];
      const Mask falls = inverse[axis] < 0.0f;
      const Float first = falls ? to_high : to_low, last = falls ? to_low : to_high;
      is_seen &= first < last;
      entry_axis = first > entry ? splat(axis) : entry_axis;
      entry = max(first, entry), exit = min(last, exit);
    }
    is_seen &= (entry > 0.0f) & (entry < exit) & (entry <= aim.range);
    if (!lane_bits(is_seen)) continue;
    nearest = {is_seen ? entry : nearest.distance, is_seen ? splat(box) : nearest.number,
               is_seen ? entry_axis : nearest.axis,
               is_seen ? lanes.of_pose(shots.box_looks, count, box) : nearest.look};
  }
  return nearest;
}

// Puts the lanes that see a box on its face. Their cell is the one just in front of that.
VOXJAX_ANYWHERE inline void move_onto_boxes(const BoxHit& box, Mask sees_box, const Aim& aim,
                                            Surface& surface) {
  constexpr float kInFront = 0x1p-7f, kFurthest = kCoordinateLimit;
  for (int axis = 0; axis < 3; ++axis) {
    const Float back = aim.direction[axis] < 0.0f ? splat(1.0f) : splat(-1.0f);
    const Float normal = box.axis == axis ? back : Float{};
    const Float point = aim.origin[axis] + aim.direction[axis] * box.distance;
    const Float front = min(max(point + kInFront * normal, splat(-kFurthest)), splat(kFurthest));
    const Int cell = minus_one_where(to_float(truncate(front)) > front, truncate(front));
    surface.normal[axis] = sees_box ? normal : surface.normal[axis];
    surface.point[axis] = sees_box ? point : surface.point[axis];
    surface.cell[axis] = sees_box ? wrapping_sum(aim.origin_cell[axis], cell) : surface.cell[axis];
  }
}

}  // namespace voxjax
