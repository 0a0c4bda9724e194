// A section's packed palette indices. `formats/minecraft/indices.py` has the twin.
#pragma once

#include <algorithm>
#include <bit>

#include "codecs.h"

namespace voxjax::minecraft {

constexpr int kSide = 16, kCells = kSide * kSide * kSide;

// The game packs indices into big-endian words, lowest bits first. From 1.16 each word is padded,
// and before that they run on across words. Either way they are read in groups that fit one load.
class Indices {
 public:
  // The palette has from 2 to 4,096 entries, and `words` is as long as `word_count` says.
  Indices(const uint8_t* words, int entries, bool is_padded)
      : entries_(entries),
        bits_(bits_for(entries)),
        group_size_((is_padded || 64 % bits_ == 0 ? 64 : 56) / bits_),
        group_bits_(is_padded ? 64 : group_size_ * bits_) {
    const int count = word_count(entries, is_padded);
    for (int word = 0; word < count; ++word) {
      stream_[word] = __builtin_bswap64(load<uint64_t>(words + 8 * word));
    }
    stream_[count] = 0;
  }

  static int bits_for(int entries) { return std::max<int>(4, std::bit_width(entries - 1u)); }

  static int word_count(int entries, bool is_padded) {
    const int bits = bits_for(entries), per_word = 64 / bits;
    return is_padded ? (kCells + per_word - 1) / per_word : kCells * bits / 64;
  }

  // Adds to every other field of a group at once, so that one beyond the palette carries into the
  // gap above it.
  bool are_in_range() const {
    uint64_t ones = 0, carries = 0;
    for (int field = 0; field < group_size_; field += 2) ones |= uint64_t{1} << field * bits_;
    const uint64_t fields = ones * mask(), bias = ones * ((1 << bits_) - entries_);
    for (int first = 0, number = 0; first < kCells; first += group_size_, ++number) {
      const uint64_t group = group_at(number) & low_bits(std::min(group_size_, kCells - first));
      carries |= ((group & fields) + bias) | ((group >> bits_ & fields) + bias);
    }
    return (carries & ones << bits_) == 0;
  }

  // Whether any cell has an id other than 0. The indices must be in range, here and below.
  bool has_block(const int32_t* ids) const {
    for (int first = 0, number = 0; first < kCells; first += group_size_, ++number) {
      uint64_t group = group_at(number);
      for (int left = std::min(group_size_, kCells - first); left > 0; --left, group >>= bits_) {
        if (ids[group & mask()]) return true;
      }
    }
    return false;
  }

  // Writes each cell's id, in the game's order.
  void unpack(const int32_t* ids, uint16_t* cells) const {
    if (bits_ == 4) return unpack_groups<4, 16>(ids, cells);
    if (bits_ == 5 && group_size_ == 12) return unpack_groups<5, 12>(ids, cells);
    unpack_from(0, ids, cells);
  }

 private:
  // The widths of nearly all sections, with a loop that the compiler unrolls.
  template <int kBits, int kGroupSize>
  void unpack_groups(const int32_t* ids, uint16_t* cells) const {
    for (int number = 0; number < kCells / kGroupSize; ++number) {
      const uint64_t group = stream_[number];
#pragma GCC unroll 16
      for (int field = 0; field < kGroupSize; ++field) {
        cells[number * kGroupSize + field] = ids[group >> field * kBits & ((1 << kBits) - 1)];
      }
    }
    unpack_from(kCells / kGroupSize, ids, cells);
  }

  void unpack_from(int number, const int32_t* ids, uint16_t* cells) const {
    for (int cell = number * group_size_; cell < kCells; ++number) {
      uint64_t group = group_at(number);
      for (const int end = std::min(cell + group_size_, kCells); cell < end; group >>= bits_) {
        cells[cell++] = ids[group & mask()];
      }
    }
  }

  uint64_t group_at(int number) const {
    const int bit = number * group_bits_;
    return load<uint64_t>(reinterpret_cast<const uint8_t*>(stream_) + bit / 8) >> bit % 8;
  }

  uint64_t mask() const { return low_bits(1); }
  uint64_t low_bits(int fields) const { return ~uint64_t{0} >> (64 - fields * bits_); }

  static constexpr int kMostWords = kCells / (64 / 12) + 1;

  const int entries_, bits_, group_size_, group_bits_;
  uint64_t stream_[kMostWords + 1];
};

}  // namespace voxjax::minecraft
