// Makes fresh memory cheap. Faulting it in 4 kB at a time costs about a millisecond a megabyte,
// which is more than the kernels spend on filling it.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace voxjax {

constexpr uintptr_t kPage = 4096, kHugePage = 2 << 20;

inline void prefer_huge_pages([[maybe_unused]] void* buffer, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
  if (bytes < kHugePage) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(buffer), first = (start + kPage - 1) & -kPage;
  madvise(reinterpret_cast<void*>(first), (start + bytes - first) & -kPage, MADV_HUGEPAGE);
#endif
}

// Hands out a buffer's items one by one to any thread, so that memory is touched only as needed.
template <typename Item>
class Arena {
 public:
  Arena(Item* items, int64_t capacity) : items_(items), capacity_(capacity) {
    prefer_huge_pages(items, capacity * sizeof(Item));
    // The part before the first huge page is the dearest, so it goes last.
    next_ = (-reinterpret_cast<uintptr_t>(items) % kHugePage + sizeof(Item) - 1) / sizeof(Item);
  }

  // With a buffer of its own, which is not initialised.
  explicit Arena(int64_t capacity) : Arena(new Item[capacity], capacity) { owned_.reset(items_); }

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
  std::unique_ptr<Item[]> owned_;
};

}  // namespace voxjax
