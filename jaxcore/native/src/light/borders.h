// How light crosses the faces between sections in a seamless flood.
//
// A section copies out its faces while its planes are still in the cache. Comparing two faces then
// reads a kilobyte, and only the cells that gain are visited.
#pragma once

#include "light/batch.h"

namespace voxjax {

// A face is a `Layer` indexed by the other two axes: y before x before z.
inline std::array<int, 3> cell_on_face(int face, int row, int bit) {
  const int depth = face % 2 ? kSide - 1 : 0;
  if (face / 2 == 0) return {depth, row, bit};
  if (face / 2 == 1) return {row, depth, bit};
  return {bit, row, depth};
}

inline int level_on_face(const LevelLayer& digits, int row, int bit) {
  int level = 0;
  for (int digit = 0; digit < 4; ++digit) level |= (digits[digit][row] >> bit & 1) << digit;
  return level;
}

// Copies what layer `y` has on each face into `face_at(face)`.
template <typename FaceAt>
inline void copy_to_faces(const Layer& layer, int y, FaceAt&& face_at) {
  face_at(0)[y] = layer[0];
  face_at(1)[y] = layer[kSide - 1];
  if (y == 0) face_at(kBottomFace) = layer;
  if (y == kSide - 1) face_at(kTopFace) = layer;
  face_at(4)[y] = layer.column(0);
  face_at(5)[y] = layer.column(kSide - 1);
}

// What the neighbours of a section need to know of it.
struct Border {
  uint32_t opacities;  // a bit for each that occurs; `cells` is valid only for those
  std::array<std::array<Layer, kFaces>, kOpacities> cells;
  bool has_shapes;
  std::array<std::array<LevelLayer, kFaces>, kChannels> levels;  // never above the true ones
  std::array<uint8_t, kChannels> news;  // the faces with offers that neighbours have not seen

  void start(const Contents& contents, const Medium& medium) {
    opacities = contents.opacities;
    for_each_bit(opacities, [&](int opacity) {
      if (contents.is_one_opacity()) return cells[opacity].fill(Layer::filled(kFullRow));
      for (int y = 0; y < kSide; ++y) {
        copy_to_faces(contents.by_opacity[opacity][y], y,
                      [&](int face) -> Layer& { return cells[opacity][face]; });
      }
    });
    has_shapes = medium.seals != nullptr;
    levels = {};
    news = {};
  }

  void publish_uniform(int channel, int level) {
    for (LevelLayer& face : levels[channel]) face = uniform_level(level);
    news[channel] = (1 << kFaces) - 1;
  }

  void publish(int channel, const Levels& light, const News& fresh) {
    news[channel] |= fresh.faces;
    for_each_bit(fresh.layers, [&](int y) {
      for (int digit = 0; digit < 4; ++digit) {
        copy_to_faces(light.layers[y][digit], y,
                      [&](int face) -> Layer& { return levels[channel][face][digit]; });
      }
    });
  }
};

inline void drop_sealed(const Batch& batch, int64_t section, int face, Layer& cells) {
  const int64_t neighbour = batch.neighbour(section, offset_of(face));
  for_each_bit(cells.occupied_rows(), [&](int row) {
    for_each_bit(cells[row], [&](int bit) {
      const Material& ours = batch.material(section, cell_on_face(face, row, bit));
      const Material& theirs = batch.material(neighbour, cell_on_face(opposite(face), row, bit));
      if (batch.table.seals(ours, face, theirs)) cells[row] &= ~(Row{1} << bit);
    });
  });
}

// Calls `visit(x, y, cells)` for each row of the section that has some of these cells of a face.
template <typename Visit>
inline void for_each_row(int face, const Layer& cells, Visit&& visit) {
  const int depth = face % 2 ? kSide - 1 : 0;
  for_each_bit(cells.occupied_rows(), [&](int row) {
    if (face / 2 == 0) return visit(depth, row, cells[row]);
    if (face / 2 == 1) return visit(row, depth, cells[row]);
    for_each_bit(cells[row], [&](int x) { visit(x, row, Row{1} << depth); });
  });
}

// Calls `visit(level, cells)` for each level that occurs among some cells of a face.
template <typename Visit>
inline void for_each_level(const LevelLayer& digits, Layer remaining, Visit&& visit) {
  while (const Row rows = remaining.occupied_rows()) {
    const int row = std::countr_zero(rows);
    const int level = level_on_face(digits, row, std::countr_zero(remaining[row]));
    const Layer cells = cells_at(digits, level) & remaining;
    visit(level, cells);
    remaining = remaining ^ cells;
  }
}

// Raises the cells on one face of `section` to what its neighbour's light offers them.
inline void pull_across(const Batch& batch, int64_t section, int face, int channel,
                        const Border& theirs, const Border& ours, SectionLight& light,
                        SlotPool& pool, Flood& flood) {
  const LevelLayer& bright = theirs.levels[channel][opposite(face)];
  Layer outshone = cells_outshone(ours.levels[channel][face], bright);
  if (!outshone.any()) return;
  if (theirs.has_shapes || ours.has_shapes) drop_sealed(batch, section, face, outshone);
  for_each_bit(theirs.opacities, [&](int from) {
    for_each_bit(ours.opacities, [&](int to) {
      const int cost = batch.table.leave[from] + batch.table.enter[to];
      if (cost >= kImpassable) return;
      const Layer pairs = outshone & theirs.cells[from][opposite(face)] & ours.cells[to][face];
      for_each_level(bright, pairs, [&](int level, const Layer& cells) {
        if (level <= cost) return;
        Levels& levels = light.open(channel, pool);
        for_each_row(face, cells, [&](int x, int y, Row row) {
          flood.raise(levels, x, y, row, level - cost, batch.table.leave[to]);
        });
      });
    });
  });
}

}  // namespace voxjax
