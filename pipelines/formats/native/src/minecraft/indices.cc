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

// Writes the ids into [x, y, z] cells, and returns the highest index, which the caller checks. It
// has made sure that the words are enough for 4,096 indices of 4 to 16 bits.
VOXJAX_EXPORT int64_t voxjax_unpack_indices(const uint8_t* words, int bits, int padded,
                                            const uint16_t* ids, int id_count, uint16_t* cells,
                                            int x_stride) {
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
