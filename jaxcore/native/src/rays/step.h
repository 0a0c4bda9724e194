// The arithmetic of one ray, on every lane at once. jaxcore/rays/step.py is its portable twin.
//
// Axes on which a ray falls are mirrored (cell c becomes ~c), so that every ray rises. The time at
// which it crosses a plane is always divided out afresh from the origin. Exact ties therefore stay
// exact, and a jump over empty space lands in the very cell that a plain walk would reach.
#pragma once

#include <limits>

#include "lanes.h"
#include "rays/grid.h"

namespace voxjax {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A ray's motion along one mirrored axis. It starts at base + offset.
struct Axis {
  Int base;
  Float offset;  // in (-1, 1)
  Float speed;   // 0 or more

  VOXJAX_ANYWHERE Int first_cell() const { return minus_one_where(offset < 0.0f, base); }
  VOXJAX_ANYWHERE Float crossing(Int plane) const {
    return (to_float(wrapping_difference(plane, base)) - offset) / speed;
  }

  // The cell that the ray is in at `time`. Only the nearest plane can be in doubt.
  VOXJAX_ANYWHERE Int cell_at(Float time) const {
    const Int plane = wrapping_sum(base, nearest(offset + speed * time));
    return minus_one_where(crossing(plane) > time, plane);
  }
};

using Axes = std::array<Axis, 3>;

// A ray as its caller gives it. Its origin is relative to a cell.
struct Aim {
  Floats origin;
  Ints origin_cell;
  Floats direction;
  Float range;
};

struct Ray {
  Axes axes;     // in world coordinates
  Ints falling;  // -1 on mirrored axes, otherwise 0
  Float length;  // blocks per unit of time
  Float rate;    // units of `range` per unit of time
  Float range;
  Int valid;
  Float earliest{};  // it is known to meet nothing before this time

  // Rounding must not cut a ray short; the exact range is applied to its ending.
  VOXJAX_ANYWHERE Float time_limit() const {
    return lane_bits(range < kInfinity) ? range / rate * (1.0f + 0x1p-21f) : range;
  }
};

// A head start is a depth along one axis, in blocks, with that axis in its two lowest bits.
inline float head_start_of(float depth, int axis) {
  return std::bit_cast<float>((std::bit_cast<int32_t>(depth) & ~3) | axis);
}

VOXJAX_ANYWHERE inline Float time_of_head_start(Float head_start, const Ray& ray) {
  const Int axis = bits_of(head_start) & 3;
  const Float depth = float_of(bits_of(head_start) & ~3);
  const Float speed =
      axis == 0 ? ray.axes[0].speed : (axis == 1 ? ray.axes[1].speed : ray.axes[2].speed);
  return depth > 0.0f ? depth / speed : Float{};
}

VOXJAX_ANYWHERE inline Int negate_where(Int falling, Int value) {
  return wrapping_difference(value ^ falling, falling);
}

VOXJAX_ANYWHERE inline Axes axes_from(const Cell& corner, const Ray& ray) {
  Axes axes = ray.axes;
  for (int axis = 0; axis < 3; ++axis) {
    const Int mirrored = negate_where(ray.falling[axis], splat(corner[axis]));
    axes[axis].base = wrapping_difference(axes[axis].base, mirrored);
  }
  return axes;
}

// Scales the direction by a power of two, which loses nothing, so that its largest part is in
// [2, 4). With `range_is_fraction` the range counts lengths of the direction instead of blocks.
VOXJAX_ANYWHERE inline Ray start_ray(const Aim& aim, bool range_is_fraction) {
  const auto& [origin, origin_cell, direction, range] = aim;
  constexpr int32_t kExponent = 0x7F800000;
  constexpr float kNegligible = 0x1p-60f, kLimit = kCoordinateLimit;
  const Int exponent =
      max(max(bits_of(direction[0]) & kExponent, bits_of(direction[1]) & kExponent),
          bits_of(direction[2]) & kExponent);
  const Float scale = float_of(kExponent - exponent);
  Mask valid = (exponent > 0) & (exponent < kExponent) & (range >= 0.0f);

  Ray ray;
  Float squared_length{};
  for (int axis = 0; axis < 3; ++axis) {
    const Float velocity = direction[axis] * scale;
    const Mask falls = velocity < -kNegligible;
    const Float speed = magnitude(velocity) > kNegligible ? magnitude(velocity) : Float{};
    const Int whole = truncate(origin[axis]);
    const Float offset = origin[axis] - to_float(whole);
    ray.falling[axis] = falls ? splat(-1) : Int{};
    ray.axes[axis] = {negate_where(ray.falling[axis], wrapping_sum(origin_cell[axis], whole)),
                      falls ? -offset : offset, speed};
    squared_length += speed * speed;
    valid &= magnitude(origin[axis]) <= kLimit;
    valid &= magnitude(origin[axis] + to_float(origin_cell[axis])) <= kLimit;
  }
  ray.length = square_root(squared_length);
  ray.rate = range_is_fraction ? scale : ray.length;
  // A crossing at just the range is rounded twice, as a time and as a distance. So is this.
  ray.range = range;
  if (lane_bits(range < kInfinity)) ray.range = max(range / ray.rate * ray.rate, range);
  ray.valid = valid ? splat(1) : Int{};
  return ray;
}

// A box in one ray's mirrored cells, and the times between which the ray is inside it.
struct Passage {
  Ints first, end;
  Floats entries;  // per axis
  Float entry, exit;

  VOXJAX_ANYWHERE Mask exists() const { return entry < exit; }
  VOXJAX_ANYWHERE Float last_time() const { return float_of(bits_of(exit) - 1); }
};

VOXJAX_ANYWHERE inline Passage pass_through(const Box& box, const Axes& axes, const Ints& falling) {
  Passage passage;
  passage.entry = Float{};
  passage.exit = splat(kInfinity);
  for (int axis = 0; axis < 3; ++axis) {
    const Int start = axes[axis].first_cell();
    const Int first = falling[axis] ? splat(-box.high[axis]) : splat(box.low[axis]);
    const Int end = falling[axis] ? splat(-box.low[axis]) : splat(box.high[axis]);
    passage.first[axis] = max(first, start);
    passage.end[axis] = end;
    passage.entries[axis] = Float{};
    if (lane_bits(start < first)) {
      passage.entries[axis] = start < first ? axes[axis].crossing(first) : Float{};
    }
    passage.entry = max(passage.entry, passage.entries[axis]);
    passage.exit = min(passage.exit, start < end ? axes[axis].crossing(end) : Float{});
  }
  return passage;
}

// Finds the cell in which the ray first is in `box`, from a time on, if the passage exists.
VOXJAX_ANYWHERE inline Passage enter(const Box& box, const Axes& axes, const Ints& falling,
                                     Float earliest, Ints& cell) {
  Passage passage = pass_through(box, axes, falling);
  passage.entry = max(passage.entry, earliest);
  cell = passage.first;
  if (!lane_bits((passage.entry > 0.0f) & passage.exists())) return passage;
  for (int axis = 0; axis < 3; ++axis) {
    const Int reached =
        max(min(axes[axis].cell_at(passage.entry), passage.end[axis] - 1), cell[axis]);
    cell[axis] = passage.entries[axis] == passage.entry ? cell[axis] : reached;
  }
  return passage;
}

// Whether the ray came into `cell` through its face on this axis, at `time`. A ray that starts on
// a face is inside the cell above that face, so at time 0 only a falling ray crosses it.
VOXJAX_ANYWHERE inline Mask enters_by(const Axis& axis, Int falling, Int cell, Float time) {
  return (axis.crossing(cell) == time) & ((time > 0.0f) | (falling != 0));
}

// A leap names the empty box ahead of a ray: a reach byte of the grid, and above that the width of
// its unit in bits. The leap 0 is a step to the next cell.
constexpr int32_t kReachIsEmpty = 0x80;
constexpr int32_t kOctetLeap = 1 << 8, kBrickLeap = 2 << 8, kSectionLeap = 5 << 8;

// The last cell of a leap's box.
VOXJAX_ANYWHERE inline Ints last_of_leap(Int leap, const Ints& cell) {
  const Int unit_bits = leap >> 8, inside_unit = ~(splat(-1) << unit_bits);
  const Int across = (leap & 7) << unit_bits, upright = (leap >> 3 & 7) << unit_bits;
  // A reach tells nothing of what lies beyond its own page of 8 x 8 x 8 units.
  const Int inside_page = (inside_unit << 3 | 7) & INT32_MAX;
  Ints last;
  for (int axis = 0; axis < 3; ++axis) {
    const Int furthest = wrapping_sum(cell[axis] | inside_unit, axis == 1 ? upright : across);
    last[axis] = min(furthest, cell[axis] | inside_page);
  }
  return last;
}

// Moves a ray into the next cell that it enters, and returns when it does.
VOXJAX_ANYWHERE inline Float step(const Axes& axes, Ints& cell) {
  const Floats arrival = {axes[0].crossing(cell[0] + 1), axes[1].crossing(cell[1] + 1),
                          axes[2].crossing(cell[2] + 1)};
  const Float time = min(min(arrival[0], arrival[1]), arrival[2]);
  for (int axis = 0; axis < 3; ++axis)
    cell[axis] = arrival[axis] == time ? cell[axis] + 1 : cell[axis];
  return time;
}

// Until this time a ray is within 2^20 blocks of its origin, where `cell_at` is exact.
constexpr float kNearTime = 0x1p18f;

// Where a ray that stays near its origin leaves the box of a leap.
struct Exit {
  static constexpr int32_t kWithin = INT32_MIN;

  Float time;
  Ints
      beyond;  // the first cell beyond the box, or `kWithin` on the axes by which it does not leave
};

VOXJAX_ANYWHERE inline Exit exit_of_leap(const Axes& axes, Int leap, const Ints& cell) {
  const Ints last = last_of_leap(leap, cell);
  const auto wall = [&](int axis) { return wrapping_sum(last[axis], 1); };
  const Floats arrival = {axes[0].crossing(wall(0)), axes[1].crossing(wall(1)),
                          axes[2].crossing(wall(2))};
  Exit exit = {min(min(arrival[0], arrival[1]), arrival[2]), {}};
  for (int axis = 0; axis < 3; ++axis) {
    exit.beyond[axis] = arrival[axis] == exit.time ? wall(axis) : splat(Exit::kWithin);
  }
  return exit;
}

// Returns the cell that a ray enters at an exit. Only the `wanted` lanes come out right.
VOXJAX_ANYWHERE inline Ints cell_beyond(const Axes& axes, const Exit& exit, Mask wanted) {
  // Division is the dearest part of a leap. A ray that is further from a plane than all roundings
  // together needs none to tell on which side it is.
  const Float doubt = exit.time * 0x1p-19f + 0x1p-21f;
  Float off_middle{};
  Ints cell;
  for (int axis = 0; axis < 3; ++axis) {
    const Float place = (axes[axis].offset - 0.5f) + axes[axis].speed * exit.time;
    const Int steps = nearest(place);
    const Mask is_within = exit.beyond[axis] == Exit::kWithin;
    off_middle = is_within ? max(off_middle, magnitude(place - to_float(steps))) : off_middle;
    cell[axis] = is_within ? wrapping_sum(axes[axis].base, steps) : exit.beyond[axis];
  }
  if (lane_bits(wanted & (off_middle > 0.5f - doubt))) [[unlikely]] {
    for (int axis = 0; axis < 3; ++axis) cell[axis] = axes[axis].cell_at(exit.time);
  }
  return cell;
}

// Moves any ray beyond the box of a leap, though far from its origin planes share their times. It
// also stops at the side of `box`, and returns whether the ray is then outside.
VOXJAX_ANYWHERE inline Mask leap_within(const Box& box, const Axes& axes, Int leap, Ints& cell,
                                        Float& time) {
  Ints last = last_of_leap(leap, cell), end;
  Floats arrival;
  for (int axis = 0; axis < 3; ++axis) {
    end[axis] = cell[axis] < 0 ? splat(-box.low[axis]) : splat(box.high[axis]);
    last[axis] = min(last[axis], end[axis] - 1);
    arrival[axis] = axes[axis].crossing(last[axis] + 1);
  }
  time = min(min(arrival[0], arrival[1]), arrival[2]);
  Mask outside{};
  for (int axis = 0; axis < 3; ++axis) {
    const Int reached = max(min(axes[axis].cell_at(time), last[axis]), cell[axis]);
    cell[axis] = arrival[axis] == time ? last[axis] + 1 : reached;
    outside |= cell[axis] == end[axis];
  }
  return outside;
}

}  // namespace voxjax
