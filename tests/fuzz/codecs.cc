// A libFuzzer target for every entry point of the native codecs. `scripts/fuzz` runs it.
//
// An input's first byte picks the codec. Each buffer has just the size that the call is told, so
// that the address sanitizer sees any overrun.

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "hytale/light.cc"
#include "hytale/read.cc"
#include "minecraft/indices.cc"
#include "minecraft/nbt.cc"

namespace {

using namespace voxjax;
using Input = std::vector<uint8_t>;

template <typename Value>
int64_t bytes_of(const std::vector<Value>& values) {
  return values.size() * sizeof(Value);
}

void read_and_write_chunk(const Input& chunk, uint8_t choice) {
  static std::vector<uint8_t> scratch(sizeof(hytale::Scratch));
  if (hytale::voxjax_list_states(chunk.data(), chunk.size(), scratch.data(), scratch.size()) < 0) {
    return;
  }
  static std::vector<uint16_t> ids(hytale::kMostStates), light(hytale::kCells);
  for (size_t state = 0; state < 64; ++state) ids[state] = light[state * 509] = state;
  hytale::voxjax_place_states(ids.data(), bytes_of(ids), scratch.data(), scratch.size());

  const std::vector<int32_t> heights(hytale::kColumns, choice);
  std::vector<int64_t> fields(2 * hytale::kSections, ~int64_t{choice});
  fields[choice % fields.size()] = reinterpret_cast<int64_t>(light.data());
  Input out(chunk.size() + 1024 * choice);
  const int64_t size = hytale::voxjax_write_light(
      chunk.data(), chunk.size(), heights.data(), bytes_of(heights), fields.data(),
      bytes_of(fields), choice & 1, out.data(), out.size());
  // What we write, we must be able to read.
  if (size >= 0 &&
      hytale::voxjax_list_states(out.data(), size, scratch.data(), scratch.size()) < 0) {
    std::abort();
  }
}

void decode_tree(const Input& tree) {
  std::vector<uint16_t> light(hytale::kCells);
  hytale::voxjax_decode_tree(tree.data(), tree.size(), light.data(), bytes_of(light));
}

void find_tags(const Input& nbt, uint8_t choice) {
  constexpr uint8_t kNames[] =
      "\x08sections\x0c"
      "block_states\x07palette\x04"
      "data\x01Y";
  std::vector<int32_t> rows(6 * choice);
  voxjax_find_tags(nbt.data(), nbt.size(), kNames, 5, choice % 6, choice % 3, 1000, rows.data(), choice);
}

void unpack_indices(const Input& words, uint8_t choice) {
  const std::vector<uint16_t> ids(1 + choice);
  std::vector<uint16_t> cells(16 * 16 * 16);
  voxjax_unpack_indices(words.data(), words.size(), choice % 18, choice >> 7, ids.data(),
                        bytes_of(ids), cells.data(), bytes_of(cells), 16 * 16);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const Input rest(data + 2, data + size);
  switch (data[0] % 4) {
    case 0:
      read_and_write_chunk(rest, data[1]);
      break;
    case 1:
      decode_tree(rest);
      break;
    case 2:
      find_tags(rest, data[1]);
      break;
    case 3:
      unpack_indices(rest, data[1]);
      break;
  }
  return 0;
}
