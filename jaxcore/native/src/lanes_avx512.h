// What lanes.h needs of AVX-512. lanes_avx2.h says what each function does.
#pragma once

#include <immintrin.h>

#include <array>
#include <bit>
#include <cstdint>

#include "stored_lanes.h"

namespace voxjax {

constexpr int kLanes = 16;
using Int = int32_t __attribute__((vector_size(64)));
using Unsigned = uint32_t __attribute__((vector_size(64)));
using Float = float __attribute__((vector_size(64)));
using UnalignedFloat = float __attribute__((vector_size(64), may_alias, aligned(1)));
using Mask = Int;

inline Int lane_numbers() { return Int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; }
inline uint32_t lane_bits(Mask mask) { return _mm512_movepi32_mask(__m512i(mask)); }
inline int lowest_lane(Mask mask) { return std::countr_zero(lane_bits(mask)) % kLanes; }
inline Int minus_one_where(Mask mask, Int value) { return mask ? value - 1 : value; }
inline Float to_float(Int value) { return __builtin_convertvector(value, Float); }
inline Int truncate(Float value) { return Int(_mm512_cvttps_epi32(value)); }
inline Int nearest(Float value) { return Int(_mm512_cvtps_epi32(value)); }
inline Float square_root(Float value) { return _mm512_sqrt_ps(value); }
inline Float min(Float a, Float b) { return _mm512_min_ps(a, b); }
inline Float max(Float a, Float b) { return _mm512_max_ps(a, b); }
inline Int min(Int a, Int b) { return Int(_mm512_min_epi32(__m512i(a), __m512i(b))); }
inline Int max(Int a, Int b) { return Int(_mm512_max_epi32(__m512i(a), __m512i(b))); }

inline Int truncate_line(Int x, double x0, double slope, double y0) {
  const auto half = [&](__m256i own) {
    return _mm512_cvttpd_epi32((_mm512_cvtepi32_pd(own) - x0) * slope + y0);
  };
  return Int(_mm512_inserti64x4(_mm512_castsi256_si512(half(_mm512_castsi512_si256(__m512i(x)))),
                                half(_mm512_extracti64x4_epi64(__m512i(x), 1)), 1));
}

inline Float permute(Float values, Int order) {
  return _mm512_permutexvar_ps(__m512i(order), values);
}

inline Float lane_of(Float values, int lane) { return permute(values, lane + Int{}); }

inline Float look_up_in_sixteen(const float* table, Int indices) {
  return permute(_mm512_loadu_ps(table), indices);
}

inline Float greatest_of_eight(Float values) {
  for (int gap : {4, 2, 1}) values = max(values, permute(values, lane_numbers() ^ gap));
  return values;
}

inline Float greatest(Float values) {
  return greatest_of_eight(max(values, permute(values, lane_numbers() ^ 8)));
}

inline Int weigh_bytes(Int bytes, int32_t x, int32_t y, int32_t z) {
  const __m512i pairs =
      _mm512_maddubs_epi16(__m512i(bytes), _mm512_set1_epi32(1 << 16 | y << 8 | z));
  return Int(_mm512_madd_epi16(pairs, _mm512_set1_epi32(x << 16 | 1)));
}

inline Int confine(Int index, int32_t last) {
  return Int(_mm512_min_epu32(__m512i(index), _mm512_set1_epi32(last)));
}

// A row has eight planes, so each is in two lanes.
inline Float load_planes(const float* values) {
  return _mm512_broadcast_f32x8(_mm256_loadu_ps(values));
}

class LaneChoice {
 public:
  explicit LaneChoice(Mask chosen)
      : count(std::popcount(lane_bits(chosen))), chosen_(lane_bits(chosen)) {}

  Int compress(Int values) const {
    return Int(_mm512_mask_compress_epi32(__m512i(values), chosen_, __m512i(values)));
  }

  Int expand(Int packed, Int others) const {
    return Int(_mm512_mask_expand_epi32(__m512i(others), chosen_, __m512i(packed)));
  }

  const int count;

 private:
  const __mmask16 chosen_;
};

// Here too, loads are faster than the gather instruction. The quarters do not wait for each other.
inline Int look_up(const int32_t* table, const Int& indices) {
  const auto quarter = [&](int first) {
    __m512i found = _mm512_setzero_si512();
#pragma GCC unroll 4
    for (int lane = first; lane < first + 4; ++lane) {
      const __m128i value = _mm_cvtsi32_si128(table[stored_lanes(indices)[lane]]);
      found = _mm512_mask_broadcastd_epi32(found, 1 << lane, value);
    }
    return found;
  };
  return Int(quarter(0) | quarter(4) | quarter(8) | quarter(12));
}

// Each quarter of a vector is shuffled on its own, so one shuffle serves a lane of each quarter.
inline Int pick_bytes(const uint8_t* bytes, const Int& offsets, Int places) {
  const auto row = [&](int lane) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + stored_lanes(offsets)[lane]));
  };
  __m512i picked = _mm512_setzero_si512();
#pragma GCC unroll 4
  for (int lane = 0; lane < 4; ++lane) {
    __m512i rows = _mm512_broadcast_i32x4(row(lane));
    rows = _mm512_mask_broadcast_i32x4(rows, 0x00F0, row(lane + 4));
    rows = _mm512_mask_broadcast_i32x4(rows, 0x0F00, row(lane + 8));
    rows = _mm512_mask_broadcast_i32x4(rows, 0xF000, row(lane + 12));
    const __mmask64 two_bytes = 0x0003000300030003ULL << 4 * lane;
    picked = _mm512_mask_shuffle_epi8(picked, two_bytes, rows, __m512i(places));
  }
  return Int(picked);
}

// Picks each lane from three vectors that lie end to end.
inline Float pick_from(const std::array<Float, 3>& vectors, Int places) {
  const Float lower = _mm512_permutex2var_ps(vectors[0], __m512i(places), vectors[1]);
  return places < 2 * kLanes ? lower : permute(vectors[2], places);
}

inline std::array<Float, 3> load_triples(const float* rows) {
  const std::array<Float, 3> loaded = {_mm512_loadu_ps(rows), _mm512_loadu_ps(rows + kLanes),
                                       _mm512_loadu_ps(rows + 2 * kLanes)};
  const Int places = 3 * lane_numbers();
  return {pick_from(loaded, places), pick_from(loaded, places + 1), pick_from(loaded, places + 2)};
}

inline void store_triples(float* rows, const std::array<Float, 3>& axes) {
#pragma GCC unroll 3
  for (int part = 0; part < 3; ++part) {
    const Int places = part * kLanes + lane_numbers();
    _mm512_storeu_ps(rows + part * kLanes, pick_from(axes, places % 3 * kLanes + places / 3));
  }
}

}  // namespace voxjax
