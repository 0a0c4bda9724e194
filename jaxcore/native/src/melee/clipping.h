// Clips quads to planes, a quad in each lane. jaxcore/melee/clipping.py is its portable twin.
//
// A polygon is kept as its edges in no order. A plane shortens or drops each edge where it lies,
// and adds one that closes the cut, so no lane ever has to shift its corners along.
#pragma once

#include "lanes.h"

namespace voxjax {

constexpr int kVolumePlanes = 6;

VOXJAX_ANYWHERE inline Floats difference(const Floats& a, const Floats& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}

VOXJAX_ANYWHERE inline Floats cross(const Floats& a, const Floats& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

VOXJAX_ANYWHERE inline void set_where(Mask mask, Floats& point, const Floats& value) {
  for (int axis = 0; axis < 3; ++axis) point[axis] = mask ? value[axis] : point[axis];
}

struct Plane {
  Floats normal;  // points inwards
  Float offset;

  VOXJAX_ANYWHERE Float height_of(const Floats& point) const { return dot(point, normal) + offset; }
};

class Polygon {
 public:
  VOXJAX_ANYWHERE explicit Polygon(const std::array<Floats, 4>& quad) {
    for (int n = 0; n < 4; ++n) edges_[n] = {quad[n], quad[(n + 1) % 4], Int{} == 0};
  }

  // Keeps what lies on a plane's inner side, or on it. It may be called `kVolumePlanes` times.
  VOXJAX_ANYWHERE void clip(const Plane& plane) {
    Floats exit{}, entry{};
    Mask has_exit{}, has_entry{};
    for (int n = 0; n < count_; ++n) {
      Edge& edge = edges_[n];
      const Float before = plane.height_of(edge.start), after = plane.height_of(edge.end);
      const Mask starts_inside = edge.exists & (before >= 0.0f);
      const Mask ends_inside = edge.exists & (after >= 0.0f);
      const Mask exits = starts_inside & !ends_inside, enters = ends_inside & !starts_inside;
      const Floats crossing = edge.at(before / (before - after));
      set_where(exits, edge.end, crossing), set_where(exits, exit, crossing);
      set_where(enters, edge.start, crossing), set_where(enters, entry, crossing);
      has_exit |= exits, has_entry |= enters;
      edge.exists = starts_inside | ends_inside;
    }
    edges_[count_++] = {exit, entry, Mask(has_exit & has_entry)};
  }

  VOXJAX_ANYWHERE Mask exists() const {
    Mask any{};
    for (int n = 0; n < count_; ++n) any |= edges_[n].exists;
    return any;
  }

  // A coordinate that all corners share comes back exactly, so the point stays on its face.
  VOXJAX_ANYWHERE Floats centroid() const {
    constexpr float kLeastArea = 1e-20f;  // a polygon may be a line or a point
    Floats apex{}, moment{};
    Float total{};
    for (int n = count_ - 1; n >= 0; --n) set_where(edges_[n].exists, apex, edges_[n].start);
    for (int n = 0; n < count_; ++n) {
      const Edge& edge = edges_[n];
      const Floats a = difference(edge.start, apex), b = difference(edge.end, apex);
      const Floats normal = cross(a, b);
      const Float area = square_root(dot(normal, normal)) + kLeastArea;
      for (int axis = 0; axis < 3; ++axis) {
        moment[axis] += edge.exists ? (a[axis] + b[axis]) * area : Float{};
      }
      total += edge.exists ? area : Float{};
    }
    for (int axis = 0; axis < 3; ++axis) apex[axis] += moment[axis] / (3.0f * total);
    return apex;
  }

 private:
  struct Edge {
    Floats start, end;
    Mask exists;

    VOXJAX_ANYWHERE Floats at(Float share) const {
      const auto along = [&](int axis) { return start[axis] + (end[axis] - start[axis]) * share; };
      return {along(0), along(1), along(2)};
    }
  };

  Edge edges_[4 + kVolumePlanes];
  int count_ = 4;
};

}  // namespace voxjax
