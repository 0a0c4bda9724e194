// Conversions between a row of 32 cells and its bits, with AVX2 and without.
#pragma once

#include "light/planes.h"

namespace voxjax {

// The 16 bits of packed light for one row of cells, a `Row` for each.
using RowDigits = std::array<Row, 16>;

// A set of ids below 255, as a bit for each.
using IdSet = std::array<uint8_t, 32>;

inline void insert(IdSet& set, int id) {
  if (id < 255) set[id / 8] |= 1 << id % 8;
}

#if defined(__AVX2__)

inline __m256i load_vector(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

// Packing works within each half of a register; this puts the bytes back in order.
inline __m256i in_cell_order(__m256i packed) { return _mm256_permute4x64_epi64(packed, 0xD8); }

inline Row cells_equal(const uint16_t* cells, uint16_t value) {
  const __m256i wanted = _mm256_set1_epi16(value);
  const __m256i first = _mm256_cmpeq_epi16(load_vector(cells), wanted);
  const __m256i second = _mm256_cmpeq_epi16(load_vector(cells + 16), wanted);
  return _mm256_movemask_epi8(in_cell_order(_mm256_packs_epi16(first, second)));
}

// Finds the cells whose id is in the set, with byte shuffles in the place of 32 look-ups.
inline Row cells_surely_in(const uint16_t* cells, const IdSet& set) {
  const __m256i most = _mm256_set1_epi16(255);
  const __m256i ids = in_cell_order(_mm256_packus_epi16(
      _mm256_min_epu16(load_vector(cells), most), _mm256_min_epu16(load_vector(cells + 16), most)));
  const __m256i byte = _mm256_srli_epi16(ids, 3) & _mm256_set1_epi8(15);
  const auto from_half = [&](int first) {
    const __m128i half = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&set[first]));
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(half), byte);
  };
  const __m256i bytes = _mm256_blendv_epi8(from_half(0), from_half(16), ids);
  const __m256i bit =
      _mm256_shuffle_epi8(_mm256_set1_epi64x(0x8040201008040201), ids & _mm256_set1_epi8(7));
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes & bit, bit));
}

inline Row cells_at_most(const int8_t* cells, int8_t limit) {
  return ~_mm256_movemask_epi8(_mm256_cmpgt_epi8(load_vector(cells), _mm256_set1_epi8(limit)));
}

inline RowDigits split_digits(const uint16_t* cells) {
  const __m256i first = load_vector(cells), second = load_vector(cells + 16);
  const __m256i byte = _mm256_set1_epi16(0xFF);
  const __m256i low = in_cell_order(_mm256_packus_epi16(first & byte, second & byte));
  const __m256i high =
      in_cell_order(_mm256_packus_epi16(_mm256_srli_epi16(first, 8), _mm256_srli_epi16(second, 8)));
  RowDigits digits;
  for (int digit = 0; digit < 8; ++digit) {
    digits[digit] = _mm256_movemask_epi8(_mm256_slli_epi16(low, 7 - digit));
    digits[digit + 8] = _mm256_movemask_epi8(_mm256_slli_epi16(high, 7 - digit));
  }
  return digits;
}

// Digits below `Lowest` are taken for clear.
template <int Lowest>
inline void join_digits(const RowDigits& digits, uint16_t* cells) {
  // Cells are spread in the order 0-7, 16-23, 8-15, 24-31, which the interleaving below undoes.
  constexpr int64_t kEachByte = 0x0101010101010101;
  const __m256i source = _mm256_setr_epi64x(0, 2 * kEachByte, kEachByte, 3 * kEachByte);
  const __m256i own_bit = _mm256_set1_epi64x(0x8040201008040201);
  const auto join_byte = [&](int lowest) {
    __m256i bytes = _mm256_setzero_si256();
    for (int digit = lowest + 7; digit >= lowest; --digit) {
      bytes = _mm256_add_epi8(bytes, bytes);
      if (digit < Lowest) continue;
      const __m256i spread = _mm256_shuffle_epi8(_mm256_set1_epi32(digits[digit]), source);
      const __m256i minus_bit = _mm256_cmpeq_epi8(spread & own_bit, own_bit);
      bytes = _mm256_sub_epi8(bytes, minus_bit);
    }
    return bytes;
  };
  const __m256i low = Lowest < 8 ? join_byte(0) : _mm256_setzero_si256(), high = join_byte(8);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(cells), _mm256_unpacklo_epi8(low, high));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(cells + 16), _mm256_unpackhi_epi8(low, high));
}

#else

// A table where a shift would do, because compilers vectorise these loops only with a table.
constexpr std::array<uint16_t, 16> kBitOf = {1,   2,   4,    8,    16,   32,   64,    128,
                                             256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

template <typename Test>
inline Row cells_where(Test&& holds) {
  uint16_t first = 0, second = 0;
  for (int z = 0; z < 16; ++z) first |= kBitOf[z] & -uint16_t(holds(z));
  for (int z = 0; z < 16; ++z) second |= kBitOf[z] & -uint16_t(holds(z + 16));
  return Row{second} << 16 | first;
}

inline Row cells_equal(const uint16_t* cells, uint16_t value) {
  return cells_where([&](int z) { return cells[z] == value; });
}

// Without byte shuffles it pays to look only for air. The caller deals with the other cells.
inline Row cells_surely_in(const uint16_t* cells, const IdSet& set) {
  return set[0] & 1 ? cells_equal(cells, 0) : 0;
}

inline Row cells_at_most(const int8_t* cells, int8_t limit) {
  return cells_where([&](int z) { return cells[z] <= limit; });
}

inline RowDigits split_digits(const uint16_t* cells) {
  RowDigits digits;
  for (int digit = 0; digit < 16; ++digit) {
    digits[digit] = cells_where([&](int z) { return (cells[z] & kBitOf[digit]) != 0; });
  }
  return digits;
}

template <int Lowest>
inline void join_digits(const RowDigits& digits, uint16_t* cells) {
  for (int first = 0; first < kSide; first += 16) {
    std::array<uint16_t, 16> joined{};
    for (int digit = Lowest; digit < 16; ++digit) {
      const uint16_t half = digits[digit] >> first;
      for (int z = 0; z < 16; ++z) joined[z] |= kBitOf[digit] & -uint16_t((half & kBitOf[z]) != 0);
    }
    std::memcpy(cells + first, joined.data(), sizeof(joined));
  }
}

#endif

}  // namespace voxjax
