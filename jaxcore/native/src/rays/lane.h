// Reaches one ray among vectors of them.
#pragma once

#include "lanes.h"

namespace voxjax {

// Where a ray's first value lies in an array of `Vectors`, counted in values.
template <typename Vectors>
constexpr uint32_t lane_place(uint32_t ray) {
  return ray / kLanes * (sizeof(Vectors) / sizeof(int32_t)) + ray % kLanes;
}

// One ray in an array of structures that hold only vectors. `ray[ray->field]` is its own value.
template <typename Vectors>
class Lane {
 public:
  Lane(Vectors* all, uint32_t ray) : Lane(at(all, lane_place<Vectors>(ray))) {}
  static Lane at(Vectors* all, uint32_t place) {
    return Lane(all, reinterpret_cast<int32_t*>(all) + place);
  }

  const Vectors* operator->() const { return layout_; }
  int32_t& operator[](const Int& field) const { return first_[offset_of(&field)]; }
  float& operator[](const Float& field) const {
    return reinterpret_cast<float*>(first_)[offset_of(&field)];
  }

  void copy_from(Lane other) const {
    for (size_t value = 0; value < sizeof(Vectors) / sizeof(int32_t); value += kLanes) {
      first_[value] = other.first_[value];
    }
  }

 private:
  Lane(const Vectors* layout, int32_t* first) : layout_(layout), first_(first) {}

  std::ptrdiff_t offset_of(const void* field) const {
    return static_cast<const int32_t*>(field) - reinterpret_cast<const int32_t*>(layout_);
  }

  const Vectors* layout_;
  int32_t* first_;
};

}  // namespace voxjax
