// The entry points of the CUDA kernels. They take what those in rays/handler.cc take.

#include "cuda/launch.h"
#include "runtime.h"

namespace voxjax {
namespace {

using Stream = CUstream_st*;

ffi::Error cast_rays(Stream stream, ffi::RemainingArgs operands, ffi::RemainingRets results,
                     bool through_unloaded, bool seal_diagonals, bool range_is_fraction) {
  return report_errors([&] {
    const auto buffers = RayBuffers::of(Arguments(operands), Arguments(results, Memory::kDevice));
    launch(stream, Job(buffers, {through_unloaded, seal_diagonals, range_is_fraction}));
  });
}

}  // namespace

VOXJAX_EXPORT XLA_FFI_Error* voxjax_cast_rays(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_cast_rays, cast_rays, ffi::Ffi::Bind()
    .Ctx<ffi::PlatformStream<Stream>>().RemainingArgs().RemainingRets()
    .Attr<bool>("through_unloaded").Attr<bool>("seal_diagonals").Attr<bool>("range_is_fraction"));
// clang-format on

}  // namespace voxjax
