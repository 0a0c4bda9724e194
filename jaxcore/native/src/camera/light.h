// Finds the light that falls on the faces that a camera sees.
#pragma once

#include "camera/shading.h"
#include "rays/outcome.h"

namespace voxjax {

// A world's blocks, with how they look, and its light.
struct LitWorld {
  const Grid& grid;
  Span<int32_t> looks;
  Sections light;
  SectionMap light_map;
  const float* brightness_by_level;

  VOXJAX_ANYWHERE Int look_of(Int id) const {
    const int32_t last = looks.size - 1;
    return id <= last ? look_up(looks.data, confine(id, last)) : Int{};
  }

  VOXJAX_ANYWHERE Brightness brightness_in(const Ints& cell, Mask wanted) const {
    Int packed = values_at(light, light_map, cell, wanted, 0);
    if (const Mask is_dark = wanted & (packed == 0); lane_bits(is_dark)) {  // as unloaded cells are
      packed = is_dark & (ids_in(cell, is_dark) == kUnloaded) ? splat(kCutFaceLight) : packed;
    }
    return brightness_of(brightness_by_level, packed);
  }

  // Blends the four cells in front of a face that are nearest to a point, which lies `off_middle`
  // from the middle of the first. Solid cells lend no light, which darkens nooks.
  VOXJAX_ANYWHERE Brightness smooth_brightness(const Ints& front, const Ints& facing,
                                               const Floats& off_middle, Mask wanted) const {
    Brightness total{};
    for (int corner = 0; corner < 4; ++corner) {
      Ints cell;
      Float weight = splat(1.0f);
      for (int axis = 0; axis < 3; ++axis) {
        // The face's first axis is x and its second z, unless y takes the place of one.
        const Int bit = axis == 1 ? (facing[0] != 0 ? splat(1) : splat(2)) : splat(1 + axis / 2);
        const Mask is_along = facing[axis] == 0, steps = is_along & ((bit & corner) != 0);
        const Float share = is_along ? magnitude(off_middle[axis]) : Float{};
        cell[axis] = wrapping_sum(front[axis], steps ? sign_of(off_middle[axis]) : Int{});
        weight *= steps ? share : 1.0f - share;
      }
      weight = (look_of(ids_in(cell, wanted)) & kKeepsLightOut) != 0 ? Float{} : weight;
      const Brightness own = brightness_in(cell, wanted);
      for (int channel = 0; channel < 4; ++channel) total[channel] += weight * own[channel];
    }
    return total;
  }

  // Returns the light in front of some faces. One that is inside its cell has that cell's own, if
  // that holds any.
  VOXJAX_ANYWHERE Brightness brightness_before(const Surface& surface, const Ints& origin_cell,
                                               Int look, Mask wanted, bool is_smooth) const {
    const Ints facing = main_direction(surface.normal);
    Floats off_middle;
    Float outwards{};
    for (int axis = 0; axis < 3; ++axis) {
      const Int cell = wanted ? wrapping_difference(surface.cell[axis], origin_cell[axis]) : Int{};
      off_middle[axis] = surface.point[axis] - to_float(cell) - 0.5f;
      outwards += off_middle[axis] * to_float(facing[axis]);
    }
    const Mask is_inner = (outwards < 0.5f) & ((look & kKeepsLightOut) == 0);
    Ints front;
    for (int axis = 0; axis < 3; ++axis) {
      front[axis] = wrapping_sum(surface.cell[axis], is_inner ? Int{} : facing[axis]);
    }
    return is_smooth ? smooth_brightness(front, facing, off_middle, wanted)
                     : brightness_in(front, wanted);
  }

 private:
  VOXJAX_ANYWHERE static Int sign_of(Float value) {
    return value > 0.0f ? splat(1) : (value < 0.0f ? splat(-1) : Int{});
  }

  // Returns the direction along an axis that is nearest to a normal.
  VOXJAX_ANYWHERE static Ints main_direction(const Floats& normal) {
    const Float x = magnitude(normal[0]), y = magnitude(normal[1]), z = magnitude(normal[2]);
    const Mask is_x = (x >= y) & (x >= z), is_y = (!is_x) & (y >= z);
    return {is_x ? sign_of(normal[0]) : Int{}, is_y ? sign_of(normal[1]) : Int{},
            is_x | is_y ? Int{} : sign_of(normal[2])};
  }

  VOXJAX_ANYWHERE Int ids_in(const Ints& cell, Mask wanted) const {
    return values_at(grid.blocks, grid.map, cell, wanted, kUnloaded);
  }
};

}  // namespace voxjax
