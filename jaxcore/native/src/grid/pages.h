// Builds the two pages of bricks for a section. jaxcore/grid/pages.py is its twin.
#pragma once

#include "grid/reach.h"
#include "light/rows.h"

namespace voxjax {

// What a page turned out to be. `PageKind` in the twin has the same numbers.
enum PageKind : int32_t { kClearPage, kSolidPage, kMixedPage, kSameAsLower };

class PageBuilder {
 public:
  // Takes for each id a bit for each layer in which it is a candidate.
  explicit PageBuilder(Span<uint8_t> candidates) : candidates_(candidates) {
    for (int id = 1; id < std::min<int64_t>(candidates.size, 255); ++id) {
      if (candidates.data[id] == kBothLayers) insert(in_both_, id);
    }
  }

  int layers_of(uint16_t id) const {
    return id < candidates_.size ? candidates_.data[id] : kBothLayers;
  }

  // `inside` is the part of the section within the world's bounds. A march ends at those by itself,
  // so the cells beyond need not shorten its leaps.
  std::array<PageKind, kLayers> build(const uint16_t* cells, const Box& inside, uint8_t* pages) {
    find_candidates(cells, inside);
    const PageKind lower = write_page(layers_[0], pages);
    if (std::memcmp(&layers_[0], &layers_[1], sizeof(Plane)) != 0) {
      return {lower, write_page(layers_[1], pages + kPageBytes)};
    }
    std::memcpy(pages + kPageBytes, pages, kPageBytes);
    return {lower, kSameAsLower};
  }

 private:
  static constexpr int kBothLayers = 3;

  static Row bits_below(int32_t end) { return (uint64_t{1} << std::clamp(end, 0, kSide)) - 1; }

  // These planes are indexed by x and then y.
  void find_candidates(const uint16_t* cells, const Box& inside) {
    const auto along = [&](int axis) {
      return bits_below(inside.high[axis]) & ~bits_below(inside.low[axis]);
    };
    const Row ys = along(1), zs = along(2);
    const IdSet in_both = in_both_;
    layers_ = {};
    for_each_bit(along(0), [&](int x) {
      for_each_bit(ys, [&](int y) {
        const uint16_t* row = cells + cell_index(x, y, 0);
        Row lower = cells_surely_in(row, in_both), upper = lower;
        for (Row rest = zs & ~(lower | cells_equal(row, 0)); rest;) {  // a kind of block at a time
          const uint16_t id = row[std::countr_zero(rest)];
          const Row alike = cells_equal(row, id);
          lower |= layers_of(id) & 1 ? alike : 0;
          upper |= layers_of(id) & 2 ? alike : 0;
          rest &= ~alike;
        }
        layers_[0][x][y] = lower & zs, layers_[1][x][y] = upper & zs;
      });
    });
  }

  // Spreads a row's 16 pairs of bits over the lowest two bits of 16 bytes.
  static std::array<uint64_t, 2> pairs_of(Row row) {
    const auto spread = [](uint64_t bits) {
      bits = (bits | bits << 24) & 0x000000FF000000FF;
      bits = (bits | bits << 12) & 0x000F000F000F000F;
      return (bits | bits << 6) & 0x0303030303030303;
    };
    return {spread(row & 0xFFFF), spread(row >> 16)};
  }

  static PageKind write_page(const Plane& rows, uint8_t* page) {
    Row any = 0, all = kFullRow;
    for (int x = 0; x < kSide; x += 2) {
      for (int y = 0; y < kSide; y += 2) {
        std::array<uint64_t, 2> octets{};  // along z
        for (int corner = 0; corner < 4; ++corner) {
          const Row row = rows[x + corner / 2][y + corner % 2];
          const auto [first, second] = pairs_of(row);
          octets[0] |= first << 2 * corner, octets[1] |= second << 2 * corner;
          any |= row, all &= row;
        }
        uint8_t* const first =
            page + (x / 4 * 64 + y / 4 * 8) * kBrickBytes + (x & 2) * 2 + (y & 2);
        for (int brick = 0; brick < 8; ++brick) {
          const uint16_t two = octets[brick / 4] >> brick % 4 * 16;
          std::memcpy(first + brick * kBrickBytes, &two, sizeof two);
        }
      }
    }
    Units empty;
    for (int brick = 0; brick < kPageUnits; ++brick) {
      uint64_t cells;
      std::memcpy(&cells, page + brick * kBrickBytes, sizeof cells);
      empty[brick] = cells == 0;
    }
    write_reaches(empty.data(), page + 8, kBrickBytes);
    return !any ? kClearPage : all == kFullRow ? kSolidPage : kMixedPage;
  }

  const Span<uint8_t> candidates_;
  IdSet in_both_{};
  std::array<Plane, kLayers> layers_;
};

}  // namespace voxjax
