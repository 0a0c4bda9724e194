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
  std::array<Layer, kFaces> can_leave, can_enter;
  std::array<std::array<LevelLayer, kFaces>, kChannels> levels;  // never above the true ones
  std::array<uint8_t, kChannels> news;  // the faces with offers that neighbours have not seen

  void start(const LightTable& table, const Medium& medium) {
    copy_payable(medium.leave, table.leave_costs.count, can_leave);
    copy_payable(medium.enter, table.enter_costs.count, can_enter);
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

 private:
  static void copy_payable(const CellsByCost& by_cost, int costs,
                           std::array<Layer, kFaces>& faces) {
    for (int y = 0; y < kSide; ++y) {
      Layer cells{};
      for (int place = 0; place < costs; ++place) cells |= by_cost[place][y];
      copy_to_faces(cells, y, [&](int face) -> Layer& { return faces[face]; });
    }
  }
};

// Raises the cells on one face of `section` to what its neighbour's light offers them.
inline void pull_across(const Batch& batch, int64_t section, int face, int channel,
                        const Border& theirs, const Border& ours, SectionLight& light,
                        SlotPool& pool, Flood& flood) {
  const LevelLayer& bright = theirs.levels[channel][opposite(face)];
  const Layer outshone = cells_outshone(ours.levels[channel][face], bright) &
                         theirs.can_leave[opposite(face)] & ours.can_enter[face];
  if (!outshone.any()) return;
  const int64_t neighbour = batch.neighbour(section, offset_of(face));
  for (int row = 0; row < kSide; ++row) {
    for_each_bit(outshone[row], [&](int bit) {
      const auto [x, y, z] = cell_on_face(face, row, bit);
      const Material& from = batch.material(neighbour, cell_on_face(opposite(face), row, bit));
      const Material& to = batch.material(section, {x, y, z});
      const int level = level_on_face(bright, row, bit) - from.leave - to.enter;
      if (level <= light.at(channel, x, y, z) || batch.table.seals(to, face, from)) return;
      flood.raise(light.open(channel, pool), x, y, Row{1} << z, level, to);
    });
  }
}

}  // namespace voxjax
