// Exports each kernel twice: as a handler for XLA, and as a function for Python. It also tells the
// loader which of the libraries this processor can run.

#include "python.h"
#include "xla.h"

#define VOXJAX_KERNEL(name)                                \
  namespace voxjax {                                       \
  Kernel name;                                             \
  }                                                        \
  VOXJAX_EXPORT void voxjax_host_##name(void* arguments) { \
    voxjax::run_from_python(voxjax::name, arguments);      \
  }                                                        \
  VOXJAX_HANDLER(name, voxjax::run_on_cpu<voxjax::name>, xla::ffi::ThreadPool)

VOXJAX_CPU_KERNELS(VOXJAX_KERNEL)

// Returns 2 with AVX-512, 1 with AVX2 and otherwise 0.
VOXJAX_EXPORT int voxjax_cpu_level() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return 0;
  return 1 + (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"));
#else
  return 0;
#endif
}
