// `Int` and `Float` hold a value for each of `kLanes` rays or planes: eight under AVX2, else one.
// Code that keeps to operators, `?:` and the functions here is both the SIMD kernel and its twin.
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

namespace voxjax {

#if defined(__AVX2__)

constexpr int kLanes = 8;
using Int = int32_t __attribute__((vector_size(32)));
using Float = float __attribute__((vector_size(32)));
using Mask = Int;

inline Int lane_numbers() { return Int{0, 1, 2, 3, 4, 5, 6, 7}; }
inline uint32_t lane_bits(Mask mask) { return _mm256_movemask_ps(__m256(mask)); }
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
using Mask = bool;

inline Int lane_numbers() { return 0; }
inline uint32_t lane_bits(Mask mask) { return mask; }
inline Int minus_one_where(Mask mask, Int value) { return value - mask; }
inline Float to_float(Int value) { return static_cast<Float>(value); }
inline Int truncate(Float value) { return std::abs(value) < 0x1p31f ? Int(value) : INT32_MIN; }
inline Int nearest(Float value) { return truncate(value + std::copysign(0.5f, value)); }
inline Float square_root(Float value) { return std::sqrt(value); }
inline Float min(Float a, Float b) { return a < b ? a : b; }
inline Float max(Float a, Float b) { return a > b ? a : b; }
inline Int min(Int a, Int b) { return a < b ? a : b; }
inline Int max(Int a, Int b) { return a > b ? a : b; }
inline Float lane_of(Float value, int) { return value; }
inline Float greatest(Float value) { return value; }
inline Int confine(Int index, int32_t last) { return std::min<uint32_t>(index, last); }

inline int append_where(Mask wanted, Int value, int32_t* list) {
  *list = value;
  return wanted;
}

template <int X, int Y, int Z>
inline Int weigh_bytes(Int bytes) {
  return (bytes >> 16) * X + (bytes >> 8 & 0xFF) * Y + (bytes & 0xFF) * Z;
}

inline Int look_up(const int32_t* table, Int index) { return table[index]; }

inline Int pick_bytes(const uint8_t* bytes, uint32_t offset, Int places) {
  return bytes[offset + (places & 15)] | bytes[offset + (places >> 8)] << 8;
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

inline Float least(Float values) { return -greatest(-values); }
inline float first_lane(Float values) {
  return std::bit_cast<std::array<float, kLanes>>(values)[0];
}

inline Float load(const float* values) {
  Float loaded;
  std::memcpy(&loaded, values, sizeof(loaded));
  return loaded;
}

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
