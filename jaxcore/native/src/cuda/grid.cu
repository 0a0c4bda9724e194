// The kernels that build and edit grids on a GPU. A page gets a block, with a thread for each
// brick.

#include "cuda/launch.h"
#include "grid/terms.h"

namespace voxjax::cuda {
namespace {

using Bits = unsigned long long;  // the type of CUDA's 64-bit atomics

// The thread's brick. A short section lacks some.
struct OwnBrick {
  int x = threadIdx.x >> 6, y = threadIdx.x >> 3 & 7, z = threadIdx.x & 7;

  __device__ Cell corner() const { return {4 * x, 4 * y, 4 * z}; }
  __device__ bool is_in(Sides sides) const {
    return 4 * x < sides.x && 4 * y < sides.y && 4 * z < sides.z;
  }

  // Returns its octets, which its reaches follow.
  __device__ Bits* in(uint8_t* page, Sides sides) const {
    return reinterpret_cast<Bits*>(page + brick_of(sides, corner()));
  }
};

// Which bricks of a page hold a candidate. It lives in shared memory.
class Occupancy {
 public:
  // All threads of the block call this.
  __device__ void gather(OwnBrick brick, bool is_occupied) {
    if (threadIdx.x < 8) storeys_[threadIdx.x] = 0;
    __syncthreads();
    if (is_occupied) atomicOr(&storeys_[brick.y], Bits{1} << (8 * brick.x + brick.z));
    __syncthreads();
  }

  __device__ Bits reaches_of(OwnBrick brick) const {
    Bits reaches = 0;
    for (int octant = 0; octant < kOctants; ++octant)
      reaches |= Bits(reach_of(brick, octant)) << 8 * octant;
    return reaches;
  }

 private:
  // All beyond the page counts as empty, since no leap goes there.
  __device__ int reach_of(OwnBrick brick, int octant) const {
    int best = 0, height = kLongestReach;
    for (int width = 1; width <= kLongestReach; ++width) {
      const Bits square = square_from(brick, width, octant);
      int clear = 0;
      for (int y = brick.y; clear < height; ++clear, y += octant & 2 ? -1 : 1) {
        if (0 <= y && y < 8 && storeys_[y] & square) break;
      }
      if ((height = clear) == 0) break;
      best = std::max(best, merit_of_box((height - 1) << 3 | (width - 1)));
    }
    return best ? (best & 0xFF) | kReachIsEmpty : 0;
  }

  __device__ static Bits square_from(OwnBrick brick, int width, int octant) {
    const int low_x = octant & 4 ? std::max(brick.x + 1 - width, 0) : brick.x;
    const int high_x = octant & 4 ? brick.x : std::min(brick.x + width - 1, 7);
    const int low_z = octant & 1 ? std::max(brick.z + 1 - width, 0) : brick.z;
    const int high_z = octant & 1 ? brick.z : std::min(brick.z + width - 1, 7);
    const Bits zs = (2 << high_z) - (1 << low_z);
    return (zs * 0x0101010101010101) & (~Bits{0} << 8 * low_x) & (~Bits{0} >> 8 * (7 - high_x));
  }

  Bits storeys_[8];  // by y, with a byte for each x and a bit for each z
};

// Returns a cell's place among the 64 bits of its brick's octets.
__device__ int bit_in_brick(const Cell& cell) {
  return 8 * join_bits(cell, 1) + join_bits(cell, 0);
}

__device__ std::array<Bits, kLayers> find_octets(const declared::BuildPages& given, int64_t section,
                                                 OwnBrick brick) {
  const Sections sections(given.sections);
  const Box inside = box_at(given.insides.data + 6 * section);
  const auto is_inside = [&](int axis, int along) {
    return inside.low[axis] <= along && along < inside.high[axis];
  };
  std::array<Bits, kLayers> octets{};
  VOXJAX_UNROLL
  for (int row = 0; row < 16; ++row) {
    const Cell first = {4 * brick.x + row / 4, 4 * brick.y + row % 4, 4 * brick.z};
    const uint16_t* const ids = sections.dense(section) + sections.sides.index_of(first);
    const Bits four = read_only(reinterpret_cast<const Bits*>(ids));
    if (four == 0 || !is_inside(0, first[0]) || !is_inside(1, first[1])) continue;
    for (int z = 0; z < 4; ++z) {
      const Bits layers =
          is_inside(2, first[2] + z) ? layers_of(given.candidates, uint16_t(four >> 16 * z)) : 0;
      const int bit = bit_in_brick({row / 4, row % 4, z});
      octets[0] |= (layers & 1) << bit, octets[1] |= (layers >> 1 & 1) << bit;
    }
  }
  return octets;
}

__global__ void __launch_bounds__(kPageUnits) build_both_pages(VOXJAX_BUFFERS buffers) {
  constexpr uint32_t kHasCandidate = 1, kHasGap = 2, kLayerShift = 2, kLayersDiffer = 16;
  __shared__ Occupancy occupancy[kLayers];
  const auto given = own<declared::BuildPages>(buffers);
  const Sides sides(given.sections.sides);
  const int64_t section = blockIdx.x;
  const OwnBrick brick;
  const auto octets =
      brick.is_in(sides) ? find_octets(given, section, brick) : std::array<Bits, kLayers>{};
  uint32_t found = octets[0] != octets[1] ? kLayersDiffer : 0;
  for (int layer = 0; layer < kLayers; ++layer) {
    const Bits own = layer ? octets[1] : octets[0];
    found |= ((own ? kHasCandidate : 0) | (~own ? kHasGap : 0)) << kLayerShift * layer;
    occupancy[layer].gather(brick, own != 0);
    if (!brick.is_in(sides)) continue;
    Bits* const words =
        brick.in(given.out.pages.data + (section * kLayers + layer) * page_bytes(sides), sides);
    words[0] = own, words[1] = occupancy[layer].reaches_of(brick);
  }
  found = union_in_block(found);
  if (const int layer = threadIdx.x; layer < kLayers) {
    const uint32_t own = found >> kLayerShift * layer;
    const PageKind kind = !(own & kHasCandidate) ? kClearPage
                          : own & kHasGap        ? kMixedPage
                                                 : kSolidPage;
    given.out.kinds.data[section * kLayers + layer] =
        layer && !(found & kLayersDiffer) ? kSameAsLower : kind;
  }
}

// Of two edits of one cell the later holds. So each cell claims a place in a hash table, which ends
// up with the number of its last edit, counted from 1.
__global__ void claim_cells(VOXJAX_BUFFERS buffers) {
  const BlockEdits edits(own<declared::SetBlocks>(buffers));
  const Span<int32_t> claims = own<declared::SetBlocksScratch>(buffers).claims;
  const int64_t cell = own_row() < edits.count ? edits.cell_of(own_row()) : -1;
  if (cell < 0) return;
  const int32_t claim = own_row() + 1;
  int64_t place = (uint64_t(cell) * 0x9E3779B97F4A7C15 >> 32) * claims.size >> 32;
  for (int32_t holder; (holder = atomicCAS(claims.data + place, 0, claim)) != 0;) {
    if (edits.cell_of(holder - 1) == cell) return void(atomicMax(claims.data + place, claim));
    if (++place == claims.size) place = 0;
  }
}

__global__ void write_cells(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::SetBlocks>(buffers);
  const auto [claims, outdated] = own<declared::SetBlocksScratch>(buffers);
  const int64_t edit = own_row() < claims.size ? claims.data[own_row()] - 1 : -1;
  if (edit < 0) return;
  const BlockEdits edits(given);
  const uint16_t id = given.out.cells.data[edits.cell_of(edit)] = given.ids.data[edit];
  const Bits bit = Bits{1} << bit_in_brick(edits.places[edit]);
  for (int layer = 0; layer < kLayers; ++layer) {
    const int64_t page = edits.page_of(edit, layer);
    auto* const octets =
        reinterpret_cast<Bits*>(edits.page(page) + brick_of(edits.sides, edits.places[edit]));
    const bool is_candidate = layers_of(given.candidates, id) >> layer & 1;
    const Bits before = is_candidate ? atomicOr(octets, bit) : atomicAnd(octets, ~bit);
    if (before == (is_candidate ? 0 : bit)) outdated.data[page] = true;
  }
}

__global__ void __launch_bounds__(kPageUnits) renew_reaches(VOXJAX_BUFFERS buffers) {
  __shared__ Occupancy occupancy;
  if (!own<declared::SetBlocksScratch>(buffers).outdated.data[blockIdx.x]) return;
  const BlockEdits edits(own<declared::SetBlocks>(buffers));
  const OwnBrick brick;
  Bits* const words =
      brick.is_in(edits.sides) ? brick.in(edits.page(blockIdx.x), edits.sides) : nullptr;
  occupancy.gather(brick, words && words[0] != 0);
  if (words) words[1] = occupancy.reaches_of(brick);
}

}  // namespace

void build_pages(const Stream& call) {
  launch(build_both_pages, call, {count_sections(declared::BuildPages::of(call)), kPageUnits});
}

void set_blocks(const Stream& call) {
  const BlockEdits edits(declared::SetBlocks::of(call));
  const auto [claims, outdated] = declared::SetBlocksScratch::of(call);
  require(edits.count < 1 << 30, "a fair number of edits");
  clear(call, claims), clear(call, outdated);
  launch(claim_cells, call, thread_for_each(edits.count));
  launch(write_cells, call, thread_for_each(claims.size));
  launch(renew_reaches, call, {outdated.size, kPageUnits});
}

}  // namespace voxjax::cuda
