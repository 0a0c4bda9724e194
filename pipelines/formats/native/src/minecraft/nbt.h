// Reads NBT that may be damaged.
#pragma once

#include <string_view>

#include "codecs.h"

namespace voxjax::minecraft {

enum Kind {
  kEnd,
  kByte,
  kShort,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kByteArray,
  kString,
  kList,
  kCompound,
  kIntArray,
  kLongArray
};

// Thrown. `formats/minecraft/outline.py` has the same numbers for the first four.
enum Fault { kCutShort = 1, kTooDeep, kTooMany, kUnknownKind, kUnusual };

constexpr int kDeepest = 512;

// A tag's type and name start at `head`, and its value lies from `start` up to `end`.
struct Tag {
  int32_t kind = kEnd, head = 0, start = 0, end = 0;

  explicit operator bool() const { return kind != kEnd; }
};

class NbtReader {
 public:
  NbtReader(const uint8_t* data, int64_t size) : data_(data), size_(size) {}

  int32_t place() const { return place_; }

  // These two read what has been passed already.
  const uint8_t* at(int32_t place) const { return data_ + place; }
  int32_t int_at(int32_t place) const { return __builtin_bswap32(load<uint32_t>(at(place))); }

  const uint8_t* take(int64_t count) {
    if (count > size_ - place_) throw kCutShort;
    place_ += count;
    return data_ + place_ - count;
  }

  // Takes an unsigned, big-endian number.
  int64_t number(int size) {
    int64_t value = 0;
    for (const uint8_t* byte = take(size); size > 0; --size) value = value << 8 | *byte++;
    return value;
  }

  // Goes through a compound's value. `read(name, tag)` must take each child's value.
  template <typename Read>
  void for_each_child(Read&& read) {
    for (int32_t kind; (kind = number(1)) != kEnd;) {
      const int32_t head = place_ - 1, length = number(2);
      const std::string_view name(reinterpret_cast<const char*>(take(length)), length);
      read(name, Tag{kind, head, place(), 0});
    }
  }

  // Passes over a tag's value, and returns the tag with its end.
  Tag skip(Tag tag, int depth) {
    skip_value(tag.kind, depth);
    tag.end = place_;
    return tag;
  }

 private:
  void skip_value(int kind, int depth) {
    constexpr int kSizes[] = {0, 1, 2, 4, 8, 4, 8, 1, 0, 0, 0, 4, 8};  // of a number or an element
    if (depth > kDeepest) throw kTooDeep;
    if (kind == kEnd || kind > kLongArray) throw kUnknownKind;
    if (kind == kCompound) {
      for_each_child(
          [&](std::string_view, const Tag& child) { skip_value(child.kind, depth + 1); });
    } else if (kind == kList) {
      const int item_kind = number(1);
      for (int64_t left = number(4); left > 0; --left) skip_value(item_kind, depth + 1);
    } else if (kind == kString) {
      take(number(2));
    } else {
      take(kSizes[kind] * (kind <= kDouble ? 1 : number(4)));
    }
  }

  const uint8_t* const data_;
  const int64_t size_;
  int64_t place_ = 0;
};

}  // namespace voxjax::minecraft
