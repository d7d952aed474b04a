// One fold of a plan over batches: the fixed order within a batch, absent items, the init and the empty result.
#pragma once

#include "array_fold.hpp"
#include "plan/call.hpp"

namespace warpfold::detail::runtime {

using states = state_array;

/// The index in the first of an arg-reducer's states.
inline int64_t& index_in(states all) { return reinterpret_cast<int64_t*>(all.from(1).data)[-1]; }

/// For use by one thread.
class batch_fold {
 public:
  /// If `sparse`, any state may be absent.
  batch_fold(const plan& code, const wf_arguments& given, int number, bool sparse);

  [[nodiscard]] int state_bytes() const { return fold_->state_bytes; }
  [[nodiscard]] bool any_grouping() const { return fold_->any_grouping; }
  [[nodiscard]] bool takes_any_length() const { return !sparse_ && fold_->takes_any_length(); }
  [[nodiscard]] bool has_lanes() const { return fold_->has_lanes; }
  /// Whether `fold_table` can take an input that is a plain array.
  [[nodiscard]] bool takes_tables() const { return has_lanes() && fold_->reads_in_place(); }
  void set_capacity(int items);
  /// Makes the input a part of a longer one. Call it after `set_capacity`. Records are `pitch` words long, and this
  /// fold's share of each starts at `word`.
  void follow(const shard_work& work, int word, int pitch);

  [[nodiscard]] int record_words() const { return 1 + fold_->stored_words; }
  /// Records lie `pitch` words apart.
  void read(int count, const uint32_t* records, int pitch, states out);
  void write(int count, states from, uint32_t* records, int pitch);

  /// The bytes that `count` states take, rounded up to a multiple of 16. `in` gives the states that lie in such room.
  [[nodiscard]] int64_t room_for(int64_t count) const { return divide_up(count * (state_bytes() + 1), 16) * 16; }
  [[nodiscard]] states in(char* room, int64_t count) const;
  /// Room for a batch, which `fold` overwrites.
  states workspace() { return in(workspace_.get(), fold_->capacity); }

  void lift(const item_batch& whole, pieces cut, states out);
  void join(int count, states left, int left_step, states right, int right_step, states out);
  /// Gives each piece's state.
  void fold(const item_batch& whole, pieces cut, states out);
  /// These three do what their counterparts in batch_lanes do.
  void fold_table(const memory_table& table, item_range lines, item_range rows, int64_t index, states out) {
    lanes().fold(table, lines, rows, index + first_index_, out);
  }
  void keep_row(const item_batch& whole, int lines, int row, int rows) {
    lanes().keep_row(numbers(share_of(whole), lines), lines, row, rows);
  }
  void fold_kept(int lines, int rows, int64_t index, states out) {
    lanes().fold_kept(lines, rows, index + first_index_, out);
  }
  /// These two do what their counterparts in batch_lanes do, if the fold `rolls_in_lanes`.
  void keep_items(const item_batch& whole, int count, int first, int rows) {
    lanes().keep_items(numbers(share_of(whole), count), count, first, rows);
  }
  void roll_kept(int results, const line_windows& windows, states out) { lanes().roll_kept(results, windows, out); }
  [[nodiscard]] bool rolls_in_lanes() const { return has_lanes() && !part_->finds_index(); }
  /// Replaces each state by the total of its piece up to and including it.
  void scan(states all, const pieces& cut);
  /// The same for the total from it to the end of its piece.
  void scan_from_end(states all, const pieces& cut);
  /// Does `lift`, `scan` and `finish` at once, and gives a whole batch's `total`; or returns false if it cannot.
  /// `subtrees` come before each piece, the farthest first.
  bool scan_whole(const item_batch& whole, const pieces& cut, std::span<const states> subtrees, states total,
                  int first);
  [[nodiscard]] bool scans_rows() const {
    return fold_->scans_rows && !sparse_ && !keeps_states_ && init_.empty() && earlier_.empty();
  }
  /// Scans to `results()`. `whole` is the first row. There can be more only if the fold `reads_in_place`.
  void scan_rows(const item_batch& whole, row_block rows);
  /// Whether no further item can change any of `totals`.
  [[nodiscard]] bool is_decided(int count, states totals) const;

  /// Writes the results for `totals`, which it overwrites, to `results()` from place `first`. If the plan keeps states,
  /// it writes their records instead.
  void finish(int count, states totals, int first = 0);
  void finish_empty(int count, int first = 0);
  /// The result for items that are all absent.
  void finish_absent(int count);
  char* results() { return destination_ != nullptr ? destination_ : results_.get(); }
  /// Makes `results()` the caller's own array, or with null, this fold's buffer again.
  void aim_at(char* destination) { destination_ = destination; }
  [[nodiscard]] const type& result() const { return part_->result; }

 private:
  [[nodiscard]] const item_batch& share_of(const item_batch& whole) const {
    return share_ < 0 ? whole : *whole.parts[share_];  // NOLINT(bugprone-return-const-ref-from-parameter)
  }
  batch_lanes& lanes();
  number_batch numbers(const item_batch& items, int count);
  item_batch screened(const item_batch& items, int count);
  void lift_screened(const item_batch& items, const pieces& cut, states out);
  /// Joins the pairs of states that `lefts_` and `rights_` list, and puts each result at the place that `to` lists.
  void join_listed(states left, states right, states out, const std::vector<int64_t>& to);

  const fold_part* part_;
  int share_;  // The part of a zip that this fold sees, or -1 for all.
  fold_pointer fold_;
  std::unique_ptr<batch_lanes> lanes_;
  bool sparse_, keeps_states_, init_is_right_;
  bool lanes_skip_nan_ = false;  // Whether the lanes can tell NaN items by themselves.
  int64_t first_index_ = 0;
  std::optional<interpreter> is_number_;
  std::vector<char> init_;
  std::vector<char> empty_, absent_;  // The results for no items, and for items that are all absent.
  std::vector<char> earlier_;         // The states of the subtrees before the input, nearest first.
  std::vector<const char*> before_;   // The states before a batch of a scan, farthest first.
  buffer<> workspace_, operands_, results_;
  char* destination_ = nullptr;
  buffer<uint8_t> present_;
  std::vector<int64_t> lefts_, rights_, places_, both_[3];
};

std::vector<batch_fold> folds_of(const plan& code, const wf_arguments& given, bool sparse);

/// The items in a batch whose states, for all `folds`, stay in the cache.
int batch_capacity(const std::vector<batch_fold>& folds);

/// The words in one record that holds the states of all `folds`.
int record_words(const std::vector<batch_fold>& folds);

}  // namespace warpfold::detail::runtime
