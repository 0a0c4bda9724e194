// The entry point of the overlap test. It checks every buffer, and then deals the boxes out.

#include "movers/overlap.h"
#include "runtime.h"

namespace voxjax {
namespace {

constexpr int64_t kTaskBodies = 1024;

// In the order in which jaxcore/movers/overlap.py lists them.
struct Buffers {
  BlockBuffers world;
  Span<int32_t> bases;
  Span<float> lows, highs;
  Span<int32_t> stopped_by;
  Span<int32_t> ids, cells;
};

template <typename Value>
std::array<Value, 3> triple(Span<Value> buffer, int64_t row) {
  return {buffer.data[3 * row], buffer.data[3 * row + 1], buffer.data[3 * row + 2]};
}

void test_in_parallel(Workers workers, const Buffers& buffers, bool are_points) {
  const int64_t count = buffers.ids.size;
  for (int64_t rows : {buffers.bases.rows(3), buffers.lows.rows(3), buffers.highs.rows(3),
                       buffers.stopped_by.size, buffers.cells.rows(3)}) {
    require(rows == count, "a row for each box in every buffer");
  }
  const Obstacles obstacles(buffers.world);
  workers.for_each((count + kTaskBodies - 1) / kTaskBodies, [&](int64_t task, int) {
    const int64_t first = task * kTaskBodies, end = std::min(count, first + kTaskBodies);
    for (int64_t row = first; row < end; ++row) {
      const Overlap overlap = obstacles.first_overlap(
          {triple(buffers.bases, row), triple(buffers.lows, row), triple(buffers.highs, row),
           buffers.stopped_by.data[row], are_points});
      buffers.ids.data[row] = overlap.id;
      std::copy_n(overlap.cell.data(), 3, buffers.cells.data + 3 * row);
    }
  });
}

ffi::Error first_overlaps(ffi::ThreadPool pool, ffi::RemainingArgs operands,
                          ffi::RemainingRets results, bool are_points) {
  return report_errors([&] {
    Arguments in(operands);
    Arguments out(results);
    const Buffers buffers = {{in, in, in, in, {in, in, in, in}}, in, in, in, in, out, out};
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
