// Finds the entity that each looker aims at. jaxcore/aiming/entities.py is its portable twin.
#pragma once

#include <algorithm>

#include "searches/hashing.h"

namespace voxjax {

struct PlaceRows {
  VOXJAX_ANYWHERE PlaceRows(const declared::Places& places, int64_t count)
      : cells(places.cell, count),
        withins(places.within, count),
        are_valid(places.is_valid, count) {}

  CellRows cells;
  VectorRows withins;
  Rows<bool> are_valid;
};

// A view of `Neighbours` in jaxcore/aiming/neighbours.py: entities sorted by the keys of their
// cubes.
class Neighbours {
 public:
  VOXJAX_ANYWHERE explicit Neighbours(const declared::Neighbours& given) : given_(given) {
    require(given.side.size == 1 && given.order.size == count(),
            "a side, and a key for each entity");
  }

  VOXJAX_ANYWHERE int64_t count() const { return given_.keys.size; }

  // Visits at least the entities in the 27 cubes around a cell.
  template <typename Visit>
  VOXJAX_ANYWHERE void for_each_near(const std::array<int32_t, 3>& cell, Visit&& visit) const {
    const uint32_t middle = key_of_cube(cell, *given_.side.data, /*z_weight=*/1);
    for (uint32_t row = 0; row < 9; ++row) {
      const uint32_t first = middle + (row / 3 - 1) * kXWeight + (row % 3 - 1) * kYWeight - 1;
      int64_t place = place_of(first);
      for (int64_t left = count(); left > 0; --left, ++place) {
        if (place == count()) place = 0;  // keys wrap around
        if (uint32_t(given_.keys.data[place]) - first >= 3) break;
        if (const int32_t entity = given_.order.data[place]; entity >= 0 && entity < count())
          visit(entity);
      }
    }
  }

 private:
  // Returns the place of the first key that is not lower.
  VOXJAX_ANYWHERE int64_t place_of(uint32_t key) const {
    int64_t low = 0, high = count();
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      uint32_t(given_.keys.data[middle]) < key ? low = middle + 1 : high = middle;
    }
    return low;
  }

  declared::Neighbours given_;
};

// Returns when a ray enters a box, or infinity. It rounds as `box_interval` in jaxcore/solids.py
// does.
VOXJAX_ANYWHERE inline float entry_into_box(Four origin, Four direction, Four low, Four high) {
  constexpr float kParallel = 1e-5f;
  float entry = 0, exit = INFINITY;
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(direction[axis]) < kParallel) {
      if (low[axis] <= origin[axis] && origin[axis] <= high[axis]) continue;
      return INFINITY;
    }
    const float to_low = (low[axis] - origin[axis]) / direction[axis];
    const float to_high = (high[axis] - origin[axis]) / direction[axis];
    const float first = direction[axis] > 0 ? to_low : to_high,
                last = direction[axis] > 0 ? to_high : to_low;
    if (!(first <= last)) return INFINITY;
    entry = std::max(entry, first), exit = std::min(exit, last);
  }
  return entry <= exit ? entry : INFINITY;
}

class TargetJob {
 public:
  VOXJAX_ANYWHERE explicit TargetJob(const declared::ChooseEntities& given)
      : neighbours_(given.neighbours),
        rows_(given.out.chosen.size),
        others_(given.others, neighbours_.count()),
        feet_(given.lookers.feet, rows_),
        lows_(given.low, neighbours_.count()),
        highs_(given.high, neighbours_.count()),
        eyes_(given.lookers.eye, rows_),
        directions_(given.lookers.direction, rows_),
        eye_cells_(given.lookers.eye_cell, rows_),
        radii_(given.lookers.radius, rows_),
        clears_(given.lookers.clear, rows_),
        owns_(given.lookers.own, rows_),
        chosen_(given.out.chosen, rows_) {}

  VOXJAX_ANYWHERE int64_t rows() const { return rows_; }

  // Of the entities that the look meets, the one whose feet are nearest wins, and then the first.
  VOXJAX_ANYWHERE void run(int64_t row) const {
    float nearest = INFINITY;
    int32_t chosen = INT32_MAX;
    const auto consider = [&](int32_t entity) {
      if (!others_.are_valid[entity] || entity == owns_[row]) return;
      const Four gap = floats_of(four_of(others_.cells[entity]) - four_of(feet_.cells[row])) +
                       (four_of(others_.withins[entity]) - four_of(feet_.withins[row]));
      const float squared_gap = squared_length(gap);
      const bool is_better = squared_gap < nearest || (squared_gap == nearest && entity < chosen);
      if (is_better && is_looked_at(row, entity, gap)) nearest = squared_gap, chosen = entity;
    };
    if (feet_.are_valid[row]) neighbours_.for_each_near(eye_cells_[row], consider);
    chosen_.set(row, chosen);
  }

 private:
  VOXJAX_ANYWHERE static float squared_length(Four v) {
    return v[0] * v[0] + v[1] * v[1] + v[2] * v[2];
  }

  VOXJAX_ANYWHERE bool is_looked_at(int64_t row, int32_t entity, Four gap) const {
    const Four eye = four_of(eyes_[row]);
    if (!(squared_length(gap - eye) <= radii_[row] * radii_[row])) return false;
    const float entry = entry_into_box(eye, four_of(directions_[row]), gap + four_of(lows_[entity]),
                                       gap + four_of(highs_[entity]));
    return entry < INFINITY && entry <= clears_[row];
  }

  Neighbours neighbours_;
  int64_t rows_;
  PlaceRows others_, feet_;
  VectorRows lows_, highs_, eyes_, directions_;
  CellRows eye_cells_;
  Rows<float> radii_, clears_;
  Rows<int32_t> owns_, chosen_;
};

}  // namespace voxjax
