// Reads a chunk's blocks in two steps, between which the caller gives each state its id.
// `formats/hytale/cells.py` has the twin.
//
// A cell's *code* is its block's palette id, and above that the number of its *extras*: the
// combination of fluid, rotation and filler that it has.

#include <algorithm>
#include <bitset>
#include <charconv>
#include <vector>

#include "hytale/layout.h"

namespace voxjax::hytale {
namespace {

constexpr int kIds = 256, kMostExtras = 256, kMostStates = 1 << 15, kTextSize = 1 << 20;

// Neither byte occurs in UTF-8.
constexpr char kFieldEnd = '\xFE', kStateEnd = '\xFF';

// The caller's memory. `_Scratch` in `formats/hytale/codec.py` mirrors it.
struct Scratch {
  uint16_t cells[kSections][kCells];  // codes as stored, then ids in our order
  uint16_t codes[kMostStates];        // of each state, section by section
  int32_t state_counts[kSections];
  int32_t uniform_ids[kSections];   // or -1
  int32_t spans[1 + kSections][2];  // of the heightmap, and of each section's light
  char text[kTextSize];             // version, name, fluid, rotation and filler of each state
};

// A palette's cells, a row along x at a time.
class Layer {
 public:
  explicit Layer(const Palette& palette)
      : palette_(palette),
        row_size_(kSide * palette.bits / 8),
        is_uniform_(palette.bits == 0 || holds_one_id(palette.cells.start, kColumns * row_size_)) {
    for (Bytes entries = palette.entries; entries.size() > 0;) {
      const uint8_t* const entry = entries.start;
      entry_of_[*entry] = entry;
      has_entry_[*entry] = true;
      palette.take_key(entries);
    }
    if (palette.bits != 0) unpack(0);
  }

  bool is_uniform() const { return is_uniform_; }
  const uint8_t* ids() const { return ids_; }

  // Moves on to a row, and returns whether it differs from the one before.
  bool advance(int row) {
    if (is_uniform_ || repeats(row_at(row - 1), 2 * row_size_, row_size_)) return false;
    unpack(row);
    return true;
  }

  std::string_view name(int id) const {
    const std::string_view name = palette_.bits == 0 ? "Empty" : key(id).text();
    expect(name.find(kFieldEnd) == name.npos && name.find(kStateEnd) == name.npos);
    return name;
  }

  int number(int id) const {
    if (palette_.bits == 0) return 0;
    return palette_.key_size == 1 ? key(id).byte() : key(id).big_endian_16();
  }

 private:
  const uint8_t* row_at(int row) const { return palette_.cells.start + row * row_size_; }

  bool holds_one_id(const uint8_t* cells, int size) const {
    return (palette_.bits == 8 || *cells >> 4 == (*cells & 15)) && repeats(cells, size, 1);
  }

  Bytes key(int id) const {
    expect(has_entry_[id]);
    Bytes entries{entry_of_[id], palette_.entries.end};
    return palette_.take_key(entries);
  }

  void unpack(int row) {
    if (palette_.bits == 8) return store(ids_, load<std::array<uint8_t, kSide>>(row_at(row)));
    const auto pairs = load<std::array<uint8_t, kSide / 2>>(row_at(row));
    for (int pair = 0; pair < kSide / 2; ++pair) {
      ids_[2 * pair] = pairs[pair] >> 4;
      ids_[2 * pair + 1] = pairs[pair] & 15;
    }
  }

  const Palette& palette_;
  const int row_size_;
  const bool is_uniform_;
  std::bitset<kIds> has_entry_;
  const uint8_t* entry_of_[kIds];
  uint8_t ids_[kSide] = {};
};

class TextWriter {
 public:
  explicit TextWriter(char* text) : start_(text), place_(text) {}

  int64_t size() const { return place_ - start_; }

  void put(std::string_view text, char end = kFieldEnd) {
    expect(size() + int64_t(text.size()) < kTextSize);
    place_ = std::copy(text.begin(), text.end(), place_);
    *place_++ = end;
  }

  void put(int number, char end = kFieldEnd) {
    char digits[12];
    put({digits, size_t(std::to_chars(digits, std::end(digits), number).ptr - digits)}, end);
  }

 private:
  char* const start_;
  char* place_;
};

class SectionReader {
 public:
  explicit SectionReader(const Section& section)
      : version_(section.migration_version),
        blocks_(section.blocks),
        fluids_(section.fluids),
        rotation_(section.rotation),
        filler_(section.filler) {}

  // Of a section with one state, only the first row is written.
  void write_codes(uint16_t* codes) {
    const bool is_uniform = blocks_.is_uniform() && fluids_.is_uniform() &&
                            rotation_.is_uniform() && filler_.is_uniform();
    number_extras();
    write_row(codes);
    for (int row = 1; row < (is_uniform ? 0 : kColumns); ++row) {
      codes += kSide;
      const int new_extras = fluids_.advance(row) + rotation_.advance(row) + filler_.advance(row);
      if (new_extras) number_extras();
      if (blocks_.advance(row) || new_extras) {
        write_row(codes);
      } else {
        std::memcpy(codes, codes - kSide, kSide * sizeof *codes);
      }
    }
  }

  // Lists the states that occur, in the order of their four palette ids. Returns their number.
  int list_states(TextWriter& text, uint16_t* codes, int room) const {
    std::vector<std::pair<uint32_t, uint16_t>> states;
    const std::string_view flags(occurs_.data(), occurs_.size());
    for (size_t code = flags.find(1); code != flags.npos; code = flags.find(1, code + 1)) {
      states.emplace_back(code % kIds << 24 | extras_[code / kIds], code);
    }
    expect(int(states.size()) <= room);
    std::sort(states.begin(), states.end());
    for (const auto& [ids, code] : states) {
      text.put(version_);
      text.put(blocks_.name(ids >> 24));
      text.put(fluids_.name(ids >> 16 & 0xFF));
      text.put(rotation_.number(ids >> 8 & 0xFF));
      text.put(filler_.number(ids & 0xFF), kStateEnd);
      *codes++ = code;
    }
    return states.size();
  }

 private:
  void number_extras() {
    uint32_t extras[kSide];
    for (int x = 0; x < kSide; ++x) {
      extras[x] = fluids_.ids()[x] << 16 | rotation_.ids()[x] << 8 | filler_.ids()[x];
    }
    uint16_t upper = 0;
    for (int x = 0; x < kSide; ++x) {
      if (x == 0 || extras[x] != extras[x - 1]) upper = kIds * number_of(extras[x]);
      uppers_[x] = upper;
    }
  }

  int number_of(uint32_t extras) {
    const size_t number = std::find(extras_.begin(), extras_.end(), extras) - extras_.begin();
    if (number == extras_.size()) {
      expect(number < kMostExtras);
      extras_.push_back(extras);
      occurs_.resize(kIds * extras_.size());
    }
    return number;
  }

  void write_row(uint16_t* codes) {
    uint16_t row[kSide];
    for (int x = 0; x < kSide; ++x) row[x] = uppers_[x] | blocks_.ids()[x];
    std::memcpy(codes, row, sizeof row);
    char* const occurs = occurs_.data();
#pragma GCC unroll 32
    for (const uint16_t code : row) occurs[code] = 1;
  }

  const int version_;
  Layer blocks_, fluids_, rotation_, filler_;
  std::vector<uint32_t> extras_;
  std::vector<char> occurs_;  // by code
  uint16_t uppers_[kSide];    // the extras' part of this row's codes
};

void replace_codes(const uint16_t* id_by_code, uint16_t* cells) {
  uint16_t stored[kCells];
  for (int start = 0; start < kCells; start += kSide) {
    const uint16_t* codes = cells + start;
    if (start > 0 && repeats(codes - kSide, 2 * kSide * sizeof *codes, kSide * sizeof *codes)) {
      std::memcpy(stored + start, stored + start - kSide, kSide * sizeof *codes);
      continue;
    }
#pragma GCC unroll 32
    for (int x = 0; x < kSide; ++x) stored[start + x] = id_by_code[codes[x]];
  }
  to_our_order<kSide>(stored, cells);
}

}  // namespace

// Returns the size of the text, or -1 for an unusual chunk.
VOXJAX_EXPORT int64_t voxjax_list_states(const uint8_t* data, int64_t size, void* memory,
                                         int64_t memory_size) try {
  if (memory_size != sizeof(Scratch)) return kNoRoom;
  Scratch& scratch = *static_cast<Scratch*>(memory);
  const auto note_span = [&](int place, Bytes bytes) {
    scratch.spans[place][0] = bytes.start - data;
    scratch.spans[place][1] = bytes.end - data;
  };
  const Chunk chunk(data, size);
  note_span(0, chunk.heightmap.bytes);
  TextWriter text(scratch.text);
  for (int y = 0, states = 0; y < kSections; states += scratch.state_counts[y++]) {
    SectionReader reader(chunk.sections[y]);
    reader.write_codes(scratch.cells[y]);
    scratch.state_counts[y] =
        reader.list_states(text, scratch.codes + states, kMostStates - states);
    note_span(1 + y, chunk.sections[y].light);
  }
  return text.size();
} catch (Unusual) {
  return -1;
}

// Takes an id for each state that was listed.
VOXJAX_EXPORT int64_t voxjax_place_states(const uint16_t* ids, int64_t ids_size, void* memory,
                                          int64_t memory_size) {
  if (memory_size != sizeof(Scratch)) return kNoRoom;
  Scratch& scratch = *static_cast<Scratch*>(memory);
  int64_t states = 0;
  for (const int32_t count : scratch.state_counts) {
    if (count < 1) return kNoRoom;  // nothing was listed
    states += count;
  }
  if (states > kMostStates || ids_size < states * int64_t{sizeof *ids}) return kNoRoom;
  const uint16_t* codes = scratch.codes;
  uint16_t id_by_code[kIds * kMostExtras];
  for (int y = 0; y < kSections; ++y) {
    const int count = scratch.state_counts[y];
    const bool is_uniform = repeats(ids, count * sizeof *ids, sizeof *ids);
    scratch.uniform_ids[y] = is_uniform ? *ids : -1;
    for (int state = 0; state < count; ++state) id_by_code[*codes++] = *ids++;
    if (!is_uniform) replace_codes(id_by_code, scratch.cells[y]);
  }
  return 0;
}

}  // namespace voxjax::hytale
