// Readies a section for the flood: its blocks and seeds as bit planes, and its sealed faces.
#pragma once

#include "blocks.h"
#include "cuda/light_planes.h"

namespace voxjax::cuda {

constexpr int kMediumShift = 12, kLoadedBit = 14, kShapedBit = 15;

__device__ inline uint16_t word_of(const LightTraits& traits, uint16_t id) {
  if (traits.opacity(id) == LightTraits::kAbsent) return traits.is_shaped(id) << kShapedBit;
  return packed_light(traits.emission(id)) | traits.opacity(id) << kMediumShift | 1 << kLoadedBit |
         traits.is_shaped(id) << kShapedBit;
}

// Returns the y of the highest cell of a section's column that shades the sky, or -1. `above` is
// the id over that column.
__device__ inline int shade_in(const Sections& blocks, const LightTraits& traits, int64_t section,
                               int x, int z, uint16_t above) {
  const Sides sides = blocks.sides;
  if (x >= sides.x || z >= sides.z) return -1;
  const int lowest = blocks.is_uniform(section) ? sides.y - 2 : 0;  // the rest are like these two
  for (int y = sides.y - 1; y >= lowest; --y) {
    const uint16_t id = blocks.at(section, sides.index_of(Cell{x, y, z}));
    if (traits.shades_sky(id, above)) return y;
    above = id;
  }
  return -1;
}

// Packs the block's section. All its threads make one of these.
class Packer {
 public:
  __device__ Packer(const Buffers& buffers, const Sections& blocks)
      : planes_(buffers, blocks.sides), sides_(blocks.sides) {
    const RowWords ids = own_.is_in(sides_)
                             ? RowWords::read(blocks, blockIdx.x, own_.number(sides_), kUnloaded)
                             : RowWords::filled(kUnloaded);
    const Span<uint16_t> words = planes_.words();
    VOXJAX_UNROLL
    for (int z = 0; z < kSide; ++z) {
      const uint16_t id = ids.cell(z);
      const uint16_t word = id < words.size && id != kUnloaded ? read_only(words.data + id) : 0;
      has_block_ |= id != 0 && word >> kLoadedBit & 1;
      words_.add(z, word);
    }
    words_.transpose();
  }

  // Returns the planes of the lamps and of the open sky. `height` is that of the thread's column,
  // counted from the section's floor. Hytale's first phase has a rule of its own for an empty
  // section.
  __device__ RowWords lamps_and_sky(Sky sky, int64_t height, bool whole_columns_if_empty) {
    __shared__ int8_t heights[kColumnCells];
    heights[threadIdx.x] = std::clamp<int64_t>(height, -1, +kSide);
    const bool is_empty = !__syncthreads_or(has_block_);
    const int highest_shade =
        is_empty && whole_columns_if_empty ? -1 : own_.y - (sky == Sky::kAboveTopBlock);
    Row sunlit = 0;
    for (int z = 0; z < kSide; ++z)
      sunlit |= Row{heights[own_.x * kSide + z] <= highest_shade} << z;
    RowWords seeds = words_;
    for (int bit = kMediumShift; bit < 16; ++bit)
      seeds.plane(bit) = sky == Sky::kNone ? 0 : sunlit & words_.plane(kLoadedBit);
    return seeds;
  }

  // `neighbour(place)` gives each of the sections around that light comes from, or -1.
  template <typename Neighbour>
  __device__ void write(RowWords seeds, Neighbour&& neighbour, bool is_wanted = true) {
    const int64_t section = blockIdx.x;
    const uint32_t summary = union_in_block(own_.is_in(sides_) ? summary_of(seeds) : 0);
    if (const int place = threadIdx.x; place < kNeighbourhood) {
      planes_.around(section, place) = place == kOwnPlace ? section : neighbour(place);
    }
    if (threadIdx.x == 0) {
      planes_.summary(section) = summary | (is_wanted ? +kIsWanted : 0);
      planes_.summary_of_seals(section) = 0;
    }
    if (!own_.is_in(sides_)) return;
    *planes_.quad(section, kMedium, own_.number(sides_)) = quad_of(words_, kMediumShift);
    VOXJAX_UNROLL
    for (int channel = 0; channel < kChannels; ++channel) {
      if (summary & kHasSeeds << channel)
        *planes_.quad(section, channel, own_.number(sides_)) = quad_of(seeds, 4 * channel);
    }
  }

 private:
  __device__ static uint4 quad_of(RowWords& row, int first) {
    return {row.plane(first), row.plane(first + 1), row.plane(first + 2), row.plane(first + 3)};
  }

  __device__ uint32_t summary_of(RowWords& seeds) {
    const Row kept = ~Row{0} >> (kSide - sides_.z);
    uint32_t summary = words_.plane(kShapedBit) ? +kHasShapes : 0;
    VOXJAX_UNROLL
    for (int bit = 0; bit < 16; ++bit) {
      if (seeds.plane(bit)) summary |= kHasSeeds << bit / 4;
      if (~seeds.plane(bit) & kept) summary |= kNotFull << bit / 4;
      if (seeds.plane(bit) != seeds.plane(bit % 4)) summary |= kDiffersFromRed << bit / 4;
    }
    return summary;
  }

  const FloodPlanes planes_;
  const Sides sides_;
  const OwnRow own_;
  RowWords words_ = RowWords::filled(0);
  bool has_block_ = false;
};

// Finds the sealed faces of the block's section, once all sections are packed. Only a face with a
// shape on one side is looked up.
class SealFinder {
 public:
  __device__ SealFinder(const Buffers& buffers, const Sections& blocks, const LightTraits& traits)
      : planes_(buffers, blocks.sides), blocks_(blocks), traits_(traits) {}

  __device__ void run() const {
    if (!are_shapes_near()) return;
    const Sides sides = blocks_.sides;
    const bool is_kept = own_.is_in(sides);
    std::array<Row, kFaces> sealed{};
    Row any = 0;
    VOXJAX_UNROLL
    for (int face = 0; face < kFaces; ++face)
      any |= sealed[face] = is_kept ? sealed_towards(face) : 0;
    if (!__syncthreads_or(any != 0)) return;
    if (threadIdx.x == 0) planes_.summary_of_seals(blockIdx.x) = kHasSeals;
    if (!is_kept) return;
    *planes_.quad(blockIdx.x, kSealsAlongXY, own_.number(sides)) = {sealed[0], sealed[1], sealed[2],
                                                                    sealed[3]};
    *planes_.quad(blockIdx.x, kSealsAlongZ, own_.number(sides)) = {sealed[4], sealed[5], 0, 0};
  }

 private:
  __device__ int32_t beyond(int face) const {
    return planes_.around(blockIdx.x, kOwnPlace + (face % 2 ? 1 : -1) * place_step(face / 2));
  }

  __device__ bool are_shapes_near() const {
    const uint32_t own = planes_.summary(blockIdx.x);
    if (own == 0) return false;  // it was not packed
    bool has_shapes = own & kHasShapes;
    for (int face = 0; face < kFaces; ++face)
      has_shapes |= beyond(face) >= 0 && planes_.summary(beyond(face)) & kHasShapes;
    return has_shapes;
  }

  __device__ Row shaped_in(int32_t section, int x, int y) const {
    const Sides sides = blocks_.sides;
    if (section < 0 || x >= sides.x || y >= sides.y || !(planes_.summary(section) & kHasShapes))
      return 0;
    return planes_.quad(section, kMedium, x * sides.y + y)->w;
  }

  __device__ uint16_t id_in(int32_t section, const Cell& cell) const {
    const Sides sides = blocks_.sides;
    const bool is_kept =
        section >= 0 && cell[0] < sides.x && cell[1] < sides.y && cell[2] < sides.z;
    return is_kept ? blocks_.at(section, sides.index_of(cell)) : kUnloaded;
  }

  __device__ Row sealed_towards(int face) const {
    const int32_t section = blockIdx.x, axis = face / 2, step = face % 2 ? 1 : -1;
    const int x = own_.x + step * (axis == 0), y = own_.y + step * (axis == 1);
    const int32_t holder = (x | y) & ~31 ? beyond(face) : section;  // of the row that is beside
    const Row own = shaped_in(section, own_.x, own_.y);
    Row beside = shaped_in(axis == 2 ? beyond(face) : holder, x & 31, y & 31);
    if (axis == 2) beside = step > 0 ? own >> 1 | beside << 31 : own << 1 | beside >> 31;
    Row sealed = 0;
    for_each_bit(own | beside, [&](int z) {
      const int next = z + step * (axis == 2);
      const uint16_t other = id_in(next & ~31 ? beyond(face) : holder, {x & 31, y & 31, next & 31});
      sealed |= Row{traits_.seals(id_in(section, {own_.x, own_.y, z}), face, other)} << z;
    });
    return sealed;
  }

  const FloodPlanes planes_;
  const Sections blocks_;
  const LightTraits& traits_;
  const OwnRow own_;
};

}  // namespace voxjax::cuda
