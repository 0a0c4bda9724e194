// The kernels of light on a GPU. Each packs its sections in its own way, and all share one flood.

#include "cuda/flood.h"
#include "cuda/light_packing.h"

namespace voxjax::cuda {
namespace {

constexpr int kAbove = kOwnPlace + place_step(1);

// How the sections of a `SectionBatch` lie.
struct BatchLayout {
  declared::SectionBatch batch;

  __device__ int64_t floor_of(int64_t section) const {
    return int64_t{batch.keys.data[3 * section + 1]} * kSide;
  }

  __device__ int32_t neighbour(int64_t section, int place) const {
    const int32_t found = batch.neighbours.data[section * kNeighbourhood + place];
    return found >= 0 && found < batch.blocks.slots.size ? found : -1;
  }
};

// How those of a dense map lie.
struct DenseLayout {
  SectionMap map;

  __device__ bool is_sound() const {
    const auto [x, y, z] = map.sections;
    return x > 0 && y > 0 && z > 0 && 1.0 * x * y * z == map.last_entry + 1;
  }

  __device__ Cell key_of(int32_t section) const {
    const int32_t row = section / map.sections[2];
    return {row / map.sections[1], row % map.sections[1], section % map.sections[2]};
  }

  __device__ int32_t section_at(const Cell& key) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (key[axis] < 0 || key[axis] >= map.sections[axis]) return -1;
    }
    return (key[0] * map.sections[1] + key[1]) * map.sections[2] + key[2];
  }

  __device__ int32_t neighbour(int64_t section, int place) const {
    const auto [x, y, z] = key_of(section);
    return section_at({x + place / 9 - 1, y + place / 3 % 3 - 1, z + place % 3 - 1});
  }
};

template <typename Given>
VOXJAX_ANYWHERE Sections blocks_of(const Given& given) {
  if constexpr (std::is_same_v<Given, declared::UpdateLight>) {
    return Sections(given.blocks);
  } else {
    return Sections(given.batch.blocks);
  }
}

// The thread's column of a section.
struct OwnColumn {
  int x = threadIdx.x / kSide, z = threadIdx.x % kSide;

  __device__ uint16_t lowest_id(const Sections& blocks, int32_t section) const {
    const bool is_kept = section >= 0 && x < blocks.sides.x && z < blocks.sides.z;
    return is_kept ? blocks.at(section, blocks.sides.index_of(Cell{x, 0, z})) : kUnloaded;
  }

  __device__ int32_t& in(Span<int32_t> heights, int64_t column) const {
    return heights.data[column * kColumnCells + threadIdx.x];
  }
};

__global__ void __launch_bounds__(kColumnCells) descend_stack(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::ColumnHeights>(buffers);
  const Sections blocks = blocks_of(given);
  const LightTraits traits(given.table);
  const BatchLayout layout = {given.batch};
  const OwnColumn column;
  const int64_t depth = given.stacks.size / gridDim.x;
  int32_t height = kNoHeight;
  for (int32_t place = 0, above = -1; place < depth && height == kNoHeight; ++place) {
    const int32_t section = given.stacks.data[blockIdx.x * depth + place];
    if (section < 0 || section >= blocks.count) continue;
    if (above >= 0 && layout.floor_of(above) != layout.floor_of(section) + kSide) above = -1;
    const int y =
        shade_in(blocks, traits, section, column.x, column.z, column.lowest_id(blocks, above));
    if (y >= 0) height = int32_t(layout.floor_of(section) + y);
    above = section;
  }
  column.in(given.out.heights, blockIdx.x) = height;
}

// Notes where the block's section of a grid shades the sky, counted from its floor.
template <typename Given, typename Layout>
__device__ void find_shade(const Given& given, const Layout& layout, Span<int32_t> heights) {
  const Sections blocks = blocks_of(given);
  const OwnColumn column;
  const uint16_t above = column.lowest_id(blocks, layout.neighbour(blockIdx.x, kAbove));
  column.in(heights, blockIdx.x) =
      shade_in(blocks, LightTraits(given.table), blockIdx.x, column.x, column.z, above);
}

// Packs the block's section of a grid, in which any shade from further up covers all of a column.
template <typename Given, typename Layout>
__device__ void pack_in_grid(const Buffers& buffers, const Given& given, const Layout& layout,
                             Span<int32_t> heights, bool is_wanted) {
  const OwnColumn column;
  int32_t height = column.in(heights, blockIdx.x), section = blockIdx.x;
  for (uint32_t left = gridDim.x; left > 0 && height < kSide; --left) {
    if ((section = layout.neighbour(section, kAbove)) < 0) break;
    if (column.in(heights, section) >= 0) height = kSide;
  }
  Packer packer(buffers, blocks_of(given));
  packer.write(
      packer.lamps_and_sky(Sky{given.table.sky}, height, /*whole_columns_if_empty=*/false),
      [&](int place) { return layout.neighbour(blockIdx.x, place); }, is_wanted);
}

__global__ void __launch_bounds__(kColumnCells) shade_grid(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::RelightGrid>(buffers);
  find_shade(given, BatchLayout{given.batch}, own<declared::RelightGridScratch>(buffers).heights);
}

__global__ void __launch_bounds__(kSectionRows) pack_grid(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::RelightGrid>(buffers);
  pack_in_grid(buffers, given, BatchLayout{given.batch},
               own<declared::RelightGridScratch>(buffers).heights, /*is_wanted=*/true);
}

__device__ DenseLayout layout_of(const declared::UpdateLight& given) {
  return {SectionMap(given.map, blocks_of(given))};
}

// Marks the sections whose light an edit may change, and the columns whose blocks those depend on.
__global__ void mark_sections(VOXJAX_BUFFERS buffers) {
  constexpr int32_t kReach = kFullLevel - 1;
  const auto given = own<declared::UpdateLight>(buffers);
  const DenseLayout layout = layout_of(given);
  if (own_row() >= given.edits.cells.rows(3) || !layout.is_sound()) return;
  Cell cell, low, high;
  for (int axis = 0; axis < 3; ++axis)
    cell[axis] =
        wrapping_difference(given.edits.cells.data[3 * own_row() + axis], layout.map.corner[axis]);
  if (!layout.map.contains(cell)) return;
  for (int axis = 0; axis < 3; ++axis)
    low[axis] = (cell[axis] - kReach) >> 5, high[axis] = (cell[axis] + kReach) >> 5;
  if (Sky{given.table.sky} != Sky::kNone) low[1] = 0;  // its shade falls all the way down
  bool* const is_read = own<declared::UpdateLightScratch>(buffers).is_read.data;
  for (int32_t x = low[0] - 1; x <= high[0] + 1; ++x) {
    for (int32_t z = low[2] - 1; z <= high[2] + 1; ++z) {
      const bool is_near = low[0] <= x && x <= high[0] && low[2] <= z && z <= high[2];
      for (int32_t y = 0, section; (section = layout.section_at({x, y, z})) >= 0; ++y) {
        is_read[section] = true;
        if (is_near && low[1] <= y && y <= high[1]) given.out.changed.data[section] = true;
      }
    }
  }
}

__global__ void __launch_bounds__(kColumnCells) shade_marked(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::UpdateLight>(buffers);
  const auto scratch = own<declared::UpdateLightScratch>(buffers);
  if (scratch.is_read.data[blockIdx.x]) find_shade(given, layout_of(given), scratch.heights);
}

__global__ void __launch_bounds__(kSectionRows) pack_marked(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::UpdateLight>(buffers);
  const auto scratch = own<declared::UpdateLightScratch>(buffers);
  if (!scratch.is_read.data[blockIdx.x]) return;
  pack_in_grid(buffers, given, layout_of(given), scratch.heights,
               given.out.changed.data[blockIdx.x]);
}

// Hytale's first phase lights each section on its own.
template <typename Given, bool kIsLocal>
__global__ void __launch_bounds__(kSectionRows) pack_under_skyline(VOXJAX_BUFFERS buffers) {
  const auto given = own<Given>(buffers);
  const BatchLayout layout = {given.batch};
  const auto [heights, columns] = given.skyline;
  const int64_t column =
      std::clamp<int64_t>(columns.data[blockIdx.x], 0, heights.size / kColumnCells - 1);
  const int64_t height = OwnColumn().in(heights, column) - layout.floor_of(blockIdx.x);
  Packer packer(buffers, blocks_of(given));
  packer.write(
      packer.lamps_and_sky(Sky{given.table.sky}, height, /*whole_columns_if_empty=*/kIsLocal),
      [&](int place) { return kIsLocal ? -1 : layout.neighbour(blockIdx.x, place); });
}

// Returns a cell's local light, raised by the hops of Hytale's second phase.
__device__ uint16_t light_after_hops(const declared::GlobalLight& given, const LightTraits& traits,
                                     const Cell& cell) {
  const Sections blocks = blocks_of(given), local(given.local);
  Glow glow = glow_of(local.at(blockIdx.x, blocks.sides.index_of(cell)));
  const auto outwards = [&](int axis) { return (cell[axis] == kSide - 1) - (cell[axis] == 0); };
  const int on_rim = (outwards(0) & 1) | (outwards(1) & 1) << 1 | (outwards(2) & 1) << 2;
  for (int axes = on_rim; axes; axes = (axes - 1) & on_rim) {
    Cell beyond = cell;
    int place = kOwnPlace, face = 0, axes_crossed = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (!(axes >> axis & 1)) continue;
      beyond[axis] += outwards(axis), place += outwards(axis) * place_step(axis);
      face = 2 * axis + (outwards(axis) > 0), ++axes_crossed;
    }
    const int32_t neighbour = BatchLayout{given.batch}.neighbour(blockIdx.x, place);
    if (neighbour < 0) continue;
    const int index = blocks.sides.index_of(beyond);
    const uint16_t from = blocks.at(neighbour, index),
                   to = blocks.at(blockIdx.x, blocks.sides.index_of(cell));
    const int cost = cost_of_hop(traits.leave(from), traits.enter(to), axes_crossed,
                                 traits.seals(to, face, from));
    if (cost >= kImpassable) continue;
    glow = brighter_of(glow, dimmed(glow_of(local.at(neighbour, index)), cost));
  }
  return packed_light(glow);
}

__global__ void __launch_bounds__(kSectionRows) pack_after_hops(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::GlobalLight>(buffers);
  const LightTraits traits(given.table);
  const OwnRow row;
  RowWords seeds = RowWords::filled(0);
  for (int z = 0; z < kSide; ++z) seeds.add(z, light_after_hops(given, traits, {row.x, row.y, z}));
  seeds.transpose();
  Packer(buffers, blocks_of(given)).write(seeds, [](int) { return -1; });
}

template <typename Given>
__global__ void describe_states(VOXJAX_BUFFERS buffers) {
  const auto given = own<Given>(buffers);
  const Span<uint16_t> words = FloodPlanes(buffers, blocks_of(given).sides).words();
  if (own_row() < words.size)
    words.data[own_row()] = word_of(LightTraits(given.table), uint16_t(own_row()));
}

template <typename Given>
__global__ void __launch_bounds__(kSectionRows) find_seals(VOXJAX_BUFFERS buffers) {
  const auto given = own<Given>(buffers);
  SealFinder(buffers, blocks_of(given), LightTraits(given.table)).run();
}

template <typename Given>
void pack_and_flood(const Stream& call, void (*pack)(Buffers)) {
  const auto given = Given::of(call);
  const Sections blocks = blocks_of(given);
  const LightTraits traits(given.table);
  require(given.out.slots.size == blocks.count &&
              given.out.cells.size == blocks.count * blocks.sides.cells(),
          "room for the light of each section");
  const Blocks sections = {blocks.count, kSectionRows};
  launch(describe_states<Given>, call, thread_for_each(given.table.opacity.size));
  launch(pack, call, sections);
  if (traits.has_shapes()) launch(find_seals<Given>, call, sections);
  launch(flood_section, call, sections, blocks.sides, Costs(given.table));
}

template <typename Given, bool kIsLocal>
void light_under_skyline(const Stream& call) {
  const auto given = Given::of(call);
  check_batch(given.batch);
  require(given.skyline.heights.rows(kColumnCells) > 0 &&
              given.skyline.columns.size == given.batch.blocks.slots.size,
          "heights for each section");
  pack_and_flood<Given>(call, pack_under_skyline<Given, kIsLocal>);
}

}  // namespace

void column_heights(const Stream& call) {
  const auto given = declared::ColumnHeights::of(call);
  check_batch(given.batch), LightTraits{given.table};
  launch(descend_stack, call, {given.out.heights.rows(kColumnCells), kColumnCells});
}

void local_light(const Stream& call) { light_under_skyline<declared::LocalLight, true>(call); }

void seamless_light(const Stream& call) {
  light_under_skyline<declared::SeamlessLight, false>(call);
}

void global_light(const Stream& call) {
  const auto given = declared::GlobalLight::of(call);
  const Sections local(given.local);
  check_batch(given.batch);
  require(local.count == given.batch.blocks.slots.size && local.sides.are_whole(),
          "whole sections of light for each section");
  pack_and_flood<declared::GlobalLight>(call, pack_after_hops);
}

void relight_grid(const Stream& call) {
  const auto given = declared::RelightGrid::of(call);
  check_batch(given.batch, /*may_be_short=*/true), LightTraits{given.table};
  launch(shade_grid, call, {given.batch.blocks.slots.size, kColumnCells});
  pack_and_flood<declared::RelightGrid>(call, pack_grid);
}

// Floods anew the sections that the edits can reach. It serves whole grids, which have no roofs.
void update_light(const Stream& call) {
  const auto given = declared::UpdateLight::of(call);
  const auto scratch = declared::UpdateLightScratch::of(call);
  const int64_t sections = blocks_of(given).count;
  SectionMap::check(given.map, sections), LightTraits{given.table};
  require(given.slots.data == given.out.slots.data && given.cells.data == given.out.cells.data,
          "to work in place");
  require(given.map.depth == 0, "a dense map");
  clear(call, given.out.changed), clear(call, scratch.is_read),
      clear(call, scratch.flood.summaries);
  launch(mark_sections, call, thread_for_each(given.edits.cells.rows(3)));
  launch(shade_marked, call, {sections, kColumnCells});
  pack_and_flood<declared::UpdateLight>(call, pack_marked);
}

}  // namespace voxjax::cuda
