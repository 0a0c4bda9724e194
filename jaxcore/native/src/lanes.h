// `Int` and `Float` hold a value for each of `kLanes` rays or planes: 16, 8 or 1.
// Code that keeps to operators, `?:` and the functions here serves SIMD, scalar and CUDA alike.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "anywhere.h"

#if defined(__AVX512F__)
#include "lanes_avx512.h"
#elif defined(__AVX2__)
#include "lanes_avx2.h"
#endif

namespace voxjax {

#if !defined(__AVX2__)

constexpr int kLanes = 1;
using Int = int32_t;
using Unsigned = uint32_t;
using Float = float;
using UnalignedFloat = float;
using Mask = bool;

VOXJAX_ANYWHERE inline Int lane_numbers() { return 0; }
VOXJAX_ANYWHERE inline Float lane_of(Float value, int) { return value; }
VOXJAX_ANYWHERE inline Float load_planes(const float* values) { return read_only(values); }

inline Int weigh_bytes(Int bytes, int32_t x, int32_t y, int32_t z) {
  return x * (bytes >> 16) + y * (bytes >> 8 & 0xFF) + z * (bytes & 0xFF);
}

inline Int pick_bytes(const uint8_t* bytes, Int offset, Int places) {
  return bytes[uint32_t(offset) + (places & 15)] | bytes[uint32_t(offset) + (places >> 8)] << 8;
}

struct LaneChoice {
  explicit LaneChoice(Mask chosen) : count(chosen) {}
  Int compress(Int value) const { return value; }
  Int expand(Int packed, Int other) const { return count ? packed : other; }
  const int count;
};

VOXJAX_ANYWHERE inline int lowest_lane(Mask) { return 0; }
VOXJAX_ANYWHERE inline uint32_t lane_bits(Mask mask) { return mask; }
VOXJAX_ANYWHERE inline Int minus_one_where(Mask mask, Int value) {
  return Int(Unsigned(value) - mask);
}
VOXJAX_ANYWHERE inline Float to_float(Int value) { return static_cast<Float>(value); }
VOXJAX_ANYWHERE inline Int truncate(Float value) {
  return std::abs(value) < 0x1p31f ? Int(value) : INT32_MIN;
}
VOXJAX_ANYWHERE inline Int truncate_line(Int x, double x0, double slope, double y0) {
  const double y = (x - x0) * slope + y0;
  return std::abs(y) < 0x1p31 ? Int(y) : INT32_MIN;
}
VOXJAX_ANYWHERE inline Int nearest(Float value) {
  return truncate(value + std::copysign(0.5f, value));
}
VOXJAX_ANYWHERE inline Float square_root(Float value) { return std::sqrt(value); }
VOXJAX_ANYWHERE inline Float min(Float a, Float b) { return a < b ? a : b; }
VOXJAX_ANYWHERE inline Float max(Float a, Float b) { return a > b ? a : b; }
VOXJAX_ANYWHERE inline Int min(Int a, Int b) { return a < b ? a : b; }
VOXJAX_ANYWHERE inline Int max(Int a, Int b) { return a > b ? a : b; }
VOXJAX_ANYWHERE inline Float greatest(Float value) { return value; }
VOXJAX_ANYWHERE inline Float look_up_in_sixteen(const float* table, Int index) {
  return table[index];
}

VOXJAX_ANYWHERE inline std::array<Float, 3> load_triples(const float* rows) {
  return {rows[0], rows[1], rows[2]};
}

VOXJAX_ANYWHERE inline void store_triples(float* rows, const std::array<Float, 3>& axes) {
  for (int axis = 0; axis < 3; ++axis) rows[axis] = axes[axis];
}

#endif

// These two serve a single cell in every build.
VOXJAX_ANYWHERE inline int32_t confine(int32_t index, int32_t last) {
  return uint32_t(index) < uint32_t(last) ? index : last;
}
VOXJAX_ANYWHERE inline int32_t look_up(const int32_t* table, int32_t index) {
  return read_only(table + index);
}

using Ints = std::array<Int, 3>;
using Floats = std::array<Float, 3>;

VOXJAX_ANYWHERE inline Int splat(int32_t value) { return value + Int{}; }
VOXJAX_ANYWHERE inline Float splat(float value) {
  return value - Float{};
}  // subtracting keeps -0.0
VOXJAX_ANYWHERE inline Int bits_of(Float value) { return std::bit_cast<Int>(value); }
VOXJAX_ANYWHERE inline Float float_of(Int bits) { return std::bit_cast<Float>(bits); }
// A cast of a whole array would be copied through memory in halves, and stall whoever reads it.
VOXJAX_ANYWHERE inline Ints bits_of(const Floats& values) {
  return {bits_of(values[0]), bits_of(values[1]), bits_of(values[2])};
}
VOXJAX_ANYWHERE inline Floats floats_of(const Ints& bits) {
  return {float_of(bits[0]), float_of(bits[1]), float_of(bits[2])};
}
VOXJAX_ANYWHERE inline Float magnitude(Float value) { return float_of(bits_of(value) & INT32_MAX); }

// Arithmetic on numbers that may be anything, such as the cell of a ray that is not valid. nvcc has
// no flag that makes signed integers wrap. `Integer` is `Int`, or a single number.
template <typename Integer>
using Wrapping = std::conditional_t<std::is_same_v<Integer, int32_t>, uint32_t, Unsigned>;

template <typename Integer, typename Other>
VOXJAX_ANYWHERE Integer wrapping_sum(Integer value, Other term) {
  return Integer(Wrapping<Integer>(value) + Wrapping<Other>(term));
}

template <typename Integer, typename Other>
VOXJAX_ANYWHERE Integer wrapping_difference(Integer value, Other term) {
  return Integer(Wrapping<Integer>(value) - Wrapping<Other>(term));
}

template <typename Integer>
VOXJAX_ANYWHERE Integer wrapping_product(Integer value, uint32_t factor) {
  return Integer(Wrapping<Integer>(value) * factor);
}

VOXJAX_ANYWHERE inline Float dot(const Floats& a, const Floats& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

VOXJAX_ANYWHERE inline Float least(Float values) { return -greatest(-values); }
VOXJAX_ANYWHERE inline float first_lane(Float values) {
  return std::bit_cast<std::array<float, kLanes>>(values)[0];
}

VOXJAX_ANYWHERE inline Float load(const float* values) {
  return *reinterpret_cast<const UnalignedFloat*>(values);
}

inline Int load(const int32_t* values) {
  return bits_of(load(reinterpret_cast<const float*>(values)));
}
inline void store(int32_t* values, Int lanes) {
  *reinterpret_cast<UnalignedFloat*>(values) = float_of(lanes);
}

// One lane of a vector in memory.
VOXJAX_ANYWHERE inline int32_t& lane(Int& vector, int number) {
  return reinterpret_cast<int32_t*>(&vector)[number];
}
VOXJAX_ANYWHERE inline float& lane(Float& vector, int number) {
  return reinterpret_cast<float*>(&vector)[number];
}

}  // namespace voxjax
