// `Int` and `Float` hold a value for each of `kLanes` rays or planes: eight under AVX2, else one.
// Code that keeps to operators, `?:` and the functions here serves SIMD, scalar and CUDA alike.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "anywhere.h"

namespace voxjax {

#if defined(__AVX2__)

constexpr int kLanes = 8;
using Int = int32_t __attribute__((vector_size(32)));
using Float = float __attribute__((vector_size(32)));
using UnalignedFloat = __m256_u;
using Mask = Int;

inline Int lane_numbers() { return Int{0, 1, 2, 3, 4, 5, 6, 7}; }
inline uint32_t lane_bits(Mask mask) { return _mm256_movemask_ps(__m256(mask)); }
inline int lowest_lane(Mask mask) { return std::countr_zero(lane_bits(mask)) % kLanes; }
inline Int minus_one_where(Mask mask, Int value) { return value + mask; }
inline Float to_float(Int value) { return _mm256_cvtepi32_ps(__m256i(value)); }
inline Int truncate(Float value) { return Int(_mm256_cvttps_epi32(value)); }
inline Int nearest(Float value) { return Int(_mm256_cvtps_epi32(value)); }
inline Float square_root(Float value) { return _mm256_sqrt_ps(value); }
inline Float min(Float a, Float b) { return _mm256_min_ps(a, b); }
inline Float max(Float a, Float b) { return _mm256_max_ps(a, b); }
inline Int min(Int a, Int b) { return Int(_mm256_min_epi32(__m256i(a), __m256i(b))); }
inline Int max(Int a, Int b) { return Int(_mm256_max_epi32(__m256i(a), __m256i(b))); }

// These two give the one value in every lane.
inline Float lane_of(Float values, int lane) {
  return _mm256_permutevar8x32_ps(values, _mm256_set1_epi32(lane));
}

inline Float greatest(Float values) {
  values = max(values, _mm256_permute2f128_ps(values, values, 1));
  values = max(values, _mm256_permute_ps(values, 0b01001110));
  return max(values, _mm256_permute_ps(values, 0b10110001));
}

// Sums the three lowest bytes of `bytes`, each times its weight. Y must be below 128.
template <int X, int Y, int Z>
inline Int weigh_bytes(Int bytes) {
  const __m256i pairs =
      _mm256_maddubs_epi16(__m256i(bytes), _mm256_set1_epi32(1 << 16 | Y << 8 | Z));
  return Int(_mm256_madd_epi16(pairs, _mm256_set1_epi32(X << 16 | 1)));
}

// Confines an index to [0, last]; a negative one counts as too large.
inline Int confine(Int index, int32_t last) {
  return Int(_mm256_min_epu32(__m256i(index), _mm256_set1_epi32(last)));
}

// Writes the wanted lanes side by side and returns their number. It may overwrite `kLanes` places.
inline int append_where(Mask wanted, Int values, int32_t* list) {
  static constexpr auto kLanesOf = [] {
    std::array<uint64_t, 256> lanes{};  // per mask, a byte for each of its set bits
    for (int mask = 0; mask < 256; ++mask) {
      for (int bit = 7; bit >= 0; --bit) {
        if (mask >> bit & 1) lanes[mask] = lanes[mask] << 8 | bit;
      }
    }
    return lanes;
  }();
  const uint32_t bits = lane_bits(wanted);
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kLanesOf[bits]));
  const __m256i packed = _mm256_permutevar8x32_epi32(__m256i(values), order);
  std::memcpy(list, &packed, sizeof(packed));
  return std::popcount(bits);
}

// Lanes that stay in memory: loading them one by one is cheaper than extracting them.
inline const volatile uint32_t* stored_lanes(const Int& vector) {
  return reinterpret_cast<const volatile uint32_t*>(&vector);
}

// Loads and blends take half the time of the gather instruction.
inline Int look_up(const int32_t* table, const Int& indices) {
  const auto load = [&](int lane) { return _mm256_set1_epi32(table[stored_lanes(indices)[lane]]); };
  const auto pair = [&](int lane) { return _mm256_blend_epi32(load(lane), load(lane + 1), 0xAA); };
  const auto half = [&](int lane) { return _mm256_blend_epi32(pair(lane), pair(lane + 2), 0xCC); };
  return Int(_mm256_blend_epi32(half(0), half(4), 0xF0));
}

// Picks two bytes from the 16 at each offset. `places` names them in its own two lowest bytes.
inline Int pick_bytes(const uint8_t* bytes, const Int& offsets, Int places) {
  const auto row = [&](int lane) {
    return reinterpret_cast<const __m128i*>(bytes + stored_lanes(offsets)[lane]);
  };
  const __m256i order = __m256i(places | -0x10000);
  const auto pick = [&](int lane) {
    return _mm256_shuffle_epi8(_mm256_loadu2_m128i(row(lane + 4), row(lane)), order);
  };
  const auto pair = [&](int lane) { return _mm256_blend_epi32(pick(lane), pick(lane + 1), 0xAA); };
  return Int(_mm256_blend_epi32(pair(0), pair(2), 0xCC));
}

// Turns eight rows of (x, y, z) into a vector per axis. Each axis lies at other places modulo 3 in
// the three loads, so two blends collect it and one permutation sorts it.
inline std::array<Float, 3> load_triples(const float* rows) {
  const __m256 a = _mm256_loadu_ps(rows), b = _mm256_loadu_ps(rows + 8);
  const __m256 c = _mm256_loadu_ps(rows + 16);
  const __m256 x = _mm256_blend_ps(_mm256_blend_ps(a, b, 0x92), c, 0x24);
  const __m256 y = _mm256_blend_ps(_mm256_blend_ps(a, b, 0x24), c, 0x49);
  const __m256 z = _mm256_blend_ps(_mm256_blend_ps(a, b, 0x49), c, 0x92);
  return {_mm256_permutevar8x32_ps(x, _mm256_setr_epi32(0, 3, 6, 1, 4, 7, 2, 5)),
          _mm256_permutevar8x32_ps(y, _mm256_setr_epi32(1, 4, 7, 2, 5, 0, 3, 6)),
          _mm256_permutevar8x32_ps(z, _mm256_setr_epi32(2, 5, 0, 3, 6, 1, 4, 7))};
}

// The inverse of `load_triples`.
inline void store_triples(float* rows, const std::array<Float, 3>& axes) {
  const __m256 x = _mm256_permutevar8x32_ps(axes[0], _mm256_setr_epi32(0, 3, 6, 1, 4, 7, 2, 5));
  const __m256 y = _mm256_permutevar8x32_ps(axes[1], _mm256_setr_epi32(5, 0, 3, 6, 1, 4, 7, 2));
  const __m256 z = _mm256_permutevar8x32_ps(axes[2], _mm256_setr_epi32(2, 5, 0, 3, 6, 1, 4, 7));
  _mm256_storeu_ps(rows, _mm256_blend_ps(_mm256_blend_ps(x, y, 0x92), z, 0x24));
  _mm256_storeu_ps(rows + 8, _mm256_blend_ps(_mm256_blend_ps(x, y, 0x24), z, 0x49));
  _mm256_storeu_ps(rows + 16, _mm256_blend_ps(_mm256_blend_ps(x, y, 0x49), z, 0x92));
}

#else

constexpr int kLanes = 1;
using Int = int32_t;
using Float = float;
using UnalignedFloat = float;
using Mask = bool;

VOXJAX_ANYWHERE inline int lowest_lane(Mask) { return 0; }
VOXJAX_ANYWHERE inline uint32_t lane_bits(Mask mask) { return mask; }
VOXJAX_ANYWHERE inline Int minus_one_where(Mask mask, Int value) { return value - mask; }
VOXJAX_ANYWHERE inline Float to_float(Int value) { return static_cast<Float>(value); }
VOXJAX_ANYWHERE inline Int truncate(Float value) {
  return std::abs(value) < 0x1p31f ? Int(value) : INT32_MIN;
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
VOXJAX_ANYWHERE inline Int confine(Int index, int32_t last) {
  return uint32_t(index) < uint32_t(last) ? index : last;
}
VOXJAX_ANYWHERE inline Int look_up(const int32_t* table, Int index) { return table[index]; }

VOXJAX_ANYWHERE inline std::array<Float, 3> load_triples(const float* rows) {
  return {rows[0], rows[1], rows[2]};
}

VOXJAX_ANYWHERE inline void store_triples(float* rows, const std::array<Float, 3>& axes) {
  for (int axis = 0; axis < 3; ++axis) rows[axis] = axes[axis];
}

#endif

using Ints = std::array<Int, 3>;
using Floats = std::array<Float, 3>;

VOXJAX_ANYWHERE inline Int splat(int32_t value) { return value + Int{}; }
VOXJAX_ANYWHERE inline Float splat(float value) {
  return value - Float{};
}  // subtracting keeps -0.0
VOXJAX_ANYWHERE inline Int bits_of(Float value) { return std::bit_cast<Int>(value); }
VOXJAX_ANYWHERE inline Float float_of(Int bits) { return std::bit_cast<Float>(bits); }
VOXJAX_ANYWHERE inline Float magnitude(Float value) { return float_of(bits_of(value) & INT32_MAX); }

VOXJAX_ANYWHERE inline Float least(Float values) { return -greatest(-values); }
VOXJAX_ANYWHERE inline float first_lane(Float values) {
  return std::bit_cast<std::array<float, kLanes>>(values)[0];
}

VOXJAX_ANYWHERE inline Float load(const float* values) {
  return *reinterpret_cast<const UnalignedFloat*>(values);
}

}  // namespace voxjax
