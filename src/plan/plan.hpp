// A checked wf_spec: all that both back ends know of a call before they see its arrays.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "function.hpp"
#include "reducers.hpp"

namespace warpfold::detail::runtime {

struct view_tree {
  wf_view_kind kind = WF_ARRAY;
  type element;  // Of an array.
  scalars fields;
  std::vector<view_tree> parts;
  function transform;
  bool has_mask = false;
  bool has_gather = false;
  bool gathers_rows = false;  // A WF_GATHER_ROWS is held as a WF_GATHER with this set.
  wf_scalar count_type = WF_DEFAULT_TYPE;
  bool counted_late = false;  // As in C++ views: the length is read when the work runs.

  [[nodiscard]] bool is_chunked() const { return kind > WF_MASKED; }
  /// Whether it takes a wf_array.
  [[nodiscard]] bool is_leaf() const { return kind < WF_ZIP || is_chunked(); }
  /// The item's type if it is one of the caller's structs, and else null.
  [[nodiscard]] const type* whole_struct() const;
};

/// One operator or reducer. Its `kind` is the one that runs: see `reducer_row::runs_as`.
struct fold_part {
  wf_fold_kind kind = WF_CUSTOM;
  type accumulator;  // The type that items convert to. Dot computes in it, and exact sums round to it.
  type result;
  bool has_init = false, init_on_device = false, has_fallback = false, skip_nan = false, finds_overflow = false;
  int64_t ddof = 0;

  function steps;
  std::string source, lto_ir, name;
  std::function<int(const void* left, const void* right, void* out, int64_t count)> pairs;

  [[nodiscard]] const reducer_row& row() const { return reducer_table()[kind]; }
  [[nodiscard]] bool finds_index() const { return row().has(WF_FINDS_INDEX); }
  [[nodiscard]] bool is_exact() const { return row().has(WF_IS_EXACT); }
  [[nodiscard]] bool has_empty() const { return kind != WF_CUSTOM || has_init || has_fallback; }
};

class program_table;

std::shared_ptr<program_table> make_program_table();

struct plan {
  explicit plan(const wf_spec& spec);

  [[nodiscard]] bool is_scan() const {
    return algorithm == WF_SCAN || algorithm == WF_SEGMENTED_SCAN || algorithm == WF_SCAN_BY_KEY;
  }
  [[nodiscard]] bool has_groups() const { return algorithm == WF_REDUCE_BY_INDEX || algorithm == WF_GROUP; }
  [[nodiscard]] bool has_keys() const { return algorithm == WF_REDUCE_BY_KEY || algorithm == WF_SCAN_BY_KEY; }
  [[nodiscard]] bool has_segments() const {
    return algorithm == WF_SEGMENTED_REDUCE || algorithm == WF_SEGMENTED_SCAN || (takes_segments() && guide);
  }
  /// Whether it has segments if it is given some.
  [[nodiscard]] bool takes_segments() const {
    return algorithm == WF_REDUCE_THEN_TRANSFORM || algorithm == WF_SOFTMAX || algorithm == WF_LOG_SOFTMAX;
  }
  [[nodiscard]] bool normalizes() const {
    return algorithm == WF_SOFTMAX || algorithm == WF_LOG_SOFTMAX || algorithm == WF_RMS_NORM ||
           algorithm == WF_LAYER_NORM;
  }
  /// Whether it runs as one of the jobs of fold/rows.hpp.
  [[nodiscard]] bool goes_by_lines() const { return reverse || algorithm == WF_REDUCE_THEN_TRANSFORM || normalizes(); }
  [[nodiscard]] bool may_run_in_place() const { return is_scan() || goes_by_lines(); }

  [[nodiscard]] scalars result_fields() const;
  /// What a call that `goes_by_lines` gives for each item.
  [[nodiscard]] scalars item_results() const;
  /// What fold number `fold` sees of the input.
  [[nodiscard]] const view_tree& input_of(size_t fold) const {
    return each ? input.parts[fold] : terms.empty() ? input : terms[fold];
  }

  wf_algorithm algorithm;
  bool exclusive, reverse;
  bool each = false;
  bool keeps_states = false;  // Whether the plan gives the records of a partial in place of results.
  const char* call;           // For messages.
  int array_count = 0, constant_count = 0;
  bool has_chunks = false;
  bool ignores_places = false;  // Whether all folds do, as the concept of that name says.
  view_tree input;
  std::optional<view_tree> guide, ends;
  function equal;  // Compares keys. It has no steps if keys compare with ==.
  std::vector<fold_part> folds;
  std::vector<view_tree> terms;  // Each is a transform with no parts.
  function transform, summary;

  /// The outputs from `first_result` up to `end_result` receive the results. The keys' outputs come before them, and
  /// the count's output, or the summaries', after.
  std::vector<type> outputs;
  int first_result = 0, end_result = 0;

  std::shared_ptr<program_table> programs = make_program_table();
};

}  // namespace warpfold::detail::runtime
