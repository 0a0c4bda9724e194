// A volume of attack and a hitbox, with a pair in each lane, and what is found of them.
#pragma once

#include "buffer_rows.h"
#include "declared.h"
#include "melee/clipping.h"

namespace voxjax {

constexpr int32_t kNoFace = -1, kInside = -2, kAllPlanes = (1 << kVolumePlanes) - 1;

// The buffers of `Pairs` in jaxcore/melee/detect.py.
struct PairRows {
  VOXJAX_ANYWHERE PairRows(const declared::Pairs& pairs, int64_t count)
      : projections(pairs.projections, count),
        yaws(pairs.yaw, count),
        pitches(pairs.pitch, count),
        lows(pairs.low, count),
        highs(pairs.high, count) {}

  // Returns the sine and the cosine of a pair's yaw, and then of its pitch.
  VOXJAX_ANYWHERE std::array<float, 4> turn(int64_t row) const {
    const float yaw = yaws[row], pitch = pitches[row];
    return {std::sin(yaw), std::cos(yaw), std::sin(pitch), std::cos(pitch)};
  }

  Rows<float, std::array<float, 16>> projections;
  Rows<float> yaws, pitches;
  VectorRows lows, highs;
};

struct Hitbox {
  Floats low, high;

  VOXJAX_ANYWHERE Floats at(const Vector& shares) const {
    const auto along = [&](int n) { return low[n] * (1 - shares[n]) + high[n] * shares[n]; };
    return {along(0), along(1), along(2)};
  }

  VOXJAX_ANYWHERE Mask holds(const Floats& point) const {
    const auto along = [&](int n) { return (low[n] <= point[n]) & (point[n] <= high[n]); };
    return along(0) & along(1) & along(2);
  }
};

using Volume = std::array<Plane, kVolumePlanes>;

// As in `bounding_planes`. `turn` is what `PairRows::turn` gives.
VOXJAX_ANYWHERE inline Volume volume_of(const std::array<Float, 16>& projection,
                                        const std::array<Float, 4>& turn) {
  // A row of the projection times the view, which takes the world's axes.
  const auto turned_row = [&](int row) {
    const auto [sy, cy, sp, cp] = turn;
    const Float right = projection[4 * row], up = projection[4 * row + 1],
                back = projection[4 * row + 2];
    return Plane{{right * cy + up * (sp * sy) + back * (cp * sy), up * cp - back * sp,
                  up * (sp * cy) - right * sy + back * (cp * cy)},
                 projection[4 * row + 3]};
  };
  const Plane w = turned_row(3);
  Volume volume;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [normal, offset] = turned_row(axis);
    volume[2 * axis] = {difference(w.normal, normal), w.offset - offset};
    volume[2 * axis + 1] = {
        {w.normal[0] + normal[0], w.normal[1] + normal[1], w.normal[2] + normal[2]},
        w.offset + offset};
  }
  return volume;
}

// Returns a bit for each plane that has a point on its outer side.
VOXJAX_ANYWHERE inline Int planes_outside(const Volume& volume, const Floats& point) {
  Int planes{};
  VOXJAX_UNROLL
  for (int n = 0; n < kVolumePlanes; ++n) {
    planes = volume[n].height_of(point) >= 0.0f ? planes : planes | 1 << n;
  }
  return planes;
}

// Returns the point that projects to 0, or NaN for a volume that holds nothing.
VOXJAX_ANYWHERE inline Floats middle_of(const Volume& volume) {
  const auto across = [&](int axis) {
    const Plane lower = volume[2 * axis], upper = volume[2 * axis + 1];
    return Plane{difference(upper.normal, lower.normal), upper.offset - lower.offset};
  };
  const Plane x = across(0), y = across(1), z = across(2);
  const Floats yz = cross(y.normal, z.normal), zx = cross(z.normal, x.normal),
               xy = cross(x.normal, y.normal);
  const Float size = dot(x.normal, yz), divisor = size == 0.0f ? splat(NAN) : -size;
  const auto along = [&](int n) {
    return (yz[n] * x.offset + zx[n] * y.offset + xy[n] * z.offset) / divisor;
  };
  return {along(0), along(1), along(2)};
}

// The results. Each pair has a slot for each face, or just one for the nearest. `nearest` is a
// pair's squared distance to the last point that it was given.
class Slots {
 public:
  VOXJAX_ANYWHERE explicit Slots(const declared::ClipFaces& given)
      : slots_(given.slots),
        pairs_(given.out.faces.rows(slots_)),
        faces_(given.out.faces, pairs_ * slots_),
        points_(given.out.points, pairs_ * slots_) {
    require(slots_ == 1 || slots_ == given.model.rows(12), "one slot, or one for each face");
  }

  VOXJAX_ANYWHERE int64_t pairs() const { return pairs_; }

  VOXJAX_ANYWHERE void start(int64_t pair, float& nearest) const {
    nearest = INFINITY;
    for (int64_t slot = 0; slot < slots_; ++slot) put(pair, slot, kNoFace, Vector{});
  }

  VOXJAX_ANYWHERE void add_face(int64_t pair, int32_t face, const Vector& point,
                                float& nearest) const {
    const float distance = point[0] * point[0] + point[1] * point[1] + point[2] * point[2];
    if (distance < (slots_ == 1 ? nearest : INFINITY)) {
      put(pair, slots_ == 1 ? 0 : face, face, point);
      nearest = distance;
    }
  }

  VOXJAX_ANYWHERE void add_held_volume(int64_t pair, const Vector& middle, float nearest) const {
    if (nearest == INFINITY) put(pair, 0, kInside, middle);
  }

 private:
  VOXJAX_ANYWHERE void put(int64_t pair, int64_t slot, int32_t face, const Vector& point) const {
    faces_.set(pair * slots_ + slot, face);
    points_.set(pair * slots_ + slot, point);
  }

  int64_t slots_, pairs_;
  Rows<int32_t> faces_;
  VectorRows points_;
};

}  // namespace voxjax
