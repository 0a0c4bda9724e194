// Turns what ended a ray into the fields of jaxcore.Hits.
#pragma once

#include "rays/pieces.h"

namespace voxjax {

enum Status : int32_t { kHit, kOutOfRange, kLeftWorld, kReachedUnloaded, kInvalid };

// What ended a ray: a block, or unloaded space.
struct Ending {
  Float time = splat(kInfinity);  // infinite while nothing has
  Ints steps{};                   // the mirrored cell, counted from the ray's base
  Int id{};
  Int face{};  // the lowest axis that may give the normal, or `kFirstPlane` + a plane
};

VOXJAX_ANYWHERE inline Mask ends_in_range(const Ray& ray, const Ending& ending) {
  return (ending.time < kInfinity) & (ending.time * ray.rate <= ray.range);
}

// A ray that is not valid has no ending.
VOXJAX_ANYWHERE inline Mask is_hit(const Ray& ray, const Ending& ending) {
  return ends_in_range(ray, ending) & (ending.id != kUnloaded);
}

VOXJAX_ANYWHERE inline Int status_of(const Ray& ray, const Ending& ending, const Box& bounds) {
  const Mask in_range = ends_in_range(ray, ending), hit = is_hit(ray, ending);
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
VOXJAX_ANYWHERE inline Surface surface_of_cube(const Ray& ray, const Ending& ending, Mask hit,
                                               const Floats& origin, const Ints& origin_cell) {
  Surface surface;
  Mask wants_normal = hit;
  for (int axis = 0; axis < 3; ++axis) {
    const Int falling = ray.falling[axis];
    const Int mirrored = wrapping_sum(ray.axes[axis].base, ending.steps[axis]);
    surface.cell[axis] = hit ? mirrored ^ falling : Int{};

    const Mask crossed = enters_by(ray.axes[axis], falling, mirrored, ending.time);
    const Mask faces = wants_normal & crossed & (ending.face <= axis);
    wants_normal &= !faces;
    surface.normal[axis] = faces ? (falling ? splat(1.0f) : splat(-1.0f)) : Float{};

    const Int cell = wrapping_difference(surface.cell[axis], origin_cell[axis]);
    const Float low = to_float(cell), high = to_float(wrapping_sum(cell, 1));
    const Float travel = ray.axes[axis].speed * ending.time;
    const Float reached = min(max(origin[axis] + (falling ? -travel : travel), low), high);
    surface.point[axis] = hit ? (crossed ? (falling ? high : low) : reached) : origin[axis];
  }
  return surface;
}

VOXJAX_ANYWHERE inline Float in_cell(Float along) { return min(max(along, Float{}), splat(1.0f)); }

// Replaces the points and normals of the rays that ended on a plane within their cells. A point is
// rounded away from the block, so that another ray can start from it.
VOXJAX_ANYWHERE inline void move_onto_shapes(const Shapes& shapes, const Ray& ray,
                                             const Ending& ending, Mask on_plane,
                                             const Ints& origin_cell, Surface& surface) {
  const Planes plane = shapes.planes_at(on_plane ? ending.face - kFirstPlane : Int{});
  Floats within;
  for (int axis = 0; axis < 3; ++axis) {
    const Float start = ray.axes[axis].offset - to_float(ending.steps[axis] - ray.falling[axis]);
    const Float along = start + ray.axes[axis].speed * ending.time;
    within[axis] = in_cell(ray.falling[axis] ? -along : along);
  }
  const Float squared_length = plane.along_normals(plane.normal);
  const Float excess = (plane.along_normals(within) - plane.limit) / squared_length;
  for (int axis = 0; axis < 3; ++axis) {
    const Float normal = plane.normal[axis], exact = in_cell(within[axis] - normal * excess);
    const Float corner = to_float(wrapping_difference(surface.cell[axis], origin_cell[axis]));
    const Float point = corner + exact;
    const Float raised =
        float_of(wrapping_sum(bits_of(point), point * normal > 0.0f ? splat(1) : splat(-1)));
    const Mask sunk = (point - corner - exact) * normal < 0.0f;
    surface.point[axis] = on_plane ? (sunk ? raised : point) : surface.point[axis];
    surface.normal[axis] = on_plane ? normal / square_root(squared_length) : surface.normal[axis];
  }
}

VOXJAX_ANYWHERE inline Surface surface_of(const Shapes& shapes, const Aim& aim, const Ray& ray,
                                          const Ending& ending, Mask hit) {
  if (!lane_bits(hit)) return {{Int{}, Int{}, Int{}}, aim.origin, {Float{}, Float{}, Float{}}};
  Surface surface = surface_of_cube(ray, ending, hit, aim.origin, aim.origin_cell);
  if (const Mask on_plane = hit & (ending.face >= kFirstPlane); lane_bits(on_plane)) {
    move_onto_shapes(shapes, ray, ending, on_plane, aim.origin_cell, surface);
  }
  return surface;
}

}  // namespace voxjax
