// The arguments of light as the CPU and a GPU both take them, with no memory of their own.
#pragma once

#include <cmath>

#include "light/glow.h"
#include "sections.h"

namespace voxjax {

// Checks a batch's sizes and reads no buffer, for those may be on a GPU.
inline void check_batch(const declared::SectionBatch& batch, bool may_be_short = false) {
  const Sections blocks(batch.blocks);
  require(may_be_short || blocks.sides.are_whole(), "whole sections");
  require(
      batch.keys.rows(3) == blocks.count && batch.neighbours.rows(kNeighbourhood) == blocks.count,
      "a key and 27 neighbours for each section");
}

// What each block does to light, read straight from the table's buffers.
class LightTraits {
 public:
  static constexpr int kAbsent = kOpacities;  // the opacity of an unloaded cell

  VOXJAX_ANYWHERE explicit LightTraits(const declared::LightTable& table)
      : table_(table),
        states_(std::min(table.opacity.size, int64_t{kUnloaded})),
        face_count_(std::sqrt(float(table.sealed.size)) + 0.5f) {
    require(table.emission.size == table.opacity.size &&
                table.faces.size == kFaces * table.opacity.size,
            "a row for each state");
    require(face_count_ > 0 && int64_t{face_count_} * face_count_ == table.sealed.size,
            "a square table of sealed faces");
    for (int kind = 0; kind < kOpacities; ++kind) {
      require(table.leave[kind] > 0 && table.enter[kind] >= 0,
              "costs that dim the light with every step");
      leave_[kind] = min(table.leave[kind], kImpassable),
      enter_[kind] = min(table.enter[kind], kImpassable);
    }
    leave_[kAbsent] = enter_[kAbsent] = kImpassable;
  }

  VOXJAX_ANYWHERE Sky sky() const { return Sky{table_.sky}; }

  VOXJAX_ANYWHERE int opacity(uint16_t id) const {
    return id < states_ ? min(table_.opacity.data[id], kAbsent) : kAbsent;
  }

  VOXJAX_ANYWHERE Glow emission(uint16_t id) const {
    return opacity(id) == kAbsent ? 0 : glow_of(table_.emission.data[id] & 0xFFF);
  }

  VOXJAX_ANYWHERE int leave(uint16_t id) const { return leave_[opacity(id)]; }
  VOXJAX_ANYWHERE int enter(uint16_t id) const { return enter_[opacity(id)]; }

  // Whether the shapes of a cell and of the one beyond its `face` close that.
  VOXJAX_ANYWHERE bool seals(uint16_t id, int face, uint16_t beyond) const {
    if (face_count_ == 1) return false;
    return table_.sealed.data[part(id, face) * face_count_ + part(beyond, opposite(face))];
  }

  VOXJAX_ANYWHERE bool has_shapes() const { return face_count_ > 1; }

  VOXJAX_ANYWHERE bool is_shaped(uint16_t id) const {
    for (int face = 0; face < kFaces; ++face) {
      if (part(id, face)) return true;
    }
    return false;
  }

  VOXJAX_ANYWHERE bool shades_sky(uint16_t id, uint16_t above) const {
    return opacity(id) < kTransparent ||
           (opacity(id) == kTransparent && seals(above, kBottomFace, id));
  }

 private:
  VOXJAX_ANYWHERE static int32_t min(int32_t a, int32_t b) { return a < b ? a : b; }

  VOXJAX_ANYWHERE int part(uint16_t id, int face) const {
    return id < states_ ? min(table_.faces.data[id * kFaces + face], face_count_ - 1) : 0;
  }

  declared::LightTable table_;
  int32_t states_, face_count_;
  int leave_[kOpacities + 1], enter_[kOpacities + 1];
};

}  // namespace voxjax
