// Where a kernel keeps light while it works, and how that becomes its result.
#pragma once

#include "light/rows.h"
#include "light/table.h"
#include "memory.h"

namespace voxjax {

// A section's four channels as bit planes. They take just the room of its packed cells, so they
// live in the result buffer and are turned into cells where they lie.
using Channels = std::array<Levels, kChannels>;
static_assert(sizeof(Channels) == kSectionCells * sizeof(uint16_t));

using SlotPool = Arena<Channels>;

// The light of one section. Each channel is one level throughout until it is opened.
class SectionLight {
 public:
  void reserve(Channels* slot) { reserved_ = slot; }  // in place of one from the pool
  void set_uniform(uint16_t light) { uniform_ = light; }
  int uniform_level(int channel) const { return level_in(uniform_, channel); }
  bool is_open(int channel) const { return open_ >> channel & 1; }
  const Levels& levels(int channel) const { return (*slot_)[channel]; }

  int at(int channel, int x, int y, int z) const {
    return is_open(channel) ? levels(channel).at(x, y, z) : uniform_level(channel);
  }

  Levels& open(int channel, SlotPool& pool) {
    if (!slot_) slot_ = reserved_ ? reserved_ : pool.claim();
    if (!is_open(channel)) (*slot_)[channel].fill(uniform_level(channel));
    open_ |= 1 << channel;
    return (*slot_)[channel];
  }

  void read_cells(const uint16_t* cells, SlotPool& pool) {
    slot_ = pool.claim();
    open_ = (1 << kChannels) - 1;
    for (int x = 0; x < kSide; ++x) {
      for (int y = 0; y < kSide; ++y) {
        const RowDigits digits = split_digits(cells + cell_index(x, y, 0));
        for (int bit = 0; bit < 16; ++bit) (*slot_)[bit / 4].layers[y][bit % 4][x] = digits[bit];
      }
    }
  }

  // Turns the planes into cells and returns the section's entry in `Sections.slots`. With `grey`,
  // red stands for green and blue too.
  int32_t write_cells(const SlotPool& pool, bool grey, Channels& scratch) {
    if (!slot_) return ~int32_t{uniform_};
    std::array<const Levels*, kChannels> sources;
    for (int channel = 0; channel < kChannels; ++channel) {
      const int source = grey && channel != kSkyChannel ? 0 : channel;
      const bool is_dark = !is_open(source) && uniform_level(source) == 0;
      sources[channel] = is_dark ? &kDark : &scratch[source];
      if (is_dark || source != channel) continue;
      if (is_open(channel)) {
        scratch[channel] = levels(channel);
      } else {
        scratch[channel].fill(uniform_level(channel));
      }
    }
    uint16_t* const cells = reinterpret_cast<uint16_t*>(slot_);
    const bool sky_only = std::count(sources.begin(), sources.end() - 1, &kDark) == kSkyChannel;
    sky_only ? write_rows<4 * kSkyChannel>(sources, cells) : write_rows<0>(sources, cells);
    return pool.place_of(slot_);
  }

 private:
  static constexpr Levels kDark{};

  // Bits below `Lowest` are known to be clear.
  template <int Lowest>
  static void write_rows(const std::array<const Levels*, kChannels>& sources, uint16_t* cells) {
    const auto digit = [&](int y, int bit) -> const Layer& {
      return sources[bit / 4]->layers[y][bit % 4];
    };
    // Most rows are dark or in full daylight, and those need no transposing.
    Plane first_cells;
    std::array<Row, kSide> varied_rows;
    for (int y = 0; y < kSide; ++y) {
      Layer varied{}, first{};
      for (int bit = Lowest; bit < 16; ++bit) {
        varied |= (digit(y, bit) ^ digit(y, bit) << 1) >> 1;
        first |= (digit(y, bit) & Layer::filled(1)) << bit;
      }
      first_cells[y] = first;
      varied_rows[y] = varied.occupied_rows();
    }
    for (int x = 0; x < kSide; ++x) {
      for (int y = 0; y < kSide; ++y) {
        std::fill_n(cells + cell_index(x, y, 0), kSide, uint16_t(first_cells[y][x]));
      }
    }
    for (int y = 0; y < kSide; ++y) {
      for_each_bit(varied_rows[y], [&](int x) {
        RowDigits digits;
        for (int bit = Lowest; bit < 16; ++bit) digits[bit] = digit(y, bit)[x];
        join_digits<Lowest>(digits, cells + cell_index(x, y, 0));
      });
    }
  }

  Channels *slot_ = nullptr, *reserved_ = nullptr;
  uint16_t uniform_ = 0;
  uint8_t open_ = 0;
};

}  // namespace voxjax
