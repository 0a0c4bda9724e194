// Floods a section exactly, in one block and one pass.
//
// Light goes 14 cells at most. So the block floods a *window* of 64 x 64 x 64 cells with the
// section in its middle, and needs nothing from other blocks. A row of the window is one 64-bit
// word in each plane. A thread keeps the levels of four rows to itself: its own, and those that lie
// 32 cells off in x, in y, and in both. Level by level from the top, all rows put the cells that
// offer that level into shared memory, and then take what their neighbours offer.
#pragma once

#include "cuda/light_planes.h"

namespace voxjax::cuda {

using WideRow = uint64_t;

constexpr int kHalo = kSide / 2, kWindowSide = 2 * kSide, kThreadRows = 4;

// The costs of each opacity.
struct Costs {
  std::array<int32_t, kOpacities> leave, enter;
  uint32_t leaving = 0;  // a bit for each cost in `leave`

  explicit Costs(const declared::LightTable& table) : leave(table.leave), enter(table.enter) {
    for (int32_t& cost : leave) leaving |= 1 << (cost = std::min(cost, kImpassable));
  }
};

// The levels of a row's cells, as four planes of digits from the lowest up.
struct Levels {
  std::array<WideRow, 4> digits;
  uint32_t held;  // a bit for each level that a cell may have, so that idle rows cost little

  __device__ static Levels of(const std::array<WideRow, 4>& digits) {
    Levels levels = {digits, 0};
    if (!(digits[0] | digits[1] | digits[2] | digits[3])) return levels;
    for (int level = 2; level <= kFullLevel; ++level)
      levels.held |= uint32_t(levels.exactly(level) != 0) << level;
    return levels;
  }

  __device__ static WideRow all_if(int level, int digit) { return -WideRow(level >> digit & 1); }

  __device__ WideRow exactly(int level) const {
    WideRow differing = 0;
    for (int digit = 0; digit < 4; ++digit) differing |= digits[digit] ^ all_if(level, digit);
    return ~differing;
  }

  __device__ WideRow below(int level) const {
    WideRow less = 0;
    for (int digit = 0; digit < 4; ++digit) {
      const WideRow wanted = all_if(level, digit);
      less = (~digits[digit] & wanted) | (less & (~digits[digit] | wanted));
    }
    return less;
  }

  __device__ void raise(WideRow cells, int level) {
    if (!(cells &= below(level))) return;
    held |= 1 << level;
    for (int digit = 0; digit < 4; ++digit)
      digits[digit] ^= (digits[digit] ^ all_if(level, digit)) & cells;
  }
};

// A block's shared memory.
struct Window {
  WideRow offers[kWindowSide * kWindowSide];  // by x and then y
  const uint4* quads[kNeighbourhood];         // the first of each section around, or null
  uint32_t summaries[kNeighbourhood];
};

// One of a thread's rows of the window.
class WindowRow {
 public:
  __device__ WindowRow(Window& window, Sides sides, int which)
      : window_(window), rows_(sides.x * sides.y) {
    const OwnRow own;
    const int off_x = which & 2 ? (own.x < kHalo ? 1 : -1) : 0,
              off_y = which & 1 ? (own.y < kHalo ? 1 : -1) : 0;
    const auto gap = [](int along, int off) {
      return off > 0 ? along + 1 : off < 0 ? kSide - along : 0;
    };
    number_ = own.number(sides);
    place_ = kOwnPlace + off_x * place_step(0) + off_y * place_step(1);
    index_ = ((kHalo + own.x) * kWindowSide + kHalo + own.y) ^
             (which / 2 * kWindowSide + which % 2) * kSide;
    distance_ = own.is_in(sides) ? gap(own.x, off_x) + gap(own.y, off_y) : kFullLevel;
  }

  __device__ Levels seeds(int channel) const {
    return distance_ < kFullLevel ? Levels::of(read(channel, kHasSeeds << channel)) : Levels{};
  }

  // Publishes the cells that offer a level to their neighbours, and returns whether there are any.
  __device__ bool offer(const Levels& levels, int level, const Costs& costs) const {
    WideRow offers = 0;
    if (levels.held >> level & costs.leaving && distance_ <= level) {
      const Planes medium = read(kMedium);
      for (int opacity = 0; opacity < kOpacities; ++opacity) {
        const int needed = level + costs.leave[opacity];
        if (needed <= kFullLevel) offers |= levels.exactly(needed) & cells_of(medium, opacity);
      }
    }
    window_.offers[index_] = offers;
    return offers != 0;
  }

  __device__ void take_offers(Levels& levels, int level, const Costs& costs, bool has_seals) const {
    if (distance_ >= level) return;  // its light would not reach the section
    WideRow arriving = 0;
    VOXJAX_UNROLL
    for (int face = 0; face < kFaces; ++face) arriving |= offered_through(face);
    if (!arriving || !(arriving & levels.below(level))) return;
    if (has_seals) arriving = offered_past_seals();
    const Planes medium = read(kMedium);
    for (int opacity = 0; opacity < kOpacities; ++opacity) {
      const int left = level - costs.enter[opacity];
      if (left > 0) levels.raise(arriving & cells_of(medium, opacity), left);
    }
  }

 private:
  using Planes = std::array<WideRow, 4>;

  // Joins the rows of three sections along z. Those whose summary lacks `needed` give zeros.
  __device__ Planes read(int kind, uint32_t needed = 0) const {
    const auto part = [&](int place) {
      const uint4* const first = window_.quads[place];
      const bool exists = first && (window_.summaries[place] & needed) == needed;
      return exists ? read_only(first + kind * rows_ + number_) : uint4{};
    };
    const auto joined = [](Row low, Row middle, Row high) {
      return low >> kHalo | WideRow{middle} << kHalo | WideRow{high} << (kHalo + kSide);
    };
    const uint4 low = part(place_ - 1), middle = part(place_), high = part(place_ + 1);
    return {joined(low.x, middle.x, high.x), joined(low.y, middle.y, high.y),
            joined(low.z, middle.z, high.z), joined(low.w, middle.w, high.w)};
  }

  __device__ static WideRow cells_of(const Planes& medium, int opacity) {
    return (opacity & 1 ? medium[0] : ~medium[0]) & (opacity & 2 ? medium[1] : ~medium[1]) &
           medium[2];
  }

  __device__ WideRow offered_through(int face) const {
    const int step = face % 2 ? 1 : -1;
    if (face < 4) return window_.offers[index_ + step * (face < 2 ? kWindowSide : 1)];
    return step > 0 ? window_.offers[index_] >> 1 : window_.offers[index_] << 1;
  }

  __device__ WideRow offered_past_seals() const {
    WideRow arriving = 0;
    const Planes along_xy = read(kSealsAlongXY, kHasSeals);
    for (int face = 0; face < 4; ++face) arriving |= offered_through(face) & ~along_xy[face];
    const Planes along_z = read(kSealsAlongZ, kHasSeals);
    return arriving | (offered_through(4) & ~along_z[0]) | (offered_through(5) & ~along_z[1]);
  }

  Window& window_;
  int rows_, number_;  // of a section
  int place_;          // of its middle section among the 27
  int index_;          // in the window
  int distance_;       // in steps, to the block's section
};

// Returns the levels of one channel in the thread's own row. All threads of the block call this.
__device__ inline Levels flood_channel(Window& window, Sides sides, const Costs& costs, int channel,
                                       bool has_seals) {
  Levels levels[kThreadRows];
  VOXJAX_KEEP_LOOP
  for (int n = 0; n < kThreadRows; ++n) levels[n] = WindowRow(window, sides, n).seeds(channel);
  for (int level = kFullLevel - 1; level > 0; --level) {
    bool offers = false;
    VOXJAX_KEEP_LOOP
    for (int n = 0; n < kThreadRows; ++n)
      offers |= WindowRow(window, sides, n).offer(levels[n], level, costs);
    if (!__syncthreads_or(offers)) continue;
    VOXJAX_KEEP_LOOP
    for (int n = 0; n < kThreadRows; ++n)
      WindowRow(window, sides, n).take_offers(levels[n], level, costs, has_seals);
    __syncthreads();
  }
  return levels[0];
}

// Lists the sections around the block's own, and returns the union of their summaries.
__device__ inline uint32_t survey(Window& window, const FloodPlanes& planes) {
  if (const int place = threadIdx.x; place < kNeighbourhood) {
    const int32_t section = planes.around(blockIdx.x, place);
    window.quads[place] = section < 0 ? nullptr : planes.quad(section, 0, 0);
    window.summaries[place] =
        section < 0 ? 0 : planes.summary(section) | planes.summary_of_seals(section);
  }
  __syncthreads();
  uint32_t near = 0;
  for (const uint32_t summary : window.summaries) near |= summary;
  return near;
}

// Writes the block's section into the first two results, which are a `Light`.
__device__ inline void write_light(const Buffers& buffers, Sides sides, RowWords light) {
  Arguments results = OwnWorld(buffers).out(buffers.operands, 0);
  const declared::Light out = declared::Light::read(results);
  const OwnRow own;
  const Row kept = own.is_in(sides) ? ~Row{0} >> (kSide - sides.z) : 0;
  uint32_t found = 0;  // the planes that have a 1, and above them those that have a 0
  for (int bit = 0; bit < 16; ++bit) {
    found |= uint32_t((light.plane(bit) & kept) != 0) << bit |
             uint32_t((~light.plane(bit) & kept) != 0) << (16 + bit);
  }
  found = union_in_block(found);
  const bool is_uniform = (found & found >> 16) == 0;
  if (threadIdx.x == 0)
    out.slots.data[blockIdx.x] = is_uniform ? ~int32_t(found & 0xFFFF) : blockIdx.x;
  if (is_uniform || !kept) return;
  light.transpose();
  light.write(out.cells.data + int64_t{blockIdx.x} * sides.cells() + own.number(sides) * sides.z,
              sides.z);
}

static __global__ void __launch_bounds__(kSectionRows)
    flood_section(VOXJAX_BUFFERS buffers, Sides sides, const __grid_constant__ Costs costs) {
  __shared__ Window window;
  const FloodPlanes planes(buffers, sides);
  const uint32_t own = planes.summary(blockIdx.x);
  if (!(own & kIsWanted)) return;
  const uint32_t near = survey(window, planes);
  RowWords light = RowWords::filled(0);
  for (int channel = 0; channel < kChannels; ++channel) {
    if (!(near & kHasSeeds << channel)) continue;
    const bool is_full = !(own & kNotFull << channel);
    const bool is_as_red = channel > 0 && !(near & kDiffersFromRed << channel);
    const Levels levels = is_full || is_as_red
                              ? Levels{}
                              : flood_channel(window, sides, costs, channel, near & kHasSeals);
    for (int digit = 0; digit < 4; ++digit) {
      light.plane(4 * channel + digit) = is_full     ? ~Row{0}
                                         : is_as_red ? light.plane(digit)
                                                     : Row(levels.digits[digit] >> kHalo);
    }
  }
  write_light(buffers, sides, light);
}

}  // namespace voxjax::cuda
