// Makes fresh memory cheap. Faulting it in 4 kB at a time costs about a millisecond a megabyte,
// which is more than the kernels spend on filling it.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace voxjax {

constexpr uintptr_t kPage = 4096, kHugePage = 2 << 20;

inline void prefer_huge_pages([[maybe_unused]] void* buffer, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
  if (bytes < kHugePage) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(buffer), first = (start + kPage - 1) & -kPage;
  madvise(reinterpret_cast<void*>(first), (start + bytes - first) & -kPage, MADV_HUGEPAGE);
#endif
}

// Working memory that is not initialised. One buffer of moderate size is kept for the next call,
// and a small one by each thread, since threads light many small worlds side by side.
template <typename Item>
class Scratch {
 public:
  explicit Scratch(int64_t count) {
    {
      const std::lock_guard lock(mutex_);
      if (spare_for(count).count >= count) buffer_ = std::exchange(spare_for(count), {});
    }
    if (!buffer_.items) buffer_ = {std::unique_ptr<Item[]>(new Item[count]), count};
  }

  ~Scratch() {
    const std::lock_guard lock(mutex_);
    Buffer& spare = spare_for(buffer_.count);
    if (buffer_.count > spare.count && buffer_.count * sizeof(Item) <= kMostKept) {
      std::swap(buffer_, spare);
    }
  }

  Item* items() const { return buffer_.items.get(); }

 private:
  struct Buffer {
    std::unique_ptr<Item[]> items;
    int64_t count;
  };

  static Buffer& spare_for(int64_t count) {
    thread_local Buffer own{};
    return count * sizeof(Item) <= kSmall ? own : shared_;
  }

  static constexpr size_t kSmall = 1 << 20, kMostKept = 32 << 20;
  static inline std::mutex mutex_;
  static inline Buffer shared_{};
  Buffer buffer_{};
};

// Hands out a buffer's items one by one to any thread, so that memory is touched only as needed.
template <typename Item>
class Arena {
 public:
  Arena(Item* items, int64_t capacity) : items_(items), capacity_(capacity) {
    prefer_huge_pages(items, capacity * sizeof(Item));
    // The part before the first huge page is the dearest, so it goes last.
    next_ = (-reinterpret_cast<uintptr_t>(items) % kHugePage + sizeof(Item) - 1) / sizeof(Item);
  }

  // The caller sees to it that there are no more claims than items.
  Item* claim() {
    Item* const item = items_ + next_++ % capacity_;
    fault_ahead(reinterpret_cast<uintptr_t>(item), reinterpret_cast<uintptr_t>(item + 1));
    return item;
  }

  int64_t place_of(const Item* item) const { return item - items_; }

 private:
  // Threads that reach a fresh huge page together would each clear one, and all but one in vain.
  // So the thread that crosses the middle of a page brings in the next.
  void fault_ahead([[maybe_unused]] uintptr_t start, [[maybe_unused]] uintptr_t end) const {
#if defined(MADV_POPULATE_WRITE)
    const uintptr_t ahead = (end + kHugePage / 2) & -kHugePage;
    if (ahead > start + kHugePage / 2 &&
        ahead + kPage <= reinterpret_cast<uintptr_t>(items_ + capacity_)) {
      madvise(reinterpret_cast<void*>(ahead), kPage, MADV_POPULATE_WRITE);
    }
#endif
  }

  Item* const items_;
  const int64_t capacity_;
  std::atomic<int64_t> next_;
};

}  // namespace voxjax
