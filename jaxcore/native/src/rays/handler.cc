// The entry points of the ray march. They check every buffer, and then deal the rays out.

#include "rays/caster.h"
#include "runtime.h"

namespace voxjax {
namespace {

// In the order in which jaxcore/rays/native.py lists them.
struct Buffers {
  BlockBuffers world;
  Span<int32_t> directory;
  Span<uint8_t> bricks;
  Span<int32_t> layer;
  Span<uint8_t> stops;

  Span<float> origins;
  Span<int32_t> origin_cells;
  Span<float> directions, ranges;

  Span<int32_t> statuses;
  Span<float> distances, points;
  Span<int32_t> cells;
  Span<float> normals;
  Span<int32_t> blocks;
};

Grid read_grid(const Buffers& buffers) {
  const Sections blocks(buffers.world.slots, buffers.world.ids);
  require(0 < blocks.count && blocks.count < INT32_MAX / kOctants, "a directory of fair size");
  require(buffers.layer.size == 1 && buffers.stops.size > 0, "one layer and some stops");
  const int64_t layer = *buffers.layer.data, layer_size = blocks.count * kOctants;
  require(0 <= layer && layer < buffers.directory.rows(layer_size), "a layer of the directory");
  const int64_t pages = buffers.bricks.rows(kPageBytes);
  require(0 < pages && pages <= UINT32_MAX / kPageBytes, "between one page and 4 GB of bricks");
  return {blocks,
          buffers.directory.data + layer * layer_size,
          buffers.bricks.data,
          static_cast<int32_t>(pages - 1),
          buffers.stops.data,
          static_cast<int32_t>(std::min<int64_t>(buffers.stops.size, kUnloaded) - 1),
          read_bounds(buffers.world.bounds),
          Shapes(buffers.world.shapes)};
}

void check_columns(const Job& job) {
  const int64_t rays = job.statuses.rows(), details = job.distances.rows();
  for (int64_t rows :
       {job.origins.rows(), job.origin_cells.rows(), job.directions.rows(), job.ranges.rows()}) {
    require(rows == rays || rows == 1, "inputs with one row, or one for each ray");
  }
  for (int64_t rows :
       {job.blocks.rows(), job.points.rows(), job.cells.rows(), job.normals.rows()}) {
    require(rows == details && (rows == rays || rows == 0), "results with a row for each ray");
  }
}

Job read_job(const Buffers& buffers, MarchOptions options, bool range_is_fraction) {
  const Grid grid = read_grid(buffers);
  options.is_sight = buffers.distances.size == 0;
  // clang-format off
  Job job = {grid, read_islands(buffers.world.islands, grid.blocks.count),
             options, range_is_fraction,
             buffers.origins, buffers.origin_cells, buffers.directions, buffers.ranges,
             buffers.statuses, buffers.distances, buffers.blocks,
             buffers.points, buffers.cells, buffers.normals};
  // clang-format on
  check_columns(job);
  return job;
}

void cast_in_parallel(Workers workers, const Job& job) {
  constexpr int64_t kTaskRays = 2 * kBundleRays;
  const int64_t rays = job.statuses.rows(), tasks = (rays + kTaskRays - 1) / kTaskRays;
  std::vector<std::unique_ptr<Caster>> casters(workers.count(tasks));
  workers.for_each(tasks, [&](int64_t task, int worker) {
    if (!casters[worker]) casters[worker] = std::make_unique<Caster>(job);
    casters[worker]->cast(task * kTaskRays, std::min(rays, (task + 1) * kTaskRays));
  });
}

ffi::Error cast_rays(ffi::ThreadPool pool, ffi::RemainingArgs operands, ffi::RemainingRets results,
                     bool through_unloaded, bool seal_diagonals, bool range_is_fraction) {
  return report_errors([&] {
    Arguments in(operands);
    Arguments out(results);
    // clang-format off
    const Buffers buffers = {{in, in, in, in, {in, in, in, in}}, in, in, in, in,  // the world
                             in, in, in, in,                                      // the rays
                             out, out, out, out, out, out};
    // clang-format on
    cast_in_parallel(Workers(pool),
                     read_job(buffers, {through_unloaded, seal_diagonals}, range_is_fraction));
  });
}

}  // namespace

// Casts on the calling thread, straight from and into the caller's arrays. That spares a host query
// XLA's copies, which add much to its time. Returns an error message, or null.
VOXJAX_EXPORT const char* voxjax_cast_rays_in_place(const void* buffers, bool through_unloaded,
                                                    bool seal_diagonals, bool range_is_fraction) {
  thread_local std::string message;
  const ffi::Error error = report_errors([&] {
    const Job job = read_job(*static_cast<const Buffers*>(buffers),
                             {through_unloaded, seal_diagonals}, range_is_fraction);
    std::make_unique<Caster>(job)->cast(0, job.statuses.rows());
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
