// The kernels of rays on the CPU: first hits, sums along rays, and counts of the cells that they
// pass.

#include <span>
#include <utility>
#include <vector>

#include "call.h"
#include "rays/runs.h"
#include "rays/sensor.h"
#include "rays/tallies.h"

namespace voxjax {
namespace {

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

struct Lengths {
  double* by_state;

  void add(int32_t id, float length) const { by_state[id] += length; }
};

// Notes the places that `CountJob` hands it. Counting comes later, in a loop of its own, where its
// cache misses overlap. If the counts are shared, other threads add to them too.
class NotedCounts {
 public:
  NotedCounts(int32_t* passed, int32_t* ended, int32_t cells, bool are_shared)
      : passed_(passed), ended_(ended), cells_(cells), are_shared_(are_shared) {}

  void add(Int places, Mask wanted) {
    const LaneChoice chosen(wanted);
    store(noted_ + count_, chosen.compress(places));
    if ((count_ += chosen.count) >= kMostNoted) flush();
  }

  __attribute__((noinline)) void flush() {
    const std::span noted(noted_, std::exchange(count_, 0));
    const auto counter = [passed = passed_, ended = ended_, cells = cells_](int32_t index) {
      return index < cells ? passed + index : ended + (index - cells);
    };
    if (!are_shared_) {
      for (const int32_t index : noted) ++*counter(index);
      return;
    }
    for (size_t place = 0; place < noted.size(); ++place) {
      // Prefetch the counter: an atomic add stalls on a cache miss.
      __builtin_prefetch(counter(noted[std::min(place + 32, noted.size() - 1)]), 1);
      __atomic_fetch_add(counter(noted[place]), 1, __ATOMIC_RELAXED);
    }
  }

 private:
  static constexpr int kMostNoted = 2048;

  int32_t *const passed_, *const ended_;
  const int32_t cells_;
  const bool are_shared_;
  int count_ = 0;
  int32_t noted_[kMostNoted + kLanes];
};

}  // namespace

void cast_rays(const Call& call) { cast_all<declared::CastRays, Job>(call); }

void sense(const Call& call) { cast_all<declared::Sense, SensorJob>(call); }

void sum_along_rays(const Call& call) {
  const int64_t rays = SumJob(declared::SumAlongRays::of(call)).rays();
  call.for_each_run(rays, kTaskRays, [&](int64_t world, int64_t first, int64_t end) {
    cast_in_runs(SumJob(declared::SumAlongRays::of(call, world)), first, end);
  });
}

void lengths_by_block(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::LengthsByBlock::of(call, world);
    const Span<float> result = given.out.lengths;
    std::vector<double> total(result.size);
    accumulate(workers, given.factors.size, Span<double>{total.data(), result.size},
               [&](int64_t first, int64_t end, double* own) {
                 Lengths lengths = {own};
                 cast_in_runs(LengthJob(given, lengths), first, end);
               });
    std::copy(total.begin(), total.end(), result.data);
  });
}

void count_cells(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::CountCells::of(call, world);
    const Span<int32_t> passed = given.out.passed, ended = given.out.ended;
    const int64_t rays = RaysInWorld(given.search, given.rays).most_rows();
    const auto count = [&](int64_t first, int64_t end, NotedCounts&& counts) {
      cast_in_runs(CountJob(given, counts), first, end);
      counts.flush();
    };
    const int32_t cells = passed.size;
    require(passed.size < 1 << 30 && ended.size == cells, "two counts for each cell of a box");
    const int64_t tasks = (rays + kTaskRays - 1) / kTaskRays;
    if (rays < cells / 4) {  // too few to pay for a copy of the counts for each thread
      workers.for_each(
          2, [&](int64_t task, int) { std::fill_n((task ? ended : passed).data, cells, 0); });
      return workers.for_each(tasks, [&](int64_t task, int) {
        count(task * kTaskRays, std::min(rays, (task + 1) * kTaskRays),
              {passed.data, ended.data, cells, /*are_shared=*/workers.count(tasks) > 1});
      });
    }
    std::vector<int32_t> both(2 * passed.size);
    accumulate(workers, rays, Span<int32_t>{both.data(), 2 * passed.size},
               [&](int64_t first, int64_t end, int32_t* own) {
                 count(first, end, {own, own + cells, cells, /*are_shared=*/false});
               });
    std::copy_n(both.data(), cells, passed.data);
    std::copy_n(both.data() + cells, cells, ended.data);
  });
}

}  // namespace voxjax
