// What the codec loops share. Both games store a section's cells by y, then z, then x; the rest of
// voxjax indexes them [x, y, z].
#pragma once

#include <cstdint>

#define VOXJAX_EXPORT extern "C" __attribute__((visibility("default")))

namespace voxjax {

constexpr int kSide = 32;  // of a Hytale section
constexpr int kCells = kSide * kSide * kSide;

// Calls `visit(stored, ours)` with both indices of every cell. It takes a layer at a time, so that
// the side that is read across its grain stays in the cache.
template <typename Visit>
void for_each_cell(int side, Visit&& visit) {
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      for (int z = 0; z < side; ++z) visit((y * side + z) * side + x, (x * side + y) * side + z);
    }
  }
}

inline uint16_t read_big_endian_16(const uint8_t* bytes) { return bytes[0] << 8 | bytes[1]; }

}  // namespace voxjax
