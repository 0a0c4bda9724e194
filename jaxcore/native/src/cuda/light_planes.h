// What the steps of a GPU's flood hand each other: sections as bit planes, in `FloodScratch`.
//
// A section gets a block, with a thread for each *row* of 32 cells along z. A row of a plane is one
// word. Four planes make a *quad*, which a thread moves at once.
#pragma once

#include "cuda/launch.h"
#include "light/traits.h"

namespace voxjax::cuda {

using Row = uint32_t;

constexpr int kSectionRows = kSide * kSide;
constexpr int kOwnPlace = kNeighbourhood / 2;

// Returns how far apart two neighbours on an axis are in a list of 27.
constexpr int place_step(int axis) { return axis == 0 ? 9 : axis == 1 ? 3 : 1; }

// The quads of a section. Those before these are each channel's seeds, as the digits of their
// levels.
enum Quad {
  kMedium =
      kChannels,  // the two digits of the opacity, whether a cell is loaded, and if it is shaped
  kSealsAlongXY,  // whether the faces -x, +x, -y and +y are sealed
  kSealsAlongZ,
  kQuads
};

// What is known of a whole section. A quad is written only if this says that it is not empty.
enum Summary : uint32_t {
  kHasSeeds = 1,             // a bit for each channel
  kNotFull = 1 << 4,         // likewise: some seed is below the full level
  kDiffersFromRed = 1 << 8,  // likewise
  kHasShapes = 1 << 12,
  kIsWanted = 1 << 13,  // it is to be flooded, and not only read
  kHasSeals = 1 << 14
};

// The thread's row. A short section lacks some.
struct OwnRow {
  int x = threadIdx.x / kSide, y = threadIdx.x % kSide;

  __device__ bool is_in(Sides sides) const { return x < sides.x && y < sides.y; }
  __device__ int number(Sides sides) const { return x * sides.y + y; }
};

// Sixteen bits for each cell of a row: as the cells, two to a word, or else as sixteen planes.
class RowWords {
 public:
  __device__ Row& plane(int bit) { return words_[bit]; }
  __device__ uint16_t cell(int z) const { return words_[z % 16] >> z / 16 * 16; }

  __device__ static RowWords filled(uint16_t value) {
    RowWords row;
    for (Row& word : row.words_) word = value * 0x10001u;
    return row;
  }

  // Cells beyond a short row are `beyond`.
  __device__ static RowWords read(const Sections& sections, int64_t section, int row,
                                  uint16_t beyond) {
    const bool is_uniform = sections.is_uniform(section);
    const auto* const fours =
        reinterpret_cast<const uint2*>(sections.dense(section) + row * sections.sides.z);
    RowWords cells = filled(0);
    VOXJAX_UNROLL
    for (int z = 0; z < kSide; z += 4) {
      const bool is_kept = z < sections.sides.z;
      const Row same = (is_kept ? sections.uniform_value(section) : beyond) * 0x10001u;
      const uint2 four = is_kept && !is_uniform ? read_only(fours + z / 4) : uint2{same, same};
      cells.add(z, four.x), cells.add(z + 1, four.x >> 16);
      cells.add(z + 2, four.y), cells.add(z + 3, four.y >> 16);
    }
    return cells;
  }

  __device__ void write(uint16_t* cells, int length) const {
    const auto pair = [&](int z) { return cell(z) | Row{cell(z + 1)} << 16; };
    VOXJAX_UNROLL
    for (int z = 0; z < kSide; z += 4) {
      if (z < length) reinterpret_cast<uint2*>(cells)[z / 4] = {pair(z), pair(z + 2)};
    }
  }

  // Takes a cell that is still 0.
  __device__ void add(int z, uint16_t value) { words_[z % 16] |= Row{value} << z / 16 * 16; }

  // Turns cells into planes, and planes into cells: each half of the words is a square of bits.
  __device__ void transpose() {
    VOXJAX_UNROLL
    for (int step = 0; step < 4; ++step) {
      const int width = 8 >> step;
      const Row low_bits = 0xFFFFFFFF / ((1u << width) + 1);
      VOXJAX_UNROLL
      for (int n = 0; n < 16; ++n) {
        if (n & width) continue;
        const Row differing = (words_[n] >> width ^ words_[n + width]) & low_bits;
        words_[n] ^= differing << width, words_[n + width] ^= differing;
      }
    }
  }

 private:
  Row words_[16];
};

class FloodPlanes {
 public:
  // The scratch comes last in every kernel of light, so the flood is compiled once for them all.
  __device__ FloodPlanes(const Buffers& buffers, Sides sides) : rows_(sides.x * sides.y) {
    constexpr int kScratchBuffers = 4;
    Arguments last = OwnWorld(buffers).out(buffers.operands + buffers.results - kScratchBuffers, 0);
    scratch_ = declared::FloodScratch::read(last);
  }

  // A block's word is its lamp's twelve bits, and above them its four planes of `kMedium`.
  __device__ Span<uint16_t> words() const { return scratch_.words; }

  __device__ uint4* quad(int64_t section, int kind, int row) const {
    return reinterpret_cast<uint4*>(scratch_.planes.data) + (section * kQuads + kind) * rows_ + row;
  }

  // The sections that light comes from, or -1.
  __device__ int32_t& around(int64_t section, int place) const {
    return scratch_.around.data[section * kNeighbourhood + place];
  }

  // Seals are found while the neighbours read the rest, and so have a word of their own.
  __device__ int32_t& summary(int64_t section) const {
    return scratch_.summaries.data[2 * section];
  }
  __device__ int32_t& summary_of_seals(int64_t section) const {
    return scratch_.summaries.data[2 * section + 1];
  }

 private:
  int rows_;
  declared::FloodScratch scratch_;
};

}  // namespace voxjax::cuda
