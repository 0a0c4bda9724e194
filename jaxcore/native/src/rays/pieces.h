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

struct Stay {
  Vector origin, velocity;  // on the world's own axes, from the cell's low corner
  float start, end;         // the times between which the ray is in the cell
  float sight_end;          // a plane on which it arrives only then hides nothing
};

struct Entry {
  float time;     // infinite if the ray does not enter
  int32_t plane;  // `kNoPlane` if it is within the shape as it comes into the cell

  bool exists() const { return time < kInfinity; }
  int32_t face_or(int32_t axis) const {
    return either(plane == kNoPlane, axis, kFirstPlane + plane);
  }
};

// The times between which a ray is on the inner side of each plane.
struct Crossings {
  Float entry, earliest, exit;  // `earliest` is the entry with the benefit of the doubt
};

// As with cells, a ray that lies in a face belongs to what is above that face. So it counts as
// within a plane whose normal points down or back.
inline Float side_of_face(const Floats& normal) {
  return normal[1] != 0.0f ? normal[1] : normal[0] != 0.0f ? normal[0] : normal[2];
}

inline Crossings cross(const Planes& planes, const Stay& stay, float doubt) {
  Float height = planes.along_normals(stay.origin) - planes.limit;
  // Adding 0 turns -0.0 into it, so that a parallel ray leaves never if it is within, else at once.
  const Float climb = planes.along_normals(stay.velocity) + 0.0f, never = splat(kInfinity);
  const Mask is_on_plane = magnitude(height) < kSkin, entering = climb < 0.0f;
  if (lane_bits(is_on_plane)) [[unlikely]] {
    height = is_on_plane ? (climb == 0.0f ? side_of_face(planes.normal) : Float{}) : height;
  }
  const Float crossing = -height / climb;
  Float exit_if_entering = never;
  if (stay.sight_end < kInfinity) {
    exit_if_entering = height + climb * stay.sight_end > -2 * doubt ? Float{} : never;
  }
  return {entering ? crossing : -never, entering ? crossing + doubt / climb : -never,
          entering ? exit_if_entering : crossing};
}

inline Entry enter_piece(const Shapes& shapes, int first, int end, const Stay& stay, float doubt) {
  Float earliest = splat(stay.start * (1 - kDoubt)), exits = splat(stay.end);
  Entry entry = {-kInfinity, kNoPlane};
  for (int plane = first; plane < end; plane += kLanes) {
    const Crossings crossings = cross(shapes.planes_from(plane), stay, doubt);
    earliest = max(crossings.earliest, earliest);
    exits = min(crossings.exit, exits);
    const float latest = greatest(crossings.entry);
    const int lane = std::countr_zero(lane_bits(crossings.entry == latest)) % kLanes;
    entry = {std::max(entry.time, latest), either(latest > entry.time, plane + lane, entry.plane)};
  }
  const float exit = least(exits);
  const bool is_met = !lane_bits(earliest > exit) & (exit > 0);
  return {either(is_met, std::max(std::min(entry.time, exit), stay.start), kInfinity),
          either(entry.time >= stay.start, entry.plane, kNoPlane)};
}

// Finds the first piece of a block's surface that the ray meets during its stay.
inline Entry enter_shape(const Shapes& shapes, uint16_t id, const Stay& stay) {
  const auto [x, y, z] = stay.origin;
  const float doubt = kDoubt * (std::abs(x) + std::abs(y) + std::abs(z) + 1);
  Entry nearest = {kInfinity, kNoPlane};
  shapes.any_piece(id, kSurface, [&](int first, int end) {
    const Entry entry = enter_piece(shapes, first, end, stay, doubt);
    const bool is_first =
        (entry.time < nearest.time) | (entry.exists() & (entry.plane == kNoPlane));
    nearest = {std::min(nearest.time, entry.time), either(is_first, entry.plane, nearest.plane)};
    return false;
  });
  return nearest;
}

}  // namespace voxjax
