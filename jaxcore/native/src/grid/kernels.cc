// The kernels that build, edit and read grids.

#include <cstring>
#include <vector>

#include "blocks.h"
#include "buffer_rows.h"
#include "call.h"
#include "grid/cutting.h"
#include "grid/pages.h"

namespace voxjax {

// Cuts an array whose first cell is `low` into sections, and gives each its slot and its highest
// id. The dense ones take the first slots, in any order.
void cut_sections(const Call& call) {
  const auto given = declared::CutSections::of(call);
  const Span<uint16_t> ids = given.ids, cells = given.out.cells;
  const Span<int32_t> slots = given.out.slots, highest_ids = given.out.highest_ids;
  const Cell shape = given.shape;
  Cell start, counts;
  for (int axis = 0; axis < 3; ++axis) {
    start[axis] = given.low[axis] & (kSide - 1);
    require(0 < shape[axis] && shape[axis] <= 2 * kCoordinateLimit, "an array with cells in it");
    counts[axis] = (start[axis] + shape[axis] + kSide - 1) / kSide;
  }
  require(1.0 * shape[0] * shape[1] * shape[2] == ids.size, "an array of the given shape");
  require(slots.size == int64_t{counts[0]} * counts[1] * counts[2] &&
              highest_ids.size == slots.size && cells.rows(kSectionCells) >= slots.size,
          "room for each section");
  std::atomic<int32_t> used = 0;
  call.for_each_run(slots.size, std::min(counts[2], 16), [&](int64_t, int64_t first, int64_t end) {
    thread_local std::vector<uint16_t> section(kSectionCells);  // a uniform one touches no slot
    for (int64_t n = first; n < end; ++n) {
      const int64_t key[] = {n / counts[2] / counts[1], n / counts[2] % counts[1], n % counts[2]};
      const auto corner = [&](int axis) { return int32_t(key[axis] * kSide - start[axis]); };
      const SectionPart part(ids.data, shape, {corner(0), corner(1), corner(2)});
      const auto [lowest, highest] = part.copy(section.data());
      highest_ids.data[n] = highest;
      slots.data[n] = part.is_whole() && lowest == highest ? ~int32_t{lowest} : used++;
      if (slots.data[n] < 0) continue;
      std::copy(section.begin(), section.end(),
                cells.data + int64_t{slots.data[n]} * kSectionCells);
    }
  });
}

// Counts the cells of some dense sections that hold each id. Terrain has long runs, so a stretch of
// equal cells is counted at once.
void count_ids(const Call& call) {
  constexpr int kIds = 1 << 16, kStretch = 8;
  const auto given = declared::CountIds::of(call);
  const Span<int32_t> slots = given.sections.slots, counts = given.out.counts;
  const Span<uint16_t> cells = given.sections.cells;
  require(counts.size == kIds && slots.size * kSectionCells <= INT32_MAX, "counts that fit");
  std::fill_n(counts.data, kIds, 0);
  for (int64_t n = 0; n < slots.size; ++n) {
    require(slots.data[n] >= 0 && slots.data[n] < cells.rows(kSectionCells), "dense sections");
    const uint16_t* const section = cells.data + int64_t{slots.data[n]} * kSectionCells;
    int32_t run_id = 0, run_length = 0;
    for (const uint16_t* ids = section; ids < section + kSectionCells; ids += kStretch) {
      uint64_t halves[2];
      std::memcpy(halves, ids, sizeof halves);
      if (halves[0] != halves[1] || halves[0] != ids[0] * uint64_t{0x0001000100010001}) {
        for (int cell = 0; cell < kStretch; ++cell) ++counts.data[ids[cell]];
      } else if (ids[0] == run_id) {
        run_length += kStretch;
      } else {
        counts.data[run_id] += run_length;
        run_id = ids[0], run_length = kStretch;
      }
    }
    counts.data[run_id] += run_length;
  }
}

void build_pages(const Call& call) {
  const int64_t count = count_sections(declared::BuildPages::of(call));
  call.for_each_run(count, 8, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::BuildPages::of(call, world);
    const Sections sections(given.sections);
    const Span<int32_t> insides = given.insides, kinds = given.out.kinds;
    const Span<uint8_t> pages = given.out.pages;
    const int64_t both_pages = kLayers * page_bytes(sections.sides);
    PageBuilder builder(given.candidates, sections.sides);
    for (int64_t n = first; n < end; ++n) {
      const auto found = builder.build(sections.dense(n), box_at(insides.data + 6 * n),
                                       pages.data + n * both_pages);
      std::copy(found.begin(), found.end(), kinds.data + n * kLayers);
    }
  });
}

void find_reaches(const Call& call) {
  const int64_t count = declared::FindReaches::of(call).empty.rows(kPageUnits);
  call.for_each_run(count, 64, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::FindReaches::of(call, world);
    const Span<bool> empty = given.empty;
    const Span<uint8_t> reaches = given.out.reaches;
    require(reaches.size == kOctants * empty.size, "eight reaches for each unit");
    for (int64_t page = first; page < end; ++page) {
      write_reaches(reinterpret_cast<uint8_t*>(empty.data) + page * kPageUnits,
                    reaches.data + page * kPageUnits * kOctants, kOctants);
    }
  });
}

// Changes cells and their pages in place. An edit whose section is -1 is skipped.
void set_blocks(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::SetBlocks::of(call, world);
    const BlockEdits edits(given);
    const Sides sides = edits.sides;
    std::vector<uint8_t*> outdated;  // pages in which a brick has become empty, or ceased to be
    for (int64_t edit = 0; edit < edits.count; ++edit) {
      const int64_t cell = edits.cell_of(edit);
      if (cell < 0) continue;
      const uint16_t id = given.out.cells.data[cell] = given.ids.data[edit];
      for (int layer = 0; layer < kLayers; ++layer) {
        uint8_t* const page = edits.page(edits.page_of(edit, layer));
        const bool is_candidate = layers_of(given.candidates, id) >> layer & 1;
        if (set_candidate(page, sides, edits.places[edit], is_candidate)) outdated.push_back(page);
      }
    }
    std::sort(outdated.begin(), outdated.end());
    outdated.erase(std::unique(outdated.begin(), outdated.end()), outdated.end());
    workers.for_each(outdated.size(), [&](int64_t n, int) { renew_reaches(outdated[n], sides); });
  });
}

void read_light(const Call& call) {
  const int64_t rows = declared::ReadLight::of(call).out.light.size;
  call.for_each_run(rows, 1 << 13, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::ReadLight::of(call, world);
    require(given.cells.size == 3 * rows, "a result for each cell");
    const Sections light(given.grid.light);
    const SectionMap map(given.grid.map, light);
    for (; first < end; first += kLanes) {
      const int count = std::min<int64_t>(end - first, kLanes);
      float cells[3 * kLanes] = {};  // as bits, since that is what `load_triples` takes
      std::memcpy(cells, given.cells.data + 3 * first, 3 * count * sizeof(int32_t));
      const Int found =
          values_at(light, map, bits_of(load_triples(cells)), lane_numbers() < count, 0);
      const auto packed = std::bit_cast<std::array<int32_t, kLanes>>(found);
      std::copy_n(packed.begin(), count, given.out.light.data + first);
    }
  });
}

}  // namespace voxjax
