// Turns palette indices into block ids. `formats/cells.py` has the twins.

#include <algorithm>
#include <cstring>

#include "codecs.h"

namespace voxjax {
namespace {

// One of a Hytale section's arrays of palette ids.
struct Layer {
  const uint8_t* bytes;
  int bits;  // of a cell: 4, 8 or 16, or 0 for a layer without cells

  const uint8_t* row(int number) const { return bytes + number * row_size(); }
  int row_size() const { return kSide * bits / 8; }

  bool repeats_row_before(int number) const {
    return bits == 0 || std::memcmp(row(number), row(number - 1), row_size()) == 0;
  }

  void add_row(int number, int shift, uint64_t* combinations) const {
    const uint8_t* cells = row(number);
    const auto add = [&](auto id_at) {
      for (int x = 0; x < kSide; ++x) combinations[x] |= uint64_t(id_at(x)) << shift;
    };
    if (bits == 4) add([&](int x) { return cells[x / 2] >> (x % 2 ? 0 : 4) & 15; });
    if (bits == 8) add([&](int x) { return cells[x]; });
    if (bits == 16) add([&](int x) { return read_big_endian_16(cells + 2 * x); });
  }
};

// Numbers values in the order that they are met.
class Numbering {
 public:
  explicit Numbering(uint64_t* values) : values_(values) {}

  int count() const { return count_; }

  uint16_t number_of(uint64_t value) {
    for (uint16_t bucket = value * kGoldenRatio >> 48;; ++bucket) {
      uint16_t& found = buckets_[bucket];
      if (found == 0) {
        values_[count_++] = value;
        found = count_;
      }
      if (values_[found - 1] == value) return found - 1;
    }
  }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

  uint64_t* values_;
  int count_ = 0;
  uint16_t buckets_[1 << 16] = {};  // a number plus one; a section can fill only half of them
};

}  // namespace

// Finds the combinations of four layers' ids, with 16 bits for each and the first layer on top, and
// each cell's place among them. Both results have room for `kCells`. Returns how many there are.
VOXJAX_EXPORT int64_t voxjax_combine_layers(const uint8_t* first, int first_bits,
                                            const uint8_t* second, int second_bits,
                                            const uint8_t* third, int third_bits,
                                            const uint8_t* fourth, int fourth_bits,
                                            uint64_t* combinations, uint16_t* places) {
  const Layer layers[] = {
      {first, first_bits}, {second, second_bits}, {third, third_bits}, {fourth, fourth_bits}};
  Numbering numbering(combinations);
  for (int row = 0; row < kSide * kSide; ++row, places += kSide) {
    const auto repeats = [row](const Layer& layer) { return layer.repeats_row_before(row); };
    if (row > 0 && std::all_of(layers, layers + 4, repeats)) {
      std::copy_n(places - kSide, kSide, places);
      continue;
    }
    uint64_t combined[kSide] = {};
    for (int layer = 0; layer < 4; ++layer) layers[layer].add_row(row, 48 - 16 * layer, combined);
    for (int x = 0; x < kSide; ++x) places[x] = numbering.number_of(combined[x]);
  }
  return numbering.count();
}

// Writes `ids[places]` in our order of axes. Returns the highest place; if that is beyond the ids,
// nothing is written.
VOXJAX_EXPORT int64_t voxjax_look_up_cells(const uint16_t* places, int side, const uint16_t* ids,
                                           int64_t id_count, uint16_t* cells) {
  uint16_t highest = 0;
  for (int cell = 0; cell < side * side * side; ++cell) highest = std::max(highest, places[cell]);
  if (highest < id_count) {
    for_each_cell(side, [&](int stored, int ours) { cells[ours] = ids[places[stored]]; });
  }
  return highest;
}

}  // namespace voxjax
