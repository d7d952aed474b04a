#include "worker.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {
namespace {

int reversed_bits(int number, int count) {
  int reversed = 0;
  for (int bit = 0; bit < count; ++bit) reversed = (reversed << 1) | ((number >> bit) & 1);
  return reversed;
}

}  // namespace

bool worker::folds_tables(const bound_call& call, const std::vector<batch_fold>& folds) {
  const view_tree& input = call.code.input;
  return input.kind == WF_ARRAY && !input.element.is_struct && call.order.positions == nullptr &&
         std::ranges::all_of(folds, &batch_fold::takes_tables);
}

worker::worker(const bound_call& call, std::vector<batch_fold> folds, std::atomic<bool>& has_answer)
    : call_(call),
      folds_(std::move(folds)),
      has_answer_(has_answer),
      capacity_(batch_capacity(folds_)),
      folds_tables_(folds_tables(call, folds_)),
      may_aim_(!call.code.keeps_states && !call.code.exclusive && !call.is_in_place()),
      reader_(call, call.input, call.order, capacity_),
      writer_(call.code, call.arguments, call.code.first_result, call.code.end_result,
              call.code.keeps_states ? scalars() : call.code.result_fields(), capacity_) {
  int word = 0;
  for (batch_fold& each : folds_) {
    each.set_capacity(capacity_);
    if (call.shard) each.follow(*call.shard, word, record_words(folds_));
    word += each.record_words();
  }
}

void worker::set_column_tiles(const many_lines& lines) {
  lines_ = lines;
  for (const batch_fold& each : folds_) offsets_.push_back(offsets_.back() + each.room_for(1 << lines.log_width));
}

int worker::width(int64_t column_tile) const {
  return static_cast<int>(lesser(int64_t{1} << lines_.log_width, lines_.count - first_line(column_tile)));
}

worker::totals& worker::subtree(int level) {
  subtrees_[level].resize(offsets_.back());
  return subtrees_[level];
}

void worker::join(int64_t column_tile, totals& left, totals& right) {
  for (size_t f = 0; f < folds_.size(); ++f)
    folds_[f].join(width(column_tile), in(left, f), 1, in(right, f), 1, in(left, f));
}

/// Pushes `current_`, the total of the `1 << level` rows that follow the first `before` rows. Afterwards `subtrees_`
/// covers all of those rows.
void worker::push(int64_t column_tile, int64_t before, int level) {
  for (; ((before >> level) & 1) != 0; ++level) {
    join(column_tile, subtrees_[level], current_);
    current_.swap(subtrees_[level]);
  }
  current_.swap(subtree(level));
}

/// Sets `out` to the total of the first `rows` rows, by joining their subtrees.
void worker::fold_subtrees(int64_t column_tile, int64_t rows, totals& out) {
  out = subtrees_[__builtin_ctzll(rows)];
  for (rows &= rows - 1; rows != 0; rows &= rows - 1) {
    for (size_t f = 0; f < folds_.size(); ++f)
      folds_[f].join(width(column_tile), in(subtrees_[__builtin_ctzll(rows)], f), 1, in(out, f), 1, in(out, f));
  }
}

/// Folds `1 << log_rows` rows into `current_`. The rows are stored in bit-reversed order, so that each level of their
/// tree joins one half of the batch with the other.
void worker::fold_rows(int64_t column_tile, int64_t begin, int64_t at, int log_rows) {
  const int lines = width(column_tile);
  for (int row = 0; row < 1 << log_rows; ++row) {
    const item_batch& items = reader_.across(begin + at + row, first_line(column_tile), lines);
    for (batch_fold& each : folds_)
      each.lift(items, {{&lines, 1}, lines, at + row, 0}, each.workspace().from(reversed_bits(row, log_rows) * lines));
  }
  for (size_t f = 0; f < folds_.size(); ++f) {
    const states all = folds_[f].workspace();
    for (int half = (lines << log_rows) / 2; half >= lines; half /= 2)
      folds_[f].join(half, all, 1, all.from(half), 1, all);
    copy_states(lines, all, in(current_, f));
  }
}

void worker::fold_rows_in_lanes(int64_t column_tile, int64_t begin, int64_t at, int rows) {
  const int lines = width(column_tile);
  for (int row = 0; row < rows; ++row) {
    const item_batch& items = reader_.across(begin + at + row, first_line(column_tile), lines);
    for (batch_fold& each : folds_) each.keep_row(items, lines, row, rows);
  }
  for (size_t f = 0; f < folds_.size(); ++f) folds_[f].fold_kept(lines, rows, at, in(current_, f));
}

worker::totals& worker::fold(int64_t column_tile, int64_t begin, int64_t at, int64_t count) {
  const bool direct =
      !goes_across() && reader_.is_direct() && std::ranges::all_of(folds_, &batch_fold::takes_any_length);
  const bool as_table = folds_tables_ && !direct;
  const bool in_lanes = goes_across() && std::ranges::all_of(folds_, &batch_fold::has_lanes);
  // Several folds share a batch that fits the cache. A single fold is fastest with the fewest, largest batches.
  int64_t most = in_lanes ? greater(capacity_ >> lines_.log_width, 64) : capacity_ >> lines_.log_width;
  if (as_table) most = folds_.size() == 1 ? int64_t{1} << 62 : greater((1 << 16) >> lines_.log_width, 64);
  else if (direct && folds_.size() == 1) most = 1 << 20;
  int64_t counted = 0;  // The rows so far, with a last, short batch counted as a whole one if it is folded at once.
  for (int64_t done = 0; done < count;) {
    check_interruption();
    current_.resize(offsets_.back());
    if (has_answer_.load(std::memory_order_relaxed)) count = done + 1;
    int64_t rows = lesser(most, count - done);
    int64_t size = most;
    if (as_table) {
      for (size_t f = 0; f < folds_.size(); ++f) {
        folds_[f].fold_table(reader_.table(), {first_line(column_tile), width(column_tile)}, {begin + at + done, rows},
                             at + done, in(current_, f));
      }
    } else if (in_lanes) {
      fold_rows_in_lanes(column_tile, begin, at + done, static_cast<int>(rows));
    } else if (goes_across()) {
      size = rows = floor_power_of_two(rows);
      fold_rows(column_tile, begin, at + done, __builtin_ctzll(rows));
    } else {
      const auto length = static_cast<int>(rows);
      const item_batch& items = reader_.along({begin + at + done}, column_tile, length);
      for (size_t f = 0; f < folds_.size(); ++f)
        folds_[f].fold(items, {{&length, 1}, length, at + done}, in(current_, f));
    }
    if (folds_.size() == 1 && folds_[0].is_decided(width(column_tile), in(current_, 0))) {
      if (!call_.code.is_scan() && call_.results == 1 && (call_.cuts == cut::whole || call_.cuts == cut::even))
        has_answer_ = true;
      return current_;
    }
    if (rows == count) return current_;
    push(column_tile, counted, __builtin_ctzll(size));
    counted += size;
    done += rows;
  }
  fold_subtrees(column_tile, counted, current_);
  return current_;
}

void worker::aim_at(places to) {
  char* const place = may_aim_ ? writer_.place_for(to) : nullptr;
  is_aimed_ = place != nullptr;
  folds_[0].aim_at(place);
}

void worker::write_results(places to, int count) {
  if (std::exchange(is_aimed_, false)) return folds_[0].aim_at(nullptr);
  if (call_.code.keeps_states) {
    column records{reinterpret_cast<char*>(call_.shard->records), 4 * record_words(folds_)};
    for (batch_fold& each : folds_) {
      scatter_column(count, 4 * each.record_words(), each.results(), records, to.list);
      records.data += 4 * each.record_words();
    }
    return;
  }
  results_.clear();
  for (batch_fold& each : folds_) list_fields(results_, each.result(), each.results());
  writer_.write(results_, to, count);
}

places worker::places_of(int64_t output, int64_t column_tile) {
  const index_map& outputs = lines_.outputs;
  const int64_t first = first_line(column_tile);
  const int lines = width(column_tile);
  if (!call_.code.keeps_states && outputs.is_straight(first, lines))
    return {(output * lines_.count) + outputs(first), lines == 1 ? 1 : outputs.last_stride()};
  tile_places_.resize(lines);
  list_offsets(outputs, first, lines, output * lines_.count, tile_places_.data());
  return {.list = tile_places_.data()};
}

/// An arg-reducer's index counts within its group, and must become a position in the input.
template <class GroupOf>
void worker::restore_positions(size_t fold, int count, states all, const GroupOf& group_of) const {
  if (call_.cuts != cut::groups || !call_.code.folds[fold].finds_index()) return;
  for (int k = 0; k < count; ++k) {
    int64_t& index = index_in(all.from(k));
    if (all.has(k)) index = call_.group_order[call_.group_offsets[group_of(k)] + index];
  }
}

void worker::write(int64_t output, int64_t column_tile, totals& states) {
  const places to = places_of(output, column_tile);
  aim_at(to);
  for (size_t f = 0; f < folds_.size(); ++f) {
    restore_positions(f, width(column_tile), in(states, f), [output](int /*line*/) { return output; });
    folds_[f].finish(width(column_tile), in(states, f));
  }
  write_results(to, width(column_tile));
}

void worker::enqueue(int64_t line, item_range rows) {
  if (line != queued_line_ || rows.begin != queued_.begin + queued_.length ||
      queued_.length + rows.length > capacity_) {
    if (call_.code.is_scan()) scan_queue();
    else fold_queue();
    queued_line_ = line;
    queued_ = {rows.begin, 0};
  }
  queued_.length += rows.length;
  lengths_.push_back(static_cast<int>(rows.length));
}

void worker::fold_queue() {
  if (lengths_.empty()) return;
  check_interruption();
  const pieces cut{lengths_, static_cast<int>(queued_.length)};
  const auto count = static_cast<int>(lengths_.size());
  const item_batch& items = reader_.along({queued_.begin}, queued_line_, cut.items);
  for (batch_fold& each : folds_) {
    each.fold(items, cut, each.workspace());
    restore_positions(&each - folds_.data(), count, each.workspace(), [&](int k) { return places_[k] / lines_.count; });
    each.finish(count, each.workspace());
  }
  write_results({.list = places_.data()}, count);
  lengths_.clear();
  places_.clear();
  queued_.begin += std::exchange(queued_.length, 0);
}

void worker::fold_unit(int64_t column_tile, unit given) {
  const item_range rows = given.rows;
  if (rows.length > (goes_across() || call_.results == 1 ? 0 : capacity_))
    return write(given.output, column_tile, fold(column_tile, rows.begin, 0, rows.length));
  if (goes_across()) {
    for (batch_fold& each : folds_) each.finish_empty(width(column_tile));
    return write_results(places_of(given.output, column_tile), width(column_tile));
  }
  if (rows.length > 0) enqueue(column_tile, rows);
  (rows.length > 0 ? places_ : empty_places_).push_back((given.output * lines_.count) + lines_.place_of(column_tile));
  if (std::ssize(empty_places_) == capacity_) flush();
}

bool worker::take_all(const even_segments& segments, int64_t first, int64_t end) {
  const int64_t length = segments.length;
  if (lines_.count != 1 || segments.count() == 1 || length == 0 || length > capacity_ ||
      segments.begins.inner_axes > 0 || segments.begins.outer_stride != length)
    return false;
  for (int64_t count = 0; first < end; first += count) {
    count = lesser(capacity_ / length, end - first);
    queued_line_ = 0;
    queued_ = {segments.at(first, 0).begin, count * length};
    lengths_.assign(count, static_cast<int>(length));
    if (!call_.code.is_scan()) {
      places_.resize(count);
      list_offsets(segments.outputs, first, count, 0, places_.data());
    }
    flush();
  }
  return true;
}

void worker::flush() {
  if (call_.code.is_scan()) return scan_queue();
  fold_queue();
  const auto count = static_cast<int>(empty_places_.size());
  if (count == 0) return;
  check_interruption();
  for (batch_fold& each : folds_) each.finish_empty(count);
  write_results({.list = empty_places_.data()}, count);
  empty_places_.clear();
}

}  // namespace warpfold::detail::runtime
