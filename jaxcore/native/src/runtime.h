// What the handlers need around their loops: errors as values, typed buffers and XLA's threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <type_traits>

#include "memory.h"
#include "span.h"
#include "xla/ffi/api/ffi.h"

#define VOXJAX_EXPORT extern "C" __attribute__((visibility("default")))

namespace voxjax {

namespace ffi = xla::ffi;

// Runs a handler's body. An exception must not unwind into XLA, so it becomes an error value.
template <typename Body>
ffi::Error report_errors(Body&& body) {
  try {
    body();
    return ffi::Error::Success();
  } catch (const std::invalid_argument& error) {
    return ffi::Error::InvalidArgument(error.what());
  } catch (const std::exception& error) {
    return ffi::Error::Internal(error.what());
  }
}

enum class Memory { kHost, kDevice };

// Hands out a call's operands or results in order, each as the span that it is assigned to.
template <typename List>
class Arguments {
 public:
  explicit Arguments(List list, Memory memory = Memory::kHost) : list_(list), memory_(memory) {}

  template <typename Value>
  operator Span<Value>() {
    auto found = list_.template get<ffi::Buffer<type_of<Value>()>>(next_++);
    require(found.has_value(), "buffers of the documented number and types");
    if constexpr (std::is_same_v<List, ffi::RemainingRets>) {
      if (memory_ == Memory::kHost) {
        prefer_huge_pages(found.value()->untyped_data(), found.value()->size_bytes());
      }
      return {found.value()->typed_data(), int64_t(found.value()->element_count())};
    } else {
      return {found.value().typed_data(), int64_t(found.value().element_count())};
    }
  }

 private:
  template <typename Value>
  static constexpr ffi::DataType type_of() {
    if (std::is_same_v<Value, bool>) return ffi::PRED;
    if (std::is_same_v<Value, uint8_t>) return ffi::U8;
    if (std::is_same_v<Value, uint16_t>) return ffi::U16;
    return std::is_same_v<Value, float> ? ffi::F32 : ffi::S32;
  }

  List list_;
  Memory memory_;
  size_t next_ = 0;
};

// The most threads that one call may use. `pipelines/support/work.py` reads the same variable.
inline int64_t thread_limit() {
  const char* setting = std::getenv("VOXJAX_THREADS");
  const int64_t limit = setting ? std::atoll(setting) : 0;
  return limit > 0 ? limit : INT64_MAX;
}

// Shares numbered tasks between the calling thread and XLA's pool.
class Workers {
 public:
  explicit Workers(ffi::ThreadPool pool)
      : pool_(pool), count_(std::clamp<int64_t>(pool.num_threads(), 1, thread_limit())) {}

  // How many workers may join in on `tasks` tasks.
  int count(int64_t tasks) const { return std::clamp<int64_t>(tasks, 1, count_); }

  // Calls `run(task, worker)` for every task and returns when all are done. The caller waits only
  // for tasks that a running thread has claimed, so a busy pool cannot deadlock it.
  template <typename Run>
  void for_each(int64_t tasks, Run&& run) {
    const auto progress = std::make_shared<Progress>();
    const auto work = [progress, tasks, &run](int worker) {
      int64_t finished = 0;
      std::exception_ptr failure;
      for (int64_t task; (task = progress->next++) < tasks; ++finished) {
        try {
          run(task, worker);
        } catch (...) {
          failure = std::current_exception();
        }
      }
      const std::lock_guard lock(progress->mutex);
      if (failure) progress->failure = failure;
      progress->finished += finished;
      progress->changed.notify_one();
    };
    for (int worker = 1; worker < count(tasks); ++worker) {
      pool_.Schedule([work, worker] { work(worker); });
    }
    work(0);
    std::unique_lock lock(progress->mutex);
    progress->changed.wait(lock, [&] { return progress->finished == tasks; });
    if (progress->failure) std::rethrow_exception(progress->failure);
  }

 private:
  struct Progress {
    std::atomic<int64_t> next = 0;
    std::mutex mutex;
    std::condition_variable changed;
    int64_t finished = 0;
    std::exception_ptr failure;
  };

  ffi::ThreadPool pool_;
  int64_t count_;
};

}  // namespace voxjax
