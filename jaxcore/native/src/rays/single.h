// Takes one ray from start to finish. This is the scalar back end, and a thread on a GPU.
#pragma once

#include "rays/job.h"
#include "rays/seal.h"

namespace voxjax {

static_assert(kLanes == 1);

// One ray. Its cells are counted from the corner of the grid's map. Without `kMeetsShapes` it
// knows neither shapes nor seals, and a GPU needs half the registers.
template <bool kMeetsShapes>
class SingleMarch {
 public:
  VOXJAX_ANYWHERE SingleMarch(const Grid& grid, MarchOptions options, const Ray& ray)
      : grid_(grid), options_(options), ray_(ray) {}

  // Puts the ray where it enters a box, to march until it leaves that or its time is up. Returns
  // whether it does enter.
  VOXJAX_ANYWHERE bool place(const Cell& corner, const Box& box, float time_limit) {
    if (!ray_.valid) return false;
    axes_ = axes_from(corner, ray_);
    const Passage passage = enter(box, axes_, ray_.falling, ray_.earliest, cell_);
    time_ = passage.entry;
    time_limit_ = min(time_limit, passage.last_time());
    return passage.exists() && time_ <= time_limit_;
  }

  VOXJAX_ANYWHERE bool place_in_world() {
    return place(grid_.map.corner, grid_.map.box, ray_.time_limit());
  }

  VOXJAX_ANYWHERE Ending find_hit() {
    if (place_in_world()) run([](uint16_t, float) {});
    return ending_;
  }

  template <typename Summing>
  VOXJAX_ANYWHERE void add_up(const Summing& job, const RunningSum& sum) {
    if (!place_in_world()) return;
    sum.start(ray_, /*enters=*/true, time_, time_limit_);
    run([&](uint16_t id, float time) { sum.pass(job, /*passes=*/true, id, time); });
  }

  // Calls `visit(mirrored cell, true)` for every cell that a ray enters once it is placed.
  template <typename Visit>
  VOXJAX_ANYWHERE void walk(Visit&& visit) {
    do visit(cell_, true);
    while (step(axes_, cell_) <= time_limit_);
  }

 private:
  static constexpr int32_t kCandidate = -1;  // in place of a leap

  // Marches until the ray ends or is spent. Calls `on_passed(id, the time spent there)` for the
  // candidates that it passes.
  template <typename OnPassed>
  VOXJAX_ANYWHERE void run(OnPassed&& on_passed) {
    for (bool is_outside = false; time_ <= time_limit_ && !is_outside;) {
      forget_memory();
      if (kMeetsShapes && options_.seal_diagonals && ends_on_seal()) return;
      const Cell cell = unmirrored(Cell{});
      const int32_t section = grid_.map.entry_of(cell);
      int32_t leap = leap_from(section, cell);
      const bool is_candidate = leap == kCandidate;
      const uint16_t id = is_candidate ? id_in(section, cell) : 0;
      if (is_candidate && ends_on_candidate(section, id, leap)) return;
      has_entered_ |= id != kUnloaded;
      const float start = time_;
      is_outside = advance(leap);
      if (is_candidate) on_passed(id, min(time_, time_limit_) - start);
    }
  }

  // Returns whether the ray has left the world. Near its origin the time limit alone sees to that.
  VOXJAX_ANYWHERE bool advance(int32_t leap) {
    if (time_limit_ > kNearTime) return leap_within(grid_.map.box, axes_, leap, cell_, time_);
    const Exit exit = exit_of_leap(axes_, leap, cell_);
    cell_ = cell_beyond(axes_, exit, true), time_ = exit.time;
    return false;
  }

  VOXJAX_ANYWHERE bool is_stranded() const { return has_entered_ && !options_.through_unloaded; }

  VOXJAX_ANYWHERE Cell unmirrored(const Cell& beside) const {
    Cell cell;
    for (int axis = 0; axis < 3; ++axis) {
      cell[axis] = (cell_[axis] + beside[axis]) ^ cell_[axis] >> 31;
    }
    return cell;
  }

  VOXJAX_ANYWHERE int32_t leap_from(int32_t section, const Cell& cell) const {
    const int32_t octant = join_bits(cell_, 31);  // the signs
    const int32_t page = look_up(grid_.directory, section * kEntryWords + octant);
    if (page < 0) return (~page & 0xFF) | kSectionLeap;
    const int32_t size = page_bytes(grid_.blocks.sides);
    const uint8_t* brick = grid_.bricks + int64_t{min(page, grid_.last_page)} * size +
                           min(brick_of(grid_.blocks.sides, cell), size - kBrickBytes);
    if (const int32_t reach = read_only(brick + 8 + octant); reach >= kReachIsEmpty)
      return reach | kBrickLeap;
    const int32_t octet = read_only(brick + join_bits(cell, 1));
    if (octet == 0) return kOctetLeap;
    return octet >> join_bits(cell, 0) & 1 ? int32_t{kCandidate} : 0;
  }

  VOXJAX_ANYWHERE uint16_t id_in(int32_t section, const Cell& cell) const {
    const Sides sides = grid_.blocks.sides;
    return grid_.blocks.at(section, min(sides.index_of(cell), sides.cells() - 1));
  }

  // If the ray goes on, this sets the leap that takes it past the cell.
  VOXJAX_ANYWHERE bool ends_on_candidate(int32_t section, uint16_t id, int32_t& leap) {
    const uint8_t stop = grid_.stop_of(id);
    if (stop == kCube || (id == kUnloaded && is_stranded())) {
      record(Cell{}, id, 0);
      return true;
    }
    leap = stop != kShape && grid_.blocks.is_uniform(section) ? grid_.map.uniform_bits(section) << 8
                                                              : 0;
    if (!kMeetsShapes || stop != kShape) return false;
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
  Ending ending_;
  Axes axes_;
  Cell cell_;  // mirrored
  float time_, time_limit_;
  bool has_entered_ = false;  // a loaded cell
};

// Does for one ray what `March` does for a bundle, so that a kernel has one body for both.
template <bool kMeetsShapes = true>
struct SingleTracer {
  static constexpr int kMostVectors = 1;

  template <typename Start, typename Finish>
  VOXJAX_ANYWHERE void trace(const Grid& grid, MarchOptions options, int, Start&& start,
                             Finish&& finish) const {
    const Ray ray = start(0);
    finish(0, ray, SingleMarch<kMeetsShapes>(grid, options, ray).find_hit());
  }

  template <typename Summing>
  VOXJAX_ANYWHERE void sum(const Grid& grid, const Summing& job, const RayRun& run) const {
    const Ray ray = job.start(run, 0);
    float value = job.first_value(run.first, ray), filled = 0;
    const RunningSum sum = {value, filled};
    SingleMarch<kMeetsShapes>(grid, job.options(), ray).add_up(job, sum);
    job.finish(run.first, ray, value, sum.time_in_air());
  }

  template <typename LastTime, typename Visit>
  VOXJAX_ANYWHERE void walk_to_hits(const Grid& grid, const RaysInWorld& job, const RayRun& run,
                                    const Cell& corner, const Box& box, LastTime&& last_time,
                                    Visit&& visit) const {
    const Ray ray = job.start(run, 0);
    SingleMarch<kMeetsShapes> march(grid, job.options(), ray);
    if (march.place(corner, box, last_time(ray, march.find_hit()))) march.walk(visit);
  }
};

}  // namespace voxjax
