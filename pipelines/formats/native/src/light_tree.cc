// Hytale's light trees. `formats/hytale/tree.py` has the layout and the twins.

#include <algorithm>
#include <cstring>

#include "codecs.h"

namespace voxjax {
namespace {

constexpr int kChildren = 8;

bool is_uniform(const uint16_t* cells, int count) {
  return std::memcmp(cells, cells + 1, (count - 1) * sizeof(uint16_t)) == 0;
}

// Writes a node whose children have `kRun` cells each, and returns its end.
template <int kRun>
uint8_t* write_node(const uint16_t* cells, uint8_t* tree) {
  uint8_t& branches = *tree++ = 0;
  for (int child = 0; child < kChildren; ++child, cells += kRun) {
    if constexpr (kRun > 1) {
      if (!is_uniform(cells, kRun)) {
        branches |= 1 << child;
        tree = write_node<kRun / kChildren>(cells, tree);
        continue;
      }
    }
    *tree++ = *cells >> 8;
    *tree++ = *cells & 0xFF;
  }
  return tree;
}

// Expands a node, and returns its end, or null if it is corrupt.
const uint8_t* read_node(const uint8_t* tree, const uint8_t* end, int run, uint16_t* cells) {
  if (tree == end || (run == 1 && *tree != 0)) return nullptr;
  const uint8_t branches = *tree++;
  for (int child = 0; child < kChildren && tree; ++child, cells += run) {
    if (branches >> child & 1) {
      tree = read_node(tree, end, run / kChildren, cells);
    } else {
      if (end - tree < 2) return nullptr;
      std::fill_n(cells, run, read_big_endian_16(tree));
      tree += 2;
    }
  }
  return tree;
}

}  // namespace

// Returns the tree's length. `tree` has room for the longest one.
VOXJAX_EXPORT int64_t voxjax_encode_tree(const uint16_t* light, uint8_t* tree) {
  uint16_t cells[kCells];
  for_each_cell(kSide, [&](int stored, int ours) { cells[stored] = light[ours]; });
  return write_node<kCells / kChildren>(cells, tree) - tree;
}

// Returns whether the tree is sound.
VOXJAX_EXPORT int64_t voxjax_decode_tree(const uint8_t* tree, int64_t size, uint16_t* light) {
  uint16_t cells[kCells];
  if (read_node(tree, tree + size, kCells / kChildren, cells) != tree + size) return false;
  for_each_cell(kSide, [&](int stored, int ours) { light[ours] = cells[stored]; });
  return true;
}

}  // namespace voxjax
