// Runs a grid's threads as fibers, and exports the CUDA twins as handlers for XLA's CPU back end.
// It is built without the sanitizers, which cannot follow its switches between stacks.

#include <ucontext.h>

#include <cstring>
#include <mutex>
#include <numeric>
#include <random>
#include <vector>

#include "xla.h"
// It redefines words that XLA's headers use.
#include "cuda_runtime.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace host_cuda {
namespace {

enum class Order { kForward, kBackward, kShuffled };

Order order = Order::kForward;
std::string skipped_file;
int skipped_line = 0;
std::mutex card;  // it runs one call at a time

using Context = void* [5];

// `swapcontext` would make a system call at each of millions of switches.
__attribute__((noinline)) void jump_to(Context& context) { __builtin_longjmp(context, 1); }

__attribute__((noinline)) void switch_to(Context& to, Context& from) {
  if (!__builtin_setjmp(from)) jump_to(to);
}

struct Fiber {
  static constexpr size_t kStackBytes = 1 << 17;

  char* stack = nullptr;
  Context context;
  int waits_at;  // the line of a barrier, or 0 once it has ended
};

constexpr uint32_t kMostThreads = 1024;
Fiber fibers[kMostThreads];
Context scheduler;
const std::function<void()>* body;
bool any_flag, flag_of_last_barrier;
std::string failure;

void serve() {
  for (;;) {
    try {
      (*body)();
    } catch (const std::exception& error) {
      failure = std::string("a thread met what the host should have checked: ") + error.what();
    }
    fibers[threadIdx.x].waits_at = 0;
    switch_to(scheduler, fibers[threadIdx.x].context);
  }
}

__attribute__((noinline)) void start(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack = new char[Fiber::kStackBytes], 0, Fiber::kStackBytes};
  makecontext(&context, serve, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

void arrange(std::vector<uint32_t>& numbers) {
  static std::minstd_rand random;
  std::iota(numbers.begin(), numbers.end(), 0);
  if (order == Order::kBackward) std::reverse(numbers.begin(), numbers.end());
  if (order == Order::kShuffled) std::shuffle(numbers.begin(), numbers.end(), random);
}

void run_block() {
  std::vector<uint32_t> threads(blockDim.x);
  do {
    arrange(threads);
    flag_of_last_barrier = std::exchange(any_flag, false);
    for (const uint32_t thread : threads) {
      Fiber& fiber = fibers[threadIdx.x = thread];
      fiber.stack ? switch_to(fiber.context, scheduler) : start(fiber);
    }
    const auto is_apart = [](const Fiber& fiber) { return fiber.waits_at != fibers[0].waits_at; };
    if (std::any_of(fibers, fibers + blockDim.x, is_apart)) {
      for (Fiber& fiber : fibers) delete[] std::exchange(fiber.stack, nullptr);
      throw std::runtime_error("the threads of a block came to different barriers");
    }
  } while (fibers[0].waits_at);
}

}  // namespace

bool barrier(bool flag, const char* file, int line) {
  if (line == skipped_line && std::string_view(file).ends_with(skipped_file)) return flag;
  any_flag |= flag;
  fibers[threadIdx.x].waits_at = line;
  switch_to(scheduler, fibers[threadIdx.x].context);
  return flag_of_last_barrier;
}

cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  gridDim = config.gridDim, blockDim = config.blockDim, body = &thread;
  const size_t count = size_t{gridDim.x} * gridDim.y * gridDim.z;
  if (!count || gridDim.y > 65535 || gridDim.z > 65535 || blockDim.x > kMostThreads)
    return cudaErrorInvalidConfiguration;
  std::vector<uint32_t> blocks(count);
  arrange(blocks);
  for (const uint32_t block : blocks) {
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
    run_block();
    if (!failure.empty()) throw std::runtime_error(std::exchange(failure, ""));
  }
  return cudaSuccess;
}

template <void (*twin)(const voxjax::Stream&)>
xla::ffi::Error run(xla::ffi::ThreadPool, xla::ffi::RemainingArgs operands,
                    xla::ffi::RemainingRets results, int32_t rank, voxjax::Settings settings) {
  return voxjax::report_errors([&] {
    const std::lock_guard lock(card);
    voxjax::Stream call;
    voxjax::read_buffers(operands, results, rank, settings, call);
    const auto first_result = call.list.begin() + call.operands;
    for (auto result = first_result; result < first_result + call.results; ++result) {
      const auto is_same = [&](const voxjax::Buffer& operand) {
        return operand.data == result->data;
      };
      if (std::any_of(call.list.begin(), first_result, is_same) || !result->size) continue;
      std::memset(result->data, 0xA5, call.worlds * result->size * size_of(result->type));
    }
    for (voxjax::Buffer& buffer : call.list) buffer.data = other_side(buffer.data);
    if (call.worlds > 0) twin(call);
  });
}

}  // namespace host_cuda

// The order is 0 for forward, 1 for backward and 2 for shuffled. A barrier at this line of this
// file is taken out.
VOXJAX_EXPORT void voxjax_schedule(int order, const char* file, int line) {
  host_cuda::order = host_cuda::Order(order);
  host_cuda::skipped_file = file, host_cuda::skipped_line = line;
}

// Asks any handler for its traits, as XLA does.
VOXJAX_EXPORT bool voxjax_joins_graphs(XLA_FFI_Handler* handler) {
  XLA_FFI_Metadata metadata = {XLA_FFI_Metadata_STRUCT_SIZE};
  XLA_FFI_Metadata_Extension question = {
      {XLA_FFI_Metadata_Extension_STRUCT_SIZE, XLA_FFI_Extension_Metadata}, &metadata};
  XLA_FFI_CallFrame frame = {XLA_FFI_CallFrame_STRUCT_SIZE, &question.extension_base};
  return !handler(&frame) && metadata.traits & XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE;
}

#define VOXJAX_TWIN(name)   \
  namespace voxjax::cuda {  \
  void name(const Stream&); \
  }                         \
  VOXJAX_HANDLER(name, host_cuda::run<voxjax::cuda::name>, xla::ffi::ThreadPool)

VOXJAX_CUDA_KERNELS(VOXJAX_TWIN)
