// Moves a box in a straight line to its first contact. jaxcore/movers/sweeps.py is its portable
// twin.
#pragma once

#include <limits>

#include "movers/overlap.h"

namespace voxjax {

constexpr float kNever = std::numeric_limits<float>::infinity();

// The box's middle is measured from the low corner of `base`.
struct Sweep {
  FourInts base;
  Four middle, half, move;
  float skin;  // how deep it may lie in a face and still only touch it

  VOXJAX_ANYWHERE Four at(float time) const { return middle + move * time; }

  // Returns the lowest cell that it touches between two times, and the corner opposite.
  VOXJAX_ANYWHERE std::array<FourInts, 2> cells_between(float start, float end, Four reach) const {
    const Four from = at(start), to = at(end);
    return {base + whole_below(lesser(from, to) - reach),
            base + whole_below(greater(from, to) + reach) + 1};
  }
};

// The times at which a sweep is within all the planes so far.
struct Passage {
  float entry = -kNever, exit = kNever;
  Four normal{};  // of the entry; zero if it starts within

  // `height` is how far the box is from touching the plane, and `climb` how that changes.
  VOXJAX_ANYWHERE void narrow(Four plane_normal, float height, float climb, float skin) {
    if (height >= -skin) {
      const float time = climb < 0 ? std::max(height, 0.f) / -climb : kNever;
      if (time > entry) entry = time, normal = plane_normal;
    } else if (climb > 0) {
      exit = std::min(exit, -height / climb);
    }
  }

  // Takes a box's corners, measured from the sweep's start and grown by its half size.
  VOXJAX_ANYWHERE void narrow_to_box(Four low, Four high, Four move, float skin) {
    VOXJAX_UNROLL
    for (int turn = 0; turn < 3; ++turn) {
      const int axis = turn < 2 ? 1 - turn : turn;  // y comes first: at an edge a floor wins
      Four unit{};
      unit[axis] = 1;
      narrow(unit, -high[axis], move[axis], skin);
      narrow(-unit, low[axis], -move[axis], skin);
    }
  }

  VOXJAX_ANYWHERE float time() const {
    return entry <= exit && entry <= 1 ? std::max(entry, 0.f) : kNever;
  }
};

VOXJAX_ANYWHERE inline float sum_of(Four parts) { return parts[0] + parts[1] + parts[2]; }
VOXJAX_ANYWHERE inline float longest_of(Four parts) {
  const Four sizes = magnitudes(parts);
  return std::max(std::max(sizes[0], sizes[1]), sizes[2]);
}

// The part of a sweep in which its middle is within a box, cut into equal stretches.
struct Stretches {
  VOXJAX_ANYWHERE Stretches(const Sweep& sweep, Four low, Four high, float longest_stretch) {
    Passage within;
    within.narrow_to_box(low - sweep.middle, high - sweep.middle, sweep.move, 0);
    start = within.time();
    if (start == kNever) return;
    end = std::min(within.exit, 1.f);
    const float stretches = longest_of(sweep.move) * (end - start) / longest_stretch;
    count = 1 + int32_t(stretches < 0x1p30f ? std::max(stretches, 0.f) : 0x1p30f);
  }

  VOXJAX_ANYWHERE float time(int32_t number) const {
    return number == count ? end : start + (end - start) * (float(number) / count);
  }

  float start, end = 0;
  int32_t count = 0;
};

struct BlockContact {
  float time = kNever;
  Four normal{};
  FourInts cell{};
};

VOXJAX_ANYWHERE inline void meet_block(const Shapes& shapes, const Sweep& sweep, FourInts cell,
                                       uint16_t id, BlockContact& first) {
  const int32_t traits = shapes.traits_of(id);
  if (!(traits & kProjectiles)) return;
  const Four origin = sweep.middle - floats_of(cell - sweep.base);
  const Four grown = sweep.half + (traits & kOverhangs ? 1.f : 0.f);
  Passage in_cell;
  in_cell.narrow_to_box(-grown - origin, 1 + grown - origin, sweep.move, sweep.skin);
  if (in_cell.time() >= first.time) return;

  const auto keep_if_first = [&](const Passage& passage) {
    if (passage.time() < first.time) first = {passage.time(), passage.normal, cell};
  };
  if (!(traits & kShapedHull)) return keep_if_first(in_cell);
  shapes.any_piece(id, kHull, [&](int first_plane, int end) {
    Passage passage = in_cell;
    for (int number = first_plane; number < end; ++number) {
      const auto [x, y, z, limit] = shapes.plane(number);
      const Four normal = {x, y, z};
      const float height = sum_of(normal * origin - magnitudes(normal) * sweep.half) - limit;
      passage.narrow(normal, height, sum_of(normal * sweep.move), sweep.skin);
    }
    keep_if_first(passage);
    return false;
  });
}

VOXJAX_ANYWHERE inline BlockContact first_block(const Obstacles& obstacles, const Sweep& sweep) {
  const Four reach = sweep.half + sweep.skin;
  const Stretches stretches(sweep, floats_of(obstacles.world_low() - sweep.base) - reach - 2,
                            floats_of(obstacles.world_high() - sweep.base) + reach + 2, 1);
  BlockContact first;
  for (int32_t number = 0; number < stretches.count; ++number) {
    const float end = stretches.time(number + 1);
    const auto [low, high] = sweep.cells_between(stretches.time(number), end, reach);
    obstacles.for_each_near(low, high, [&](FourInts cell, uint16_t id) {
      meet_block(obstacles.shapes(), sweep, cell, id, first);
    });
    if (first.time <= end) break;
  }
  return first;
}

}  // namespace voxjax
