// The entry point of the baseline walk on an NVIDIA GPU.

#include "plain.h"
#include "runtime.h"

struct CUstream_st;

namespace voxjax {

void launch(CUstream_st* stream, const PlainWalk& walk);  // in launch.cu

namespace {

ffi::Error walk_plainly(CUstream_st* stream, ffi::RemainingArgs operands,
                        ffi::RemainingRets results, int32_t height, int32_t depth) {
  return report_errors([&] {
    launch(stream,
           PlainWalk::of(Arguments(operands), Arguments(results, Memory::kDevice), height, depth));
  });
}

}  // namespace

VOXJAX_EXPORT XLA_FFI_Error* voxjax_walk_plainly(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_walk_plainly, walk_plainly, ffi::Ffi::Bind()
    .Ctx<ffi::PlatformStream<CUstream_st*>>().RemainingArgs().RemainingRets()
    .Attr<int32_t>("height").Attr<int32_t>("depth"));
// clang-format on

}  // namespace voxjax
