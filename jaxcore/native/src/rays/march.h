// Marches a bundle of rays through an island together.
//
// Every live ray takes one step per round, in short loops over all of them. The loops have next to
// no branches that depend on a ray, and their cache misses overlap. A ray that ends gives its place
// to the last live one, so no lane idles.
#pragma once

#include <span>

#include "rays/job.h"
#include "rays/lane.h"
#include "rays/seal.h"

namespace voxjax {

constexpr int kBundleRays = 1024;
constexpr int kBundleVectors = kBundleRays / kLanes;

// A bundle's endings, and a spare one for writes that would otherwise need a branch.
using Endings = std::array<Ending, kBundleVectors + 1>;

class March {
 public:
  March(const Grid& grid, MarchOptions options) : grid_(grid), options_(options) {}

  // Records in `endings` whatever this island holds that comes before the endings already there.
  __attribute__((flatten)) void run(const Island& island, const Ray* rays, int vectors,
                                    Endings& endings) {
    admit(island, rays, vectors, endings);
    while (live_ > 0) {
      locate(island);
      fetch();
      if (options_.seal_diagonals) flag_diagonals();
      choose_leaps();
      int listed = list_for_inspection();
      fetch_ids(listed);
      if (grid_.shapes.has_rows()) listed = settle_shapes(listed);
      inspect(island, endings, listed);
      if (all_near_ && !can_strand_) {
        advance_nearby();
      } else {
        advance_within(island.box);
      }
    }
  }

 private:
  // Flags that share a ray's state with its leap. From `kCandidate` up they call for inspection.
  static constexpr int32_t kOverUnloaded = 1 << 12;  // the leap starts in an unloaded cell
  static constexpr int32_t kEntered = 1 << 13;       // the ray has been in a loaded cell
  static constexpr int32_t kCandidate = 1 << 14;     // the cell may stop it
  static constexpr int32_t kSpent = 1 << 15;         // the island has no ending for it
  static constexpr int32_t kStranded = 1 << 16;      // it left the island for unloaded space
  static constexpr int kDiagonalShift = 17;          // three bits: the axes that stepped together
  static constexpr int32_t kUnusual = -kStranded;

  struct Marcher {
    Axes axes;  // relative to the island's corner, so a cell's sign tells if it is mirrored
    Ints cell;
    Float time, time_limit;
    Int ending;  // where the ray's ending goes, as from `lane_place`
    Int state;
  };

  // Where the grid keeps a ray's cell.
  struct Probe {
    Int section, cell_index;
    Int entry;   // its place in the directory, until `fetch` puts the entry itself here
    Int brick;   // in bytes: within the page, and after `fetch` within all bricks
    Int places;  // within the brick: of its octet, and in the second byte of its reach
    Int bit;     // within the octet
  };

  int vectors() const { return (live_ + kLanes - 1) / kLanes; }

  void admit(const Island island, const Ray* rays, int count, const Endings& endings) {
    int admitted = 0;
    can_strand_ = !options_.through_unloaded && !island.fills(grid_.bounds);
    all_near_ = true;
    for (int vector = 0; vector < count; ++vector) {
      const Ray& ray = rays[vector];
      Marcher& marcher = marchers_[admitted];
      marcher.axes = axes_from(island.corner, ray);
      const Passage passage = enter(island.box, marcher.axes, ray.falling, marcher.cell);
      marcher.time = passage.entry;
      marcher.time_limit = min(ray.time_limit(), endings[vector].time);
      if (!can_strand_) marcher.time_limit = min(marcher.time_limit, passage.last_time());
      const Mask enters =
          passage.exists() & (ray.valid != 0) & (marcher.time <= marcher.time_limit);
      all_near_ &= !lane_bits(enters & (marcher.time_limit > kNearTime));
      if (!lane_bits(enters)) continue;
      ++admitted;
      marcher.ending = int32_t(lane_place<Ending>(vector * kLanes)) + lane_numbers();
      marcher.state = enters ? Int{} : splat(kSpent);
    }
    live_ = admitted * kLanes;
  }

  void locate(const Island island) {
    const int32_t last_entry = grid_.blocks.count - 1;
    for (int vector = 0, end = vectors(); vector < end; ++vector) {
      const Ints& mirrored = marchers_[vector].cell;
      const Ints sign = {mirrored[0] >> 31, mirrored[1] >> 31, mirrored[2] >> 31};
      const Int x = mirrored[0] ^ sign[0], y = mirrored[1] ^ sign[1], z = mirrored[2] ^ sign[2];
      const Int octant = -(4 * sign[0] + 2 * sign[1] + sign[2]);
      const Int section = confine(island.entry_of(Ints{x, y, z}), last_entry);
      const Int inner = (x & 31) << 16 | (y & 31) << 8 | (z & 31);
      probes_[vector] = {.section = section,
                         .cell_index = weigh_bytes<1024, 32, 1>(inner),
                         .entry = section * kOctants + octant,
                         .brick = weigh_bytes<256, 32, 4>(inner & 0x1C1C1C),
                         .places = weigh_bytes<4, 2, 1>(inner >> 1 & 0x010101) | (8 + octant) << 8,
                         .bit = weigh_bytes<4, 2, 1>(inner & 0x010101)};
    }
  }

  void fetch() {
    const int32_t* directory = grid_.directory;
    const Int last_page = splat(grid_.last_page);
    for (int vector = 0, end = vectors(); vector < end; ++vector) {
      Probe& probe = probes_[vector];
      probe.entry = look_up(directory, probe.entry);
      probe.brick += min(max(probe.entry, Int{}), last_page) * kPageBytes;
    }
  }

  void flag_diagonals() {
    for (int vector = 0, end = vectors(); vector < end; ++vector) {
      Marcher& marcher = marchers_[vector];
      marcher.state |= diagonal_axes(marcher.axes, marcher.cell, marcher.time) << kDiagonalShift;
    }
  }

  void choose_leaps() {
    const uint8_t* bricks = grid_.bricks;
    for (int vector = 0, end = vectors(); vector < end; ++vector) {
      const Probe& probe = probes_[vector];
      const Int picked = pick_bytes(bricks, probe.brick, probe.places);
      const Int octet = picked & 0xFF, reach = picked >> 8;
      const Int in_octet = (octet >> probe.bit & 1) * kCandidate;
      const Int in_brick = octet ? in_octet : splat(kOctetLeap);
      const Int in_section = reach >= kReachIsEmpty ? reach | kBrickLeap : in_brick;
      Int& state = marchers_[vector].state;
      state |= probe.entry < 0 ? (~probe.entry & 0xFF) | kSectionLeap : in_section;
    }
  }

  // Returns how many rays it listed.
  int list_for_inspection() {
    int listed = 0;
    for (int vector = 0, end = vectors(); vector < end; ++vector) {
      const Int place = vector * kLanes + lane_numbers();
      listed += append_where(marchers_[vector].state >= kCandidate, place, listed_ + listed);
    }
    while (listed > 0 && listed_[listed - 1] >= live_) --listed;  // spare lanes of the last vector
    return listed;
  }

  // Starts to load the listed rays' block ids, which are seldom in the cache.
  void fetch_ids(int listed) {
    const Sections blocks = grid_.blocks;
    while (listed-- > 0) {
      const Lane<Probe> probe(probes_, listed_[listed]);
      const int32_t slot = blocks.slots[probe[probe->section]];
      const uint16_t* dense = blocks.dense(probe[probe->section]) + probe[probe->cell_index];
      uniform_ids_[listed] = ~slot;
      ids_[listed] = slot < 0 ? &uniform_ids_[listed] : dense;
      __builtin_prefetch(ids_[listed]);
    }
  }

  // Moves the listed rays that enter a shape up to its surface, and takes those that pass one off
  // the list. Returns its new length.
  int settle_shapes(int listed) {
    int shaped = 0;
    for (int place = 0; place < listed; ++place) {
      const Lane<Marcher> marcher(marchers_, listed_[place]);
      at_shapes_[shaped] = place;
      shaped += (grid_.stop_of(*ids_[place]) == kShape) & (marcher[marcher->state] < kSpent);
    }
    if (shaped == 0) return listed;
    for (const int place : std::span(at_shapes_, shaped)) {
      const int ray = listed_[place];
      const Entry entry = enter_shape(grid_.shapes, *ids_[place], stay_in(ray, Cell{}));
      const Lane<Marcher> marcher(marchers_, ray);
      marcher[marcher->time] = entry.time;  // one that passes gets its next time from its leap
      faces_[ray] = entry.face_or(0);
      listed_[place] |= entry.exists() - 1;
    }
    int kept = 0;
    for (int place = 0; place < listed; ++place) {
      listed_[kept] = listed_[place];
      ids_[kept] = ids_[place];
      kept += listed_[place] >= 0;
    }
    return kept;
  }

  // Goes through the list backwards, so that a ray which moves into a gap is never a listed one.
  void inspect(const Island& island, Endings& endings, int listed) {
    const Grid grid = grid_;
    int live = live_;
    while (listed-- > 0) {
      const Lane<Marcher> marcher(marchers_, listed_[listed]);
      const int32_t state = marcher[marcher->state];
      const uint16_t id = *ids_[listed];
      // In arithmetic, because a branch between a hit and a miss could not be predicted.
      const uint32_t spent = -((state & kSpent) != 0);
      const uint8_t stop = grid.stop_of(id);
      const uint32_t stopped = -((stop != kNothing) & !(state & kUnusual));
      if (spent | stopped) [[likely]] {
        const uint32_t ending =
            (spent & lane_place<Ending>(kBundleRays)) | (~spent & marcher[marcher->ending]);
        const int32_t face = -(stop == kShape) & faces_[listed_[listed]];
        record(marcher, Lane<Ending>::at(endings.data(), ending), id, face);
      } else if (!ends_otherwise(island, endings, listed_[listed], id)) {
        continue;
      }
      marcher.copy_from(Lane<Marcher>(marchers_, --live));
    }
    live_ = live;
  }

  static void record(Lane<Marcher> marcher, Lane<Ending> ending, uint16_t id, int face = 0) {
    ending[ending->time] = marcher[marcher->time];
    ending[ending->id] = id;
    ending[ending->face] = face;
    for (int axis = 0; axis < 3; ++axis) {
      ending[ending->steps[axis]] =
          marcher[marcher->cell[axis]] - marcher[marcher->axes[axis].base];
    }
  }

  // Deals with sealed gaps, unloaded space and blocks that this ray passes.
  __attribute__((noinline)) bool ends_otherwise(const Island& island, Endings& endings, int place,
                                                uint16_t id) {
    const Lane<Marcher> marcher(marchers_, place);
    const auto ending = Lane<Ending>::at(endings.data(), marcher[marcher->ending]);
    int32_t& state = marcher[marcher->state];
    if (state & kStranded) {
      record(marcher, ending, kUnloaded);
      return true;
    }
    if (state >> kDiagonalShift && ends_on_seal(island, place, ending)) return true;
    if (!(state & kCandidate)) return false;
    if (grid_.stop_of(id) == kShape) return ends_on_shape(place, ending, id);
    const bool stranded = id == kUnloaded && (state & kEntered) && !options_.through_unloaded;
    if (stranded || grid_.stop_of(id) == kCube) {
      record(marcher, ending, id);
      return true;
    }
    if (id == kUnloaded) state |= kOverUnloaded;
    const Lane<Probe> probe(probes_, place);
    if (grid_.blocks.is_uniform(probe[probe->section])) state |= kSectionLeap;
    return false;
  }

  // A whole vector of rays takes fewer instructions than the one.
  Stay stay_in(uint32_t ray, const Cell& beside) const {
    const Marcher& marcher = marchers_[ray / kLanes];
    const Float sight_end = options_.is_sight ? marcher.time_limit : splat(kInfinity);
    const Stay all = stay_of(marcher.axes, marcher.cell, beside, marcher.time, sight_end);
    const auto own = [&](Float values) { return lane_of(values, ray % kLanes); };
    return {{own(all.origin[0]), own(all.origin[1]), own(all.origin[2])},
            {own(all.velocity[0]), own(all.velocity[1]), own(all.velocity[2])},
            own(all.start),
            own(all.end),
            own(all.sight_end)};
  }

  bool ends_on_shape(int ray, Lane<Ending> ending, uint16_t id) {
    const Entry entry = enter_shape(grid_.shapes, id, stay_in(ray, Cell{}));
    if (!entry.exists()) return false;
    record(Lane<Marcher>(marchers_, ray), ending, id, entry.face_or(0));
    ending[ending->time] = entry.time;
    return true;
  }

  __attribute__((noinline)) bool ends_on_seal(const Island& island, int ray, Lane<Ending> ending) {
    const Lane<Marcher> marcher(marchers_, ray);
    Cell own;
    for (int axis = 0; axis < 3; ++axis) own[axis] = marcher[marcher->cell[axis]];
    const auto touch = [&](const Cell& beside, int face) {
      Cell cell;
      for (int axis = 0; axis < 3; ++axis) {
        cell[axis] = (own[axis] + beside[axis]) ^ own[axis] >> 31;
      }
      const uint16_t id = id_at(grid_.blocks, island, cell);
      return seal_of(grid_, id, beside, face, [&] { return stay_in(ray, beside); });
    };
    const Seal seal = find_seal(marcher[marcher->state] >> kDiagonalShift, touch);
    if (!seal.exists) return false;
    for (int axis = 0; axis < 3; ++axis) marcher[marcher->cell[axis]] += seal.beside[axis];
    record(marcher, ending, seal.id, seal.face);
    return true;
  }

  static Mask has_entered(Int state) {
    return (state & (kEntered | kOverUnloaded)) != kOverUnloaded;
  }

  // The usual case, in which the time limit alone keeps rays inside the island.
  void advance_nearby() {
    for (int vector = 0, end = vectors(); vector < end; ++vector) {
      Marcher& marcher = marchers_[vector];
      leap_nearby(marcher.axes, marcher.state, marcher.cell, marcher.time);
      marcher.state = (has_entered(marcher.state) ? splat(kEntered) : Int{}) |
                      (marcher.time > marcher.time_limit ? splat(kSpent) : Int{});
    }
  }

  void advance_within(const Box box) {
    const Int on_leaving = splat(can_strand_ ? kStranded : kSpent);
    for (int vector = 0, end = vectors(); vector < end; ++vector) {
      Marcher& marcher = marchers_[vector];
      const Mask outside =
          leap_within(box, marcher.axes, marcher.state, marcher.cell, marcher.time);
      const Int next = has_entered(marcher.state) ? (outside ? on_leaving : splat(kEntered))
                                                  : (outside ? splat(kSpent) : Int{});
      marcher.state = marcher.time > marcher.time_limit ? splat(kSpent) : next;
    }
  }

  const Grid grid_;
  const MarchOptions options_;
  int live_ = 0;
  bool can_strand_, all_near_;  // of the island and the rays at hand
  Marcher marchers_[kBundleVectors];
  Probe probes_[kBundleVectors];
  int32_t listed_[kBundleRays];
  int32_t at_shapes_[kBundleRays];   // places in the list
  int32_t faces_[kBundleRays] = {};  // of the rays that have just entered shapes
  const uint16_t* ids_[kBundleRays];
  uint16_t uniform_ids_[kBundleRays];
};

}  // namespace voxjax
