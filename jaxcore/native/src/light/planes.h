// Bit planes: a section as one bit per cell. A row is the 32 cells along z, bit z for cell z. A
// layer is the 32 rows along x at one y. Light spreads sideways from surfaces, so whole layers are
// the unit that the flood skips.
#pragma once

#include <array>
#include <cstring>

#include "sections.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace voxjax {

using Row = uint32_t;
constexpr Row kFullRow = ~Row{0};

#if defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

struct Layer {
  using Vector = Row __attribute__((vector_size(kVectorBytes)));
  static constexpr int kVectors = kSide * sizeof(Row) / kVectorBytes;

  Vector vectors[kVectors];

  Row& operator[](int x) { return reinterpret_cast<Row*>(vectors)[x]; }
  Row operator[](int x) const { return reinterpret_cast<const Row*>(vectors)[x]; }

  // Builds a layer from a function of the vector's number.
  template <typename Part>
  static Layer of(Part&& part) {
    Layer layer;
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) layer.vectors[i] = part(i);
    return layer;
  }

  static Layer filled(Row row) {
    return of([&](int) { return Vector{} + row; });
  }

  // Reads 32 rows from any alignment.
  static Layer load(const Row* rows) {
    return of([&](int i) {
      Vector vector;
      std::memcpy(&vector, rows + i * (kSide / kVectors), sizeof(vector));
      return vector;
    });
  }

  Layer operator&(const Layer& other) const {
    return of([&](int i) { return vectors[i] & other.vectors[i]; });
  }
  Layer operator|(const Layer& other) const {
    return of([&](int i) { return vectors[i] | other.vectors[i]; });
  }
  Layer operator^(const Layer& other) const {
    return of([&](int i) { return vectors[i] ^ other.vectors[i]; });
  }
  Layer operator~() const {
    return of([&](int i) { return ~vectors[i]; });
  }
  Layer operator<<(int cells) const {
    return of([&](int i) { return vectors[i] << cells; });
  }
  Layer operator>>(int cells) const {
    return of([&](int i) { return vectors[i] >> cells; });
  }
  void operator|=(const Layer& other) { *this = *this | other; }

  bool any() const {
    Vector merged = vectors[0];
    for (int i = 1; i < kVectors; ++i) merged |= vectors[i];
#if defined(__AVX2__)
    return !_mm256_testz_si256(__m256i(merged), __m256i(merged));
#else
    const auto halves = std::bit_cast<std::array<uint64_t, 2> >(merged);
    return halves[0] | halves[1];
#endif
  }

  Row occupied_rows() const {
    return of([&](int i) { return Vector(vectors[i] != 0); }).column(0);
  }

  // Bit `z` of every row, as bit x of the result.
  Row column(int z) const {
    Row bits = 0;
#if defined(__AVX2__)
    for (int i = 0; i < kVectors; ++i) {
      bits |= Row(_mm256_movemask_ps(__m256(vectors[i] << (31 - z)))) << 8 * i;
    }
#else
    for (int x = 0; x < kSide; ++x) bits |= ((*this)[x] >> z & 1) << x;
#endif
    return bits;
  }
};

using Plane = std::array<Layer, kSide>;

// A plane with empty rows around each layer and empty layers above and below, so that a layer's
// neighbours can be read without a test for the section's edge.
class PaddedPlane {
 public:
  Layer& operator[](int y) { return *reinterpret_cast<Layer*>(rows_ + start(y)); }
  Layer operator[](int y) const { return shifted(y, 0); }

  // Layer `y`, with row x + `rows` in the place of row x.
  Layer shifted(int y, int rows) const { return Layer::load(rows_ + start(y) + rows); }

 private:
  static constexpr int kPitch = kSide + 8;
  static constexpr int start(int y) { return (y + 1) * kPitch; }

  alignas(Layer) Row rows_[(kSide + 2) * kPitch] = {};
};

// A light level for each of 32 x 32 cells, as four layers of its binary digits.
using LevelLayer = std::array<Layer, 4>;

inline LevelLayer uniform_level(int level) {
  LevelLayer digits;
  for (int digit = 0; digit < 4; ++digit) digits[digit] = Layer::filled(-(level >> digit & 1));
  return digits;
}

// One channel of a section's light.
struct Levels {
  std::array<LevelLayer, kSide> layers;

  void fill(int level) { layers.fill(uniform_level(level)); }

  int at(int x, int y, int z) const {
    int level = 0;
    for (int digit = 0; digit < 4; ++digit) level |= (layers[y][digit][x] >> z & 1) << digit;
    return level;
  }

  // Returns the cells that were below `level`.
  Row raise(int x, int y, Row cells, int level) {
    Row at_least = kFullRow;
    for (int digit = 0; digit < 4; ++digit) {
      const Row row = layers[y][digit][x], needed = -(level >> digit & 1);
      at_least = (row & at_least) | (~needed & (row | at_least));
    }
    cells &= ~at_least;
    for (int digit = 0; digit < 4; ++digit) {
      Row& row = layers[y][digit][x];
      row = (row & ~cells) | (cells & -(level >> digit & 1));
    }
    return cells;
  }
};

template <int Level>
inline Layer cells_below(const LevelLayer& digits) {
  Layer at_least = Layer::filled(kFullRow);
  for (int digit = 0; digit < 4; ++digit) {
    at_least = (Level >> digit & 1) ? digits[digit] & at_least : digits[digit] | at_least;
  }
  return ~at_least;
}

inline Layer cells_at(const LevelLayer& digits, int level) {
  Layer differ{};
  for (int digit = 0; digit < 4; ++digit) {
    differ |= digits[digit] ^ Layer::filled(-(level >> digit & 1));
  }
  return ~differ;
}

template <int Level>
inline void assign(LevelLayer& digits, const Layer& cells) {
  for (int digit = 0; digit < 4; ++digit) {
    digits[digit] = (Level >> digit & 1) ? digits[digit] | cells : digits[digit] & ~cells;
  }
}

// The cells where `bright` exceeds `dim` by two levels or more, so that a step may raise them.
inline Layer cells_outshone(const LevelLayer& dim, const LevelLayer& bright) {
  Layer carry = Layer::filled(kFullRow), greater{};
  for (int digit = 0; digit < 4; ++digit) {
    const Layer raised = dim[digit] ^ carry;
    carry = dim[digit] & carry;
    greater = (bright[digit] & ~raised) | (greater & ~(bright[digit] ^ raised));
  }
  return greater & ~carry;
}

}  // namespace voxjax
