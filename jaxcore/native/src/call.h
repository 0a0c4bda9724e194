// What a kernel is given, whether it is called through XLA or straight from Python.
#pragma once

#include "declared.h"
#include "workers.h"

namespace voxjax {

struct Call : Buffers {
  Workers workers;

  // Calls `run(world, first row, end row)` for all rows of all worlds, about `task_rows` to a task.
  template <typename Run>
  void for_each_run(int64_t rows, int64_t task_rows, Run&& run) const {
    const int64_t runs = (rows + task_rows - 1) / task_rows;  // in each world
    const int64_t task_runs = task_rows / std::clamp<int64_t>(rows, 1, task_rows);
    workers.for_each((worlds * runs + task_runs - 1) / task_runs, [&](int64_t task, int) {
      const int64_t end = std::min((task + 1) * task_runs, worlds * runs);
      for (int64_t number = task * task_runs; number < end; ++number) {
        const int64_t first = number % runs * task_rows;
        run(number / runs, first, std::min(first + task_rows, rows));
      }
    });
  }

  // Calls `run(world, workers)` for each world. The threads go to the worlds or, if there is only
  // one, to the work within it.
  template <typename Run>
  void for_each_world(Run&& run) const {
    if (worlds == 1) return run(0, workers);
    workers.for_each(worlds, [&](int64_t world, int) { run(world, Workers()); });
  }
};

using Kernel = void(const Call&);

}  // namespace voxjax
