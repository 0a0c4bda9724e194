// The entry points of the ray march on the CPU. They check every buffer, and share the rays out.

#include "rays/caster.h"
#include "runtime.h"

namespace voxjax {
namespace {

constexpr int64_t kTaskRays = 2048;  // a whole number of bundles

int64_t tasks_for(int64_t rays) { return (rays + kTaskRays - 1) / kTaskRays; }

ffi::Error cast_rays(ffi::ThreadPool pool, ffi::RemainingArgs operands, ffi::RemainingRets results,
                     bool through_unloaded, bool seal_diagonals, bool range_is_fraction) {
  return report_errors([&] {
    const Job job(RayBuffers::of(Arguments(operands), Arguments(results)),
                  {through_unloaded, seal_diagonals, range_is_fraction});
    const std::vector<Island> islands = read_islands(job.islands(), job.grid().blocks.count);
    Workers workers(pool);
    std::vector<std::unique_ptr<Caster>> casters(workers.count(tasks_for(job.rays())));
    workers.for_each(tasks_for(job.rays()), [&](int64_t task, int worker) {
      if (!casters[worker]) casters[worker] = std::make_unique<Caster>(job, islands);
      casters[worker]->cast(task * kTaskRays, std::min(job.rays(), (task + 1) * kTaskRays));
    });
  });
}

}  // namespace

// Casts on the calling thread, straight from and into the caller's arrays. That spares a host query
// XLA's copies, which add much to its time. Returns an error message, or null.
VOXJAX_EXPORT const char* voxjax_cast_rays_in_place(const void* buffers, bool through_unloaded,
                                                    bool seal_diagonals, bool range_is_fraction) {
  thread_local std::string message;
  const ffi::Error error = report_errors([&] {
    const Job job(*static_cast<const RayBuffers*>(buffers),
                  {through_unloaded, seal_diagonals, range_is_fraction});
    const std::vector<Island> islands = read_islands(job.islands(), job.grid().blocks.count);
    std::make_unique<Caster>(job, islands)->cast(0, job.rays());
  });
  message = error.message();
  return error.failure() ? message.c_str() : nullptr;
}

VOXJAX_EXPORT XLA_FFI_Error* voxjax_cast_rays(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_cast_rays, cast_rays, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets()
    .Attr<bool>("through_unloaded").Attr<bool>("seal_diagonals").Attr<bool>("range_is_fraction"));
// clang-format on

}  // namespace voxjax
