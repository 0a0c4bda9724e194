// Marches a few hundred rays through an island together.
//
// Every live ray takes one step per round, in short loops over all of them. The loops have no
// branch that depends on a ray, and their cache misses overlap. A ray that ends gives its place to
// the last live one, so no lane idles.
#pragma once

#include "rays/seal.h"
#include "rays/step.h"

namespace voxjax {

constexpr int kBundleRays = 512;
constexpr int kBundleVectors = kBundleRays / kLanes;

struct MarchOptions {
  bool through_unloaded;
  bool seal_diagonals;
};

// What ended each ray of a bundle: a block, or unloaded space.
struct Endings {
  Float time[kBundleVectors];  // infinite while nothing has
  Int cell[3][kBundleVectors];
  Int id[kBundleVectors];
  Int face[kBundleVectors];  // the axis of the face that was hit, or -1 to work it out
};

class March {
 public:
  March(const Grid& grid, MarchOptions options) : grid_(grid), options_(options) {}

  // Records in `endings` whatever this island holds that comes before the endings already there.
  void run(const Island& island, const Ray* rays, int vectors, Endings& endings) {
    admit(island, rays, vectors, endings);
    while (live_ > 0) {
      locate(island);
      fetch();
      if (options_.seal_diagonals) flag_diagonals();
      inspect(island, endings, choose_leaps());
      advance(island);
    }
  }

 private:
  // Flags that share a word with the leap.
  static constexpr int32_t kOverUnloaded = 1 << 12;  // the leap starts in an unloaded cell
  static constexpr int32_t kEntered = 1 << 13;       // the ray has been in a loaded cell
  static constexpr int32_t kCandidate = 1 << 14;     // the cell may stop it
  static constexpr int32_t kOutside = 1 << 15;       // it has left the island
  static constexpr int32_t kSpent = 1 << 16;         // it is out of range
  static constexpr int kDiagonalShift = 17;          // three bits: the axes that stepped together
  static constexpr int32_t kNeedsInspection = -kCandidate;

  struct Marcher {
    Axes axes;  // relative to the island's corner, so a cell's sign tells if it is mirrored
    Ints cell;
    Float time, time_limit;
    Int ray, state;
  };
  static constexpr int kFields = sizeof(Marcher) / sizeof(Int);

  int vectors() const { return (live_ + kLanes - 1) / kLanes; }

  void admit(const Island& island, const Ray* rays, int count, Endings& endings) {
    // Rounding must not cut a ray short; the exact range is applied to its ending.
    constexpr float kSlack = 1.0f + 0x1p-21f;
    live_ = 0;
    for (int vector = 0; vector < count; ++vector) {
      const Ray& ray = rays[vector];
      Marcher& marcher = marchers_[live_ / kLanes];
      marcher.axes = ray.axes;
      for (int axis = 0; axis < 3; ++axis) {
        marcher.axes[axis].base -= negate_where(ray.falling[axis], splat(island.corner[axis]));
      }
      const Passage passage = pass_through(island.box, marcher.axes, ray.falling);
      marcher.time_limit = min(ray.range / ray.rate * kSlack, endings.time[vector]);
      const Mask enters =
          (ray.valid != 0) & passage.exists() & (passage.entry <= marcher.time_limit);
      if (!lane_bits(enters)) continue;
      marcher.cell = entry_cell(passage, marcher.axes);
      marcher.time = passage.entry;
      marcher.ray = vector * kLanes + lane_numbers();
      marcher.state = enters ? Int{} : splat(kSpent);
      live_ += kLanes;
    }
  }

  // Works out where the grid keeps each ray's cell.
  void locate(const Island& island) {
    const int32_t last_entry = grid_.blocks.count - 1;
    for (int vector = 0; vector < vectors(); ++vector) {
      const Ints& mirrored = marchers_[vector].cell;
      const Ints sign = {mirrored[0] >> 31, mirrored[1] >> 31, mirrored[2] >> 31};
      const Int x = mirrored[0] ^ sign[0], y = mirrored[1] ^ sign[1], z = mirrored[2] ^ sign[2];
      const Int octant = (sign[0] & 4) | (sign[1] & 2) | (sign[2] & 1);
      const Int brick = (x & 28) << 8 | (y & 28) << 5 | (z & 28) << 2;  // in bytes
      entry_[vector] = confine(island.entry_of(Ints{x, y, z}), last_entry) * kOctants + octant;
      reach_[vector] = brick + 8 + octant;
      octet_[vector] = brick + ((x & 2) << 1 | (y & 2) | (z & 2) >> 1);
      bit_[vector] = (x & 1) << 2 | (y & 1) << 1 | (z & 1);
    }
  }

  // Swaps the places that `locate` found for what is kept there. Plain loads beat gathers here.
  void fetch() {
    const int32_t* directory = grid_.directory;
    const uint8_t* bricks = grid_.bricks;
    const int count = vectors() * kLanes;
    for (int ray = 0; ray < count; ++ray) lane(entry_, ray) = directory[lane(entry_, ray)];
    for (int vector = 0; vector < vectors(); ++vector) {
      page_[vector] = min(max(entry_[vector], Int{}), splat(grid_.last_page));
    }
    for (int ray = 0; ray < count; ++ray) {
      const uint8_t* page = bricks + int64_t{lane(page_, ray)} * kPageBytes;
      lane(reach_, ray) = page[lane(reach_, ray)];
      lane(octet_, ray) = page[lane(octet_, ray)];
    }
  }

  void flag_diagonals() {
    for (int vector = 0; vector < vectors(); ++vector) {
      Marcher& marcher = marchers_[vector];
      Int stepped{};
      for (int axis = 0; axis < 3; ++axis) {
        const Mask crossed = marcher.axes[axis].crossing(marcher.cell[axis]) == marcher.time;
        stepped |= crossed ? splat(1 << axis) : Int{};
      }
      const Mask diagonal = ((stepped & (stepped - 1)) != 0) & (marcher.time > 0.0f);
      marcher.state |= diagonal ? stepped << kDiagonalShift : Int{};
    }
  }

  // Gives each ray its next leap, lists those that need a closer look and returns their number.
  int choose_leaps() {
    int listed = 0;
    for (int vector = 0; vector < vectors(); ++vector) {
      const Int entry = entry_[vector], reach = reach_[vector], octet = octet_[vector];
      const Int in_octet = (octet >> bit_[vector] & 1) ? splat(kCandidate) : splat(kCellLeap);
      const Int in_brick = octet ? in_octet : splat(kOctetLeap);
      const Int in_section = (reach & kReachIsEmpty) ? reach | kBrickLeap : in_brick;
      Int& state = marchers_[vector].state;
      state |= entry < 0 ? (~entry & 0xFF) | kSectionLeap : in_section;
      const Int place = vector * kLanes + lane_numbers();
      const Mask wanted = ((state & kNeedsInspection) != 0) & (place < live_);
      listed += append_where(wanted, place, listed_ + listed);
    }
    return listed;
  }

  // Goes through the list backwards, so that a ray which moves into a gap is never a listed one.
  void inspect(const Island& island, Endings& endings, int listed) {
    while (listed-- > 0) {
      const int place = listed_[listed];
      if (!ends(island, endings, place)) continue;
      --live_;
      int32_t* gap = first_field(place);
      const int32_t* last = first_field(live_);
      for (int field = 0; field < kFields; ++field) gap[field * kLanes] = last[field * kLanes];
    }
  }

  bool ends(const Island& island, Endings& endings, int place) {
    Marcher& marcher = marchers_[place / kLanes];
    const int index = place % kLanes;
    int32_t& state = lane(&marcher.state, index);
    if (state & kSpent) return true;

    Cell cell, step;
    for (int axis = 0; axis < 3; ++axis) {
      const int32_t mirrored = lane(&marcher.cell[axis], index);
      cell[axis] = mirrored ^ (mirrored >> 31);
      step[axis] = (mirrored >> 31) | 1;
    }
    const auto end_at = [&](const Cell& where, uint16_t id, int face) {
      const int ray = lane(&marcher.ray, index);
      lane(endings.time, ray) = lane(&marcher.time, index);
      lane(endings.id, ray) = id;
      lane(endings.face, ray) = face;
      for (int axis = 0; axis < 3; ++axis) {
        lane(endings.cell[axis], ray) = where[axis] + island.corner[axis];
      }
      return true;
    };
    const bool unloaded_ends_it = (state & kEntered) && !options_.through_unloaded;
    if (state & kOutside) return !unloaded_ends_it || end_at(cell, kUnloaded, -1);

    if (const int stepped = state >> kDiagonalShift) {
      if (const auto seal = find_seal(grid_, island, cell, step, stepped)) {
        return end_at(seal->cell, grid_.id_at(island, seal->cell), seal->face);
      }
    }
    if (!(state & kCandidate)) return false;

    const uint16_t id = grid_.id_at(island, cell);
    if (grid_.stopped_by(id) || (id == kUnloaded && unloaded_ends_it)) return end_at(cell, id, -1);
    if (id == kUnloaded) state |= kOverUnloaded;
    if (grid_.blocks.is_uniform(island.entry_of(cell))) state |= kSectionLeap;
    return false;
  }

  void advance(const Island& island) {
    const Box box = island.box;
    for (int vector = 0; vector < vectors(); ++vector) {
      Marcher& marcher = marchers_[vector];
      const Int state = marcher.state;
      const Mask outside = leap_forward(box, marcher.axes, state, marcher.cell, marcher.time);
      marcher.state = ((state & kOverUnloaded) ? state & kEntered : splat(kEntered)) |
                      (outside ? splat(kOutside) : Int{}) |
                      (marcher.time > marcher.time_limit ? splat(kSpent) : Int{});
    }
  }

  int32_t* first_field(int place) {
    return reinterpret_cast<int32_t*>(&marchers_[place / kLanes]) + place % kLanes;
  }

  const Grid grid_;
  const MarchOptions options_;
  int live_ = 0;
  Marcher marchers_[kBundleVectors];
  Int entry_[kBundleVectors], page_[kBundleVectors], reach_[kBundleVectors];
  Int octet_[kBundleVectors], bit_[kBundleVectors];
  int32_t listed_[kBundleRays];
};

}  // namespace voxjax
