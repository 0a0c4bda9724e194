// Light trees. `formats/hytale/tree.py` has the layout and the twins.
#pragma once

#include <algorithm>

#include "hytale/layout.h"

namespace voxjax::hytale {

constexpr int kChildren = 8;

// Writes a node whose children have `kRun` cells each, and returns its end.
template <int kRun = kCells / kChildren>
uint8_t* write_node(const uint16_t* cells, uint8_t* tree) {
  uint8_t* const mask = tree++;
  int branches = 0;
  for (int child = 0; child < kChildren; ++child, cells += kRun) {
    if (repeats(cells, kRun * sizeof *cells, sizeof *cells)) {
      store(tree, __builtin_bswap16(*cells));
      tree += sizeof *cells;
    } else {
      branches |= 1 << child;
      tree = write_node<kRun / kChildren>(cells, tree);
    }
  }
  *mask = branches;
  return tree;
}

template <>
inline uint8_t* write_node<1>(const uint16_t* cells, uint8_t* tree) {
  const EightCells values = load<EightCells>(cells);
  *tree = 0;
  store(tree + 1, values << 8 | values >> 8);
  return tree + 1 + sizeof values;
}

inline void read_node(Bytes& tree, uint16_t* cells, int run = kCells / kChildren) {
  const uint8_t branches = tree.byte();
  expect(run > 1 || branches == 0);
  for (int child = 0; child < kChildren; ++child, cells += run) {
    if (branches >> child & 1) {
      read_node(tree, cells, run / kChildren);
    } else {
      std::fill_n(cells, run, tree.big_endian_16());
    }
  }
}

}  // namespace voxjax::hytale
