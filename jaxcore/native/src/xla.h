// Calls a kernel through XLA's foreign function interface.
#pragma once

#include "call.h"
#include "cuda/stream.h"
#include "memory.h"
#include "xla/ffi/api/ffi.h"

namespace voxjax {

namespace ffi = xla::ffi;

using Settings = ffi::Span<const int32_t>;

inline Type type_of(ffi::DataType type) {
  switch (type) {
    case ffi::PRED:
      return Type::kBool;
    case ffi::U8:
      return Type::kUint8;
    case ffi::U16:
      return Type::kUint16;
    case ffi::S32:
      return Type::kInt32;
    case ffi::F32:
      return Type::kFloat32;
    case ffi::F64:
      return Type::kFloat64;
    default:
      return Type::kOther;
  }
}

inline Buffer buffer_of(const ffi::AnyBuffer& given, const Buffers& call) {
  const auto shape = given.dimensions();
  require(int(shape.size()) >= call.axes, "the worlds' axes in front of every buffer");
  Buffer buffer = {given.untyped_data(), 1, type_of(given.element_type()), {}};
  for (size_t axis = call.axes; axis < shape.size(); ++axis) buffer.size *= shape[axis];
  for (int32_t axis = call.axes - 1, parts = 1; axis >= 0; parts *= shape[axis--]) {
    require(shape[axis] == 1 || shape[axis] == call.extents[axis], "one part, or one a world");
    buffer.strides[axis] = shape[axis] == 1 ? 0 : parts;
  }
  return buffer;
}

// `rank` is that of the first result for one world. Any axes beyond that are the worlds'.
inline void read_buffers(ffi::RemainingArgs operands, ffi::RemainingRets results, int32_t rank,
                         Settings settings, Buffers& call) {
  require(settings.size() <= Buffers::kMostSettings, "few settings");
  for (const int32_t setting : settings) call.settings[call.setting_count++] = setting;
  require(results.size() > 0 && operands.size() + results.size() <= Buffers::kMost, "a result");
  const auto result = [&](int number) { return *results.get<ffi::AnyBuffer>(number).value(); };
  const auto shape = result(0).dimensions();
  call.axes = shape.size() - rank;
  require(0 <= call.axes && call.axes <= kMostWorldAxes, "at most six vmaps over worlds");
  for (int axis = 0; axis < call.axes; ++axis) call.worlds *= call.extents[axis] = shape[axis];
  for (; call.operands < int(operands.size()); ++call.operands) {
    call.list[call.operands] = buffer_of(operands.get<ffi::AnyBuffer>(call.operands).value(), call);
  }
  for (; call.results < int(results.size()); ++call.results) {
    call.list[call.operands + call.results] = buffer_of(result(call.results), call);
  }
}

// Runs a handler's body. An exception must not unwind into XLA, so it becomes an error value.
template <typename Body>
ffi::Error report_errors(Body&& body) {
  try {
    body();
    return ffi::Error::Success();
  } catch (const std::invalid_argument& error) {
    return ffi::Error::InvalidArgument(error.what());
  } catch (const std::exception& error) {
    return ffi::Error::Internal(error.what());
  }
}

template <Kernel* kernel>
ffi::Error run_on_cpu(ffi::ThreadPool pool, ffi::RemainingArgs operands, ffi::RemainingRets results,
                      int32_t rank, Settings settings) {
  return report_errors([&] {
    Call call;
    read_buffers(operands, results, rank, settings, call);
    call.workers = Workers(pool.num_threads(), [&](Work work) { pool.Schedule(std::move(work)); });
    for (size_t number = 0; number < results.size(); ++number) {
      auto result = results.get<ffi::AnyBuffer>(number).value();
      prefer_huge_pages(result->untyped_data(), result->size_bytes());
    }
    if (call.worlds > 0) kernel(call);
  });
}

template <void (*launch)(const Stream&)>
ffi::Error run_on_gpu(CUstream_st* stream, ffi::RemainingArgs operands, ffi::RemainingRets results,
                      int32_t rank, Settings settings) {
  return report_errors([&] {
    Stream call;
    call.stream = stream;
    read_buffers(operands, results, rank, settings, call);
    if (call.worlds > 0) launch(call);
  });
}

}  // namespace voxjax

// Exports `run` as the handler `voxjax_<name>`. Any further argument is its traits.
// clang-format off
#define VOXJAX_HANDLER(name, run, Context, ...)                                   \
  VOXJAX_EXPORT XLA_FFI_Error* voxjax_##name(XLA_FFI_CallFrame*);                 \
  XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_##name, run, xla::ffi::Ffi::Bind()         \
      .Ctx<Context>().RemainingArgs().RemainingRets()                             \
      .Attr<int32_t>("rank").Attr<voxjax::Settings>("settings"), {__VA_ARGS__})
// clang-format on

// A GPU's handler only puts work on its stream, so XLA may record it in a CUDA graph.
#define VOXJAX_GPU_HANDLER(name, launch)                                                   \
  VOXJAX_HANDLER(name, voxjax::run_on_gpu<launch>, xla::ffi::PlatformStream<CUstream_st*>, \
                 xla::ffi::Traits::kCmdBufferCompatible)
