// Finds how far a ray may leap from each of 8 x 8 x 8 units. jaxcore/grid/pages.py is its twin.
#pragma once

#include "grid/terms.h"
#include "light/planes.h"

namespace voxjax {

// The 64 boxes that a reach can name, in the order of their mean chords.
struct BoxRanks {
  std::array<std::array<uint8_t, 16>, kLongestReach> rank{};  // by width less one, then by height
  std::array<uint8_t, 1 + 64> reach{};                        // by rank; 0 is no box

  constexpr BoxRanks() {
    for (int code = 0; code < 64; ++code) {
      int own = 1;
      for (int other = 0; other < 64; ++other) own += merit_of_box(other) < merit_of_box(code);
      rank[code & 7][1 + (code >> 3)] = own;
      reach[own] = code | kReachIsEmpty;
    }
  }
};

inline constexpr BoxRanks kBoxRanks;

using Units = std::array<uint8_t, kPageUnits>;  // in x, y, z order

// Raises each of `best` to the rank that its height has in a table.
inline void raise_ranks(const std::array<uint8_t, 16>& table, const uint8_t* heights, Units& best) {
#if defined(__AVX2__)
  const __m256i ranks = _mm256_broadcastsi128_si256(std::bit_cast<__m128i>(table));
  for (int unit = 0; unit < kPageUnits; unit += sizeof ranks) {
    auto* const own = reinterpret_cast<__m256i*>(&best[unit]);
    const __m256i found = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(heights + unit));
    _mm256_storeu_si256(
        own, _mm256_max_epu8(_mm256_loadu_si256(own), _mm256_shuffle_epi8(ranks, found)));
  }
#else
  for (int unit = 0; unit < kPageUnits; ++unit)
    best[unit] = std::max(best[unit], table[heights[unit]]);
#endif
}

// Returns, for each unit, the rank of the best empty box towards higher x, y and z. All beyond the
// page counts as empty, since no leap goes there.
inline Units best_boxes(const Units& empty) {
  static constexpr Units kLastInRow = [] {
    Units flags{};
    for (int unit = 7; unit < kPageUnits; unit += 8) flags[unit] = 0xFF;
    return flags;
  }();
  std::array<uint8_t, kPageUnits + 64> heights, narrowed;  // of the empty box of the present width
  heights.fill(kLongestReach), narrowed.fill(kLongestReach);
  for (int x = 0; x < 8; ++x) {
    uint64_t above = 0x0808080808080808;  // a row of eight heights at a time
    for (int y = 7; y >= 0; --y) {
      uint64_t row;
      std::memcpy(&row, &empty[x * 64 + y * 8], sizeof row);
      above = (above + (~above >> 3 & 0x0101010101010101)) & row * 0xFF;
      std::memcpy(&heights[x * 64 + y * 8], &above, sizeof above);
    }
  }
  Units best{};
  for (const auto& ranks : kBoxRanks.rank) {
    raise_ranks(ranks, heights.data(), best);
    for (int n = 0; n < kPageUnits; ++n) narrowed[n] = std::min(heights[n], heights[n + 64]);
    for (int n = 0; n < kPageUnits; ++n)
      heights[n] = std::min<uint8_t>(narrowed[n], narrowed[n + 1] | kLastInRow[n]);
  }
  return best;
}

// Takes flags of 0 and 1, and writes each unit's eight reaches at intervals of `stride` bytes.
inline void write_reaches(const uint8_t* empty, uint8_t* reaches, int stride) {
  for (int octant = 0; octant < kOctants; ++octant) {
    const int flip = (octant & 4 ? 0700 : 0) | (octant & 2 ? 070 : 0) | (octant & 1 ? 07 : 0);
    Units mirrored;
    for (int unit = 0; unit < kPageUnits; unit += 8) {
      uint64_t row;
      std::memcpy(&row, empty + (unit ^ (flip & 0770)), sizeof row);
      row = (octant & 1 ? __builtin_bswap64(row) : row) & 0x0101010101010101;
      std::memcpy(&mirrored[unit], &row, sizeof row);
    }
    const Units best = best_boxes(mirrored);
    for (int unit = 0; unit < kPageUnits; ++unit) {
      reaches[(unit ^ flip) * stride + octant] = kBoxRanks.reach[best[unit]];
    }
  }
}

}  // namespace voxjax
