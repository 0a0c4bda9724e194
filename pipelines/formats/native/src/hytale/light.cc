// Reads a light tree, and writes a chunk with new light and heights. `formats/hytale/writer.py` has
// the writer's twin.

#include <bitset>
#include <vector>

#include "hytale/tree.h"

namespace voxjax::hytale {
namespace {

constexpr int64_t kNodes = 1 + 8 + 64 + 512 + 4096;
constexpr int64_t kLongestField = 2 + 1 + 4 + kNodes + 2 * kCells;
constexpr int64_t kLongestReplacement = 2 * kLongestField + 4;  // a heightmap is far shorter

struct NoRoom {};

// Copies a BSON document with some bytes replaced, and mends the lengths of the values around them.
class Splicer {
 public:
  Splicer(Bytes original, uint8_t* out, int64_t room)
      : rest_(original), start_(out), end_(out + room), out_(out) {}

  // Copies up to a value, whose length is mended when it is left.
  void enter(Value value) {
    copy_up_to(value.start);
    open_.push_back({out_, growth_});
  }

  void leave(int values = 1) {
    for (; values > 0; --values, open_.pop_back()) {
      const auto [length, earlier_growth] = open_.back();
      store<int32_t>(length, load<int32_t>(length) + growth_ - earlier_growth);
    }
  }

  // `write` takes the place to write at, and returns its end.
  template <size_t kDepth, typename Write>
  void replace(const std::array<Value, kDepth>& holders, Bytes former, Write&& write) {
    for (const Value& holder : holders) enter(holder);
    copy_up_to(former.start);
    if (end_ - out_ < kLongestReplacement) throw NoRoom();
    uint8_t* const end = write(out_);
    growth_ += (end - out_) - rest_.take(former.size()).size();
    out_ = end;
    leave(kDepth);
  }

  int64_t finish() {
    copy_up_to(rest_.end);
    leave(open_.size());
    return out_ - start_;
  }

 private:
  void copy_up_to(const uint8_t* end) {
    const Bytes kept = rest_.take(end - rest_.start);
    if (end_ - out_ < kept.size()) throw NoRoom();
    out_ = std::copy(kept.start, kept.end, out_);
  }

  Bytes rest_;
  uint8_t* const start_;
  uint8_t* const end_;
  uint8_t* out_;
  int64_t growth_ = 0;
  std::vector<std::pair<uint8_t*, int64_t>> open_;
};

template <typename Number>
uint8_t* put(uint8_t* out, Number number) {
  store(out, number);
  return out + sizeof number;
}

// `light` is the address of [x, y, z] cells, or the complement of the one value that all hold.
uint8_t* write_tree(int64_t light, uint8_t* out) {
  uint16_t cells[kCells];
  if (light < 0) {
    std::fill_n(cells, kChildren, ~light);
    return write_node<1>(cells, out);
  }
  to_stored_order<kSide>(reinterpret_cast<const uint16_t*>(light), cells);
  return write_node(cells, out);
}

uint8_t* write_field(uint16_t change_id, int64_t light, uint8_t* out) {
  out = put(out, __builtin_bswap16(change_id));
  uint8_t* const tree = out + 1 + sizeof(int32_t);
  uint8_t* const end = write_tree(light, tree);
  if (*tree == 0 && repeats(tree, end - tree, 1)) return put<uint8_t>(out, false);  // it is dark
  put(put<uint8_t>(out, true), __builtin_bswap32(end - tree));
  return end;
}

uint8_t* write_light(const Section& former, const int64_t* fields, bool is_final, uint8_t* out) {
  const auto not_zero = [](uint16_t number, uint16_t other) { return number ? number : other; };
  Bytes counters{former.light.end - 4, former.light.end};
  const uint16_t local_counter = not_zero(counters.big_endian_16(), 1);
  const uint16_t counter = not_zero(counters.big_endian_16(), 1);
  out = write_field(local_counter, fields[0], out);
  out = write_field(is_final ? counter : not_zero(counter - 1, 0xFFFF), fields[1], out);
  return put(put(out, __builtin_bswap16(local_counter)), __builtin_bswap16(counter));
}

uint8_t* write_heights(const int16_t* heights, uint8_t* out) {
  constexpr int kTop = kSide * kSections;
  std::bitset<kTop> occurs;
  for (int column = 0; column < kColumns; ++column) {
    expect(heights[column] >= 0 && heights[column] < kTop);
    occurs[heights[column]] = true;
  }
  out = put<uint16_t>(out, occurs.count());
  uint16_t places[kTop];
  for (int height = 0, place = 0; height < kTop; ++height) {
    if (!occurs[height]) continue;
    places[height] = place++;
    out = put<int16_t>(out, height);
  }
  out = put<int32_t>(out, kHeightBytes);
  for (int column = 0; column < kColumns; column += 4, out += 5) {  // four fill five bytes
    uint64_t group = 0;
    for (int part = 0; part < 4; ++part) {
      group |= uint64_t(places[heights[column + part]]) << kHeightBits * part;
    }
    std::memcpy(out, &group, 5);
  }
  return out;
}

void splice_heights(const Heightmap& former, const int32_t* by_x_then_z, Splicer& splicer) {
  int16_t heights[kColumns];
  for (int z = 0; z < kSide; ++z) {
    for (int x = 0; x < kSide; ++x) heights[z * kSide + x] = by_x_then_z[x * kSide + z];
  }
  if (std::equal(heights, heights + kColumns, former.heights)) return;
  splicer.replace(former.holders, former.bytes,
                  [&](uint8_t* out) { return write_heights(heights, out); });
}

void splice_light(const Chunk& chunk, const int64_t* fields, bool is_final, Splicer& splicer) {
  splicer.enter(chunk.column);
  splicer.enter(chunk.list);
  for (const Section& section : chunk.sections) {
    splicer.replace(section.holders, section.light,
                    [&](uint8_t* out) { return write_light(section, fields, is_final, out); });
    fields += 2;
  }
  splicer.leave(2);
}

}  // namespace

// Takes each section's local and global light, bottom first. Returns the new size, or -1 for an
// unusual chunk.
VOXJAX_EXPORT int64_t voxjax_write_light(const uint8_t* data, int64_t size, const int32_t* heights,
                                         int64_t heights_size, const int64_t* fields,
                                         int64_t fields_size, int is_final, uint8_t* out,
                                         int64_t room) try {
  if (heights_size != kColumns * sizeof *heights || fields_size != 2 * kSections * sizeof *fields)
    return kNoRoom;
  const Chunk chunk(data, size);
  Splicer splicer(chunk.root, out, room);
  splicer.enter(chunk.root);
  splicer.enter(chunk.components);
  const bool heights_come_first = chunk.heightmap.bytes.start < chunk.column.start;
  if (heights_come_first) splice_heights(chunk.heightmap, heights, splicer);
  splice_light(chunk, fields, is_final, splicer);
  if (!heights_come_first) splice_heights(chunk.heightmap, heights, splicer);
  return splicer.finish();
} catch (Unusual) {
  return -1;
} catch (NoRoom) {
  return kNoRoom;
}

// Returns whether the tree is sound.
VOXJAX_EXPORT int64_t voxjax_decode_tree(const uint8_t* data, int64_t size, uint16_t* light,
                                         int64_t room) try {
  uint16_t cells[kCells];
  if (room < int64_t{sizeof cells}) return kNoRoom;
  Bytes tree{data, data + size};
  read_node(tree, cells);
  to_our_order<kSide>(cells, light);
  return tree.size() == 0;
} catch (Unusual) {
  return false;
}

}  // namespace voxjax::hytale
