// Unpacks a section's palette indices into block ids. `formats/minecraft/indices.py` has the twin.

#include <algorithm>

#include "codecs.h"

namespace voxjax {
namespace {

constexpr int kSide = 16, kCells = kSide * kSide * kSide;

// Takes fields from big-endian words, lowest bits first.
class BitReader {
 public:
  BitReader(const uint8_t* words, int bits, bool padded)
      : words_(words), bits_(bits), padded_(padded) {}

  uint16_t next() {
    uint64_t value = word_;
    if (left_ >= bits_) {
      word_ >>= bits_;
      left_ -= bits_;
    } else {
      const int carried = padded_ ? 0 : left_;
      word_ = __builtin_bswap64(load<uint64_t>(words_));
      words_ += sizeof word_;
      value = (carried ? value : 0) | word_ << carried;
      word_ >>= bits_ - carried;
      left_ = 64 - (bits_ - carried);
    }
    return value & ((1 << bits_) - 1);
  }

 private:
  const uint8_t* words_;
  const int bits_;
  const bool padded_;
  uint64_t word_ = 0;
  int left_ = 0;
};

}  // namespace

// Writes the ids into [x, y, z] cells, and returns the highest index, which the caller checks.
VOXJAX_EXPORT int64_t voxjax_unpack_indices(const uint8_t* words, int64_t words_size, int bits,
                                            int padded, const uint16_t* ids, int64_t ids_size,
                                            uint16_t* cells, int64_t cells_size, int x_stride) {
  if (bits < 1 || bits > 16 || x_stride < kSide * kSide) return kNoRoom;
  const int per_word = 64 / bits;
  const int64_t word_count = padded ? (kCells + per_word - 1) / per_word : kCells * bits / 64;
  const int64_t last_cell = int64_t{kSide - 1} * x_stride + kSide * kSide;
  if (words_size < 8 * word_count || ids_size < 2 || cells_size < 2 * last_cell) return kNoRoom;
  const int id_count = std::min<int64_t>(ids_size / 2, 1 << 16);
  BitReader reader(words, bits, padded);
  uint16_t stored[kCells];
  int highest = 0;
  for (uint16_t& cell : stored) {
    const int index = reader.next();
    highest = std::max(highest, index);
    cell = ids[std::min(index, id_count - 1)];
  }
  to_our_order<kSide>(stored, cells, x_stride);
  return highest;
}

}  // namespace voxjax
