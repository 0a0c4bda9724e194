// Marches a bundle of rays through a grid.
//
// All rays first leap over empty space until each has halted at a candidate, or is spent. Then all
// are inspected at once, and those that pass their cell go round again. Each step is a short loop
// over vectors with next to no branches that depend on a ray, so that cache misses overlap.
#pragma once

#include <memory>

#include "rays/bundle.h"
#include "rays/job.h"
#include "rays/seal.h"

namespace voxjax {

// What a march does with the cells that its rays pass: here, nothing.
struct IgnorePassed {
  static constexpr int kFields = Bundle::kFace + 1;
  void operator()(Bundle&, int, Mask, Int, Float) const {}
};

// Hands those cells to a job that adds them up.
template <typename Summing>
struct SumPassed {
  static constexpr int kFields = Bundle::kFields;
  const Summing& job;

  void operator()(Bundle& bundle, int vector, Mask passes, Int id, Float time) const {
    bundle.sum(vector).pass(job, passes, id, time);
  }
};

class March {
 public:
  // Each thread has one, which is too large to make for every call.
  static March& of_this_thread() {
    thread_local const auto march = std::make_unique<March>();
    return *march;
  }

  Bundle& bundle() { return bundle_; }
  Ray& ray(int vector) { return rays_[vector]; }

  static constexpr int kMostVectors = kBundleVectors;

  // Finds the first hits of up to `kBundleRays` rays. `start(vector)` makes them, and
  // `finish(vector, rays, endings)` takes what they met.
  template <typename Start, typename Finish>
  VOXJAX_FLATTEN void trace(const Grid& grid, MarchOptions options, int count, Start&& start,
                            Finish&& finish) {
    const Stage stage = admit(grid, options, count, start);
    find_hits(stage);
    for (int vector = 0; vector < stage.count; ++vector)
      finish(vector, ray(vector), ending(vector));
  }

  // Takes a run of a job's rays through all blocks. `SumJob` shows what the job is told.
  template <typename Summing>
  void sum(const Grid& grid, const Summing& job, const RayRun& rays) {
    const auto start = [&](int vector) { return job.start(rays, vector); };
    const Stage stage = admit(grid, job.options(), rays.count, start);
    for (int vector = 0; vector < stage.count; ++vector) {
      const RunningSum sum = bundle_.sum(vector);
      sum.value = job.first_value(rays.first_of(vector), ray(vector));
      sum.start(ray(vector), bundle_.status(vector) == Bundle::kMarching,
                bundle_.floats(Bundle::kTime, vector), bundle_.floats(Bundle::kLimit, vector));
    }
    run(stage, SumPassed<Summing>{job});
    for (int vector = 0; vector < stage.count; ++vector) {
      const RunningSum sum = bundle_.sum(vector);
      job.finish(rays.first_of(vector), ray(vector), sum.value, sum.time_in_air());
    }
  }

  // Finds the first hits of a run of rays, and then walks each through a box, until the time
  // `last_time(rays, endings)`. Calls `visit(mirrored cells, which lanes)` for every cell.
  template <typename LastTime, typename Visit>
  VOXJAX_FLATTEN void walk_to_hits(const Grid& grid, const RaysInWorld& job, const RayRun& rays,
                                   const Cell& corner, const Box& box, LastTime&& last_time,
                                   Visit&& visit) {
    const auto start = [&](int vector) { return job.start(rays, vector); };
    const Stage stage = admit(grid, job.options(), rays.count, start);
    find_hits(stage);
    for (int vector = 0; vector < stage.count; ++vector) {
      place(vector, corner, box, last_time(ray(vector), ending(vector)));
    }
    walk(stage, visit);
  }

  // Makes up to `kBundleRays` rays the bundle's, and returns their stage.
  template <typename Start>
  VOXJAX_FLATTEN Stage admit(const Grid& grid, MarchOptions options, int count, Start&& start) {
    grid_ = &grid, options_ = options, all_near_ = true;
    const Stage stage = {0, (count + kLanes - 1) / kLanes};
    for (int vector = 0; vector < stage.count; ++vector) {
      rays_[vector] = start(vector);
      rays_[vector].valid = vector * kLanes + lane_numbers() < count ? rays_[vector].valid : Int{};
    }
    const SectionMap map = grid.map;
    for (int vector = 0; vector < stage.count; ++vector) {
      place(vector, map.corner, map.box, rays_[vector].time_limit());
    }
    return stage;
  }

  // Puts a vector's rays where they enter a box, to march until they leave it or their time is up.
  void place(int vector, const Cell& corner, const Box& box, Float time_limit) {
    const Ray& ray = rays_[vector];
    const Axes axes = axes_from(corner, ray);
    Ints cell;
    const Passage passage = enter(box, axes, ray.falling, ray.earliest, cell);
    time_limit = min(time_limit, passage.last_time());
    const Mask enters = passage.exists() & (ray.valid != 0) & (passage.entry <= time_limit);
    all_near_ &= !lane_bits(enters & (time_limit > kNearTime));
    bundle_.set_axes(vector, axes);
    for (int axis = 0; axis < 3; ++axis) bundle_.ints(Bundle::kCell + axis, vector) = cell[axis];
    bundle_.floats(Bundle::kTime, vector) = passage.entry;
    bundle_.floats(Bundle::kLimit, vector) = time_limit;
    bundle_.ints(Bundle::kState, vector) =
        enters ? splat(Bundle::kMarching) : splat(Bundle::kSpent);
    bundle_.ints(Bundle::kFace, vector) = Int{};
  }

  // Marches until every ray has ended or is spent. Calls `on_passed(bundle, vector, which lanes,
  // their ids, the time that they spent there)` for the candidates that rays pass.
  template <typename OnPassed = IgnorePassed>
  void run(Stage stage, const OnPassed& on_passed = {}) {
    while (true) {
      repeat(stage, [&](int active) { return leap<false>(active); });
      const int rays = inspect(stage, on_passed).rays;
      if (rays == 0) return;
      if (Bundle::is_sparse(rays, stage.count)) {
        const auto run_packed = [&](Stage packed) { run(packed, on_passed); };
        return bundle_.run_packed<OnPassed::kFields>(stage, run_packed);
      }
    }
  }

  __attribute__((noinline)) void find_hits(Stage stage) { run(stage); }

  // Halts each ray at the first candidate, or at any octet that has one from its time `kCoarse` on,
  // or at any such brick from its time `kCoarser` on.
  __attribute__((noinline)) void scout(Stage stage) {
    repeat<Bundle::kCoarser + 1>(stage, [&](int active) { return leap<true>(active); });
  }

  // Calls `visit(mirrored cells, which lanes)` for every cell that the marching rays enter.
  template <typename Visit>
  void walk(Stage stage, Visit&& visit) {
    repeat(stage, [&](int active) {
      return for_active(active, [&](int vector, int) {
        const Mask marching = bundle_.status(vector) == Bundle::kMarching;
        const Axes axes = bundle_.axes(vector);
        Ints cell = bundle_.cell(vector);
        visit(cell, marching);
        const Float time = step(axes, cell);
        bundle_.move(vector, marching, cell, time);
        return set_status(vector, marching, time <= bundle_.floats(Bundle::kLimit, vector));
      });
    });
  }

  Ending ending(int vector) {
    const Mask ended = bundle_.status(vector) == Bundle::kEnded;
    Ending ending = {ended ? bundle_.floats(Bundle::kTime, vector) : splat(kInfinity),
                     bundle_.cell(vector), bundle_.ints(Bundle::kState, vector) >> Bundle::kIdShift,
                     bundle_.ints(Bundle::kFace, vector)};
    for (int n = 0; n < 3; ++n) ending.steps[n] -= bundle_.ints(Bundle::kBase + n, vector);
    return ending;
  }

 private:
  struct Marching {
    int rays, vectors;
  };

  // Where the grid keeps a ray's cell, and then what it says of it.
  struct Probe {
    Int entry;   // its word of the directory, until the word itself is put here
    Int brick;   // in bytes: within the page, and then within all bricks
    Int places;  // within the brick: of its octet, and in the second byte of its reach
    Int bit;     // within the octet
  };

  struct Look {
    Int entry, slot, cell_index, id, stop;
  };

  static Ints unmirrored(const Ints& cell) {
    return {cell[0] ^ cell[0] >> 31, cell[1] ^ cell[1] >> 31, cell[2] ^ cell[2] >> 31};
  }

  static Int inner_bytes(const Ints& cell) {
    return (cell[0] & 31) << 16 | (cell[1] & 31) << 8 | (cell[2] & 31);
  }

  // Lists the vectors of a stage in which some ray has this status.
  Marching list_active(Stage stage, int32_t status) {
    Marching found = {0, 0};
    for (int vector = stage.first; vector < stage.end(); ++vector) {
      const uint32_t lanes = lane_bits(bundle_.status(vector) == status);
      active_[found.vectors] = vector;
      found.vectors += lanes != 0;
      found.rays += std::popcount(lanes);
    }
    return found;
  }

  // Calls `step(vector, place in the list)`, and keeps those listed in which some lane marches on.
  template <typename Step>
  Marching for_active(int active, Step&& step) {
    Marching left = {0, 0};
    for (int place = 0; place < active; ++place) {
      const int vector = active_[place];
      const uint32_t lanes = lane_bits(step(vector, place));
      active_[left.vectors] = vector;
      left.vectors += lanes != 0;
      left.rays += std::popcount(lanes);
    }
    return left;
  }

  // Repeats a round of steps until no ray of the stage is marching.
  template <int kFields = Bundle::kFace, typename Round>
  void repeat(Stage stage, const Round& round) {
    for (Marching left = list_active(stage, Bundle::kMarching); left.rays;) {
      if (Bundle::is_sparse(left.rays, left.vectors)) {
        const auto run_packed = [&](Stage packed) { repeat<kFields>(packed, round); };
        return bundle_.run_packed<kFields>(stage, run_packed);
      }
      left = round(left.vectors);
    }
  }

  // Leaves the rays that have moved marching, if they go on. Returns those.
  Mask set_status(int vector, Mask moved, Mask goes_on, Int flags = Int{}) {
    Int& state = bundle_.ints(Bundle::kState, vector);
    state = moved ? (goes_on ? flags : splat(Bundle::kSpent)) : state;
    return moved & goes_on;
  }

  // Takes some rays to the first cell beyond their leaps. Returns those that are still marching.
  Mask advance(int vector, Mask moves, Int leap, Int flags) {
    const Axes axes = bundle_.axes(vector);
    Ints cell = bundle_.cell(vector);
    if (all_near_) [[likely]]
      return land(vector, moves, exit_of_leap(axes, leap, cell), flags);
    Float time;
    const Mask outside = leap_within(grid_->map.box, axes, leap, cell, time);
    bundle_.move(vector, moves, cell, time);
    return set_status(vector, moves, (time <= bundle_.floats(Bundle::kLimit, vector)) & !outside,
                      flags);
  }

  // Does the same for rays near their origins, which the time limit alone keeps inside the world.
  Mask land(int vector, Mask moves, const Exit& exit, Int flags) {
    bundle_.move(vector, moves, cell_beyond(bundle_.axes(vector), exit, moves), exit.time);
    return set_status(vector, moves, exit.time <= bundle_.floats(Bundle::kLimit, vector), flags);
  }

  // One round of leaps.
  template <bool kAreScouts>
  VOXJAX_FLATTEN __attribute__((noinline)) Marching leap(int active) {
    locate(active);
    fetch_entries(active);
    choose_leaps<kAreScouts>(active);
    if (options_.seal_diagonals) halt_diagonals(active);
    const auto moves = [&](int vector) { return bundle_.status(vector) == Bundle::kMarching; };
    if (!all_near_) [[unlikely]] {
      return for_active(active, [&](int vector, int place) {
        return advance(vector, moves(vector), probes_[place].entry, splat(Bundle::kEntered));
      });
    }
    find_exits(active);
    return for_active(active, [&](int vector, int place) {
      return land(vector, moves(vector), exits_[place], splat(Bundle::kEntered));
    });
  }

  void find_exits(int active) {
    for (int place = 0; place < active; ++place) {
      const int vector = active_[place];
      const Int leap = probes_[place].entry;
      exits_[place] = exit_of_leap(bundle_.axes(vector), leap, bundle_.cell(vector));
    }
  }

  void locate(int active) {
    const SectionMap map = grid_->map;
    const Sides sides = grid_->blocks.sides;
    const Int last_brick = splat(page_bytes(sides) - kBrickBytes);
    for (int place = 0; place < active; ++place) {
      const Ints mirrored = bundle_.cell(active_[place]), cell = unmirrored(mirrored);
      const Int octant =
          (mirrored[0] >> 31 & 4) | (mirrored[1] >> 31 & 2) | (mirrored[2] >> 31 & 1);
      const Int inner = inner_bytes(cell);
      probes_[place] = {
          .entry = map.entry_of(cell) * kEntryWords + octant,
          .brick =
              min(weigh_bytes(inner & 0x1C1C1C, sides.y * sides.z / 4, sides.z, 4), last_brick),
          .places = weigh_bytes(inner >> 1 & 0x010101, 4, 2, 1) | (8 + octant) << 8,
          .bit = weigh_bytes(inner & 0x010101, 4, 2, 1)};
    }
  }

  void fetch_entries(int active) {
    const int32_t* directory = grid_->directory;
    const Int last_page = splat(grid_->last_page);
    const int32_t page_size = page_bytes(grid_->blocks.sides);
    for (int place = 0; place < active; ++place) {
      Probe& probe = probes_[place];
      const int32_t first = lane(probe.entry, 0);  // neighbouring rays often share their section
      probe.entry = lane_bits(probe.entry != first) ? look_up(directory, probe.entry)
                                                    : splat(directory[first]);
      probe.brick += min(max(probe.entry, Int{}), last_page) * page_size;
    }
  }

  // Halts the rays that are in a candidate, and puts the others' leaps in their probes' `entry`.
  template <bool kAreScouts>
  void choose_leaps(int active) {
    const uint8_t* bricks = grid_->bricks;
    for (int place = 0; place < active; ++place) {
      Probe& probe = probes_[place];
      const Int picked = pick_bytes(bricks, probe.brick, probe.places);
      const Int octet = picked & 0xFF, reach = picked >> 8;
      Mask halts = (octet >> probe.bit & 1) != 0;
      if constexpr (kAreScouts) {
        const auto is_past = [&](int field) {
          return bundle_.floats(Bundle::kTime, active_[place]) >=
                 bundle_.floats(field, active_[place]);
        };
        halts |= (is_past(Bundle::kCoarse) & (octet != 0)) |
                 (is_past(Bundle::kCoarser) & (reach < kReachIsEmpty));
      }
      halt(active_[place], (probe.entry >= 0) & halts);
      const Int in_brick = octet ? Int{} : splat(kOctetLeap);
      const Int in_section = reach >= kReachIsEmpty ? reach | kBrickLeap : in_brick;
      probe.entry = probe.entry < 0 ? (~probe.entry & 0xFF) | kSectionLeap : in_section;
    }
  }

  void halt(int vector, Mask halts) {
    Int& state = bundle_.ints(Bundle::kState, vector);
    state = halts & ((state & Bundle::kStatusBits) == 0) ? state | Bundle::kHalted : state;
  }

  Int diagonals(int vector) {
    return diagonal_axes(bundle_.axes(vector), bundle_.cell(vector),
                         bundle_.floats(Bundle::kTime, vector));
  }

  void halt_diagonals(int active) {
    for (int place = 0; place < active; ++place)
      halt(active_[place], diagonals(active_[place]) != 0);
  }

  // Ends each halted ray in its cell, or takes it past that and all that are known to be alike.
  template <typename OnPassed>
  VOXJAX_FLATTEN __attribute__((noinline)) Marching inspect(Stage stage,
                                                            const OnPassed& on_passed) {
    const int active = list_active(stage, Bundle::kHalted).vectors;
    fetch_ids(active);
    return for_active(active, [&](int vector, int place) {
      const Look& look = looks_[place];
      if (options_.seal_diagonals) end_on_seals(vector);
      Int& state = bundle_.ints(Bundle::kState, vector);
      const Int entered = state & Bundle::kEntered;
      Mask ends = look.stop == splat(kCube);
      if (!options_.through_unloaded) ends |= (look.id == kUnloaded) & (entered != 0);
      ends &= bundle_.status(vector) == Bundle::kHalted;
      state = ends ? look.id << Bundle::kIdShift | Bundle::kEnded : state;
      if (!lane_bits(bundle_.status(vector) == Bundle::kHalted)) [[likely]]
        return Mask{};

      const Mask at_shape = look.stop == splat(kShape);
      end_on_shapes(vector, lane_bits(at_shape & (bundle_.status(vector) == Bundle::kHalted)),
                    place);
      const Mask passes = bundle_.status(vector) == Bundle::kHalted;
      if (!lane_bits(passes)) return Mask{};
      const Int leap =
          (look.slot < 0) & !at_shape ? grid_->map.uniform_bits(look.entry) << 8 : Int{};
      const Float start = bundle_.floats(Bundle::kTime, vector);
      const Mask marches =
          advance(vector, passes, leap, look.id == kUnloaded ? entered : splat(Bundle::kEntered));
      const Float end =
          min(bundle_.floats(Bundle::kTime, vector), bundle_.floats(Bundle::kLimit, vector));
      on_passed(bundle_, vector, passes, look.id, end - start);
      return marches;
    });
  }

  // Block ids are seldom in the cache, so they are loaded in a loop that does nothing else.
  void fetch_ids(int active) {
    const Grid grid = *grid_;
    const Sides sides = grid.blocks.sides;
    const Int last_slot = splat(int32_t(grid.blocks.capacity - 1));
    for (int place = 0; place < active; ++place) {
      const Ints cell = unmirrored(bundle_.cell(active_[place]));
      Look& look = looks_[place];
      look.entry = grid.map.entry_of(cell);
      look.cell_index = min(weigh_bytes(inner_bytes(cell), sides.y * sides.z, sides.z, 1),
                            splat(sides.cells() - 1));
    }
    for (int place = 0; place < active; ++place) {
      Look& look = looks_[place];
      look.slot = look_up(grid.blocks.slots, look.entry);
      const Mask is_read = (look.slot >= 0) & (bundle_.status(active_[place]) == Bundle::kHalted);
      look.id = is_read ? min(look.slot, last_slot) : Int{};
      look.cell_index = is_read ? look.cell_index : Int{};
    }
    for_each_lane(active, [&](Look& look, int n) {
      const uint16_t* section = grid.blocks.cells + int64_t{lane(look.id, n)} * sides.cells();
      lane(look.id, n) = section[lane(look.cell_index, n)];
    });
    for (int place = 0; place < active; ++place) {
      Look& look = looks_[place];
      look.id = look.slot < 0 ? ~look.slot & 0xFFFF : look.id;
      look.stop = look.id <= grid.last_state ? look.id : Int{};  // air stops nothing
    }
    for_each_lane(active,
                  [&](Look& look, int n) { lane(look.stop, n) = grid.stops[lane(look.stop, n)]; });
  }

  template <typename Visit>
  void for_each_lane(int active, Visit&& visit) {
    for (int place = 0; place < active; ++place) {
#pragma GCC unroll 16
      for (int n = 0; n < kLanes; ++n) visit(looks_[place], n);
    }
  }

  Stay stays_of(int vector, const Cell& beside) {
    const Float sight_end =
        options_.has_details ? splat(kInfinity) : bundle_.floats(Bundle::kLimit, vector);
    return stay_of(bundle_.axes(vector), bundle_.cell(vector), beside,
                   bundle_.floats(Bundle::kTime, vector), sight_end);
  }

  static Stay one_of(const Stay& all, int n) {
    const auto own = [&](Float values) { return lane_of(values, n); };
    return {{own(all.origin[0]), own(all.origin[1]), own(all.origin[2])},
            {own(all.velocity[0]), own(all.velocity[1]), own(all.velocity[2])},
            own(all.start),
            own(all.end),
            own(all.sight_end)};
  }

  void end_on_shapes(int vector, uint32_t lanes, int place) {
    if (!lanes) return;
    const Stay stays = stays_of(vector, Cell{});
    Float times = splat(kInfinity);
    Int faces{};
    for_each_bit(lanes, [&](int n) {
      const Entry entry = enter_shape(grid_->shapes, lane(looks_[place].id, n), one_of(stays, n));
      times = lane_numbers() == n ? splat(entry.time) : times;
      faces = lane_numbers() == n ? splat(entry.face_or(0)) : faces;
    });
    const Mask ends = times < kInfinity;
    Int &state = bundle_.ints(Bundle::kState, vector), &face = bundle_.ints(Bundle::kFace, vector);
    bundle_.move(vector, ends, bundle_.cell(vector), times);
    state = ends ? looks_[place].id << Bundle::kIdShift | Bundle::kEnded : state;
    face = ends ? faces : face;
  }

  __attribute__((noinline)) void end_on_seals(int vector) {
    Int stepped = diagonals(vector);
    for_each_bit(
        lane_bits((stepped != 0) & (bundle_.status(vector) == Bundle::kHalted)), [&](int n) {
          const auto own = [&](int field) -> int32_t& {
            return lane(bundle_.ints(field, vector), n);
          };
          const Seal seal = find_seal(lane(stepped, n), [&](const Cell& beside, int face) {
            Cell cell;
            for (int axis = 0; axis < 3; ++axis) {
              cell[axis] =
                  (own(Bundle::kCell + axis) + beside[axis]) ^ own(Bundle::kCell + axis) >> 31;
            }
            const uint16_t id = id_at(grid_->blocks, grid_->map, cell);
            return seal_of(*grid_, id, beside, face,
                           [&] { return one_of(stays_of(vector, beside), n); });
          });
          if (!seal.exists) return;
          for (int axis = 0; axis < 3; ++axis) own(Bundle::kCell + axis) += seal.beside[axis];
          own(Bundle::kState) = seal.id << Bundle::kIdShift | Bundle::kEnded;
          own(Bundle::kFace) = seal.face;
        });
  }

  const Grid* grid_ = nullptr;
  MarchOptions options_;
  bool all_near_;  // of the rays at hand
  Bundle bundle_;
  Ray rays_[kBundleVectors];
  int active_[kBundleVectors + 1];
  union {
    Probe probes_[kBundleVectors];
    Exit exits_[kBundleVectors];  // each takes the place of its probe
    Look looks_[kBundleVectors];
  };
};

}  // namespace voxjax
