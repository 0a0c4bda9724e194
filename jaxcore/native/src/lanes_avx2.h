// What lanes.h needs of AVX2.
#pragma once

#include <immintrin.h>

#include <array>
#include <bit>
#include <cstdint>

#include "stored_lanes.h"

namespace voxjax {

constexpr int kLanes = 8;
using Int = int32_t __attribute__((vector_size(32)));
using Unsigned = uint32_t __attribute__((vector_size(32)));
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

// Truncates `(x - x0) * slope + y0`, which it works out in doubles.
inline Int truncate_line(Int x, double x0, double slope, double y0) {
  const auto half = [&](__m128i own) {
    return _mm256_cvttpd_epi32((_mm256_cvtepi32_pd(own) - x0) * slope + y0);
  };
  return Int(_mm256_set_m128i(half(_mm256_extracti128_si256(__m256i(x), 1)),
                              half(_mm256_castsi256_si128(__m256i(x)))));
}

// These two give the one value in every lane.
inline Float lane_of(Float values, int lane) {
  return _mm256_permutevar8x32_ps(values, _mm256_set1_epi32(lane));
}

inline Float greatest(Float values) {
  values = max(values, _mm256_permute2f128_ps(values, values, 1));
  values = max(values, _mm256_permute_ps(values, 0b01001110));
  return max(values, _mm256_permute_ps(values, 0b10110001));
}

// Gives each lane the greatest of its own eight.
inline Float greatest_of_eight(Float values) { return greatest(values); }

// Reads a table of 16 numbers.
inline Float look_up_in_sixteen(const float* table, Int indices) {
  const auto half = [&](int first) -> Float {
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + first), __m256i(indices));
  };
  return indices < 8 ? half(0) : half(8);
}

// Sums the three lowest bytes of `bytes`, each times its weight. `y` must be below 128.
inline Int weigh_bytes(Int bytes, int32_t x, int32_t y, int32_t z) {
  const __m256i pairs =
      _mm256_maddubs_epi16(__m256i(bytes), _mm256_set1_epi32(1 << 16 | y << 8 | z));
  return Int(_mm256_madd_epi16(pairs, _mm256_set1_epi32(x << 16 | 1)));
}

// Confines an index to [0, last]; a negative one counts as too large.
inline Int confine(Int index, int32_t last) {
  return Int(_mm256_min_epu32(__m256i(index), _mm256_set1_epi32(last)));
}

// Fills the lanes with the eight planes of a row.
inline Float load_planes(const float* values) { return _mm256_loadu_ps(values); }

// Some of a vector's lanes, which can be packed at its front and put back.
class LaneChoice {
 public:
  explicit LaneChoice(Mask chosen)
      : count(std::popcount(lane_bits(chosen))),
        chosen_(chosen),
        sources_(widen(kOrders[lane_bits(chosen)].sources)),
        ranks_(widen(kOrders[lane_bits(chosen)].ranks)) {}

  Int compress(Int values) const { return permute(values, sources_); }
  Int expand(Int packed, Int others) const { return chosen_ ? permute(packed, ranks_) : others; }

  const int count;

 private:
  struct Order {
    uint64_t sources, ranks;  // a byte for each lane
  };

  static constexpr auto kOrders = [] {
    std::array<Order, 256> orders{};
    for (int mask = 0; mask < 256; ++mask) {
      for (uint64_t lane = 0, rank = 0; lane < 8; ++lane) {
        if (!(mask >> lane & 1)) continue;
        orders[mask].sources |= lane << 8 * rank;
        orders[mask].ranks |= rank++ << 8 * lane;
      }
    }
    return orders;
  }();

  static __m256i widen(uint64_t bytes) { return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes)); }
  static Int permute(Int values, __m256i order) {
    return Int(_mm256_permutevar8x32_epi32(__m256i(values), order));
  }

  const Mask chosen_;
  const __m256i sources_, ranks_;
};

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

}  // namespace voxjax
