// How the CPU holds a batch of items whose type it learns at run time: a column for each field.
#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include <warpfold/cpu/leaves/strided_reader.hpp>

#include "plan/types.hpp"

namespace warpfold::detail::runtime {

struct column {
  char* data = nullptr;
  int64_t stride = 0;  // In bytes.

  [[nodiscard]] column from(int64_t first) const { return {data + (first * stride), stride}; }
};

using column_list = std::vector<column>;

/// Appends to `list` a column for each field of an array of `element`s.
inline void list_fields(column_list& list, const type& element, const char* first, int64_t step = 1) {
  for (const wf_field& field : element.fields)
    list.push_back({first == nullptr ? nullptr : const_cast<char*>(first) + field.offset, step * element.bytes});
}

struct item_batch {
  column_list fields;
  const uint8_t* present = nullptr;        // Null if all items are present.
  std::vector<const item_batch*> parts{};  // The batches of a zip's inputs.
};

/// Ranges of a batch that lie back to back, and are each folded or scanned alone.
struct pieces {
  std::span<const int> lengths;
  int items;          // In all.
  int64_t index = 0;  // The index of each piece's first item.
  int index_step = 1;
};

/// A sequence of item numbers: those in `list` if it is not null, or else evenly spaced ones.
struct places {
  int64_t first = 0, stride = 1;
  const int64_t* list = nullptr;

  int64_t operator[](int k) const { return list != nullptr ? list[k] : first + (k * stride); }
};

/// Uninitialised memory, allocated on first use.
template <class T = char>
class buffer {
 public:
  explicit buffer(int64_t count = 0) : count_(count) {}

  T* get() {
    if (!items_) items_ = std::make_unique_for_overwrite<T[]>(count_);
    return items_.get();
  }

 private:
  std::unique_ptr<T[]> items_;
  int64_t count_;
};

/// Copies `count` values of `bytes` each. It copies forwards, so `to` may overlap `from` if it starts at or before it.
void copy_column(int count, int bytes, column from, column to);

/// `to[k] = from[list[k]]`, and the reverse. The side that `list` does not index is contiguous.
void gather_column(int count, int bytes, column from, const int64_t* list, char* to);
void scatter_column(int count, int bytes, const char* from, column to, const int64_t* list);

}  // namespace warpfold::detail::runtime
