// Finds the parts of a Hytale chunk, as `formats/hytale/chunk.py` does.
//
// Only chunks in the form that the server writes are taken. For any other, and for damage, this
// throws `Unusual`, and the Python twin then reads the chunk or names its fault.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "codecs.h"

namespace voxjax::hytale {

constexpr int kSide = 32, kColumns = kSide * kSide, kCells = kColumns * kSide, kSections = 10;
constexpr int kHeightBits = 10, kHeightBytes = kColumns * kHeightBits / 8;

struct Unusual {};

inline void expect(bool holds) {
  if (!holds) throw Unusual();
}

// Bytes, from whose front values are taken.
struct Bytes {
  const uint8_t* start = nullptr;
  const uint8_t* end = nullptr;

  int64_t size() const { return end - start; }
  std::string_view text() const { return {reinterpret_cast<const char*>(start), size_t(size())}; }

  Bytes take(int64_t count) {
    expect(count >= 0 && count <= size());
    start += count;
    return {start - count, start};
  }

  template <typename Value>
  Value little_endian() {
    return load<Value>(take(sizeof(Value)).start);
  }

  uint8_t byte() { return little_endian<uint8_t>(); }
  uint16_t big_endian_16() { return __builtin_bswap16(little_endian<uint16_t>()); }
  int32_t big_endian_32() { return __builtin_bswap32(little_endian<uint32_t>()); }
};

// A BSON value. Documents, arrays and binaries start with their length.
struct Value : Bytes {
  enum Type { kDocument = 3, kArray = 4, kBinary = 5, kInteger = 16 };

  template <typename Visit>
  void for_each(Visit&& visit) const {
    Bytes rest = *this;
    expect(rest.little_endian<int32_t>() == size());
    for (int type; (type = rest.byte()) != 0;) {
      const std::string_view name = rest.take(rest.text().find('\0')).text();
      rest.byte();
      expect(type == kDocument || type == kArray || type == kBinary || type == kInteger);
      const int64_t stated = Bytes(rest).little_endian<int32_t>();
      const int64_t size = type == kInteger ? 4 : type == kBinary ? 5 + stated : stated;
      visit(name, type, Value{rest.take(size)});
    }
    expect(rest.size() == 0);
  }

  std::optional<Value> find(std::string_view wanted, Type wanted_type) const {
    std::optional<Value> found;
    for_each([&](std::string_view name, int type, Value value) {
      if (name != wanted) return;
      expect(type == wanted_type && !found);
      found = value;
    });
    return found;
  }

  Value get(std::string_view name, Type type = kDocument) const {
    const std::optional<Value> found = find(name, type);
    expect(found.has_value());
    return *found;
  }

  Value versioned_data(int version) const {
    expect(get("Version", kInteger).little_endian<int32_t>() == version);
    return get("Data", kBinary);
  }

  Bytes payload() const {
    Bytes rest = *this;
    rest.take(4);
    expect(rest.byte() == 0);  // the plain kind of binary
    return rest;
  }
};

// A palette array whose ids take at most a byte.
struct Palette {
  static constexpr int kText = 0;  // as the size of a key

  int bits = 0;  // of a cell; with 0, there are no entries and no cells
  Bytes entries, cells;
  int key_size = kText;

  Palette() = default;

  Palette(Bytes& data, int key_size) : bits(4 * data.byte()), key_size(key_size) {
    expect(bits <= 8);
    if (bits == 0) return;
    const int count = data.big_endian_16();
    entries.start = data.start;
    for (int entry = 0; entry < count; ++entry) take_key(data);
    entries.end = data.start;
    cells = data.take(kCells * bits / 8);
  }

  // Takes a whole entry.
  Bytes take_key(Bytes& data) const {
    data.take(1);  // its id
    const Bytes key = data.take(key_size == kText ? data.big_endian_16() : key_size);
    data.take(2);  // how many cells use it
    return key;
  }
};

struct Section {
  std::array<Value, 4> holders;  // the values around its light, outermost first
  int32_t migration_version;
  Palette blocks, filler, rotation, fluids;
  Bytes light;  // both fields, then both counters

  Section() = default;

  explicit Section(Value document) {
    const Value components = document.get("Components"), block = components.get("Block");
    holders = {document, components, block, block.versioned_data(6)};
    read_block_data(holders.back().payload());
    if (const auto fluid = components.find("Fluid", Value::kDocument)) {
      Bytes data = fluid->get("Data", Value::kBinary).payload();
      fluids = Palette(data, Palette::kText);
    }
  }

  void read_block_data(Bytes data) {
    migration_version = data.big_endian_32();
    blocks = Palette(data, Palette::kText);
    if (blocks.bits != 0) {  // the ticking cells
      data.take(2);
      data.take(8 * data.big_endian_16());
    }
    filler = Palette(data, 2);
    rotation = Palette(data, 1);
    light.start = data.start;
    for (int field = 0; field < 2; ++field) {
      data.take(2);
      if (data.byte()) data.take(data.big_endian_32());
    }
    light.end = data.take(4).end;
  }
};

struct Heightmap {
  std::array<Value, 2> holders;
  Bytes bytes;
  int16_t heights[kColumns];  // by z, then x

  explicit Heightmap(Value component) : holders{component, component.versioned_data(3)} {
    Bytes data = holders.back().payload();
    bytes.start = data.take(1).end;
    const int count = data.little_endian<uint16_t>();
    const uint8_t* values = data.take(2 * count).start;
    expect(data.little_endian<int32_t>() == kHeightBytes);
    const uint8_t* packed = data.take(kHeightBytes).start;
    bytes.end = data.start;
    for (int column = 0, bit = 0; column < kColumns; ++column, bit += kHeightBits) {
      const int place = load<uint16_t>(packed + bit / 8) >> bit % 8 & ((1 << kHeightBits) - 1);
      expect(place < count);
      heights[column] = load<int16_t>(values + 2 * place);
    }
  }
};

struct Chunk {
  Value root, components, column, list;
  Heightmap heightmap;
  std::array<Section, kSections> sections;

  Chunk(const uint8_t* data, int64_t size)
      : root{{data, data + size}},
        components(root.get("Components")),
        column(components.get("ChunkColumn")),
        list(column.get("Sections", Value::kArray)),
        heightmap(components.get("BlockChunk")) {
    int count = 0;
    list.for_each([&](std::string_view, int type, Value section) {
      expect(type == Value::kDocument && count < kSections);
      sections[count++] = Section(section);
    });
    expect(count == kSections);
  }
};

}  // namespace voxjax::hytale
