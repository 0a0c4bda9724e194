// What the codec loops share.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#define VOXJAX_EXPORT extern "C" __attribute__((visibility("default")))

namespace voxjax {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

// What an entry point returns if a buffer that it is given is too small. It has overrun none.
constexpr int64_t kNoRoom = -100;
constexpr int64_t kNoMemory = -101;

template <typename Value>
Value load(const void* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename Value>
void store(void* bytes, Value value) {
  std::memcpy(bytes, &value, sizeof value);
}

// Whether `size` bytes are one unit of `period` bytes over and over.
inline bool repeats(const void* bytes, int size, int period) {
  return std::memcmp(bytes, static_cast<const uint8_t*>(bytes) + period, size - period) == 0;
}

using EightCells = uint16_t __attribute__((vector_size(16)));

// Swaps the rows and columns of 8 x 8 cells, by interleaving the two halves of the rows thrice.
inline void transpose(const uint16_t* from, int from_stride, uint16_t* to, int to_stride) {
  EightCells rows[8], mixed[8];
  for (int row = 0; row < 8; ++row) rows[row] = load<EightCells>(from + row * from_stride);
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    for (int row = 0; row < 4; ++row) {
      const EightCells a = rows[row], b = rows[row + 4];
      mixed[2 * row] = EightCells{a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
      mixed[2 * row + 1] = EightCells{a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
    }
    for (int row = 0; row < 8; ++row) rows[row] = mixed[row];
  }
  for (int row = 0; row < 8; ++row) store(to + row * to_stride, rows[row]);
}

// Both games store a section by y, then z, then x. Ours are indexed [x, y, z].
template <int kSide>
void to_our_order(const uint16_t* stored, uint16_t* ours, int x_stride = kSide * kSide) {
  for (int x = 0; x < kSide; x += 8) {
    for (int yz = 0; yz < kSide * kSide; yz += 8) {
      transpose(stored + yz * kSide + x, kSide, ours + x * x_stride + yz, x_stride);
    }
  }
}

template <int kSide>
void to_stored_order(const uint16_t* ours, uint16_t* stored) {
  for (int x = 0; x < kSide; x += 8) {
    // One straight copy comes from memory faster than eight rows read in turns.
    const auto slab = load<std::array<uint16_t, 8 * kSide * kSide>>(ours + x * kSide * kSide);
    for (int yz = 0; yz < kSide * kSide; yz += 8) {
      transpose(slab.data() + yz, kSide * kSide, stored + yz * kSide + x, kSide);
    }
  }
}

}  // namespace voxjax
