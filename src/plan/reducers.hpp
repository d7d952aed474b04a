// The table of operators and reducers. All that the C library and Python know of one of them is its row.
#pragma once

#include <memory>

#include "types.hpp"

namespace warpfold::detail::runtime {

struct fold_part;
class array_fold;
using fold_pointer = std::unique_ptr<array_fold>;

struct reducer_row {
  wf_fold_kind kind;
  /// The C++ type's name in namespace warpfold, which is also the name in messages and in stored partials.
  const char* name;
  /// The header that NVRTC needs for it, if that is not fold/bind.hpp.
  const char* header = nullptr;
  /// How many numbers an item must hold, or 0 for any item.
  int arity = 1;
  /// A combination of `wf_fold_flag`.
  unsigned flags = 0;

  /// The default accumulator for an item's first and last number, or WF_DEFAULT_TYPE if there is none.
  wf_scalar (*accumulator)(wf_scalar first, wf_scalar last) = nullptr;
  /// Whether it can fold these items in this accumulator.
  bool (*takes)(const scalars& items, wf_scalar accumulator) = nullptr;
  /// The result's fields. With no rule, the result is an accumulator.
  scalars (*result)(wf_scalar accumulator) = nullptr;
  /// For a result of two fields, the name of its C++ class template.
  const char* result_template = nullptr;
  /// If it is an operator in disguise, the kind that runs for this accumulator.
  wf_fold_kind (*runs_as)(wf_scalar accumulator) = nullptr;
  /// Whether it chooses its own state for items that are given as they are, with no `accumulate_as`.
  bool promotes_items = false;

  fold_pointer (*on_cpu)(const fold_part& part, const scalars& items) = nullptr;

  [[nodiscard]] bool has(wf_fold_flag flag) const { return (flags & flag) != 0; }
};

/// In the order of wf_fold_kind.
std::span<const reducer_row> reducer_table();

}  // namespace warpfold::detail::runtime
