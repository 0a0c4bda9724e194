// A bundle of volumes of attack, each with the hitbox that it is tested against.
#pragma once

#include "buffer_rows.h"
#include "declared.h"
#include "melee/clipping.h"

namespace voxjax {

constexpr int kBundlePairs = 512;
constexpr int kPairVectors = kBundlePairs / kLanes;

// The buffers of `Pairs` in jaxcore/melee/detect.py.
struct PairRows {
  PairRows(const declared::Pairs& pairs, int64_t count)
      : projections(pairs.projections, count),
        yaws(pairs.yaw, count),
        pitches(pairs.pitch, count),
        lows(pairs.low, count),
        highs(pairs.high, count) {}

  Rows<float, std::array<float, 16>> projections;
  Rows<float> yaws, pitches;
  VectorRows lows, highs;
};

struct Hitbox {
  Floats low, high;

  Floats at(const Vector& shares) const {
    const auto along = [&](int n) { return low[n] * (1 - shares[n]) + high[n] * shares[n]; };
    return {along(0), along(1), along(2)};
  }

  Mask holds(const Floats& point) const {
    const auto along = [&](int n) { return (low[n] <= point[n]) & (point[n] <= high[n]); };
    return along(0) & along(1) & along(2);
  }
};

class PairBundle {
 public:
  // A plane that every point is inside of, for the lanes that have no more to be clipped to.
  static constexpr int kNoPlane = kVolumePlanes;

  void load(const PairRows& rows, int64_t first, int count) {
    count_ = count;
    for (int pair = 0; pair < vectors() * kLanes; ++pair) {
      copy_row(rows, first + std::min(pair, count - 1), pair);
    }
    for (int vector = 0; vector < vectors(); ++vector) set_planes(vector);
  }

  int vectors() const { return (count_ + kLanes - 1) / kLanes; }
  Mask is_used(int vector) const { return vector * kLanes + lane_numbers() < count_; }

  Hitbox hitbox(int vector) const { return {triple(kLow, vector), triple(kHigh, vector)}; }

  Plane plane(int vector, int number) const {
    const int field = kPlanes + 4 * number;
    return {triple(field, vector), fields_[field + 3][vector]};
  }

  // These two take any pairs, and for each any of its planes.
  Hitbox hitbox_of(Int pairs) const {
    return {gathered_triple(kLow, pairs), gathered_triple(kHigh, pairs)};
  }

  Plane plane_of(Int pairs, Int numbers) const {
    const Int places = pairs + numbers * (4 * kFieldLength);
    return {gathered_triple(kPlanes, places), gathered(kPlanes + 3, places)};
  }

  // Returns the point that projects to 0, or NaN for a volume that holds nothing.
  Floats middle(int vector) const {
    const auto across = [&](int axis) {
      const Plane lower = plane(vector, 2 * axis), upper = plane(vector, 2 * axis + 1);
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

 private:
  // A power of two would make the fields' arrays compete for the same lines of the cache.
  static constexpr int kFieldLength = kBundlePairs + 16;

  enum Field {
    kProjection,
    kYawSine = kProjection + 16,
    kYawCosine,
    kPitchSine,
    kPitchCosine,
    kLow,
    kHigh = kLow + 3,
    kPlanes = kHigh + 3,
    kFields = kPlanes + 4 * (kNoPlane + 1)
  };

  void copy_row(const PairRows& rows, int64_t row, int pair) {
    const auto put = [&](int field, const auto& values) {
#pragma GCC unroll 16
      for (const float value : values) reinterpret_cast<float*>(fields_[field++])[pair] = value;
    };
    put(kProjection, rows.projections[row]);
    const float yaw = rows.yaws[row], pitch = rows.pitches[row];
    put(kYawSine, std::array{std::sin(yaw), std::cos(yaw), std::sin(pitch), std::cos(pitch)});
    put(kLow, rows.lows[row]);
    put(kHigh, rows.highs[row]);
  }

  // Returns a row of the projection times the view, which takes the world's axes.
  std::array<Float, 4> turned_row(int vector, int row) const {
    const auto [right, up, back] = triple(kProjection + 4 * row, vector);
    const Float sy = fields_[kYawSine][vector], cy = fields_[kYawCosine][vector];
    const Float sp = fields_[kPitchSine][vector], cp = fields_[kPitchCosine][vector];
    return {right * cy + up * (sp * sy) + back * (cp * sy), up * cp - back * sp,
            up * (sp * cy) - right * sy + back * (cp * cy),
            fields_[kProjection + 4 * row + 3][vector]};
  }

  // As in `bounding_planes`.
  void set_planes(int vector) {
    const auto w = turned_row(vector, 3);
    for (int axis = 0; axis < 3; ++axis) {
      const auto row = turned_row(vector, axis);
      for (int part = 0; part < 4; ++part) {
        fields_[kPlanes + 8 * axis + part][vector] = w[part] - row[part];
        fields_[kPlanes + 8 * axis + 4 + part][vector] = w[part] + row[part];
      }
    }
    for (int part = 0; part < 4; ++part) fields_[kPlanes + 4 * kNoPlane + part][vector] = Float{};
  }

  Floats triple(int field, int vector) const {
    return {fields_[field][vector], fields_[field + 1][vector], fields_[field + 2][vector]};
  }

  Float gathered(int field, const Int& places) const {
    const auto* all = reinterpret_cast<const int32_t*>(fields_);
    return float_of(look_up(all + field * kFieldLength, places));
  }

  Floats gathered_triple(int field, const Int& places) const {
    return {gathered(field, places), gathered(field + 1, places), gathered(field + 2, places)};
  }

  Float fields_[kFields][kFieldLength / kLanes];
  int count_ = 0;
};

}  // namespace voxjax
