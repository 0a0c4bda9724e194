// The entry point of the baseline walk on the CPU.

#include "plain.h"
#include "xla.h"

namespace voxjax {

static void walk_plainly(const Call& call) {
  const auto walk = PlainWalk::of(call);
  call.for_each_run(walk.rays(), 2048, [&](int64_t, int64_t first, int64_t end) {
    for (int64_t ray = first; ray < end; ++ray) walk.cast(ray);
  });
}

VOXJAX_HANDLER(walk_plainly, run_on_cpu<walk_plainly>, ffi::ThreadPool);

}  // namespace voxjax
