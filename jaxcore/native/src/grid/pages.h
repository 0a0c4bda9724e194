// Builds the two pages of bricks for a section. jaxcore/grid/pages.py is its twin.
#pragma once

#include "grid/reach.h"
#include "light/rows.h"

namespace voxjax {

// Calls `visit(number in a whole page, first byte in this one)` for each brick of a page.
template <typename Visit>
void for_each_brick(Sides sides, Visit&& visit) {
  for (int x = 0, byte = 0; x < sides.x / 4; ++x) {
    for (int y = 0; y < sides.y / 4; ++y) {
      for (int z = 0; z < sides.z / 4; ++z, byte += kBrickBytes) visit(x * 64 + y * 8 + z, byte);
    }
  }
}

inline bool is_empty_brick(const uint8_t* brick) {
  uint64_t cells;
  std::memcpy(&cells, brick, sizeof cells);
  return cells == 0;
}

// Works a page's reaches out from its octets.
inline void renew_reaches(uint8_t* page, Sides sides) {
  Units empty;
  empty.fill(true);
  for_each_brick(sides, [&](int brick, int byte) { empty[brick] = is_empty_brick(page + byte); });
  if (sides.are_whole()) return write_reaches(empty.data(), page + 8, kBrickBytes);
  uint8_t reaches[kPageUnits * kOctants];
  write_reaches(empty.data(), reaches, kOctants);
  for_each_brick(sides, [&](int brick, int byte) {
    std::memcpy(page + byte + 8, reaches + brick * kOctants, kOctants);
  });
}

// Makes one cell a candidate or none. Returns whether the page's reaches are then out of date.
inline bool set_candidate(uint8_t* page, Sides sides, const Cell& cell, bool is_candidate) {
  uint8_t* const brick = page + brick_of(sides, cell);
  const bool was_empty = is_empty_brick(brick);
  uint8_t& octet = brick[join_bits(cell, 1)];
  octet = (octet & ~(1 << join_bits(cell, 0))) | is_candidate << join_bits(cell, 0);
  return was_empty != is_empty_brick(brick);
}

class PageBuilder {
 public:
  PageBuilder(Span<uint8_t> candidates, Sides sides) : candidates_(candidates), sides_(sides) {
    for (int id = 1; id < std::min<int64_t>(candidates.size, 255); ++id) {
      if (candidates.data[id] == kBothLayers) insert(in_both_, id);
    }
  }

  // `inside` is the part of the section within the world's bounds. A march ends at those by itself,
  // so the cells beyond need not shorten its leaps.
  std::array<PageKind, kLayers> build(const uint16_t* cells, const Box& inside, uint8_t* pages) {
    find_candidates(cells, inside);
    const PageKind lower = write_page(layers_[0], pages);
    if (std::memcmp(&layers_[0], &layers_[1], sizeof(Plane)) != 0) {
      return {lower, write_page(layers_[1], pages + page_bytes(sides_))};
    }
    std::memcpy(pages + page_bytes(sides_), pages, page_bytes(sides_));
    return {lower, kSameAsLower};
  }

 private:
  static Row bits_below(int32_t end) { return (uint64_t{1} << std::clamp(end, 0, kSide)) - 1; }

  // These planes are indexed by x and then y.
  void find_candidates(const uint16_t* cells, const Box& inside) {
    const auto along = [&](int axis) {
      const int32_t side = Cell{sides_.x, sides_.y, sides_.z}[axis];
      return bits_below(std::min(inside.high[axis], side)) & ~bits_below(inside.low[axis]);
    };
    const Row ys = along(1), zs = along(2);
    const IdSet in_both = in_both_;
    layers_ = {};
    uint16_t padded[kSide] = {};
    for_each_bit(along(0), [&](int x) {
      for_each_bit(ys, [&](int y) {
        const uint16_t* row = cells + sides_.index_of(Cell{x, y, 0});
        if (sides_.z < kSide) row = std::copy_n(row, sides_.z, padded) - sides_.z;
        Row lower = cells_surely_in(row, in_both), upper = lower;
        for (Row rest = zs & ~(lower | cells_equal(row, 0)); rest;) {  // a kind of block at a time
          const uint16_t id = row[std::countr_zero(rest)];
          const Row alike = cells_equal(row, id);
          lower |= layers_of(candidates_, id) & 1 ? alike : 0;
          upper |= layers_of(candidates_, id) & 2 ? alike : 0;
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

  PageKind write_page(const Plane& rows, uint8_t* page) const {
    Row any = 0, all = kFullRow;
    for (int x = 0; x < sides_.x; x += 2) {
      for (int y = 0; y < sides_.y; y += 2) {
        std::array<uint64_t, 2> octets{};  // along z
        for (int corner = 0; corner < 4; ++corner) {
          const Row row = rows[x + corner / 2][y + corner % 2];
          const auto [first, second] = pairs_of(row);
          octets[0] |= first << 2 * corner, octets[1] |= second << 2 * corner;
          any |= row, all &= row;
        }
        uint8_t* const first = page + brick_of(sides_, {x, y, 0}) + join_bits({x, y, 0}, 1);
        for (int brick = 0; brick < sides_.z / 4; ++brick) {
          const uint16_t two = octets[brick / 4] >> brick % 4 * 16;
          std::memcpy(first + brick * kBrickBytes, &two, sizeof two);
        }
      }
    }
    renew_reaches(page, sides_);
    return !any ? kClearPage : all == kFullRow && sides_.are_whole() ? kSolidPage : kMixedPage;
  }

  const Span<uint8_t> candidates_;
  const Sides sides_;
  IdSet in_both_{};
  std::array<Plane, kLayers> layers_;
};

}  // namespace voxjax
