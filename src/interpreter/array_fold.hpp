// An operator or a reducer, as operations on arrays of its states.
#pragma once

#include <warpfold/fold/records.hpp>

#include "batch_lanes.hpp"
#include "interpreter.hpp"
#include "plan/plan.hpp"

namespace warpfold::detail::runtime {

/// Some rows of a scan. Steps are in items.
struct row_block {
  const char* items;
  char* results;
  int64_t item_step, result_step;
  int lines;
  item_range rows;
  /// Entry l holds the subtree of 2^l rows, if bit l of the number of rows scanned so far is set.
  char* const* subtrees;
};

/// A fold over arrays of states, for use by one thread. It knows nothing of inits.
class array_fold {
 public:
  array_fold(int state_size, bool groups_freely)
      : state_bytes(state_size), stored_words((state_size + 3) / 4), any_grouping(groups_freely) {}
  virtual ~array_fold() = default;
  array_fold(const array_fold&) = delete;
  array_fold& operator=(const array_fold&) = delete;

  virtual void lift(const column_list& items, const pieces& cut, char* states) = 0;
  /// Sets `out[k]` to the join of `left[k * left_step]` and `right[k * right_step]`. `out` may alias either operand.
  virtual void join(int count, const char* left, int left_step, const char* right, int right_step, char* out) = 0;
  virtual void finish(int count, const char* states, char* results) = 0;
  /// Writes the result for no items or, with `had_items`, for items that are all absent, if the fold has one.
  virtual void empty(char* /*result*/, bool /*had_items*/) {}

  /// These two convert a state to and from its stored words, as `state_words` does.
  virtual void put(const char* state, uint32_t* words) { memcpy(words, state, state_bytes); }
  virtual void get(const uint32_t* words, char* state) { memcpy(state, words, state_bytes); }

  // Optional shortcuts that are faster than joining arrays. Each says whether it could do the work.

  /// Gives each piece's state. The state of a piece with no item present is meaningless.
  virtual bool fold_pieces(const item_batch& /*items*/, const pieces& /*cut*/, char* /*states*/) { return false; }
  virtual bool scan_pieces(char* /*states*/, const pieces& /*cut*/) { return false; }
  virtual bool scan_pieces_from_end(char* /*states*/, const pieces& /*cut*/) { return false; }
  /// These two do what `join` and `scan_pieces` do, where states may be absent.
  virtual bool join_present(int /*count*/, state_array /*left*/, int /*left_step*/, state_array /*right*/,
                            int /*right_step*/, state_array /*out*/) {
    return false;
  }
  virtual bool scan_present(state_array /*all*/, const pieces& /*cut*/) { return false; }
  /// Lifts, scans and finishes at once, if `scans_whole`. Each piece follows the states in `lefts`, the farthest first.
  /// If the one piece fills the capacity, `total` gets its own state. An absent item changes nothing. `results` may not
  /// overlap the items.
  virtual void scan_whole(const item_batch& /*items*/, const pieces& /*cut*/, std::span<const char* const> /*lefts*/,
                          char* /*total*/, char* /*results*/) {}
  [[nodiscard]] virtual bool scans_whole(const pieces& /*cut*/) const { return false; }
  /// Scans rows of adjacent lines, if `scans_rows`. It takes the items as `numbers` gives them.
  virtual void scan_rows(const row_block& /*rows*/) {}
  /// Whether contiguous items need no conversion.
  [[nodiscard]] virtual bool reads_in_place() const { return false; }
  /// Whether `fold_pieces` takes one piece of contiguous items, none absent, that exceeds the capacity.
  [[nodiscard]] virtual bool takes_any_length() const { return false; }

  // If `has_lanes`: the lanes, and the contiguous numbers that they take in place of `items`.
  [[nodiscard]] virtual std::unique_ptr<batch_lanes> lanes(absent_if /*absent*/) const { return nullptr; }
  virtual const char* numbers(const column_list& /*items*/, int /*count*/) { return nullptr; }

  int state_bytes, stored_words;
  bool any_grouping;
  bool has_lanes = false, scans_rows = false;
  bool ignores_places = false;  // As the concept of that name says.
  int deciding_state = -1;      // For a fold that `stops_early`, the state that no item changes.
  bool skips_nan = false;       // As in `fold::finish`.
  int capacity = 0;             // The most items in a batch. Set it before the first batch.
};

fold_pointer make_operator(const fold_part& part, const scalars& items);
/// `WF_PROD`, or for any other kind a sum, in float or double.
fold_pointer make_float_total(wf_fold_kind kind, wf_scalar accumulator, function prepare);
fold_pointer make_extreme(const fold_part& part, const scalars& items);
fold_pointer make_end(const fold_part& part, const scalars& items);
fold_pointer make_exact_sum(const fold_part& part, const scalars& items);
fold_pointer make_exact_dot(const fold_part& part, const scalars& items);
fold_pointer make_custom(const char* call, const fold_part& part, const scalars& items, const uint64_t* constants);

}  // namespace warpfold::detail::runtime
