// The entry point of the baseline walk on the CPU.

#include "plain.h"
#include "runtime.h"

namespace voxjax {
namespace {

constexpr int64_t kTaskRays = 2048;

ffi::Error walk_plainly(ffi::ThreadPool pool, ffi::RemainingArgs operands,
                        ffi::RemainingRets results, int32_t height, int32_t depth) {
  return report_errors([&] {
    const auto walk = PlainWalk::of(Arguments(operands), Arguments(results), height, depth);
    Workers(pool).for_each((walk.rays() + kTaskRays - 1) / kTaskRays, [&](int64_t task, int) {
      const int64_t end = std::min(walk.rays(), (task + 1) * kTaskRays);
      for (int64_t ray = task * kTaskRays; ray < end; ++ray) walk.cast(ray);
    });
  });
}

}  // namespace

VOXJAX_EXPORT XLA_FFI_Error* voxjax_walk_plainly(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_walk_plainly, walk_plainly, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets()
    .Attr<int32_t>("height").Attr<int32_t>("depth"));
// clang-format on

}  // namespace voxjax
