// Finds the cells that a scan's beams enter. jaxcore/scans.py has the rules.
//
// A beam enters one cell at each plane that it crosses. Where it is on the other two axes follows
// from that plane alone, so no step waits for the one before, and a CPU takes several at once.
#pragma once

#include "lanes.h"

namespace voxjax {

// One beam along one axis. Mirrored, it always rises.
struct BeamAxis {
  int32_t first;  // its first cell
  int32_t sign;   // the way that it goes
  int32_t steps;  // the planes that it crosses
  double start;   // mirrored, where in its first cell it starts
  double length;
  double pace;  // 1 / length, or 0

  // Takes each end as a cell, and a place from 0 to 1 in that.
  VOXJAX_ANYWHERE static BeamAxis between(int32_t first, double from, int32_t last, double to) {
    const double way = (last - first) + (to - from);
    const bool falls = (way < 0) | (last < first);
    const double length = std::abs(way), start = std::abs(falls - from);
    return {first, 1 - 2 * falls, std::abs(last - first),
            start, length,        length > 0 ? 1 / length : 0};
  }

  VOXJAX_ANYWHERE int32_t last() const { return first + sign * steps; }
};

using Beam = std::array<BeamAxis, 3>;

// Planes that are crossed at once take turns: z, then y, then x. Each axis is so much of the beam's
// length ahead of the one before, which is far more than rounding and far less than a cell.
constexpr double kHeadStart = 0x1p-40;

// Calls `visit(cells, count)` with the cells that a beam enters at some planes of one axis. Only
// the first `count` lanes hold one. The first plane that it crosses is number 1.
template <int kAxis, typename Visit>
VOXJAX_ANYWHERE void cross_planes(const Beam& beam, int32_t first, int32_t last, Visit&& visit) {
  const BeamAxis& own = beam[kAxis];
  for (int32_t plane = first; plane <= last; plane += kLanes) {
    const Int planes = plane + lane_numbers();
    const auto cells_along = [&](int axis) {
      const BeamAxis& other = beam[axis];
      if (axis == kAxis) return own.first + own.sign * planes;
      const double ahead = other.start + (axis - kAxis) * kHeadStart * other.length;
      const Int crossed = truncate_line(planes, own.start, own.pace * other.length, ahead);
      return other.first + other.sign * confine(crossed, other.steps);
    };
    visit(Ints{cells_along(0), cells_along(1), cells_along(2)},
          std::min(last - plane + 1, +kLanes));
  }
}

}  // namespace voxjax
