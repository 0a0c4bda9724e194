// Joins the game's sections of 16^3 cells into ours of 32^3.
#pragma once

#include "minecraft/chunk.h"

namespace voxjax::minecraft {

constexpr int kOurSide = 2 * kSide, kOurCells = 8 * kCells;
constexpr uint16_t kUnloaded = 0xFFFF;

// One of our sections that is to be filled. `PLACEMENT` in `batch.py` has the same fields.
struct Placement {
  int32_t y;                // of our section
  int32_t chunks[2][2];     // by x and z: the number in the batch, or -1
  int32_t low[3], high[3];  // the cells to load, from its own corner
};

// A chunk's height in the game's sections, without its top.
struct Span {
  int32_t bottom, top;
};

// What lies in an eighth of one of our sections: a section with indices, or else one id.
struct Eighth {
  const Chunk* chunk = nullptr;
  const Section* section = nullptr;
  uint16_t id = kUnloaded;
};

inline Eighth eighth_of(const Chunk& chunk, Span span, int y) {
  if (y < span.bottom || y >= span.top) return {};
  for (const Section& section : chunk.sections) {
    if (section.y != y || section.entries == 0) continue;
    if (section.entries > 1) return {&chunk, &section};
    return {.id = uint16_t(chunk.ids[section.first_entry])};
  }
  return {.id = 0};
}

// The corner of an eighth in our cells, which are indexed [x, y, z]. Eighths go by x, y and z too.
template <typename Cell>
Cell* corner_of(Cell* cells, int eighth) {
  return cells + (((eighth >> 2) * kOurSide + (eighth >> 1 & 1)) * kOurSide + (eighth & 1)) * kSide;
}

inline void write_eighth(const Eighth& eighth, uint16_t* corner) {
  constexpr int kSheet = kOurSide * kOurSide;
  if (!eighth.section) {
    for (int x = 0; x < kSide; ++x) {
      for (int y = 0; y < kSide; ++y)
        std::fill_n(corner + x * kSheet + y * kOurSide, kSide, eighth.id);
    }
    return;
  }
  uint16_t stored[kCells];
  const int32_t* ids = eighth.chunk->ids.data() + eighth.section->first_entry;
  eighth.chunk->indices_of(*eighth.section).unpack(ids, stored);
  for (int x = 0; x < kSide; x += 8) {
    for (int y = 0; y < kSide; ++y) {
      for (int z = 0; z < kSide; z += 8) {
        transpose(stored + (y * kSide + z) * kSide + x, kSide,
                  corner + x * kSheet + y * kOurSide + z, kSheet);
      }
    }
  }
}

inline bool is_whole(const Placement& placement) {
  return std::ranges::all_of(placement.low, [](int low) { return low <= 0; }) &&
         std::ranges::all_of(placement.high, [](int high) { return high >= kOurSide; });
}

inline void unload_outside(const Placement& placement, uint16_t* cells) {
  const auto is_inside = [&](int axis, int at) {
    return at >= placement.low[axis] && at < placement.high[axis];
  };
  for (int cell = 0; cell < kOurCells; ++cell) {
    const int x = cell / (kOurSide * kOurSide), y = cell / kOurSide % kOurSide, z = cell % kOurSide;
    if (!(is_inside(0, x) && is_inside(1, y) && is_inside(2, z))) cells[cell] = kUnloaded;
  }
}

}  // namespace voxjax::minecraft
