// Calls a kernel straight from Python, on NumPy's arrays. That spares a small query the dispatch of
// JAX, and a large one XLA's copies.
#pragma once

#include <cstddef>
#include <string_view>

#include "call.h"

// The few parts of Python's stable ABI that are needed. Declaring them here lets the library be
// built without Python's headers, and serve every version from 3.11 on.
extern "C" {
struct PythonBuffer {
  void *data, *owner;
  std::ptrdiff_t bytes, item_size;
  int is_read_only, rank;
  char* format;
  std::ptrdiff_t *shape, *strides, *suboffsets;
  void* internal;
};
int PyObject_GetBuffer(void* object, PythonBuffer* buffer, int flags);
void PyBuffer_Release(PythonBuffer* buffer);
std::ptrdiff_t PyTuple_Size(void* tuple);
void* PyTuple_GetItem(void* tuple, std::ptrdiff_t index);
long PyLong_AsLong(void* number);
void* PyEval_SaveThread();
void PyEval_RestoreThread(void* state);
void PyErr_SetString(void* kind, const char* message);
extern void *PyExc_ValueError, *PyExc_MemoryError;
}

namespace voxjax {

// Holds the memory of some arrays for the length of a call.
class BorrowedArrays {
 public:
  ~BorrowedArrays() {
    while (count_ > 0) PyBuffer_Release(&views_[--count_]);
  }

  // Appends a tuple of arrays to `list`, and returns their number.
  int borrow(void* arrays, bool is_written, Buffer* list) {
    constexpr int kWritable = 0x1, kContiguousWithFormat = 0x3C;
    const int count = PyTuple_Size(arrays);
    require(0 <= count && count_ + count <= Buffers::kMost, "a tuple of arrays");
    for (int index = 0; index < count; ++index) {
      PythonBuffer& view = views_[count_];
      const int flags = kContiguousWithFormat | (is_written ? kWritable : 0);
      require(PyObject_GetBuffer(PyTuple_GetItem(arrays, index), &view, flags) == 0,
              "contiguous arrays");
      ++count_;
      list[index] = {view.data, view.bytes / view.item_size, type_of(view.format), {}};
    }
    return count;
  }

 private:
  // An array that is not aligned, or not in our byte order, has a mark in front of its format.
  static Type type_of(std::string_view format) {
    const size_t found = format.size() == 1 ? std::string_view("?BHifd").find(format) : format.npos;
    return found == format.npos ? Type::kOther : Type(found + 1);
  }

  std::array<PythonBuffer, Buffers::kMost> views_;
  int count_ = 0;
};

struct InterpreterReleased {
  ~InterpreterReleased() { PyEval_RestoreThread(state); }
  void* state = PyEval_SaveThread();
};

// Takes `(operands, results, settings)`, which are tuples. It is called with the interpreter held.
inline void run_from_python(Kernel* kernel, void* arguments) try {
  Call call;
  BorrowedArrays arrays;
  call.operands = arrays.borrow(PyTuple_GetItem(arguments, 0), false, call.list.data());
  call.results = arrays.borrow(PyTuple_GetItem(arguments, 1), true, &call.list[call.operands]);
  void* const given = PyTuple_GetItem(arguments, 2);
  call.setting_count = PyTuple_Size(given);
  require(call.setting_count <= Buffers::kMostSettings, "few settings");
  for (int n = 0; n < call.setting_count; ++n) {
    call.settings[n] = PyLong_AsLong(PyTuple_GetItem(given, n));
  }
  ThreadPool& pool = ThreadPool::instance();
  call.workers = Workers(pool.size(), [&](Work work) { pool.schedule(std::move(work)); });
  const InterpreterReleased released;
  kernel(call);
} catch (const std::bad_alloc&) {
  PyErr_SetString(PyExc_MemoryError, "a voxjax kernel found no room for its working memory");
} catch (const std::exception& error) {
  PyErr_SetString(PyExc_ValueError, error.what());
}

}  // namespace voxjax
