// The entry point of the baseline walk on an NVIDIA GPU.

#include "plain.h"
#include "xla.h"

namespace voxjax {

void launch(CUstream_st* stream, const PlainWalk& walk);  // in launch.cu

static void walk_plainly(CUstream_st* stream, const Call& call) {
  launch(stream, PlainWalk::of(call));
}

VOXJAX_HANDLER(walk_plainly, run_on_gpu<walk_plainly>, ffi::PlatformStream<CUstream_st*>);

}  // namespace voxjax
