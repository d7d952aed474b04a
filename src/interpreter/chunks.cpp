#include "chunks.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {

void unpack_bits(const char* bits, int64_t first, int count, char* to) {
  if (bits == nullptr) return static_cast<void>(memset(to, 1, count));
  const auto byte_at = [&](int k) -> uint64_t { return static_cast<uint8_t>(bits[(first + k) >> 3]); };
  const auto unpack_one = [&](int k) { to[k] = static_cast<char>((byte_at(k) >> ((first + k) & 7)) & 1); };
  int k = 0;
  for (; k < count && (first + k) % 8 != 0; ++k) unpack_one(k);
  for (; k + 8 <= count; k += 8) {
    // Byte i keeps bit i of its copy, and the addition carries that to the top.
    constexpr uint64_t ones = 0x0101010101010101;
    const uint64_t bytes = ((((byte_at(k) * ones) & 0x8040201008040201) + (0x7f * ones)) >> 7) & ones;
    memcpy(to + k, &bytes, 8);
  }
  for (; k < count; ++k) unpack_one(k);
}

const char* read_chunks(const bound_view& view, places offsets, int count, char* room) {
  const int64_t bytes = view.tree->element.bytes;
  const bool is_consecutive = offsets.list == nullptr && offsets.stride == 1;
  for (int done = 0, run = 0; done < count; done += run) {
    const int64_t at = offsets[done];
    const bound_chunk& own = *std::ranges::upper_bound(view.chunks, at, {}, &bound_chunk::end);
    run = is_consecutive ? static_cast<int>(lesser<int64_t>(count - done, own.end - at)) : 1;
    if (view.tree->kind == WF_BITMAP_CHUNKS) unpack_bits(own.data, own.first_bit + at - own.begin, run, room + done);
    else if (run == count) return own.data + ((at - own.begin) * bytes);
    else memcpy(room + (done * bytes), own.data + ((at - own.begin) * bytes), run * bytes);
  }
  return room;
}

}  // namespace warpfold::detail::runtime
