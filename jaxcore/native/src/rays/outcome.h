// Turns what ended a ray into the fields of jaxcore.Hits.
#pragma once

#include "rays/step.h"

namespace voxjax {

enum Status : int32_t { kHit, kOutOfRange, kLeftWorld, kReachedUnloaded, kInvalid };

struct Ending {
  Float time;
  Ints cell;
  Int id, face;
};

inline Int status_of(const Ray& ray, const Ending& ending, const Box& bounds) {
  const Passage world = pass_through(bounds, ray.axes, ray.falling);
  const Mask in_range = (ending.time < kInfinity) & (ending.time * ray.rate <= ray.range);
  const Mask runs_out = world.exists() & (world.exit * ray.rate > ray.range);
  Int status = runs_out ? splat(kOutOfRange) : splat(kLeftWorld);
  status = (in_range & (ending.time < world.exit)) ? splat(kReachedUnloaded) : status;
  status = (in_range & (ending.id != kUnloaded)) ? splat(kHit) : status;
  return ray.valid ? status : splat(kInvalid);
}

struct Surface {
  Floats point, normal;
};

// The point is put exactly on the face and kept within the cell, so that another ray can start
// from it. A miss keeps its origin.
inline Surface surface_of(const Ray& ray, const Ending& ending, Mask hit, const Floats& origin,
                          const Ints& origin_cell) {
  Surface surface;
  Mask wants_normal = hit;
  for (int axis = 0; axis < 3; ++axis) {
    const Int falling = ray.falling[axis];
    const Mask crossed = enters_by(ray.axes[axis], falling, ending.cell[axis] ^ falling, ending.time);
    const Mask faces = wants_normal & crossed & (ending.face <= axis);
    wants_normal &= !faces;
    surface.normal[axis] = faces ? (falling ? splat(1.0f) : splat(-1.0f)) : Float{};

    const Int cell = ending.cell[axis] - origin_cell[axis];
    const Float low = to_float(cell), high = to_float(cell + 1);
    const Float travel = ray.axes[axis].speed * ending.time;
    const Float reached = min(max(origin[axis] + (falling ? -travel : travel), low), high);
    surface.point[axis] = hit ? (crossed ? (falling ? high : low) : reached) : origin[axis];
  }
  return surface;
}

}  // namespace voxjax
