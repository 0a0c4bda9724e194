// Shares a kernel's tasks between threads.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace voxjax {

using Work = std::function<void()>;

// The most threads that one call may use. `pipelines/support/work.py` reads the same variable.
inline int64_t thread_limit() {
  const char* setting = std::getenv("VOXJAX_THREADS");
  const int64_t limit = setting ? std::atoll(setting) : 0;
  return limit > 0 ? limit : INT64_MAX;
}

// Waits a few tens of microseconds for something that is about to happen. Going to sleep and being
// woken takes as long, and a relight does so a dozen times.
template <typename HasHappened>
void spin_until(HasHappened&& has_happened) {
  for (int turn = 0; turn < 100 && !has_happened(); ++turn) std::this_thread::yield();
}

// The threads for calls that do not come through XLA, which has its own. They sleep between calls.
class ThreadPool {
 public:
  // The pool is never destroyed, and a forked process makes another.
  static ThreadPool& instance() {
    static std::atomic<ThreadPool*> pool;
    if (!pool || pool.load()->process_ != getpid()) pool = new ThreadPool;
    return *pool;
  }

  int64_t size() const { return size_; }

  void schedule(Work work) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    if (++queued_ > idle_ && started_ + 1 < size_) {
      std::thread([this] { serve(); }).detach();
      ++started_, ++idle_;
    }
    has_work_.notify_one();
  }

 private:
  static int64_t processors() {
#if defined(__linux__)
    if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
    return std::max(std::thread::hardware_concurrency(), 1u);
  }

  [[noreturn]] void serve() {
    for (;; ++idle_) {
      spin_until([&] { return queued_ > 0; });
      std::unique_lock lock(mutex_);
      has_work_.wait(lock, [&] { return queued_ > 0; });
      const Work work = std::move(queue_.front());
      queue_.pop_front();
      --queued_, --idle_;
      lock.unlock();
      work();
    }
  }

  const pid_t process_ = getpid();
  const int64_t size_ = processors();
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Work> queue_;
  std::atomic<int64_t> queued_ = 0, idle_ = 0;
  int64_t started_ = 0;
};

// Shares numbered tasks between the calling thread and a pool.
class Workers {
 public:
  Workers() = default;  // the calling thread alone
  Workers(int64_t threads, std::function<void(Work)> schedule)
      : count_(std::clamp<int64_t>(threads, 1, thread_limit())), schedule_(std::move(schedule)) {}

  // How many workers may join in on `tasks` tasks.
  int count(int64_t tasks) const { return std::clamp<int64_t>(tasks, 1, count_); }

  // Calls `run(task, worker)` for every task and returns when all are done. The caller waits only
  // for tasks that a running thread has claimed, so a busy pool cannot deadlock it.
  template <typename Run>
  void for_each(int64_t tasks, Run&& run) const {
    if (count(tasks) == 1) {
      for (int64_t task = 0; task < tasks; ++task) run(task, 0);
      return;
    }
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
      schedule_([work, worker] { work(worker); });
    }
    work(0);
    const auto is_done = [&] { return progress->finished == tasks; };
    spin_until(is_done);
    std::unique_lock lock(progress->mutex);
    progress->changed.wait(lock, is_done);
    if (progress->failure) std::rethrow_exception(progress->failure);
  }

 private:
  struct Progress {
    std::atomic<int64_t> next = 0, finished = 0;
    std::mutex mutex;
    std::condition_variable changed;
    std::exception_ptr failure;
  };

  int64_t count_ = 1;
  std::function<void(Work)> schedule_;
};

}  // namespace voxjax
