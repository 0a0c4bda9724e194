// Takes one ray from start to finish. This is the scalar back end, and a thread of the CUDA kernel.
#pragma once

#include "rays/job.h"
#include "rays/seal.h"

namespace voxjax {

static_assert(kLanes == 1);

// One ray. Its cells are counted from the corner of the grid's map.
class SingleMarch {
 public:
  VOXJAX_ANYWHERE SingleMarch(const Grid& grid, MarchOptions options, const Ray& ray,
                              Ending& ending)
      : grid_(grid), options_(options), ray_(ray), ending_(ending) {}

  // Replaces the ending with what the ray meets, if anything.
  VOXJAX_ANYWHERE void run() {
    axes_ = axes_from(grid_.map.corner, ray_);
    const Passage passage = enter(grid_.map.box, axes_, ray_.falling, cell_);
    if (!passage.exists()) return;
    const float time_limit = min(ray_.time_limit(), passage.last_time());
    const bool stays_near = time_limit <= kNearTime;
    time_ = passage.entry;
    for (bool is_outside = false; time_ <= time_limit && !is_outside;) {
      if (options_.seal_diagonals && ends_on_seal()) return;
      const Cell cell = unmirrored(Cell{});
      const int32_t section = grid_.map.entry_of(cell);
      int32_t leap = leap_from(section, cell);
      if (leap != kCandidate) {
        has_entered_ = true;
      } else if (ends_on_candidate(section, cell, leap)) {
        return;
      }
      if (stays_near) {
        const Exit exit = exit_of_leap(axes_, leap, cell_);
        cell_ = cell_beyond(axes_, exit, true), time_ = exit.time;
      } else {
        is_outside = leap_within(grid_.map.box, axes_, leap, cell_, time_);
      }
    }
  }

 private:
  static constexpr int32_t kCandidate = -1;  // in place of a leap

  VOXJAX_ANYWHERE bool is_stranded() const { return has_entered_ && !options_.through_unloaded; }

  VOXJAX_ANYWHERE Cell unmirrored(const Cell& beside) const {
    Cell cell;
    for (int axis = 0; axis < 3; ++axis) {
      cell[axis] = (cell_[axis] + beside[axis]) ^ ray_.falling[axis];
    }
    return cell;
  }

  VOXJAX_ANYWHERE int32_t leap_from(int32_t section, const Cell& cell) const {
    const auto place = [](const Cell& cell, int shift, int bits) {
      const auto along = [&](int axis) { return cell[axis] >> shift & ((1 << bits) - 1); };
      return (along(0) << bits | along(1)) << bits | along(2);
    };
    const int32_t octant = place(ray_.falling, 0, 1);
    const int32_t page = grid_.directory[section * kEntryWords + octant];
    if (page < 0) return (~page & 0xFF) | kSectionLeap;
    const uint8_t* brick = grid_.bricks + int64_t{min(page, grid_.last_page)} * kPageBytes +
                           place(cell, 2, 3) * kBrickBytes;
    if (const int32_t reach = brick[8 + octant]; reach >= kReachIsEmpty) return reach | kBrickLeap;
    const int32_t octet = brick[place(cell, 1, 1)];
    if (octet == 0) return kOctetLeap;
    return octet >> place(cell, 0, 1) & 1 ? int32_t{kCandidate} : 0;
  }

  // If the ray goes on, this sets the leap that takes it past the cell.
  VOXJAX_ANYWHERE bool ends_on_candidate(int32_t section, const Cell& cell, int32_t& leap) {
    const uint16_t id =
        grid_.blocks.at(section, cell_index(cell[0] & 31, cell[1] & 31, cell[2] & 31));
    const uint8_t stop = grid_.stop_of(id);
    if (stop == kCube || (id == kUnloaded && is_stranded())) {
      record(Cell{}, id, 0);
      return true;
    }
    has_entered_ |= id != kUnloaded;
    leap = stop != kShape && grid_.blocks.is_uniform(section) ? grid_.map.uniform_bits(section) << 8
                                                              : 0;
    if (stop != kShape) return false;
    const Entry entry = enter_shape(grid_.shapes, id, stay_in(Cell{}));
    if (!entry.exists()) return false;
    time_ = entry.time;
    record(Cell{}, id, entry.face_or(0));
    return true;
  }

  VOXJAX_ANYWHERE bool ends_on_seal() {
    const int32_t stepped = diagonal_axes(axes_, cell_, time_);
    if (stepped == 0) return false;
    const Seal seal = find_seal(stepped, [&](const Cell& beside, int face) {
      const uint16_t id = id_at(grid_.blocks, grid_.map, unmirrored(beside));
      return seal_of(grid_, id, beside, face, [&] { return stay_in(beside); });
    });
    if (seal.exists) record(seal.beside, seal.id, seal.face);
    return seal.exists;
  }

  VOXJAX_ANYWHERE Stay stay_in(const Cell& beside) const {
    return stay_of(axes_, cell_, beside, time_,
                   options_.has_details ? kInfinity : ray_.time_limit());
  }

  VOXJAX_ANYWHERE void record(const Cell& beside, uint16_t id, int32_t face) {
    ending_ = {time_, {}, id, face};
    for (int axis = 0; axis < 3; ++axis) {
      ending_.steps[axis] = wrapping_difference(cell_[axis] + beside[axis], axes_[axis].base);
    }
  }

  const Grid& grid_;
  const MarchOptions options_;
  const Ray& ray_;
  Ending& ending_;
  Axes axes_;
  Cell cell_;  // mirrored
  float time_;
  bool has_entered_ = false;  // a loaded cell
};

VOXJAX_ANYWHERE inline void cast_ray(const Job& job, const Grid& grid, int64_t number) {
  const Ray ray = job.start(number);
  Ending ending;
  if (ray.valid) SingleMarch(grid, job.options(), ray, ending).run();
  job.finish(number, grid, ray, ending);
}

}  // namespace voxjax
