// How light comes into a section from the sections around it.
#pragma once

#include "light/batch.h"

namespace voxjax {

// The levels on one face, indexed by the other two axes: y before x before z.
inline LevelLayer face_levels(const SectionLight& light, int channel, int face) {
  const int depth = face % 2 ? kSide - 1 : 0;
  LevelLayer digits;
  for (int digit = 0; digit < 4; ++digit) {
    if (!light.is_open(channel)) {
      digits[digit] = Layer::filled(-(light.uniform_level(channel) >> digit & 1));
      continue;
    }
    const auto& layers = light.levels(channel).layers;
    if (face / 2 == 1) {
      digits[digit] = layers[depth][digit];
    } else if (face / 2 == 0) {
      for (int y = 0; y < kSide; ++y) digits[digit][y] = layers[y][digit][depth];
    } else {
      for (int y = 0; y < kSide; ++y) digits[digit][y] = layers[y][digit].column(depth);
    }
  }
  return digits;
}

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

// Raises the cells on one face of `section` to what its neighbour's present light offers them.
inline void pull_across(const Batch& batch, int64_t section, int face, int channel,
                        const SectionLight& theirs, SectionLight& ours, SlotPool& pool,
                        Flood& flood) {
  const int64_t neighbour = batch.neighbour(section, offset_of(face));
  const LevelLayer bright = face_levels(theirs, channel, opposite(face));
  const LevelLayer dim = face_levels(ours, channel, face);
  const Layer outshone = cells_outshone(dim, bright);
  for (int row = 0; row < kSide; ++row) {
    for_each_bit(outshone[row], [&](int bit) {
      const auto cell = cell_on_face(face, row, bit);
      const Material& from = batch.material(neighbour, cell_on_face(opposite(face), row, bit));
      const Material& to = batch.material(section, cell);
      const int level = level_on_face(bright, row, bit) - from.leave - to.enter;
      if (level <= level_on_face(dim, row, bit) || batch.table.seals(to, face, from)) return;
      flood.raise(ours.open(channel, pool), cell[0], cell[1], Row{1} << cell[2], level, to);
    });
  }
}

// A cell of a neighbour whose light may raise the one cell of this section that it touches.
struct Hop {
  std::array<int, 3> cell;
  const Material* material;
  uint16_t light;
  int cost;
};

// Lists the Hytale server's hops from one neighbour. A hop over an edge costs one level more than a
// step, and one over a corner two, whatever lies between.
inline void list_hops(const Batch& batch, const Sections& local, int64_t section,
                      const Offset& offset, std::vector<Hop>& hops) {
  const int64_t neighbour = batch.neighbour(section, offset);
  if (neighbour < 0 || local.slots[neighbour] == ~0) return;
  if (local.is_uniform(section) && local.slots[neighbour] == local.slots[section]) return;
  Offset first, last;
  int diagonal = -1, face = 0;
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = offset[axis] > 0 ? kSide - 1 : 0;
    last[axis] = offset[axis] < 0 ? 0 : kSide - 1;
    diagonal += offset[axis] != 0;
    if (offset[axis]) face = 2 * axis + (offset[axis] > 0);
  }
  for (int x = first[0]; x <= last[0]; ++x) {
    for (int y = first[1]; y <= last[1]; ++y) {
      for (int z = first[2]; z <= last[2]; ++z) {
        const Offset beyond = {(x + offset[0]) & 31, (y + offset[1]) & 31, (z + offset[2]) & 31};
        const uint16_t light = local.at(neighbour, cell_index(beyond[0], beyond[1], beyond[2]));
        if (light == 0 || light == local.at(section, cell_index(x, y, z))) continue;
        const Material& from = batch.material(neighbour, beyond);
        const Material& to = batch.material(section, {x, y, z});
        const int cost = from.leave + to.enter + diagonal;
        if (cost >= kImpassable || (diagonal == 0 && batch.table.seals(to, face, from))) continue;
        hops.push_back({{x, y, z}, &to, light, cost});
      }
    }
  }
}

}  // namespace voxjax
