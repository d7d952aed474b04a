// The scans of a worker. An item's exclusive result is the previous item's inclusive one, so an exclusive scan writes
// each result one position later.
#include "worker.hpp"

namespace warpfold::detail::runtime {

void worker::scan_queue() {
  if (lengths_.empty()) return;
  check_interruption();
  const pieces cut{lengths_, static_cast<int>(queued_.length)};
  const item_batch& items = reader_.along({queued_.begin}, queued_line_, cut.items);
  const places to{(queued_.begin * lines_.count) + queued_line_, lines_.count};
  aim_at(to);
  const int first = call_.code.exclusive ? 1 : 0;
  for (batch_fold& each : folds_) {
    if (!each.scan_whole(items, cut, {}, each.workspace(), first)) {
      each.lift(items, cut, each.workspace());
      each.scan(each.workspace(), cut);
      each.finish(cut.items, each.workspace(), first);
    }
    int start = 0;
    for (size_t piece = 0; call_.code.exclusive && piece < lengths_.size(); start += lengths_[piece++])
      each.finish_empty(1, start);
  }
  write_results(to, cut.items);
  lengths_.clear();
  queued_.begin += std::exchange(queued_.length, 0);
}

void worker::scan_batch(int64_t line, int64_t begin, int64_t at, int count) {
  const pieces cut{{&count, 1}, count, at};
  const item_batch& items = reader_.along({begin + at}, line, count);
  const places to{((begin + at) * lines_.count) + line, lines_.count};
  aim_at(to);
  const int first = call_.code.exclusive ? 1 : 0;
  if (at > 0) fold_subtrees(line, at, before_);
  for (size_t f = 0; f < folds_.size(); ++f) {
    batch_fold& each = folds_[f];
    lefts_.clear();
    for (int level = 63 - __builtin_clzll(at | 1); level >= 0; --level) {
      if (((at >> level) & 1) != 0) lefts_.push_back(in(subtrees_[level], f));
    }
    if (!each.scan_whole(items, cut, lefts_, in(current_, f), first)) {
      const states all = each.workspace();
      each.lift(items, cut, all);
      each.scan(all, cut);
      copy_states(1, all.from(count - 1), in(current_, f));
      if (!each.any_grouping()) {
        for (size_t left = lefts_.size(); left > 0; --left) each.join(count, lefts_[left - 1], 0, all, 1, all);
      } else if (at > 0) {
        each.join(count, in(before_, f), 0, all, 1, all);
      }
      each.finish(count, all, first);
    }
    if (call_.code.exclusive && at > 0) each.finish(1, in(before_, f));
    else if (call_.code.exclusive) each.finish_empty(1);
  }
  write_results(to, count);
  if (count == capacity_) push(line, at, log_capacity());
}

void worker::scan_row(int64_t column_tile, int64_t begin, int64_t at) {
  const int lines = width(column_tile);
  const item_batch& items = reader_.across(begin + at, first_line(column_tile), lines);
  const bool exclusive = call_.code.exclusive;
  const places to{((begin + at) * lines_.count) + first_line(column_tile)};
  aim_at(to);
  for (size_t f = 0; f < folds_.size(); ++f) folds_[f].lift(items, {{&lines, 1}, lines, at, 0}, in(current_, f));
  if (exclusive && at > 0) fold_subtrees(column_tile, at, before_);
  push(column_tile, at, 0);
  if (!exclusive) fold_subtrees(column_tile, at + 1, before_);
  for (size_t f = 0; f < folds_.size(); ++f) {
    if (exclusive && at == 0) folds_[f].finish_empty(lines);
    else folds_[f].finish(lines, in(before_, f));
  }
  write_results(to, lines);
}

void worker::scan_rows(int64_t column_tile, int64_t begin, item_range piece) {
  const int lines = width(column_tile);
  const int64_t end = piece.begin + piece.length;
  char* subtrees[64];
  for (int level = 0; (end >> level) != 0; ++level) subtrees[level] = subtree(level).data();
  for (int64_t at = piece.begin, count = 0; at < end; at += count) {
    check_interruption();
    const places to{((begin + at) * lines_.count) + first_line(column_tile)};
    aim_at(to);
    const bool is_plain = is_aimed_ && folds_tables_ && reader_.lines().last_stride() == 1 &&
                          reader_.lines().is_straight(first_line(column_tile), lines);
    count = is_plain ? straight_from(reader_.items(), begin + at, lesser<int64_t>(end - at, 1024)) : 1;
    folds_[0].scan_rows(reader_.across(begin + at, first_line(column_tile), lines),
                        {nullptr, nullptr, reader_.items().last_stride(), lines_.count, lines, {at, count}, subtrees});
    write_results(to, lines);
  }
}

void worker::scan_piece(int64_t column_tile, item_range segment, item_range piece) {
  if (goes_across() && scans_rows()) return scan_rows(column_tile, segment.begin, piece);
  const int64_t end = piece.begin + piece.length;
  for (int64_t at = piece.begin; at < end; at += goes_across() ? 1 : capacity_) {
    check_interruption();
    current_.resize(offsets_.back());
    if (goes_across()) scan_row(column_tile, segment.begin, at);
    else scan_batch(column_tile, segment.begin, at, static_cast<int>(lesser<int64_t>(capacity_, end - at)));
  }
}

void worker::scan_unit(int64_t column_tile, item_range rows) {
  if (goes_across() || rows.length > capacity_) scan_piece(column_tile, rows, {0, rows.length});
  else if (rows.length > 0) enqueue(column_tile, rows);
}

}  // namespace warpfold::detail::runtime
