// The kernels that search among entities and trigger volumes, on the CPU.

#include "call.h"
#include "searches/entities.h"
#include "searches/volumes.h"

namespace voxjax {
namespace {

template <typename Given, typename Job>
void search_all(const Call& call) {
  constexpr int64_t kTaskRows = 1024;
  call.for_each_run(Job(Given::of(call)).rows(), kTaskRows,
                    [&](int64_t world, int64_t first, int64_t end) {
                      const Job job(Given::of(call, world));
                      for (int64_t row = first; row < end; ++row) job.run(row);
                    });
}

}  // namespace

void volumes_at(const Call& call) { search_all<declared::VolumesAt, VolumeJob>(call); }

void choose_entities(const Call& call) { search_all<declared::ChooseEntities, TargetJob>(call); }

}  // namespace voxjax
