// The kernels of rays on the CPU: first hits, sums along rays, and counts of the cells that they
// pass.

#include <span>
#include <utility>
#include <vector>

#include "call.h"
#include "rays/march.h"

#if !defined(__AVX2__)
#include "rays/single.h"
#endif

namespace voxjax {
namespace {

constexpr int64_t kTaskRays = 4 * kBundleRays;

// Calls `run(march, stage, first ray)` for each bundle of some rays.
template <typename Run>
void for_each_bundle(const RaysInWorld& job, const Grid& grid, int64_t first, int64_t end,
                     Run&& run) {
  March& march = March::of_this_thread();
  for (; first < end; first += kBundleRays) run(march, march.admit(job, grid, first, end), first);
}

// Adds to a total that all rays share. Each worker but the first gets a copy of its own.
// `add(first ray, end ray, total)` does a task.
template <typename Value, typename Add>
void accumulate(const Workers& workers, int64_t rays, Span<Value> total, Add&& add) {
  const int64_t tasks = (rays + kTaskRays - 1) / kTaskRays;
  std::vector<std::vector<Value>> copies(workers.count(tasks));
  workers.for_each(tasks, [&](int64_t task, int worker) {
    if (worker) copies[worker].resize(total.size);
    add(task * kTaskRays, std::min(rays, (task + 1) * kTaskRays),
        worker ? copies[worker].data() : total.data);
  });
  for (const auto& copy : copies) {
    for (size_t place = 0; place < copy.size(); ++place) total.data[place] += copy[place];
  }
}

// Readies a stage for summing. Its rays end at just their range, and `kFilled` starts at minus the
// time that they spend in the world, so that it ends at minus the time spent in air.
void start_sums(March& march, Stage stage) {
  Bundle& bundle = march.bundle();
  for (int vector = 0; vector < stage.count; ++vector) {
    Float& limit = bundle.floats(Bundle::kLimit, vector);
    limit = min(limit, march.ray(vector).range / march.ray(vector).rate);
    const Float inside = max(limit - bundle.floats(Bundle::kTime, vector), Float{});
    bundle.floats(Bundle::kFilled, vector) =
        bundle.status(vector) == Bundle::kMarching ? -inside : Float{};
  }
}

Float time_in_air(Bundle& bundle, int vector) {
  return max(-bundle.floats(Bundle::kFilled, vector), Float{});
}

struct AddWeights {
  static constexpr int kFields = Bundle::kFields;
  Span<float> weights;

  void operator()(Bundle& bundle, int vector, Mask passes, Int id, Float time) const {
    const int32_t last = weights.size - 1;
    const Float weight =
        float_of(look_up(reinterpret_cast<int32_t*>(weights.data), confine(id, last)));
    passes &= time > 0.0f;
    bundle.floats(Bundle::kSum, vector) += passes & (id <= last) ? weight * time : Float{};
    bundle.floats(Bundle::kFilled, vector) += passes ? time : Float{};
  }
};

// The transpose of `AddWeights`. Here `kSum` holds each ray's factor.
struct AddLengths {
  static constexpr int kFields = Bundle::kFields;
  Span<double> lengths;

  void operator()(Bundle& bundle, int vector, Mask passes, Int id, Float time) const {
    passes &= time > 0.0f;
    bundle.floats(Bundle::kFilled, vector) += passes ? time : Float{};
    add(passes & (id < int32_t(lengths.size)), id, time * bundle.floats(Bundle::kSum, vector));
  }

  void add(Mask wanted, Int id, Float amount) const {
    for_each_bit(lane_bits(wanted), [&](int n) { lengths.data[lane(id, n)] += lane(amount, n); });
  }
};

// Where counts go. If they are shared, other threads add to them too.
struct Counts {
  int32_t *passed, *ended;
  bool are_shared;
};

// Counts the cells of a box that rays pass, and those that they end in.
class CellCounter {
 public:
  CellCounter(const Grid& grid, const int32_t* low, const Cell& shape, Counts counts)
      : shape_(shape), cells_(shape[0] * shape[1] * shape[2]), counts_(counts) {
    for (int axis = 0; axis < 3; ++axis) {
      corner_[axis] = std::clamp(low[axis], -kCoordinateLimit, kCoordinateLimit);
      box_.low[axis] = std::clamp(grid.map.bounds.low[axis] - corner_[axis], 0, shape[axis]);
      box_.high[axis] = std::clamp(grid.map.bounds.high[axis] - corner_[axis], 0, shape[axis]);
    }
  }

  VOXJAX_FLATTEN void count(March& march, Stage stage) {
    march.run(stage);
    for (int vector = 0; vector < stage.count; ++vector) {
      march.place(vector, corner_, box_, count_ending(march.ray(vector), march.ending(vector)));
    }
    march.walk(stage, [&](const Ints& cell, Mask marching) { note(cell, marching, 0); });
    flush();
  }

 private:
  static constexpr int kMostNoted = 2048;

  // Counts the cells that were hit. Returns the last time at which each ray enters one that it
  // passes.
  Float count_ending(const Ray& ray, const Ending& ending) {
    const Mask ended = (ending.time < kInfinity) & (ending.time * ray.rate <= ray.range);
    const Axes axes = axes_from(corner_, ray);
    Ints cell;
    Float entry{};
    Mask is_counted = ended & (ending.id != kUnloaded);
    for (int axis = 0; axis < 3; ++axis) {
      cell[axis] = axes[axis].base + ending.steps[axis];
      entry = axes[axis].speed > 0.0f ? max(entry, axes[axis].crossing(cell[axis])) : entry;
      const Int own = cell[axis] ^ ray.falling[axis];
      is_counted &= (own >= 0) & (own < shape_[axis]);
    }
    note(cell, is_counted, cells_);
    const Float before_entry = entry > 0.0f ? float_of(bits_of(entry) - 1) : splat(-1.0f);
    return ended ? before_entry : ray.range / ray.rate;
  }

  // Counting comes later, in a loop of its own, where its cache misses overlap.
  void note(const Ints& mirrored, Mask wanted, int32_t first) {
    const auto along = [&](int axis) { return mirrored[axis] ^ mirrored[axis] >> 31; };
    const Int index = (along(0) * shape_[1] + along(1)) * shape_[2] + along(2);
    const LaneChoice chosen(wanted);
    store(noted_ + count_, chosen.compress(first + confine(index, cells_ - 1)));
    if ((count_ += chosen.count) >= kMostNoted) flush();
  }

  __attribute__((noinline)) void flush() {
    const auto [passed, ended, are_shared] = counts_;
    const std::span noted(noted_, std::exchange(count_, 0));
    const auto counter = [&, cells = cells_](int32_t index) {
      return index < cells ? passed + index : ended + (index - cells);
    };
    if (!are_shared) {
      for (const int32_t index : noted) ++*counter(index);
      return;
    }
    for (size_t place = 0; place < noted.size(); ++place) {
      // Prefetch the counter: an atomic add stalls on a cache miss.
      __builtin_prefetch(counter(noted[std::min(place + 32, noted.size() - 1)]), 1);
      __atomic_fetch_add(counter(noted[place]), 1, __ATOMIC_RELAXED);
    }
  }

  const Cell shape_;
  const int32_t cells_;
  const Counts counts_;
  Cell corner_;
  Box box_;
  int count_ = 0;
  int32_t noted_[kMostNoted + kLanes];
};

#if defined(__AVX2__)

VOXJAX_FLATTEN void finish(const Job& job, const Grid& grid, March& march, Stage stage,
                           int64_t first) {
  for (int vector = 0; vector < stage.count; ++vector) {
    job.finish(first + vector * kLanes, grid, march.ray(vector), march.ending(vector));
  }
}

void cast(const Job& job, int64_t first, int64_t end) {
  const Grid grid = job.grid();
  for_each_bundle(job, grid, first, end, [&](March& march, Stage stage, int64_t first) {
    march.run(stage);
    finish(job, grid, march, stage, first);
  });
}

#else

VOXJAX_FLATTEN void cast(const Job& job, int64_t first, int64_t end) {
  const Grid grid = job.grid();
  for (; first < end; ++first) cast_ray(job, grid, first);
}

#endif

}  // namespace

void cast_rays(const Call& call) {
  const int64_t rays = declared::CastRays::of(call).out.status.size;
  call.for_each_run(rays, kTaskRays, [&](int64_t world, int64_t first, int64_t end) {
    cast(Job(declared::CastRays::of(call, world)), first, end);
  });
}

void sum_along_rays(const Call& call) {
  const int64_t rays = declared::SumAlongRays::of(call).out.sums.size;
  call.for_each_run(rays, kTaskRays, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::SumAlongRays::of(call, world);
    const RaysInWorld job(given.search, given.rays);
    const Span<float> weights = given.weights;
    const Column<1> sums{given.out.sums};
    job.require_rays(rays);
    require(0 < weights.size && weights.size <= kUnloaded, "a weight for each state");
    for_each_bundle(job, job.grid(), first, end, [&](March& march, Stage stage, int64_t first) {
      start_sums(march, stage);
      march.run(stage, AddWeights{weights});
      for (int vector = 0; vector < stage.count; ++vector) {
        const Float air = time_in_air(march.bundle(), vector);
        const Float sum = march.bundle().floats(Bundle::kSum, vector) +
                          (air > 0.0f ? air * weights.data[0] : Float{});
        const Ray& ray = march.ray(vector);
        sums.store(first + vector * kLanes, {ray.valid ? sum * ray.length : Float{}});
      }
    });
  });
}

void lengths_by_block(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::LengthsByBlock::of(call, world);
    const RaysInWorld job(given.search, given.rays);
    const Column<1> factors{given.factors};
    const Span<float> result = given.out.lengths;
    job.require_rays(factors.rows());
    require(0 < result.size && result.size <= kUnloaded, "a length for each state");
    std::vector<double> total(result.size);
    const auto add = [&](int64_t first, int64_t end, double* own) {
      const AddLengths lengths{{own, result.size}};
      for_each_bundle(job, job.grid(), first, end, [&](March& march, Stage stage, int64_t first) {
        Bundle& bundle = march.bundle();
        start_sums(march, stage);
        for (int vector = 0; vector < stage.count; ++vector) {
          bundle.floats(Bundle::kSum, vector) =
              factors.load(first + vector * kLanes)[0] * march.ray(vector).length;
        }
        march.run(stage, lengths);
        for (int vector = 0; vector < stage.count; ++vector) {
          const Float air = time_in_air(bundle, vector);
          lengths.add(air > 0.0f, Int{}, air * bundle.floats(Bundle::kSum, vector));
        }
      });
    };
    accumulate(workers, factors.rows(), Span<double>{total.data(), result.size}, add);
    std::copy(total.begin(), total.end(), result.data);
  });
}

void count_cells(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::CountCells::of(call, world);
    const RaysInWorld job(given.search, given.rays);
    const Cell shape = given.shape;
    const Span<int32_t> low = given.low, passed = given.out.passed, ended = given.out.ended;
    const int64_t rays = job.most_rows();
    job.require_rays(rays);
    require(low.size == 3 && std::min({shape[0], shape[1], shape[2]}) > 0 &&
                passed.size < 1 << 30 && 1.0 * shape[0] * shape[1] * shape[2] == passed.size &&
                ended.size == passed.size,
            "two counts for each cell of a box");
    workers.for_each(
        2, [&](int64_t task, int) { std::fill_n((task ? ended : passed).data, passed.size, 0); });
    const auto count = [&](int64_t first, int64_t end, Counts counts) {
      const Grid grid = job.grid();
      CellCounter counter(grid, low.data, shape, counts);
      for_each_bundle(job, grid, first, end,
                      [&](March& march, Stage stage, int64_t) { counter.count(march, stage); });
    };
    const int64_t tasks = (rays + kTaskRays - 1) / kTaskRays;
    if (rays < passed.size / 4) {  // too few to pay for a copy of the counts for each thread
      return workers.for_each(tasks, [&](int64_t task, int) {
        count(task * kTaskRays, std::min(rays, (task + 1) * kTaskRays),
              {passed.data, ended.data, workers.count(tasks) > 1});
      });
    }
    std::vector<int32_t> both(2 * passed.size);
    accumulate(workers, rays, Span<int32_t>{both.data(), 2 * passed.size},
               [&](int64_t first, int64_t end, int32_t* own) {
                 count(first, end, {own, own + passed.size, false});
               });
    std::copy_n(both.data(), passed.size, passed.data);
    std::copy_n(both.data() + passed.size, passed.size, ended.data);
  });
}

}  // namespace voxjax
