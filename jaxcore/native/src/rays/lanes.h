// `Int` and `Float` hold one value for each of `kLanes` rays: eight under AVX2, and otherwise one.
// Code that keeps to operators, `?:` and the functions here is both the SIMD kernel and its twin.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace voxjax {

#if defined(__AVX2__)

constexpr int kLanes = 8;
using Int = int32_t __attribute__((vector_size(32)));
using Float = float __attribute__((vector_size(32)));
using Mask = Int;

inline Int lane_numbers() { return Int{0, 1, 2, 3, 4, 5, 6, 7}; }
inline uint32_t lane_bits(Mask mask) { return _mm256_movemask_ps(__m256(mask)); }
inline Float to_float(Int value) { return _mm256_cvtepi32_ps(__m256i(value)); }
inline Int truncate(Float value) { return Int(_mm256_cvttps_epi32(value)); }
inline Int nearest(Float value) { return Int(_mm256_cvtps_epi32(value)); }
inline Float square_root(Float value) { return _mm256_sqrt_ps(value); }
inline Float min(Float a, Float b) { return _mm256_min_ps(a, b); }
inline Float max(Float a, Float b) { return _mm256_max_ps(a, b); }
inline Int min(Int a, Int b) { return Int(_mm256_min_epi32(__m256i(a), __m256i(b))); }
inline Int max(Int a, Int b) { return Int(_mm256_max_epi32(__m256i(a), __m256i(b))); }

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
using Mask = bool;

inline Int lane_numbers() { return 0; }
inline uint32_t lane_bits(Mask mask) { return mask; }
inline Float to_float(Int value) { return static_cast<Float>(value); }
inline Int truncate(Float value) { return std::abs(value) < 0x1p31f ? Int(value) : INT32_MIN; }
inline Int nearest(Float value) { return truncate(value + std::copysign(0.5f, value)); }
inline Float square_root(Float value) { return std::sqrt(value); }
inline Float min(Float a, Float b) { return a < b ? a : b; }
inline Float max(Float a, Float b) { return a > b ? a : b; }
inline Int min(Int a, Int b) { return a < b ? a : b; }
inline Int max(Int a, Int b) { return a > b ? a : b; }
inline Int confine(Int index, int32_t last) { return std::min<uint32_t>(index, last); }

inline int append_where(Mask wanted, Int value, int32_t* list) {
  *list = value;
  return wanted;
}

inline std::array<Float, 3> load_triples(const float* rows) { return {rows[0], rows[1], rows[2]}; }

inline void store_triples(float* rows, const std::array<Float, 3>& axes) {
  std::memcpy(rows, axes.data(), sizeof(axes));
}

#endif

using Ints = std::array<Int, 3>;
using Floats = std::array<Float, 3>;

inline Int splat(int32_t value) { return value + Int{}; }
inline Float splat(float value) { return value - Float{}; }  // subtracting keeps -0.0
inline Int bits_of(Float value) { return std::bit_cast<Int>(value); }
inline Float float_of(Int bits) { return std::bit_cast<Float>(bits); }
inline Float magnitude(Float value) { return float_of(bits_of(value) & INT32_MAX); }

// One ray's value in an array of vectors.
inline int32_t& lane(Int* vectors, int index) { return reinterpret_cast<int32_t*>(vectors)[index]; }
inline float& lane(Float* vectors, int index) { return reinterpret_cast<float*>(vectors)[index]; }

}  // namespace voxjax
