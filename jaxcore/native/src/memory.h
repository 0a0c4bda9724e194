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

// Returns items that are not initialised, and so not yet touched.
template <typename Item>
std::unique_ptr<Item[]> allocate(int64_t count) {
  std::unique_ptr<Item[]> items(new Item[count]);
  prefer_huge_pages(items.get(), count * sizeof(Item));
  return items;
}

// Hands out a buffer's items in order to any thread, so that memory is touched only as needed.
template <typename Item>
class Arena {
 public:
  Arena(Item* items, int64_t capacity) : items_(items), capacity_(capacity) {}

  // The caller sees to it that all claims together stay within the capacity.
  Item* claim() {
    Item* const first = items_ + next_++;
    fault_ahead(reinterpret_cast<uintptr_t>(first), reinterpret_cast<uintptr_t>(first + 1));
    return first;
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
  std::atomic<int64_t> next_ = 0;
};

}  // namespace voxjax
