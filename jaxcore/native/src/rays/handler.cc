// The XLA entry point of the ray march: checks the buffers and deals the rays out in bundles.

#include <vector>

#include "rays/march.h"
#include "rays/outcome.h"
#include "runtime.h"

namespace voxjax {
namespace {

constexpr int kBundlesPerTask = 4;

// A buffer with `Width` 32-bit values for each ray, or with one row that all rays share.
template <int Width>
class Column {
 public:
  using Row = std::array<Float, Width>;

  template <typename Buffer>
  Column(const Buffer& buffer)
      : values_(static_cast<float*>(buffer.untyped_data())), rows_(count_rows(buffer, Width)) {}

  int64_t rows() const { return rows_; }
  void prepare_for_writing() const { prefer_huge_pages(values_, rows_ * Width * sizeof(float)); }

  Row load(int64_t first) const {
    if (first + kLanes <= rows_) return load_lanes(values_ + first * Width);
    if (rows_ == 1) {
      Row row;
      for (int part = 0; part < Width; ++part) row[part] = float_of(splat(word(part)));
      return row;
    }
    float padded[kLanes * Width] = {};
    std::memcpy(padded, values_ + first * Width, bytes_from(first));
    return load_lanes(padded);
  }

  void store(int64_t first, const Row& row) const {
    if (first + kLanes <= rows_) return store_lanes(values_ + first * Width, row);
    float padded[kLanes * Width];
    store_lanes(padded, row);
    std::memcpy(values_ + first * Width, padded, bytes_from(first));
  }

 private:
  int32_t word(int part) const { return std::bit_cast<int32_t>(values_[part]); }
  size_t bytes_from(int64_t first) const { return (rows_ - first) * Width * sizeof(float); }

  static Row load_lanes(const float* values) {
    if constexpr (Width == 3) return load_triples(values);
    Row row;
    std::memcpy(&row, values, sizeof(row));
    return row;
  }

  static void store_lanes(float* values, const Row& row) {
    if constexpr (Width == 3) return store_triples(values, row);
    std::memcpy(values, &row, sizeof(row));
  }

  float* values_;
  int64_t rows_;
};

struct Job {
  Grid grid;
  std::vector<Island> islands;
  MarchOptions options;
  bool range_is_fraction;
  Column<3> origins, origin_cells, directions;
  Column<1> ranges;
  Column<1> statuses, distances, blocks;  // all but the first are empty if only it is wanted
  Column<3> points, cells, normals;

  Ints origin_cell(int64_t first) const { return std::bit_cast<Ints>(origin_cells.load(first)); }
};

// One thread's working memory, and the three stages that a bundle goes through.
class Caster {
 public:
  explicit Caster(const Job& job) : job_(job), march_(job.grid, job.options) {}

  void cast_bundle(int64_t first) {
    const int count = std::min<int64_t>(kBundleRays, job_.statuses.rows() - first);
    const int vectors = (count + kLanes - 1) / kLanes;
    for (int vector = 0; vector < vectors; ++vector) start(vector, first + vector * kLanes);
    for (const Island& island : job_.islands) march_.run(island, rays_, vectors, endings_);
    for (int vector = 0; vector < vectors; ++vector) finish(vector, first + vector * kLanes);
  }

 private:
  void start(int vector, int64_t first) {
    rays_[vector] = start_ray(job_.origins.load(first), job_.origin_cell(first),
                              job_.directions.load(first), job_.ranges.load(first)[0],
                              job_.range_is_fraction);
    endings_.time[vector] = splat(kInfinity);
  }

  void finish(int vector, int64_t first) {
    const Ray& ray = rays_[vector];
    const Ints cell = {endings_.cell[0][vector], endings_.cell[1][vector], endings_.cell[2][vector]};
    const Ending ending = {endings_.time[vector], cell, endings_.id[vector], endings_.face[vector]};
    const Int status = status_of(ray, ending, job_.grid.bounds);
    job_.statuses.store(first, {float_of(status)});
    if (job_.distances.rows() == 0) return;

    const Mask hit = status == splat(kHit);
    const auto if_hit = [&](Int value) { return float_of(hit ? value : Int{}); };
    const Surface surface =
        surface_of(ray, ending, hit, job_.origins.load(first), job_.origin_cell(first));
    job_.distances.store(first, {hit ? ending.time * ray.length : splat(kInfinity)});
    job_.blocks.store(first, {if_hit(ending.id)});
    job_.cells.store(first, {if_hit(cell[0]), if_hit(cell[1]), if_hit(cell[2])});
    job_.points.store(first, surface.point);
    job_.normals.store(first, surface.normal);
  }

  const Job& job_;
  Ray rays_[kBundleVectors];
  Endings endings_{};
  March march_;
};

std::vector<Island> read_islands(ffi::Buffer<ffi::S32> buffer, int64_t entries) {
  std::vector<Island> islands;
  for (int64_t number = 0; number < count_rows(buffer, 7); ++number) {
    const int32_t* row = buffer.typed_data() + number * 7;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t low = row[axis], high = row[3 + axis];
      require(-kCoordinateLimit <= low && low <= high && high <= kCoordinateLimit &&
                  high - low <= kCoordinateLimit,
              "islands within the coordinate limit");
    }
    const Island island(row);
    const double size = double(island.sections[0]) * island.sections[1] * island.sections[2];
    require(island.first_entry >= 0 && island.first_entry + size <= entries,
            "islands that lie within the directory");
    if (size > 0) islands.push_back(island);
  }
  return islands;
}

void check_columns(const Job& job) {
  const int64_t rays = job.statuses.rows(), details = job.distances.rows();
  for (int64_t rows : {job.origins.rows(), job.origin_cells.rows(), job.directions.rows(),
                       job.ranges.rows()}) {
    require(rows == rays || rows == 1, "inputs with one row, or one for each ray");
  }
  for (int64_t rows : {job.blocks.rows(), job.points.rows(), job.cells.rows(), job.normals.rows()}) {
    require(rows == details && (rows == rays || rows == 0), "results with a row for each ray");
  }
}

void run(Workers workers, const Job& job) {
  check_columns(job);
  for (auto& column : {job.statuses, job.distances, job.blocks}) column.prepare_for_writing();
  for (auto& column : {job.points, job.cells, job.normals}) column.prepare_for_writing();
  constexpr int64_t kTaskRays = kBundleRays * kBundlesPerTask;
  const int64_t rays = job.statuses.rows(), tasks = (rays + kTaskRays - 1) / kTaskRays;
  std::vector<std::unique_ptr<Caster>> casters(workers.count(tasks));
  workers.for_each(tasks, [&](int64_t task, int worker) {
    if (!casters[worker]) casters[worker] = std::make_unique<Caster>(job);
    const int64_t end = std::min(rays, (task + 1) * kTaskRays);
    for (int64_t first = task * kTaskRays; first < end; first += kBundleRays) {
      casters[worker]->cast_bundle(first);
    }
  });
}

using S32 = ffi::Buffer<ffi::S32>;
using F32 = ffi::Buffer<ffi::F32>;

ffi::Error cast_rays(ffi::ThreadPool pool, S32 slots, ffi::Buffer<ffi::U16> ids, S32 directory,
                     ffi::Buffer<ffi::U8> bricks, S32 islands, S32 bounds, S32 layer,
                     ffi::Buffer<ffi::PRED> stops, F32 origins, S32 origin_cells, F32 directions,
                     F32 ranges, ffi::Result<S32> statuses, ffi::Result<F32> distances,
                     ffi::Result<F32> points, ffi::Result<S32> cells, ffi::Result<F32> normals,
                     ffi::Result<S32> blocks, bool through_unloaded, bool seal_diagonals,
                     bool range_is_fraction) {
  return report_errors([&] {
    const Sections sections = view_sections(slots, ids);
    require(0 < sections.count && sections.count < INT32_MAX / kOctants, "a directory of fair size");
    const int64_t layer_size = sections.count * kOctants, pages = count_rows(bricks, kPageBytes);
    require(count_rows(layer, 1) == 1 && count_rows(bounds, 6) == 1 && pages > 0,
            "one layer, one box of bounds and a page of bricks");
    const int32_t chosen = *layer.typed_data();
    require(0 <= chosen && chosen < count_rows(directory, layer_size), "a layer of the directory");

    Grid grid = {sections,
                 directory.typed_data() + chosen * layer_size,
                 bricks.typed_data(),
                 static_cast<int32_t>(pages - 1),
                 stops.typed_data(),
                 count_rows(stops, 1),
                 {}};
    std::memcpy(&grid.bounds, bounds.typed_data(), sizeof(Box));
    run(Workers(pool), {grid, read_islands(islands, sections.count),
                        {through_unloaded, seal_diagonals}, range_is_fraction, origins,
                        origin_cells, directions, ranges, *statuses, *distances, *blocks, *points,
                        *cells, *normals});
  });
}

}  // namespace

VOXJAX_EXPORT XLA_FFI_Error* voxjax_cast_rays(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_cast_rays, cast_rays, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>()
    .Arg<S32>().Arg<ffi::Buffer<ffi::U16>>()                        // blocks
    .Arg<S32>().Arg<ffi::Buffer<ffi::U8>>().Arg<S32>().Arg<S32>()   // the rest of the grid
    .Arg<S32>().Arg<ffi::Buffer<ffi::PRED>>()                       // what stops a ray
    .Arg<F32>().Arg<S32>().Arg<F32>().Arg<F32>()                    // rays
    .Ret<S32>().Ret<F32>().Ret<F32>().Ret<S32>().Ret<F32>().Ret<S32>()
    .Attr<bool>("through_unloaded").Attr<bool>("seal_diagonals").Attr<bool>("range_is_fraction"));
// clang-format on

}  // namespace voxjax
