#include "columns.hpp"

#include <warpfold/cpu/leaves/vectors.hpp>

namespace warpfold::detail::runtime {
namespace {

/// A fast path for the stride at which each level of the tree reads its operands: every other value.
template <class Word>
void copy_every_other(int count, const char* from, char* to) {
  with_widest_vectors([=]<int Bytes>(vector_width<Bytes> /*width*/) {
    constexpr int lanes = Bytes / sizeof(Word);
    using vector [[gnu::vector_size(Bytes)]] = Word;
    int64_t k = 0;
    for (; k + lanes < count; k += lanes) {  // Memory past the last value may not be readable.
      vector low;
      vector high;
      memcpy(&low, from + (2 * k * sizeof(Word)), Bytes);
      memcpy(&high, from + (2 * k * sizeof(Word)) + Bytes, Bytes);
      [&]<int... Lane>(std::integer_sequence<int, Lane...> /*each*/) {
        const vector even = __builtin_shufflevector(low, high, (2 * Lane)...);
        memcpy(to + (k * sizeof(Word)), &even, Bytes);
      }(std::make_integer_sequence<int, lanes>{});
    }
    for (; k < count; ++k) memmove(to + (k * sizeof(Word)), from + (2 * k * sizeof(Word)), sizeof(Word));
  });
}

template <class Word>
void repeat_word(int count, const char* from, char* to) {
  Word word;
  memcpy(&word, from, sizeof(Word));
#pragma omp simd
  for (int64_t k = 0; k < count; ++k) memcpy(to + (k * sizeof(Word)), &word, sizeof(Word));
}

}  // namespace

void copy_column(int count, int bytes, column from, column to) {
  if (to.stride == bytes) {
    if (from.stride == bytes) return static_cast<void>(memmove(to.data, from.data, static_cast<size_t>(count) * bytes));
    if (bytes == 4 && from.stride == 8) return copy_every_other<uint32_t>(count, from.data, to.data);
    if (bytes == 8 && from.stride == 16) return copy_every_other<uint64_t>(count, from.data, to.data);
    if (bytes == 4 && from.stride == 0) return repeat_word<uint32_t>(count, from.data, to.data);
    if (bytes == 8 && from.stride == 0) return repeat_word<uint64_t>(count, from.data, to.data);
  }
  with_size(bytes, [&](auto size) {
    for (int k = 0; k < count; ++k) memmove(to.from(k).data, from.from(k).data, size);
  });
}

void gather_column(int count, int bytes, column from, const int64_t* list, char* to) {
  with_size(bytes, [&](auto size) {
    for (int64_t k = 0; k < count; ++k) memcpy(to + (k * size), from.from(list[k]).data, size);
  });
}

void scatter_column(int count, int bytes, const char* from, column to, const int64_t* list) {
  with_size(bytes, [&](auto size) {
    for (int64_t k = 0; k < count; ++k) memcpy(to.from(list[k]).data, from + (k * size), size);
  });
}

}  // namespace warpfold::detail::runtime
