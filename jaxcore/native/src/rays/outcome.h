// Turns what ended a ray into the fields of jaxcore.Hits.
#pragma once

#include "rays/march.h"

namespace voxjax {

enum Status : int32_t { kHit, kOutOfRange, kLeftWorld, kReachedUnloaded, kInvalid };

inline Int status_of(const Ray& ray, const Ending& ending, const Box& bounds) {
  const Mask in_range = (ending.time < kInfinity) & (ending.time * ray.rate <= ray.range);
  const Mask hit = in_range & (ending.id != kUnloaded);
  Int miss = splat(kLeftWorld);
  if (lane_bits((!hit) & (in_range | (ray.range < kInfinity)))) {
    const Passage world = pass_through(bounds, ray.axes, ray.falling);
    miss = (world.exists() & (world.exit * ray.rate > ray.range)) ? splat(kOutOfRange) : miss;
    miss = (in_range & (ending.time < world.exit)) ? splat(kReachedUnloaded) : miss;
  }
  return ray.valid ? (hit ? splat(kHit) : miss) : splat(kInvalid);
}

struct Surface {
  Ints cell;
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
    const Int mirrored = ray.axes[axis].base + ending.steps[axis];
    surface.cell[axis] = hit ? mirrored ^ falling : Int{};

    const Mask crossed = enters_by(ray.axes[axis], falling, mirrored, ending.time);
    const Mask faces = wants_normal & crossed & (ending.face <= axis);
    wants_normal &= !faces;
    surface.normal[axis] = faces ? (falling ? splat(1.0f) : splat(-1.0f)) : Float{};

    const Int cell = surface.cell[axis] - origin_cell[axis];
    const Float low = to_float(cell), high = to_float(cell + 1);
    const Float travel = ray.axes[axis].speed * ending.time;
    const Float reached = min(max(origin[axis] + (falling ? -travel : travel), low), high);
    surface.point[axis] = hit ? (crossed ? (falling ? high : low) : reached) : origin[axis];
  }
  return surface;
}

}  // namespace voxjax
