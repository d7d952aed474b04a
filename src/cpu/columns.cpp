#include "columns.hpp"

#include <warpfold/cpu/vectors.hpp>

namespace warpfold::detail::runtime {
namespace {

/// The tree's levels read every other value, and constants repeat one.
template <int Step, class Word>
void copy_every(int count, const char* from, char* to) {
  with_widest_vectors([&](auto /*width*/) {
#pragma omp simd
    for (int64_t k = 0; k < count; ++k) {
      Word word;
      memcpy(&word, from + (k * Step * sizeof(Word)), sizeof(Word));
      memcpy(to + (k * sizeof(Word)), &word, sizeof(Word));
    }
  });
}

}  // namespace

void copy_column(int count, int bytes, column from, column to) {
  if (to.stride == bytes) {
    if (from.stride == bytes) return static_cast<void>(memmove(to.data, from.data, static_cast<size_t>(count) * bytes));
    if (bytes == 4 && from.stride == 8) return copy_every<2, uint32_t>(count, from.data, to.data);
    if (bytes == 8 && from.stride == 16) return copy_every<2, uint64_t>(count, from.data, to.data);
    if (bytes == 4 && from.stride == 0) return copy_every<0, uint32_t>(count, from.data, to.data);
    if (bytes == 8 && from.stride == 0) return copy_every<0, uint64_t>(count, from.data, to.data);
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
