#include "batch_fold.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {

/// In a scan, narrower subtrees are joined together, from lists of the pairs.
constexpr int widest_listed = 16;

std::vector<batch_fold> folds_of(const plan& code, const wf_arguments& given, bool sparse) {
  std::vector<batch_fold> all;
  all.reserve(code.folds.size());
  for (int number = 0; number < std::ssize(code.folds); ++number) all.emplace_back(code, given, number, sparse);
  return all;
}

int batch_capacity(const std::vector<batch_fold>& folds) {
  int bytes = 0;
  for (const batch_fold& each : folds) bytes += each.state_bytes();
  return static_cast<int>(std::clamp<int64_t>(floor_power_of_two((1 << 18) / bytes), 16, 4096));
}

int record_words(const std::vector<batch_fold>& folds) {
  int words = 0;
  for (const batch_fold& each : folds) words += each.record_words();
  return words;
}

batch_fold::batch_fold(const plan& code, const wf_arguments& given, int number, bool sparse)
    : part_(&code.folds[number]),
      share_(code.each ? number : -1),
      fold_(part_->kind == WF_CUSTOM ? make_custom(code.call, *part_, code.input_of(number).fields, given.constants)
                                     : part_->row().on_cpu(*part_, code.input_of(number).fields)),
      sparse_(sparse || part_->skip_nan || code.input_of(number).has_mask),
      keeps_states_(code.keeps_states),
      init_is_right_(code.reverse),
      empty_(part_->result.bytes),
      absent_(part_->result.bytes) {
  if (part_->skip_nan) {
    const scalars& fields = code.input_of(number).fields;
    is_number_.emplace(equality(fields, true));
    lanes_skip_nan_ = has_lanes() && fields.size() == 1 && !is_integer(part_->accumulator.scalar());
  }
  fold_->skips_nan = part_->skip_nan;
  fold_->empty(empty_.data(), false);
  fold_->empty(absent_.data(), true);
  const auto take = [&](const void* value) {
    memcpy(empty_.data(), value, empty_.size());
    absent_ = empty_;
  };
  if (part_->has_init) {  // An operator's state is its result; a product's also has an exponent, here 0.
    take(given.init);
    init_ = empty_;
    init_.resize(state_bytes());
  }
  if (part_->has_fallback && !keeps_states_) take(given.empties[number]);
}

void batch_fold::set_capacity(int items) {
  fold_->capacity = items;
  workspace_ = buffer<>(room_for(items));
  operands_ = buffer<>(2 * room_for(items));
  results_ = buffer<>((items + 1) * (keeps_states_ ? 4 * record_words() : part_->result.bytes));
  present_ = buffer<uint8_t>(items);
}

void batch_fold::follow(const shard_work& work, int word, int pitch) {
  first_index_ = work.first_index;
  for (const uint32_t* record = work.records + word; record < work.records + (work.lefts * pitch); record += pitch) {
    if (record[0] != record_flag::present) continue;
    earlier_.resize(earlier_.size() + state_bytes());
    fold_->get(record + 1, &earlier_[earlier_.size() - state_bytes()]);
  }
  if (work.lefts > 0) empty_ = absent_;
  if (earlier_.empty()) return;

  // A prefix with no item in this input has the result of the earlier subtrees alone: the nearest, joined after the
  // others.
  const std::vector<char> all = earlier_;
  const states nearest = workspace();
  memcpy(nearest.data, all.data(), state_bytes());
  if (sparse_) nearest.present[0] = 1;
  earlier_.erase(earlier_.begin(), earlier_.begin() + state_bytes());
  finish(1, nearest);
  memcpy(empty_.data(), results(), empty_.size());
  absent_ = empty_;
  earlier_ = all;
}

void batch_fold::read(int count, const uint32_t* records, int pitch, states out) {
  for (int k = 0; k < count; ++k, records += pitch) {
    out.present[k] = static_cast<uint8_t>(records[0] == record_flag::present);
    fold_->get(records + 1, out.from(k).data);
  }
}

void batch_fold::write(int count, states from, uint32_t* records, int pitch) {
  for (int k = 0; k < count; ++k, records += pitch) {
    std::fill_n(records, record_words(), 0);
    if (!from.has(k)) continue;
    records[0] = record_flag::present;
    fold_->put(from.from(k).data, records + 1);
  }
}

states batch_fold::in(char* room, int64_t count) const {
  return {room, sparse_ ? reinterpret_cast<uint8_t*>(room + (count * state_bytes())) : nullptr, state_bytes()};
}

item_batch batch_fold::screened(const item_batch& items, int count) {
  uint8_t* const kept = present_.get();
  is_number_->run(count, items.fields, {{reinterpret_cast<char*>(kept), 1}});
  if (items.present != nullptr) {
    for (int k = 0; k < count; ++k) kept[k] &= static_cast<uint8_t>(items.present[k] != 0);
  }
  return {items.fields, kept};
}

batch_lanes& batch_fold::lanes() {
  if (!lanes_) lanes_ = fold_->lanes(lanes_skip_nan_ ? absent_if::nan : sparse_ ? absent_if::marked : absent_if::never);
  return *lanes_;
}

number_batch batch_fold::numbers(const item_batch& items, int count) {
  return {fold_->numbers(items.fields, count),
          is_number_ && !lanes_skip_nan_ ? screened(items, count).present : items.present};
}

void batch_fold::lift_screened(const item_batch& items, const pieces& cut, states out) {
  fold_->lift(items.fields, cut, out.data);
  if (sparse_) memcpy(out.present, items.present, cut.items);
}

void batch_fold::lift(const item_batch& whole, pieces cut, states out) {
  cut.index += first_index_;
  const item_batch& items = share_of(whole);
  if (is_number_) lift_screened(screened(items, cut.items), cut, out);
  else lift_screened(items, cut, out);
}

void batch_fold::join_listed(states left, states right, states out, const std::vector<int64_t>& to) {
  const int bytes = state_bytes();
  const std::vector<int64_t>* lists[] = {&lefts_, &rights_, &to};
  if (sparse_) {
    for (std::vector<int64_t>& list : both_) list.resize(to.size());
    size_t kept = 0;
    for (size_t k = 0; k < to.size(); ++k) {
      for (int side = 0; side < 3; ++side) both_[side][kept] = (*lists[side])[k];
      kept += static_cast<size_t>(left.has(lefts_[k])) & static_cast<size_t>(right.has(rights_[k]));
    }
    for (int side = 0; side < 3; ++side) (lists[side] = &both_[side]), both_[side].resize(kept);
  }

  const auto count = static_cast<int>(lists[2]->size());
  char* const first = operands_.get();
  char* const second = first + room_for(fold_->capacity);
  gather_column(count, bytes, {left.data, bytes}, lists[0]->data(), first);
  gather_column(count, bytes, {right.data, bytes}, lists[1]->data(), second);
  if (count > 0) fold_->join(count, first, 1, second, 1, first);
  if (sparse_) {
    with_size(bytes, [&](auto size) {
      for (size_t k = 0; k < to.size(); ++k) {
        const bool has_left = left.has(lefts_[k]);
        const bool has_right = right.has(rights_[k]);
        memmove(out.data + (to[k] * size), has_left ? left.data + (lefts_[k] * size) : right.data + (rights_[k] * size),
                size);
        out.present[to[k]] = static_cast<uint8_t>(int{has_left} | int{has_right});
      }
    });
  }
  scatter_column(count, bytes, first, {out.data, bytes}, lists[2]->data());
}

void batch_fold::join(int count, states left, int left_step, states right, int right_step, states out) {
  const auto is_whole = [count](const states& side, int step) {
    return side.present == nullptr || memchr(side.present, 0, ((count - 1) * step) + 1) == nullptr;
  };
  if (is_whole(left, left_step) && is_whole(right, right_step)) {
    fold_->join(count, left.data, left_step, right.data, right_step, out.data);
    if (sparse_) memset(out.present, 1, count);
    return;
  }
  if (fold_->join_present(count, left, left_step, right, right_step, out)) return;
  for (std::vector<int64_t>* list : {&lefts_, &rights_, &places_}) list->resize(count);
  for (int k = 0; k < count; ++k) {
    lefts_[k] = k * left_step;
    rights_[k] = k * right_step;
    places_[k] = k;
  }
  join_listed(left, right, out, places_);
}

void batch_fold::fold(const item_batch& whole, pieces cut, states out) {
  cut.index += first_index_;
  const item_batch& given = share_of(whole);
  const auto in_lanes = [&] { lanes().fold_pieces(numbers(given, cut.items), cut, out); };
  const bool is_even = std::ranges::adjacent_find(cut.lengths, std::not_equal_to{}) == cut.lengths.end();
  if (has_lanes() && is_even && (sparse_ || cut.lengths.size() > 1)) return in_lanes();
  const item_batch kept = is_number_ ? screened(given, cut.items) : item_batch{};
  const item_batch& items = is_number_ ? kept : given;
  if (fold_->fold_pieces(items, cut, out.data)) {
    const uint8_t* present = items.present;
    for (size_t piece = 0; sparse_ && piece < cut.lengths.size(); present += cut.lengths[piece++])
      out.present[piece] = static_cast<uint8_t>(std::any_of(present, present + cut.lengths[piece], std::identity{}));
    return;
  }
  if (has_lanes()) return in_lanes();

  // Each long piece is folded by itself, a level at a time. Short pieces are folded together, from lists of the pairs
  // to join.
  constexpr int longest_listed = 128;
  const states all = workspace();
  lift_screened(items, cut, all);
  int longest = 0;
  int start = 0;
  for (const int length : cut.lengths) {
    const states own = all.from(start);
    for (int left = length; length > longest_listed && left > 1; left -= left / 2) {
      join(left / 2, own, 2, own.from(1), 2, own);
      if (left % 2 == 1) copy_states(1, own.from(left - 1), own.from(left / 2));
    }
    if (length <= longest_listed) longest = greater(longest, length);
    start += length;
  }
  for (int width = 1; width < longest; width *= 2) {
    lefts_.clear();
    rights_.clear();
    start = 0;
    for (const int length : cut.lengths) {
      for (int right = width; length <= longest_listed && right < length; right += 2 * width) {
        lefts_.push_back(start + right - width);
        rights_.push_back(start + right);
      }
      start += length;
    }
    join_listed(all, all, all, lefts_);
  }
  start = 0;
  for (size_t piece = 0; piece < cut.lengths.size(); start += cut.lengths[piece++])
    copy_states(1, all.from(start), out.from(static_cast<int64_t>(piece)));
}

void batch_fold::scan(states all, const pieces& cut) {
  if ((!sparse_ || memchr(all.present, 0, cut.items) == nullptr) && fold_->scan_pieces(all.data, cut)) return;
  if (sparse_ && fold_->scan_present(all, cut)) return;
  // At each level of the tree, every right half takes its left half's total.
  for (int width = 1; width < std::ranges::max(cut.lengths); width *= 2) {
    lefts_.clear();
    rights_.clear();
    int start = 0;
    for (const int length : cut.lengths) {
      for (int right = start + width; right < start + length; right += 2 * width) {
        const int count = lesser(width, start + length - right);
        if (width > widest_listed) join(count, all.from(right - 1), 0, all.from(right), 1, all.from(right));
        for (int k = 0; width <= widest_listed && k < count; ++k) {
          lefts_.push_back(right - 1);
          rights_.push_back(right + k);
        }
      }
      start += length;
    }
    if (width <= widest_listed) join_listed(all, all, all, rights_);
  }
}

void batch_fold::scan_from_end(states all, const pieces& cut) {
  if ((!sparse_ || memchr(all.present, 0, cut.items) == nullptr) && fold_->scan_pieces_from_end(all.data, cut)) return;
  // At each level of the tree, every left half takes its right half's total.
  for (int width = 1; width < std::ranges::max(cut.lengths); width *= 2) {
    lefts_.clear();
    rights_.clear();
    int start = 0;
    for (const int length : cut.lengths) {
      for (int left = start; left + width < start + length; left += 2 * width) {
        if (width > widest_listed) join(width, all.from(left), 1, all.from(left + width), 0, all.from(left));
        for (int k = 0; width <= widest_listed && k < width; ++k) {
          lefts_.push_back(left + k);
          rights_.push_back(left + width);
        }
      }
      start += length;
    }
    if (width <= widest_listed) join_listed(all, all, all, lefts_);
  }
}

bool batch_fold::scan_whole(const item_batch& whole, const pieces& cut, std::span<const states> subtrees, states total,
                            int first) {
  if (keeps_states_ || !fold_->scans_whole(cut)) return false;
  before_.clear();
  if (!init_.empty()) before_.push_back(init_.data());
  const size_t no_items = before_.size();
  for (size_t end = earlier_.size(); end > 0; end -= state_bytes()) before_.push_back(&earlier_[end - state_bytes()]);
  for (const states& subtree : subtrees) {
    if (subtree.has(0)) before_.push_back(subtree.data);
  }
  const item_batch kept = is_number_ ? screened(share_of(whole), cut.items) : item_batch{};
  const item_batch& items = is_number_ ? kept : share_of(whole);
  char* const out = results() + (first * result().bytes);
  fold_->scan_whole(items, cut, before_, total.data, out);
  if (!sparse_) return true;
  int64_t start = 0;
  for (const int length : cut.lengths) {
    const uint8_t* const present = items.present + start;
    const auto absent = static_cast<int>(std::find_if(present, present + length, std::identity{}) - present);
    if (before_.size() == no_items)
      copy_column(absent, result().bytes, {absent_.data(), 0}, {out + (start * result().bytes), result().bytes});
    total.present[0] = static_cast<uint8_t>(absent < length);
    start += length;
  }
  return true;
}

void batch_fold::scan_rows(const item_batch& whole, row_block rows) {
  rows.items = fold_->numbers(share_of(whole).fields, rows.lines);
  rows.results = results();
  fold_->scan_rows(rows);
}

bool batch_fold::is_decided(int count, states totals) const {
  if (fold_->deciding_state < 0) return false;
  return memchr(totals.data, 1 - fold_->deciding_state, count) == nullptr &&
         (!sparse_ || memchr(totals.present, 0, count) == nullptr);
}

void batch_fold::finish(int count, states totals, int first) {
  if (keeps_states_) return write(count, totals, reinterpret_cast<uint32_t*>(results()), record_words());
  for (size_t left = 0; left < earlier_.size(); left += state_bytes())
    join(count, {&earlier_[left], nullptr, state_bytes()}, 0, totals, 1, totals);
  const uint8_t* const present =
      sparse_ ? static_cast<uint8_t*>(memcpy(present_.get(), totals.present, count)) : nullptr;
  const states init{init_.data(), nullptr, state_bytes()};
  if (!init_.empty() && init_is_right_) join(count, totals, 1, init, 0, totals);
  else if (!init_.empty()) join(count, init, 0, totals, 1, totals);
  fold_->finish(count, totals.data, results() + (first * result().bytes));
  for (int k = 0; sparse_ && k < count; ++k) {
    if (present[k] == 0) memcpy(results() + ((first + k) * result().bytes), absent_.data(), absent_.size());
  }
}

void batch_fold::finish_absent(int count) {
  copy_column(count, result().bytes, {absent_.data(), 0}, {results(), result().bytes});
}

void batch_fold::finish_empty(int count, int first) {
  const int bytes = result().bytes;
  copy_column(count, bytes, {empty_.data(), 0}, {results() + (first * bytes), bytes});
}

}  // namespace warpfold::detail::runtime
