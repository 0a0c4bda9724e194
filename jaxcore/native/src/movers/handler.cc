// The entry point of the overlap test. It checks every buffer, and then deals the boxes out.

#include "movers/overlap.h"
#include "runtime.h"

namespace voxjax {
namespace {

constexpr int64_t kTaskBodies = 1024;  // that need a test

// In the order in which jaxcore/movers/overlap.py lists them.
struct Buffers {
  BlockBuffers world;
  Span<int32_t> origin_cells;
  Span<float> starts, ends, sizes;
  Span<int32_t> stopped_by;
  Span<int32_t> ids, cells;
};

template <typename Value>
std::array<Value, 3> triple(Span<Value> buffer, int64_t row) {
  return {buffer.data[3 * row], buffer.data[3 * row + 1], buffer.data[3 * row + 2]};
}

void test_rows(const Obstacles& obstacles, const Buffers& buffers, bool are_points, int64_t first,
               int64_t end) {
  std::fill(buffers.ids.data + first, buffers.ids.data + end, 0);
  std::fill(buffers.cells.data + 3 * first, buffers.cells.data + 3 * end, 0);
  for (int64_t row = first; row < end; ++row) {
    if (!buffers.stopped_by.data[row]) continue;
    const Overlap overlap = obstacles.first_overlap(
        {triple(buffers.origin_cells, row), triple(buffers.starts, row), triple(buffers.ends, row),
         triple(buffers.sizes, row), buffers.stopped_by.data[row], are_points});
    buffers.ids.data[row] = overlap.id;
    std::copy_n(overlap.cell.data(), 3, buffers.cells.data + 3 * row);
  }
}

void test_in_parallel(Workers workers, const Buffers& buffers, bool are_points) {
  const int64_t count = buffers.ids.size;
  for (int64_t rows : {buffers.origin_cells.rows(3), buffers.starts.rows(3), buffers.ends.rows(3),
                       buffers.sizes.rows(3), buffers.stopped_by.size, buffers.cells.rows(3)}) {
    require(rows == count, "a row for each box in every buffer");
  }
  const Obstacles obstacles(buffers.world);
  // Most of a tick's tests are wanted for few players, and are then not worth waking a thread for.
  const int32_t* traits = buffers.stopped_by.data;
  const int64_t tasks = 1 + (count - std::count(traits, traits + count, 0)) / kTaskBodies;
  workers.for_each(tasks, [&](int64_t task, int) {
    test_rows(obstacles, buffers, are_points, count * task / tasks, count * (task + 1) / tasks);
  });
}

ffi::Error first_overlaps(ffi::ThreadPool pool, ffi::RemainingArgs operands,
                          ffi::RemainingRets results, bool are_points) {
  return report_errors([&] {
    Arguments in(operands);
    Arguments out(results);
    const Buffers buffers = {{in, in, in, in, {in, in, in, in}}, in, in, in, in, in, out, out};
    test_in_parallel(Workers(pool), buffers, are_points);
  });
}

}  // namespace

VOXJAX_EXPORT XLA_FFI_Error* voxjax_first_overlaps(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_first_overlaps, first_overlaps, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets().Attr<bool>("are_points"));
// clang-format on

}  // namespace voxjax
