// Seeds the open faces of a window's section with the light that they had.
#pragma once

#include "light/borders.h"

namespace voxjax {

class Rim {
 public:
  // Reads the faces of a section that have no neighbour in the batch.
  void read(const Batch& batch, int64_t section, const Sections& former) {
    const RowReader light(former, section);
    for (int face = 0; face < kFaces; ++face) {
      if (batch.neighbour(section, offset_of(face)) >= 0) continue;
      open_faces_ |= 1 << face;
      for (int row = 0; row < kSide; ++row) {
        std::array<uint16_t, kSide> cells;
        for (int bit = 0; bit < kSide; ++bit) {
          const auto [x, y, z] = cell_on_face(face, row, bit);
          cells[bit] = light.row(x, y)[z];
        }
        const RowDigits digits = split_digits(cells.data());
        for (int bit = 0; bit < 16; ++bit) levels_[face][bit / 4][bit % 4][row] = digits[bit];
      }
    }
  }

  void seed(const LightTable& table, int channel, const Border& border, SectionLight& light,
            SlotPool& pool, Flood& flood) const {
    for_each_bit(open_faces_, [&](int face) {
      const LevelLayer& former = levels_[face][channel];
      const Layer lit = former[0] | former[1] | former[2] | former[3];
      for_each_bit(border.opacities, [&](int opacity) {
        for_each_level(former, lit & border.cells[opacity][face],
                       [&](int level, const Layer& cells) {
                         Levels& levels = light.open(channel, pool);
                         for_each_row(face, cells, [&](int x, int y, Row row) {
                           flood.raise(levels, x, y, row, level, table.leave[opacity]);
                         });
                       });
      });
    });
  }

 private:
  uint32_t open_faces_ = 0;
  std::array<std::array<LevelLayer, kChannels>, kFaces> levels_;
};

}  // namespace voxjax
