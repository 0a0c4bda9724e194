// Buffers as the kernels see them, and the check that guards every use of one.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "anywhere.h"

namespace voxjax {

// A GPU's thread repeats checks that the host has made already, and cannot throw.
VOXJAX_ANYWHERE inline void require([[maybe_unused]] bool holds,
                                    [[maybe_unused]] const char* expectation) {
#if !defined(__CUDA_ARCH__)
  if (!holds) throw std::invalid_argument(std::string("voxjax kernel expected ") + expectation);
#endif
}

template <typename Value>
struct Span {
  Value* data;
  int64_t size;

  VOXJAX_ANYWHERE int64_t rows(int64_t row_size) const {
    require(row_size > 0 && size % row_size == 0, "a whole number of rows in each buffer");
    return size / row_size;
  }
};

// Each `vmap` over worlds puts an axis in front of every buffer, of length 1 in those it shares.
constexpr int kMostWorldAxes = 6;
using WorldIndex = std::array<int32_t, kMostWorldAxes>;

enum class Type : uint8_t { kOther, kBool, kUint8, kUint16, kInt32, kFloat32, kFloat64 };

template <typename Value>
VOXJAX_ANYWHERE constexpr Type type_of() {
  if (std::is_same_v<Value, bool>) return Type::kBool;
  if (std::is_same_v<Value, uint8_t>) return Type::kUint8;
  if (std::is_same_v<Value, uint16_t>) return Type::kUint16;
  if (std::is_same_v<Value, double>) return Type::kFloat64;
  return std::is_same_v<Value, float> ? Type::kFloat32 : Type::kInt32;
}

constexpr int64_t size_of(Type type) {
  if (type == Type::kFloat64) return 8;
  return type >= Type::kInt32 ? 4 : type == Type::kUint16 ? 2 : 1;
}

struct Buffer {
  void* data;
  int64_t size;  // of one world's part, in elements
  Type type;
  WorldIndex strides;  // in such parts
};

template <typename Field>
struct Wanted {};

// Hands out a call's settings, and one world's part of its buffers, in the order of their
// declaration. Only the structs of `declared.h` use it.
class Arguments {
 public:
  VOXJAX_ANYWHERE Arguments(const Buffer* first, int count, const int32_t* settings,
                            int setting_count, int axes, WorldIndex world)
      : next_(first),
        end_(first + count),
        setting_(settings),
        settings_end_(settings + setting_count),
        axes_(axes),
        world_(world) {}

  template <typename Value>
  VOXJAX_ANYWHERE Span<Value> next(Wanted<Span<Value>>) {
    require(next_ < end_ && next_->type == type_of<Value>(),
            "buffers of the declared number and types");
    const Buffer& buffer = *next_++;
    int64_t part = 0;
    VOXJAX_UNROLL
    for (int axis = 0; axis < kMostWorldAxes; ++axis) {
      if (axis < axes_) part += int64_t{world_[axis]} * buffer.strides[axis];
    }
    return {static_cast<Value*>(buffer.data) + part * buffer.size, buffer.size};
  }

  VOXJAX_ANYWHERE int32_t next(Wanted<int32_t>) {
    require(setting_ < settings_end_, "the declared number of settings");
    return *setting_++;
  }

  VOXJAX_ANYWHERE bool next(Wanted<bool>) { return next(Wanted<int32_t>{}) != 0; }

  template <size_t Count>
  VOXJAX_ANYWHERE std::array<int32_t, Count> next(Wanted<std::array<int32_t, Count>>) {
    std::array<int32_t, Count> numbers;
    for (size_t n = 0; n < Count; ++n) numbers[n] = next(Wanted<int32_t>{});
    return numbers;
  }

 private:
  const Buffer *next_, *end_;
  const int32_t *setting_, *settings_end_;
  int axes_;
  WorldIndex world_;
};

// All the buffers and settings of one call.
struct Buffers {
  static constexpr int kMost = 48, kMostSettings = 24;

  std::array<Buffer, kMost> list{};  // the operands, and then the results
  std::array<int32_t, kMostSettings> settings{};
  int operands = 0, results = 0, setting_count = 0, axes = 0;
  WorldIndex extents{};
  int64_t worlds = 1;

  VOXJAX_ANYWHERE Arguments in(int64_t world) const {
    return {list.data(), operands, settings.data(), setting_count, axes, index_of(world)};
  }

  // `first` is a result's place in `list`.
  VOXJAX_ANYWHERE Arguments out(int first, int64_t world) const {
    require(first >= operands, "buffers of the declared number and types");
    return {list.data() + first, operands + results - first, nullptr, 0, axes, index_of(world)};
  }

 private:
  VOXJAX_ANYWHERE WorldIndex index_of(int64_t world) const {
    WorldIndex index{};
    for (int axis = axes - 1; axis > 0; world /= extents[axis--]) {
      index[axis] = world % extents[axis];
    }
    index[0] = world;
    return index;
  }
};

}  // namespace voxjax
