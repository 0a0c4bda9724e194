// One ray against the shape in one cell, with a plane in each lane. jaxcore/rays/pieces.py is its
// portable twin.
//
// Every doubt of rounding goes to the block, so that no ray slips between two pieces that meet.
#pragma once

#include <cmath>

#include "rays/step.h"
#include "shapes.h"

namespace voxjax {

// An origin this close to a plane is on it. That covers the rounding of a point that was hit.
constexpr float kSkin = 0x1p-18f;
// Eight roundings of float32, which is more than a height or a crossing takes.
constexpr float kDoubt = 0x1p-21f;

constexpr int32_t kNoPlane = -1;
constexpr int32_t kFirstPlane = 3;  // the faces below this are a cell's

// One ray in one cell. Every lane holds the same.
struct Stay {
  Floats origin, velocity;  // on the world's own axes, from the cell's low corner
  Float start, end;         // the times between which the ray is in the cell
  Float sight_end;          // a plane on which it arrives only then hides nothing
};

// Returns rays as the cells `beside` their own see them, from `time` until they would leave their
// own. Cells are counted from the map's corner, so their sign tells if they are mirrored.
VOXJAX_ANYWHERE inline Stay stay_of(const Axes& axes, const Ints& cell, const Cell& beside,
                                    Float time, Float sight_end) {
  Stay stay = {{}, {}, time, splat(kInfinity), sight_end};
  for (int axis = 0; axis < 3; ++axis) {
    const Int falling = cell[axis] >> 31, sign = falling << 31;
    const Int corner = cell[axis] + beside[axis] - falling;
    const Float origin = axes[axis].offset - to_float(corner - axes[axis].base);
    stay.origin[axis] = float_of(bits_of(origin) ^ sign);
    stay.velocity[axis] = float_of(bits_of(axes[axis].speed) ^ sign);
    stay.end = min(stay.end, axes[axis].crossing(cell[axis] + 1));
  }
  return stay;
}

struct Entry {
  float time;     // infinite if the ray does not enter
  int32_t plane;  // `kNoPlane` if it is within the shape as it comes into the cell

  VOXJAX_ANYWHERE bool exists() const { return time < kInfinity; }
  VOXJAX_ANYWHERE int32_t face_or(int32_t axis) const {
    return plane == kNoPlane ? axis : kFirstPlane + plane;
  }
};

// The times between which a ray is on the inner side of each plane.
struct Crossings {
  Float entry, earliest, exit;  // `earliest` is the entry with the benefit of the doubt
};

// As with cells, a ray that lies in a face belongs to what is above that face. So it counts as
// within a plane whose normal points down or back.
VOXJAX_ANYWHERE inline Float side_of_face(const Floats& normal) {
  return normal[1] != 0.0f ? normal[1] : normal[0] != 0.0f ? normal[0] : normal[2];
}

VOXJAX_ANYWHERE inline Crossings cross(const Planes& planes, const Stay& stay, Float doubt) {
  Float height = planes.along_normals(stay.origin) - planes.limit;
  // Adding 0 turns -0.0 into it, so that a parallel ray leaves never if it is within, else at once.
  const Float climb = planes.along_normals(stay.velocity) + 0.0f, never = splat(kInfinity);
  const Mask is_on_plane = magnitude(height) < kSkin, entering = climb < 0.0f;
  if (lane_bits(is_on_plane)) [[unlikely]] {
    height = is_on_plane ? (climb == 0.0f ? side_of_face(planes.normal) : Float{}) : height;
  }
  const Float crossing = -height / climb;
  Float exit_if_entering = never;
  if (first_lane(stay.sight_end) < kInfinity) {
    exit_if_entering = height + climb * stay.sight_end > -2 * doubt ? Float{} : never;
  }
  return {entering ? crossing : -never, entering ? crossing + doubt / climb : -never,
          entering ? exit_if_entering : crossing};
}

VOXJAX_ANYWHERE inline Entry enter_piece(const Shapes& shapes, int first, int end, const Stay& stay,
                                         Float doubt) {
  Float earliest = stay.start * (1 - kDoubt), exits = stay.end, entries = splat(-kInfinity);
  Int entered_by{};
  for (int plane = first; plane < end; plane += kPlanesAtOnce) {
    const Crossings crossings = cross(shapes.planes_from(plane), stay, doubt);
    earliest = max(crossings.earliest, earliest);
    exits = min(crossings.exit, exits);
    entered_by = crossings.entry > entries ? splat(plane) : entered_by;
    entries = max(crossings.entry, entries);
  }
  const Float exit = least(exits);
  if (lane_bits((earliest > exit) | (exit <= 0.0f))) return {kInfinity, kNoPlane};
  const Float latest = greatest(entries);
  const int lane = lowest_lane(entries == latest);
  const int32_t plane = std::bit_cast<std::array<int32_t, kLanes>>(entered_by)[lane] + lane;
  const bool is_within = lane_bits(latest < stay.start);
  return {first_lane(max(min(latest, exit), stay.start)), plane | -is_within};
}

// Finds the first piece of a block's surface that the ray meets during its stay.
VOXJAX_ANYWHERE inline Entry enter_shape(const Shapes& shapes, uint16_t id, const Stay& stay) {
  const auto& [x, y, z] = stay.origin;
  const Float doubt = kDoubt * (magnitude(x) + magnitude(y) + magnitude(z) + 1);
  Entry nearest = {kInfinity, kNoPlane};
  shapes.any_piece(id, kSurface, [&](int first, int end) {
    const Entry entry = enter_piece(shapes, first, end, stay, doubt);
    if (entry.time < nearest.time || (entry.exists() && entry.plane == kNoPlane)) nearest = entry;
    return false;
  });
  return nearest;
}

}  // namespace voxjax
