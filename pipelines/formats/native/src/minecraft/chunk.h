// Finds the parts of a chunk that has the game's usual form. `formats/minecraft/chunk.py` is the
// twin: it reads any chunk that is declined here, or names its fault.
#pragma once

#include <algorithm>
#include <bitset>
#include <string_view>
#include <vector>

#include "minecraft/indices.h"
#include "minecraft/nbt.h"

namespace voxjax::minecraft {

// These `DataVersion`s are named in `formats/minecraft/versions.py`.
constexpr int kFirstWithStatus = 1519, kFirstPadded = 2529, kFirstWithoutLevel = 2844;

constexpr int kLightBytes = kCells / 2;
constexpr int kLowestY = -128, kHeights = 256;  // a section's y is a signed byte
constexpr int32_t kAbsent = INT32_MIN;

// A section's light tags, in the order in which they are added.
enum LightTag { kBlockLight, kSkyLight, kBlockState, kSkyState, kLightTags };
constexpr std::string_view kLightNames[] = {"BlockLight", "SkyLight", "starlight.blocklight_state",
                                            "starlight.skylight_state"};
constexpr std::string_view kLightFlag = "isLightOn", kPaperVersion = "starlight.light_version";
constexpr int kPaperAllZero = 1, kPaperHasArray = 2;

enum Outcome : int32_t { kDeclined, kUnfinished, kFinished, kAwaitingDepth };

// What Python learns of a chunk. `SUMMARY` in `formats/minecraft/batch.py` has the same fields.
struct Summary {
  int32_t outcome = kDeclined, version = 0, x = 0, z = 0;
  int32_t floor = kAbsent, lowest = 0, highest = 0, listed = 0;  // of the sections with blocks
  int32_t light_flag = kAbsent, paper_version = kAbsent;
  int32_t stores_sky = 0, has_sky_arrays = 0, has_block_arrays = 0;
  int32_t entities_start = 0, entities_end = 0;
};

struct Section {
  int y = 0;
  Tag whole, y_tag, light[kLightTags], words;
  int palette_kind = kEnd;
  int first_entry = 0, entries = 0;  // in the chunk's list; no entries means air
};

struct Chunk {
  std::vector<uint8_t> data;
  std::vector<Section> sections;
  std::vector<Tag> entries;  // of all its palettes
  std::vector<int32_t> ids;  // for each entry: its distinct state, and once those are named its id
  Tag level, section_list, light_flag, paper_version;
  Summary summary;

  Indices indices_of(const Section& section) const {
    return Indices(data.data() + section.words.start + 4, section.entries,
                   summary.version >= kFirstPadded);
  }
};

// Walks a chunk once. It throws a `Fault` at anything that is damaged or just unusual.
class ChunkParser {
 public:
  ChunkParser(const uint8_t* data, int64_t size, Chunk& chunk) : nbt_(data, size), chunk_(chunk) {}

  void parse() {
    require(nbt_.number(1) == kCompound);
    nbt_.take(nbt_.number(2));
    read_level(root_, "sections", "block_entities");
    Summary& summary = chunk_.summary;
    summary.version = root_.version ? int_of(root_.version) : 0;
    require(summary.version >= kFirstWithStatus);
    const bool is_flat = summary.version >= kFirstWithoutLevel;
    const Level& level = is_flat ? root_ : inner_;
    require(level.whole && !(is_flat ? inner_ : root_).sections);
    const Outcome outcome = outcome_of(level);
    if (outcome != kUnfinished) {
      require(!(is_flat ? has_old_palettes_ : has_new_palettes_));
      summarise_level(level);
      summarise_sections();
    }
    summary.outcome = outcome;
  }

 private:
  // The compound with the list of sections: the root, or before 1.18 its child `Level`.
  struct Level {
    Tag whole, version, status, target_status, x, floor, z;
    Tag sections, entities, light_flag, paper_version;
  };

  static void require(bool holds) {
    if (!holds) throw kUnusual;
  }

  // Passes over a value, and notes where it lies. A second tag of one name is unusual.
  void note(Tag& place, const Tag& tag, int depth) {
    require(!place);
    place = nbt_.skip(tag, depth);
  }

  void read_level(Level& level, std::string_view sections, std::string_view entities) {
    const int depth = &level == &root_ ? 1 : 2;
    require(!level.whole);
    level.whole = {kCompound, 0, nbt_.place(), 0};
    nbt_.for_each_child([&](std::string_view name, const Tag& tag) {
      if (name == sections) return read_sections(level, tag, depth);
      if (name == "Level" && &level == &root_) {
        require(tag.kind == kCompound);
        return read_level(inner_, "Sections", "TileEntities");
      }
      if (name == "below_zero_retrogen") return read_upgrade(level, tag, depth);
      if (name == "DataVersion") return note(level.version, tag, depth);
      if (name == "Status") return note(level.status, tag, depth);
      if (name == "xPos") return note(level.x, tag, depth);
      if (name == "yPos") return note(level.floor, tag, depth);
      if (name == "zPos") return note(level.z, tag, depth);
      if (name == entities) return note(level.entities, tag, depth);
      if (name == kLightFlag) return note(level.light_flag, tag, depth);
      if (name == kPaperVersion) return note(level.paper_version, tag, depth);
      nbt_.skip(tag, depth);
    });
    level.whole.end = nbt_.place();
  }

  void read_upgrade(Level& level, const Tag& upgrade, int depth) {
    require(upgrade.kind == kCompound);
    nbt_.for_each_child([&](std::string_view name, const Tag& tag) {
      if (name == "target_status") return note(level.target_status, tag, depth + 1);
      nbt_.skip(tag, depth + 1);
    });
  }

  void read_sections(Level& level, const Tag& list, int depth) {
    require(list.kind == kList && !level.sections);
    const int kind = nbt_.number(1);
    const int64_t count = nbt_.number(4);
    require(count == 0 || (kind == kCompound && count <= kHeights));
    chunk_.sections.reserve(count);
    for (int64_t item = 0; item < count; ++item) {
      read_section(chunk_.sections.emplace_back(), depth + 2);
    }
    level.sections = {kList, list.head, list.start, nbt_.place()};
  }

  void read_section(Section& section, int depth) {
    section.whole = {kCompound, nbt_.place(), nbt_.place(), 0};
    nbt_.for_each_child([&](std::string_view name, const Tag& tag) {
      if (name == "Y") return note(section.y_tag, tag, depth);
      if (name == "block_states") return read_block_states(section, tag, depth + 1);
      has_old_palettes_ |= name == "Palette" || name == "BlockStates";
      if (name == "Palette") return read_palette(section, tag, depth + 1);
      if (name == "BlockStates") return note(section.words, tag, depth);
      for (int light = 0; light < kLightTags; ++light) {
        if (name == kLightNames[light]) return note(section.light[light], tag, depth);
      }
      nbt_.skip(tag, depth);
    });
    section.whole.end = nbt_.place();
  }

  void read_block_states(Section& section, const Tag& holder, int depth) {
    require(holder.kind == kCompound);
    has_new_palettes_ = true;
    nbt_.for_each_child([&](std::string_view name, const Tag& tag) {
      if (name == "palette") return read_palette(section, tag, depth + 1);
      if (name == "data") return note(section.words, tag, depth);
      nbt_.skip(tag, depth);
    });
  }

  void read_palette(Section& section, const Tag& list, int depth) {
    require(list.kind == kList && section.entries == 0);
    section.palette_kind = nbt_.number(1);
    const int64_t count = nbt_.number(4);
    require(count <= kCells);
    section.first_entry = chunk_.entries.size();
    section.entries = count;
    for (int64_t item = 0; item < count; ++item) {
      const Tag entry{section.palette_kind, nbt_.place(), nbt_.place(), 0};
      chunk_.entries.push_back(nbt_.skip(entry, depth));
    }
  }

  Outcome outcome_of(const Level& level) const {
    const std::string_view status = bare_text_of(level.status);
    if (status == "full" || status == "fullchunk" || status == "postprocessed") return kFinished;
    if (!level.target_status) return kUnfinished;
    const std::string_view target = bare_text_of(level.target_status);
    return target == "heightmaps" || target == "spawn" ? kAwaitingDepth : kUnfinished;
  }

  void summarise_level(const Level& level) {
    require(bool(level.sections));
    Summary& summary = chunk_.summary;
    summary.x = int_of(level.x);
    summary.z = int_of(level.z);
    if (level.floor) summary.floor = height_of(level.floor);
    if (level.light_flag) summary.light_flag = int_of(level.light_flag);
    if (level.paper_version) summary.paper_version = int_of(level.paper_version);
    if (level.entities.kind == kList && nbt_.int_at(level.entities.start + 1) != 0) {
      summary.entities_start = level.entities.head;
      summary.entities_end = level.entities.end;
    }
    chunk_.level = level.whole;
    chunk_.section_list = level.sections;
    chunk_.light_flag = level.light_flag;
    chunk_.paper_version = level.paper_version;
  }

  void summarise_sections() {
    Summary& summary = chunk_.summary;
    std::bitset<kHeights> seen;
    for (Section& section : chunk_.sections) {
      section.y = height_of(section.y_tag);
      require(!seen[section.y - kLowestY]);
      seen[section.y - kLowestY] = true;
      summary.stores_sky |= bool(section.light[kSkyLight]);
      summary.has_sky_arrays |= has_light(section, kSkyLight, kSkyState);
      summary.has_block_arrays |= has_light(section, kBlockLight, kBlockState);
      if (section.entries == 0) continue;
      if (section.entries > 1) check_words(section);
      summary.lowest = summary.listed ? std::min(summary.lowest, section.y) : section.y;
      summary.highest = summary.listed ? std::max(summary.highest, section.y) : section.y;
      ++summary.listed;
    }
  }

  bool has_light(const Section& section, LightTag array, LightTag state) const {
    const Tag& tag = section.light[array];
    require(!tag || (tag.kind == kByteArray && tag.end - tag.start == 4 + kLightBytes));
    const bool is_all_zero = section.light[state] && int_of(section.light[state]) == kPaperAllZero;
    return tag || is_all_zero;
  }

  void check_words(const Section& section) const {
    const bool is_padded = chunk_.summary.version >= kFirstPadded;
    const int64_t size = 4 + 8 * Indices::word_count(section.entries, is_padded);
    require(section.words.kind == kLongArray && section.words.end - section.words.start == size);
    require(Indices(nbt_.at(section.words.start + 4), section.entries, is_padded).are_in_range());
  }

  int32_t int_of(const Tag& tag) const {
    require(tag.kind == kByte || tag.kind == kInt);
    const int32_t value = tag.kind == kByte ? int8_t(*nbt_.at(tag.start)) : nbt_.int_at(tag.start);
    require(value != kAbsent);
    return value;
  }

  int height_of(const Tag& tag) const {
    const int32_t y = int_of(tag);
    require(y >= kLowestY && y < kLowestY + kHeights);
    return y;
  }

  std::string_view bare_text_of(const Tag& tag) const {
    constexpr std::string_view kNamespace = "minecraft:";
    require(tag.kind == kString);
    std::string_view text(reinterpret_cast<const char*>(nbt_.at(tag.start + 2)),
                          tag.end - tag.start - 2);
    if (text.starts_with(kNamespace)) text.remove_prefix(kNamespace.size());
    return text;
  }

  NbtReader nbt_;
  Chunk& chunk_;
  Level root_, inner_;
  bool has_old_palettes_ = false, has_new_palettes_ = false;
};

}  // namespace voxjax::minecraft
