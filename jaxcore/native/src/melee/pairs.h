// A bundle of volumes of attack, each with the hitbox that it is tested against.
#pragma once

#include "melee/volume.h"

namespace voxjax {

constexpr int kBundlePairs = 512;
constexpr int kPairVectors = kBundlePairs / kLanes;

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

  Volume volume(int vector) const {
    Volume planes;
    for (int number = 0; number < kVolumePlanes; ++number) planes[number] = plane(vector, number);
    return planes;
  }

  // These two take any pairs, and for each any of its planes.
  Hitbox hitbox_of(Int pairs) const {
    return {gathered_triple(kLow, pairs), gathered_triple(kHigh, pairs)};
  }

  Plane plane_of(Int pairs, Int numbers) const {
    const Int places = pairs + numbers * (4 * kFieldLength);
    return {gathered_triple(kPlanes, places), gathered(kPlanes + 3, places)};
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
    put(kYawSine, rows.turn(row));
    put(kLow, rows.lows[row]);
    put(kHigh, rows.highs[row]);
  }

  void set_planes(int vector) {
    const auto field = [&](int number) { return fields_[number][vector]; };
    std::array<Float, 16> projection;
    for (int n = 0; n < 16; ++n) projection[n] = field(kProjection + n);
    const Volume volume = volume_of(
        projection, {field(kYawSine), field(kYawCosine), field(kPitchSine), field(kPitchCosine)});
    for (int number = 0; number <= kNoPlane; ++number) {
      const Plane own = number == kNoPlane ? Plane{} : volume[number];
      for (int axis = 0; axis < 3; ++axis)
        fields_[kPlanes + 4 * number + axis][vector] = own.normal[axis];
      fields_[kPlanes + 4 * number + 3][vector] = own.offset;
    }
  }

  Plane plane(int vector, int number) const {
    const int field = kPlanes + 4 * number;
    return {triple(field, vector), fields_[field + 3][vector]};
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
