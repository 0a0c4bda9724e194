// Views of jaxcore.LightTable and jaxcore.LightRules: what each block does to light.
#pragma once

#include <array>
#include <vector>

#include "light/rows.h"
#include "light/terms.h"

namespace voxjax {

// The distinct costs, up to one per opacity, that light can pay to leave cells or to enter them.
struct Costs {
  int count = 0;
  std::array<int, kOpacities> values{};
  std::array<uint32_t, kOpacities> opacities{};  // per cost, a bit for each opacity that has it

  void add(int opacity, int cost) {
    if (cost >= kImpassable) return;
    const int place = std::find(values.begin(), values.begin() + count, cost) - values.begin();
    if (place == count) values[count++] = cost;
    opacities[place] |= 1 << opacity;
  }
};

struct Material {
  uint16_t emission = 0;
  int8_t leave = kImpassable, enter = kImpassable;
  uint8_t opacity = 0;
  bool loaded = false, shaped = false;
  std::array<uint8_t, kFaces> faces{};
};

struct LightTable {
  std::vector<Material> materials;           // per id, and a last one for unloaded cells
  std::array<int, kOpacities> leave, enter;  // at most `kImpassable`
  Costs leave_costs, enter_costs;
  IdSet plain_solid{}, plain_transparent{};  // with no glow and no shape
  const bool* sealed;                        // [face, face]
  int face_count;
  bool grey = true;  // whether red, green and blue are alike in every emitter

  const Material& operator[](uint16_t id) const {
    return materials[std::min<size_t>(id, materials.size() - 1)];
  }

  // Whether the step out of `from` through its `face` into `to` is closed by their shapes.
  bool seals(const Material& from, int face, const Material& to) const {
    return (from.shaped || to.shaped) &&
           sealed[from.faces[face] * face_count + to.faces[opposite(face)]];
  }
};

}  // namespace voxjax
