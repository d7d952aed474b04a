// What one thread needs to fold or scan any range of a call's input. The templates' CPU code divides the ranges among
// the threads.
#pragma once

#include <array>

#include "batch_fold.hpp"
#include "reader.hpp"
#include "threads.hpp"
#include "writer.hpp"

namespace warpfold::detail::runtime {

class worker {
 public:
  /// Each fold's states for the lines of a column tile.
  using totals = std::vector<char>;

  /// The segment of a unit, and the position of its result in the output.
  struct unit {
    item_range rows;
    int64_t output;
  };

  /// The workers of a call with one result share `has_answer`, so that all stop once one has decided it.
  worker(const bound_call& call, std::vector<batch_fold> folds, std::atomic<bool>& has_answer);

  /// Whether the lanes can fold the call's input where it lies.
  static bool folds_tables(const bound_call& call, const std::vector<batch_fold>& folds);

  /// Must be called once, before any member below. The widest column tile is `1 << log_capacity()`.
  void set_column_tiles(const many_lines& lines);
  [[nodiscard]] int log_capacity() const { return __builtin_ctz(capacity_); }
  /// Whether a column tile is scanned by `batch_fold::scan_rows`.
  [[nodiscard]] bool scans_rows() const {
    return folds_.size() == 1 && !call_.code.exclusive && folds_[0].scans_rows();
  }

  // These members do what their counterparts in column_tile_folder and column_tile_scanner do.
  totals& fold(int64_t column_tile, int64_t begin, int64_t at, int64_t count);
  void join(int64_t column_tile, totals& left, totals& right);
  void write(int64_t output, int64_t column_tile, totals& states);
  /// Results may be held back until `flush`.
  void fold_unit(int64_t column_tile, unit given);
  void scan_unit(int64_t column_tile, item_range rows);
  /// Folds or scans a range of `segments` at less cost for each than the above, or returns false if it cannot.
  bool take_all(const even_segments& segments, int64_t first, int64_t end);
  void flush();
  /// Scans `piece` of `segment`. For each set bit `level` of `piece.begin`, the caller must first put the total of the
  /// earlier rows that the bit stands for in `subtree(level)`.
  void scan_piece(int64_t column_tile, item_range segment, item_range piece);
  totals& subtree(int level);

 private:
  [[nodiscard]] bool goes_across() const { return lines_.log_width > 0; }
  [[nodiscard]] int64_t first_line(int64_t column_tile) const { return column_tile << lines_.log_width; }
  [[nodiscard]] int width(int64_t column_tile) const;
  states in(totals& all, size_t fold) { return folds_[fold].in(all.data() + offsets_[fold], 1 << lines_.log_width); }

  void fold_rows(int64_t column_tile, int64_t begin, int64_t at, int log_rows);
  void fold_rows_in_lanes(int64_t column_tile, int64_t begin, int64_t at, int rows);
  void push(int64_t column_tile, int64_t before, int level);
  void fold_subtrees(int64_t column_tile, int64_t rows, totals& out);
  void enqueue(int64_t line, item_range rows);
  void fold_queue();
  void scan_queue();
  void scan_batch(int64_t line, int64_t begin, int64_t at, int count);
  void scan_rows(int64_t column_tile, int64_t begin, item_range piece);
  void scan_row(int64_t column_tile, int64_t begin, int64_t at);
  template <class GroupOf>
  void restore_positions(size_t fold, int count, states all, const GroupOf& group_of) const;
  /// Lets the next results be made straight in the output, if they can. `write_results` must follow.
  void aim_at(places to);
  void write_results(places to, int count);
  places places_of(int64_t output, int64_t column_tile);

  const bound_call& call_;
  std::vector<batch_fold> folds_;
  std::atomic<bool>& has_answer_;
  int capacity_;
  bool folds_tables_;
  bool may_aim_, is_aimed_ = false;
  reader reader_;
  writer writer_;
  many_lines lines_{};
  std::vector<int64_t> offsets_ = {0};  // Where each fold's states begin in `totals`, and then where the last end.
  totals current_, before_;
  std::array<totals, 64> subtrees_;
  std::vector<states> lefts_;  // The totals of the subtrees before a batch, farthest first.

  // Short units of one line that lie back to back are read together.
  int64_t queued_line_ = 0;
  item_range queued_{};
  std::vector<int> lengths_;
  std::vector<int64_t> places_, empty_places_, tile_places_;
  column_list results_;
};

}  // namespace warpfold::detail::runtime
