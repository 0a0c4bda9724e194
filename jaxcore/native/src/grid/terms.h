// What the builders of pages share, on the CPU and on a GPU. jaxcore/grid/pages.py has the
// vocabulary.
#pragma once

#include "buffer_rows.h"
#include "rays/step.h"

namespace voxjax {

constexpr int kBothLayers = 3, kPageUnits = 512, kLongestReach = 8;

// What a page turned out to be. `PageKind` in the twin has the same numbers.
enum PageKind : int32_t { kClearPage, kSolidPage, kMixedPage, kSameAsLower };

// Takes for each id a bit for each layer in which it is a candidate.
VOXJAX_ANYWHERE inline int layers_of(Span<uint8_t> candidates, uint16_t id) {
  return id < candidates.size ? read_only(candidates.data + id) : kBothLayers;
}

// Orders the boxes that a reach can name by their mean chords, which are proportional to volume
// over surface. The box's code is the lowest byte.
constexpr int merit_of_box(int code) {
  const int across = 1 + (code & 7), upright = 1 + (code >> 3);
  return 64 * across * upright / (2 * upright + across) << 8 | code;
}

// The edits of one world, and where they go. Making this checks sizes and reads no buffer.
struct BlockEdits {
  VOXJAX_ANYWHERE explicit BlockEdits(const declared::SetBlocks& given)
      : sides(given.sides),
        count(given.ids.size),
        section_count(given.out.cells.rows(sides.cells())),
        sections(given.sections, count),
        places(given.places, count),
        pages(given.out.bricks.data) {
    require(given.cells.data == given.out.cells.data && given.bricks.data == pages,
            "to work in place");
    require(given.out.bricks.size == section_count * kLayers * page_bytes(sides),
            "two pages for each section");
  }

  // Returns an edit's place among all cells, or -1 if it is skipped.
  VOXJAX_ANYWHERE int64_t cell_of(int64_t edit) const {
    const int64_t section = sections[edit];
    const auto [x, y, z] = places[edit];
    const bool is_kept = (x & 31) < sides.x && (y & 31) < sides.y && (z & 31) < sides.z;
    if (section < 0 || section >= section_count || !is_kept) return -1;
    return section * sides.cells() + sides.index_of(places[edit]);
  }

  VOXJAX_ANYWHERE int64_t page_of(int64_t edit, int layer) const {
    return int64_t{sections[edit]} * kLayers + layer;
  }
  VOXJAX_ANYWHERE uint8_t* page(int64_t number) const { return pages + number * page_bytes(sides); }

  Sides sides;
  int64_t count, section_count;
  Rows<int32_t> sections;
  CellRows places;
  uint8_t* pages;
};

// Checks the sizes for `build_pages`, and returns the number of sections.
inline int64_t count_sections(const declared::BuildPages& given) {
  const Sections sections(given.sections);
  require(given.out.kinds.size == kLayers * sections.count &&
              given.insides.size == 6 * sections.count &&
              given.out.pages.size == kLayers * page_bytes(sections.sides) * sections.count,
          "a slot, a box and two pages for each section");
  return sections.count;
}

VOXJAX_ANYWHERE inline Box box_at(const int32_t* corners) {
  return {{corners[0], corners[1], corners[2]}, {corners[3], corners[4], corners[5]}};
}

}  // namespace voxjax
