// The entry point of the CUDA kernel. It takes what `cast_rays` in rays/kernels.cc takes.

#include "cuda/launch.h"
#include "xla.h"

namespace voxjax {

static void launch_rays(CUstream_st* stream, const Call& call) { launch(stream, call); }

VOXJAX_HANDLER(cast_rays, run_on_gpu<launch_rays>, ffi::PlatformStream<CUstream_st*>);

}  // namespace voxjax
