// Puts new light into a chunk's bytes. `formats/minecraft/writer.py` is the twin, and gives the
// same bytes.
#pragma once

#include <string>

#include "minecraft/placing.h"

namespace voxjax::minecraft {

// The light of a box of our sections: for each the address of its cells, or `~light` if all agree.
struct LightGrid {
  const int64_t* sections;  // [x, y, z]
  int32_t low[3], shape[3];

  // Takes the place of one of the game's sections.
  int64_t around(int x, int y, int z) const {
    const int at[] = {(x >> 1) - low[0], (y >> 1) - low[1], (z >> 1) - low[2]};
    for (int axis = 0; axis < 3; ++axis) {
      if (at[axis] < 0 || at[axis] >= shape[axis]) return ~int64_t{0};
    }
    return sections[(int64_t{at[0]} * shape[1] + at[1]) * shape[2] + at[2]];
  }
};

// What to write into a chunk. `ORDER` in `batch.py` has the same fields.
struct Order {
  int32_t chunk;  // its number in the batch
  int32_t x, z;
  Span span;
  int32_t has_sky, is_final;
  int32_t paper_version;      // 0 for none
  uint8_t is_near[kHeights];  // the sections that get light
};

// One of the game's sections: by y, then z, then x, with the even x in the low nibble.
struct PackedLight {
  uint8_t block[kLightBytes], sky[kLightBytes];

  bool is_dark() const { return block[0] == 0 && repeats(block, kLightBytes, 1); }
};

// The game has one level of block light, and takes a coloured lamp's brightest.
inline uint8_t block_level(uint16_t light) {
  const uint8_t red = light & 15, green = light >> 4 & 15, blue = light >> 8 & 15;
  return std::max(red, std::max(green, blue));
}

inline void pack_light(const LightGrid& grid, int x, int y, int z, PackedLight& packed) {
  const int64_t section = grid.around(x, y, z);
  if (section < 0) {
    std::memset(packed.block, 0x11 * block_level(~section), kLightBytes);
    std::memset(packed.sky, 0x11 * (uint16_t(~section) >> 12), kLightBytes);
    return;
  }
  const int eighth = (x & 1) << 2 | (y & 1) << 1 | (z & 1);
  const uint16_t* corner = corner_of(reinterpret_cast<const uint16_t*>(section), eighth);
  uint16_t stored[kCells];
  for (int along = 0; along < kSide; along += 8) {
    for (int up = 0; up < kSide; ++up) {
      for (int across = 0; across < kSide; across += 8) {
        transpose(corner + (along * kOurSide + up) * kOurSide + across, kOurSide * kOurSide,
                  stored + (up * kSide + across) * kSide + along, kSide);
      }
    }
  }
  for (int pair = 0; pair < kLightBytes; ++pair) {
    const uint16_t even = stored[2 * pair], odd = stored[2 * pair + 1];
    packed.block[pair] = block_level(even) | block_level(odd) << 4;
    packed.sky[pair] = even >> 12 | (odd >> 12) << 4;
  }
}

// Gathers replacements of a chunk's bytes, and then makes them all at once.
class Splicer {
 public:
  // The two grids hold the light within a chunk's height, and beyond it.
  Splicer(const LightGrid& within, const LightGrid& beyond) : within_(within), beyond_(beyond) {}

  // The result is good until the next call.
  const std::string& splice(const Chunk& chunk, const Order& order) {
    edits_.clear();
    texts_.clear();
    edit_sections(chunk, order);
    begin_child(chunk.level, chunk.light_flag);
    put_head(kByte, kLightFlag);
    texts_.push_back(order.is_final != 0);
    begin_child(chunk.level, chunk.paper_version);
    if (order.paper_version) put_int_tag(kPaperVersion, order.paper_version);
    return apply(chunk.data);
  }

 private:
  // Its new bytes lie in `texts_`, up to where those of the next edit begin.
  struct Edit {
    int32_t start, end;
    size_t text_start, text_end;
  };

  void edit_sections(const Chunk& chunk, const Order& order) {
    std::bitset<kHeights> is_listed;
    for (const Section& section : chunk.sections) is_listed[section.y - kLowestY] = true;
    size_t count = chunk.sections.size();
    for (int y = kLowestY; y < kLowestY + kHeights; ++y) {
      if (!is_listed[y - kLowestY] && find_light(order, y)) {
        add_section(chunk, order, y);
        ++count;
      }
    }
    for (const Section& section : chunk.sections) {
      const bool has_light = find_light(order, section.y);
      if (!has_light && holds_light_alone(section)) {
        begin(section.whole.head, section.whole.end);
        --count;
        continue;
      }
      for (int tag = 0; tag < kLightTags; ++tag) {
        begin_child(section.whole, section.light[tag]);
        if (has_light) put_light_tag(LightTag(tag), order);
      }
    }
    if (count != chunk.sections.size()) {
      begin(chunk.section_list.start, chunk.section_list.start + 5);
      texts_.push_back(kCompound);
      put_int(count);
    }
  }

  // Packs a section's light, and returns whether the section gets any tag for it.
  bool find_light(const Order& order, int y) {
    if (!order.is_near[y - kLowestY]) return false;
    const bool is_within = y >= order.span.bottom && y < order.span.top;
    pack_light(is_within ? within_ : beyond_, order.x, y, order.z, light_);
    if (!is_within && !beyond_.sections && y >= order.span.top) {  // no light gets out
      std::memset(light_.sky, 0xFF, kLightBytes);
    }
    is_dark_ = light_.is_dark();
    return !is_dark_ || order.has_sky || order.paper_version;
  }

  void add_section(const Chunk& chunk, const Order& order, int y) {
    const auto above = std::ranges::find_if(chunk.sections, [&](auto& each) { return each.y > y; });
    const int32_t place =
        above == chunk.sections.end() ? chunk.section_list.end : above->whole.head;
    begin(place, place);
    put_head(kByte, "Y");
    texts_.push_back(y);
    for (int tag = 0; tag < kLightTags; ++tag) put_light_tag(LightTag(tag), order);
    texts_.push_back(kEnd);
  }

  static bool holds_light_alone(const Section& section) {
    int32_t light = 0;
    for (const Tag& tag : section.light) light += tag.end - tag.head;
    const int32_t y = section.y_tag.end - section.y_tag.head;
    return light > 0 && light + y == section.whole.end - section.whole.start - 1;
  }

  void put_light_tag(LightTag tag, const Order& order) {
    const std::string_view name = kLightNames[tag];
    if (tag == kBlockLight && !is_dark_) put_array_tag(name, light_.block);
    if (tag == kSkyLight && order.has_sky) put_array_tag(name, light_.sky);
    if (!order.paper_version) return;
    if (tag == kBlockState) put_int_tag(name, is_dark_ ? kPaperAllZero : kPaperHasArray);
    if (tag == kSkyState && order.has_sky) put_int_tag(name, kPaperHasArray);
  }

  // What is put from now on replaces these bytes.
  void begin(int32_t start, int32_t end) { edits_.push_back({start, end, texts_.size(), 0}); }

  // Replaces a compound's child, or adds one at its end.
  void begin_child(const Tag& compound, const Tag& child) {
    child ? begin(child.head, child.end) : begin(compound.end - 1, compound.end - 1);
  }

  void put_head(Kind kind, std::string_view name) {
    texts_ += {char(kind), 0, char(name.size())};
    texts_ += name;
  }

  void put_int(uint32_t value) {
    for (int shift = 24; shift >= 0; shift -= 8) texts_.push_back(value >> shift);
  }

  void put_int_tag(std::string_view name, int32_t value) {
    put_head(kInt, name);
    put_int(value);
  }

  void put_array_tag(std::string_view name, const uint8_t* nibbles) {
    put_head(kByteArray, name);
    put_int(kLightBytes);
    texts_.append(reinterpret_cast<const char*>(nibbles), kLightBytes);
  }

  // Insertions at one place keep their order.
  const std::string& apply(const std::vector<uint8_t>& data) {
    for (size_t edit = 0; edit < edits_.size(); ++edit) {
      edits_[edit].text_end =
          edit + 1 < edits_.size() ? edits_[edit + 1].text_start : texts_.size();
    }
    std::ranges::stable_sort(edits_, {},
                             [](auto& edit) { return std::pair(edit.start, edit.end); });
    const char* const old = reinterpret_cast<const char*>(data.data());
    int32_t place = 0;
    result_.clear();
    for (const Edit& edit : edits_) {
      result_.append(old + place, edit.start - place);
      result_.append(texts_, edit.text_start, edit.text_end - edit.text_start);
      place = edit.end;
    }
    return result_.append(old + place, data.size() - place);
  }

  const LightGrid &within_, &beyond_;
  PackedLight light_;
  bool is_dark_ = true;
  std::vector<Edit> edits_;
  std::string texts_, result_;
};

}  // namespace voxjax::minecraft
