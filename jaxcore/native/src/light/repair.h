// Brings seamless light up to date after some cells have changed, at the cost of what changes.
//
// Light is the one solution of a rule: each cell has its *support*, which is the brightest of its
// own lamp, the sky if it is under that, and its neighbours' light less the cost of the step. An
// edit breaks the rule only in its cell, the six around it, and its column. From those, a first
// pass darkens every channel that has lost its support, and a second spreads light back in. Neither
// needs to know what the cells held before.
//
// Every step costs a level, so a cell has full sky light just if it is under the sky. The light
// therefore tells the former heights.
#pragma once

#include <deque>

#include "blocks.h"
#include "light/traits.h"

namespace voxjax {

// A cell within the bounds.
struct Site {
  Cell cell;  // from the map's corner
  int32_t entry, index;
};

class LightRepair {
 public:
  using Queue = std::deque<Site>;

  LightRepair(const declared::UpdateLight& given, Queue& suspects, Queue& darkened, Queue& shining)
      : blocks_(given.blocks),
        map_(given.map, blocks_),
        traits_(given.table),
        edits_(given.edits),
        slots_(given.out.slots.data),
        light_(given.out.cells.data),
        changed_(given.out.changed.data),
        suspects_(suspects),
        darkened_(darkened),
        shining_(shining) {
    require(given.slots.data == slots_ && given.cells.data == light_, "to work in place");
    require(map_.depth == 0, "a dense map");
    require(given.slots.size == blocks_.count && given.out.changed.size == blocks_.count &&
                given.cells.size == blocks_.count * blocks_.sides.cells(),
            "a slot of light for each section");
    require(edits_.roofs.size == 1 || edits_.roofs.size == edits_.cells.rows(3),
            "a roof for each edit");
  }

  VOXJAX_FLATTEN void run() {
    for (int64_t entry = 0; entry < blocks_.count; ++entry) changed_[entry] = false;
    for (int64_t edit = 0; edit < edits_.cells.rows(3); ++edit) {
      start_from(edits_.cells.data + 3 * edit, edits_.roofs.data[edits_.roofs.size > 1 ? edit : 0]);
    }
    drain(suspects_, [&](const Site& site) { darken(site); });
    drain(darkened_, [&](const Site& site) { raise(site, support_of(site)); });
    drain(shining_, [&](const Site& site) { spread_from(site); });
  }

 private:
  template <typename Visit>
  static void drain(Queue& queue, Visit&& visit) {
    while (!queue.empty()) {
      const Site site = queue.front();
      queue.pop_front();
      visit(site);
    }
  }

  Site site_at(const Cell& cell) const {
    return {cell, map_.entry_of(cell), blocks_.sides.index_of(cell)};
  }

  // Calls `visit(face, site, its light)` for the neighbours that lie within the bounds.
  template <typename Visit>
  void for_each_neighbour(const Site& site, Visit&& visit) const {
    const uint16_t* const dense = slots_[site.entry] < 0 ? nullptr : section_of(site);
    const int32_t strides[] = {blocks_.sides.y * blocks_.sides.z, blocks_.sides.z, 1};
    const auto cross = [&](int axis, int step) {
      Site next = site;
      const int32_t along = next.cell[axis] += step;
      if (step > 0 ? along >= map_.box.high[axis] : along < map_.box.low[axis]) return;
      next.index += step * strides[axis];
      const bool is_beyond = (along & 31) == (step > 0 ? 0 : 31);
      if (is_beyond) next = site_at(next.cell);
      visit(2 * axis + (step > 0), next,
            dense && !is_beyond ? glow_of(dense[next.index]) : light_of(next));
    };
    cross(0, -1), cross(0, 1), cross(1, -1), cross(1, 1), cross(2, -1), cross(2, 1);
  }

  uint16_t id_of(const Site& site) const { return blocks_.at(site.entry, site.index); }

  uint16_t* section_of(const Site& site) const {
    return light_ + int64_t{site.entry} * blocks_.sides.cells();
  }

  Glow light_of(const Site& site) const {
    const int32_t slot = slots_[site.entry];
    return glow_of(slot < 0 ? ~slot : section_of(site)[site.index]);
  }

  void set_light(const Site& site, Glow glow) {
    uint16_t* const section = section_of(site);
    if (const int32_t slot = slots_[site.entry]; slot < 0) {
      for (int32_t index = 0; index < blocks_.sides.cells(); ++index) section[index] = ~slot;
      slots_[site.entry] = site.entry;
    }
    section[site.index] = packed_light(glow);
    changed_[site.entry] = true;
  }

  void start_from(const int32_t* given, int32_t roof) {
    Cell cell;
    for (int axis = 0; axis < 3; ++axis) {
      if (given[axis] < map_.bounds.low[axis] || given[axis] >= map_.bounds.high[axis]) return;
      cell[axis] = given[axis] - map_.corner[axis];
    }
    if (traits_.sky() != Sky::kNone) move_sky(cell, int64_t{roof} - map_.corner[1]);
    const auto suspect = [&](int, const Site& site, Glow) {
      suspects_.push_back(site), darkened_.push_back(site);
    };
    suspect(0, site_at(cell), 0);
    for_each_neighbour(site_at(cell), suspect);
  }

  // Returns the y of the highest cell that shades the sky in a cell's column, or else the roof's.
  int64_t height_over(Cell cell, int64_t roof) const {
    uint16_t above = kUnloaded;
    for (cell[1] = map_.box.high[1] - 1; cell[1] >= map_.box.low[1] && cell[1] > roof; --cell[1]) {
      const uint16_t id = id_of(site_at(cell));
      if (traits_.shades_sky(id, above)) return cell[1];
      above = id;
    }
    return roof;
  }

  // Gives or takes full sky light, from an edit down. It may have sealed the cell below it.
  void move_sky(const Cell& edit, int64_t roof) {
    const int64_t lowest_open = height_over(edit, roof) + (traits_.sky() == Sky::kAboveTopBlock);
    for (Cell cell = edit; cell[1] >= map_.box.low[1]; --cell[1]) {
      const Site site = site_at(cell);
      if (traits_.opacity(id_of(site)) == LightTraits::kAbsent) continue;
      const Glow glow = light_of(site);
      const bool is_open = cell[1] >= lowest_open, was_open = glow >= kFullSkyGlow;
      if (is_open == was_open && cell[1] < edit[1] - 1) return;
      if (is_open) raise(site, kFullSkyGlow);
      if (was_open && !is_open) put_out(site, glow, kFullSkyGlow);
    }
  }

  Glow support_of(const Site& site) const {
    const uint16_t id = id_of(site);
    const int enter = traits_.enter(id);
    Glow support = traits_.emission(id) | (light_of(site) >= kFullSkyGlow ? kFullSkyGlow : 0);
    if (enter == kImpassable) return support;
    for_each_neighbour(site, [&](int face, const Site& next, Glow own) {
      const Glow offer = dimmed(own, enter + 1);  // leaving costs 1 at the least
      if (brighter_of(support, offer) == support) return;
      const uint16_t from = id_of(next);
      if (traits_.seals(id, face, from)) return;
      support = brighter_of(support, dimmed(offer, traits_.leave(from) - 1));
    });
    return support;
  }

  void darken(const Site& site) {
    const Glow glow = light_of(site);
    if (glow == 0 || glow == kFullSkyGlow) return;
    const Glow lost = kFullLevel * kEachChannel ^ at_least(support_of(site), glow);
    if (lost) put_out(site, glow, lost);
  }

  // Darkens some channels of a cell. The neighbours that are dimmer in those may have lived on it.
  void put_out(const Site& site, Glow glow, Glow channels) {
    set_light(site, glow & ~channels);
    darkened_.push_back(site);
    for_each_neighbour(site, [&](int, const Site& next, Glow own) {
      if (own & channels & ~at_least(own, glow)) suspects_.push_back(next);
    });
  }

  void raise(const Site& site, Glow offer) {
    const Glow glow = light_of(site), raised = brighter_of(glow, offer);
    if (raised == glow) return;
    set_light(site, raised);
    shining_.push_back(site);
  }

  void spread_from(const Site& site) {
    const uint16_t id = id_of(site);
    const Glow offer = dimmed(light_of(site), traits_.leave(id));
    if (offer == 0) return;
    for_each_neighbour(site, [&](int face, const Site& next, Glow own) {
      if (at_least(own, offer) == kFullLevel * kEachChannel) return;
      const uint16_t to = id_of(next);
      if (!traits_.seals(id, face, to)) raise(next, dimmed(offer, traits_.enter(to)));
    });
  }

  const Sections blocks_;
  const SectionMap map_;
  const LightTraits traits_;
  const declared::Edits edits_;
  int32_t* const slots_;
  uint16_t* const light_;
  bool* const changed_;
  Queue &suspects_, &darkened_, &shining_;
};

}  // namespace voxjax
