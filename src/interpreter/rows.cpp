// The workers for WF_REDUCE_THEN_TRANSFORM and for reverse scans, as cpu/rows/tasks.hpp describes them.
#include "rows.hpp"

#include <utility>

#include "batch_fold.hpp"
#include "line_access.hpp"

namespace warpfold::detail::runtime {
namespace {

/// The part common to both.
class folding_worker {
 public:
  /// The room of one state for each fold of a stage.
  using total = std::vector<std::vector<char>>;

  explicit folding_worker(const bound_call& call)
      : call_(call),
        folds_(folds_of(call.code, call.arguments, false)),
        capacity_(folds_.empty() ? 4096 : batch_capacity(folds_)),
        access_(call, capacity_) {
    for (batch_fold& each : folds_) {
      each.set_capacity(capacity_);
      rooms_.emplace_back(each.room_for(capacity_ + 1));
    }
  }

  [[nodiscard]] int capacity() const { return capacity_; }
  [[nodiscard]] int stages() const {
    return static_cast<int>(call_.code.terms.empty() ? lesser<size_t>(folds_.size(), 1) : folds_.size());
  }
  void flush() { access_.flush(); }

  total join(int stage, total left, const total& right) {
    for (size_t k = 0; k < left.size(); ++k)
      folds_[stage + k].join(1, state_in(left, stage, k), 1, state_in(right, stage, k), 1, state_in(left, stage, k));
    return left;
  }

 protected:
  /// The folds of a stage are those from its own number up to this.
  [[nodiscard]] size_t end_of(int stage) const { return call_.code.terms.empty() ? folds_.size() : stage + 1; }

  /// Room for one state more than a batch has items.
  states states_of(size_t fold) { return folds_[fold].in(rooms_[fold].get(), capacity_ + 1); }

  [[nodiscard]] states state_in(const total& all, int stage, size_t k) const {
    return folds_[stage + k].in(const_cast<char*>(all[k].data()), 1);
  }

  total total_of(int stage, const item_batch& terms, item_range piece) {
    const auto count = static_cast<int>(piece.length);
    total made;
    for (size_t fold = stage; fold < end_of(stage); ++fold) {
      made.emplace_back(folds_[fold].room_for(1));
      folds_[fold].fold(terms, {{&count, 1}, count, piece.begin}, state_in(made, stage, fold - stage));
    }
    return made;
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  const bound_call& call_;
  std::vector<batch_fold> folds_;
  int capacity_;
  line_access access_;
  std::vector<int> lengths_;
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  std::vector<buffer<>> rooms_;
};

/// A function of an item and of what is known about its line. The work that a line's items share is done once.
class item_function {
 public:
  item_function(const bound_call& call, const function& whole, int capacity)
      : item_function(hoisted_function(whole, static_cast<int>(call.code.input.fields.size())), call, capacity) {}

  /// `of_lines` has a value for each line. With no `lengths` there is one line.
  const column_list& results(const item_batch& items, int count, const column_list& of_lines,
                             std::span<const int> lengths) {
    const auto lines = static_cast<int>(lengths.size());
    const column_list& shared = shared_.results(greater(lines, 1), capacity_, of_lines);
    inputs_ = items.fields;
    for (size_t field = 0; field < shared.size(); ++field) {
      const column values = shared[field];
      const bool is_spread = lines > 1 && field > 0;  // The first is never read.
      column next = is_spread ? column{spread_[field].get(), values.stride} : column{values.data, 0};
      inputs_.push_back(next);
      for (int line = 0; is_spread && line < lines; next = next.from(lengths[line++]))
        copy_column(lengths[line], static_cast<int>(values.stride), {values.from(line).data, 0}, next);
    }
    return own_.results(count, capacity_, inputs_);
  }

 private:
  item_function(const hoisted_function& parts, const bound_call& call, int capacity)
      : shared_(parts.shared, call.arguments.constants),
        own_(parts.own, call.arguments.constants),
        capacity_(capacity) {
    for (const wf_scalar field : parts.shared.result_types()) spread_.emplace_back(int64_t{capacity} * bytes_of(field));
  }

  interpreter shared_, own_;
  int capacity_;
  std::vector<buffer<>> spread_;
  column_list inputs_;
};

class staged_worker : public folding_worker {
 public:
  /// The bytes of the length, and of each fold's result so far.
  using known = std::vector<std::vector<char>>;

  explicit staged_worker(const bound_call& call)
      : folding_worker(call),
        transform_(call, call.code.transform, capacity_),
        summary_(call.code.summary, call.arguments.constants),
        summaries_(call.code, call.arguments, call.code.end_result, static_cast<int>(call.code.outputs.size()),
                   call.code.summary.result_types(), capacity_) {
    for (const view_tree& term : call.code.terms) terms_.emplace_back(call, term.transform, capacity_);
    known_types_.emplace_back(WF_INT64);
    for (const batch_fold& each : folds_) known_types_.push_back(each.result());
    for (const wf_scalar field : call.code.transform.result_types())
      rooms_.emplace_back(int64_t{capacity_} * bytes_of(field));
  }

  static known start(int64_t length) {
    const auto* const bytes = reinterpret_cast<const char*>(&length);
    return {{bytes, bytes + sizeof(length)}};
  }

  total fold(int stage, const row_unit& unit, item_range piece, const known& line) {
    return total_of(stage, terms_of(stage, read(unit, piece, line), {{}, static_cast<int>(piece.length)}), piece);
  }

  void learn(int stage, known& line, total found) {
    for (size_t k = 0; k < found.size(); ++k) {
      batch_fold& own = folds_[stage + k];
      own.finish(1, state_in(found, stage, k));
      line.emplace_back(own.results(), own.results() + own.result().bytes);
    }
  }

  void write(const row_unit& unit, item_range piece, const known& line, std::span<const total* const> /*rights*/) {
    const item_batch& items = read(unit, piece, line);
    if (piece.begin == 0) summarize({&unit, 1});
    transform({&unit, 1}, piece, items, {});
  }

  void take(std::span<const row_unit> units) {
    const pieces cut = as_pieces(units, lengths_);
    const item_batch& items = access_.read(units[0], 0, cut.items);
    of_lines_.clear();
    wide_lengths_.assign(lengths_.begin(), lengths_.end());
    list_fields(of_lines_, known_types_[0], reinterpret_cast<const char*>(wide_lengths_.data()));
    for (int stage = 0; stage < stages(); ++stage) {
      const item_batch& terms = terms_of(stage, items, cut);
      for (size_t fold = stage; fold < end_of(stage); ++fold) {
        folds_[fold].fold(terms, cut, states_of(fold));
        folds_[fold].finish(static_cast<int>(units.size()), states_of(fold));
        list_fields(of_lines_, known_types_[fold + 1], folds_[fold].results());
      }
    }
    summarize(units);
    transform(units, {0, cut.items}, items, cut.lengths);
  }

 private:
  const item_batch& read(const row_unit& unit, item_range piece, const known& line) {
    of_lines_.clear();
    for (size_t number = 0; number < line.size(); ++number)
      list_fields(of_lines_, known_types_[number], line[number].data());
    return access_.read(unit, piece.begin, static_cast<int>(piece.length));
  }

  const item_batch& terms_of(int stage, const item_batch& items, const pieces& cut) {
    if (terms_.empty()) return items;  // NOLINT(bugprone-return-const-ref-from-parameter)
    stage_terms_.fields = terms_[stage].results(items, cut.items, of_lines_, cut.lengths);
    stage_terms_.present = items.present;
    return stage_terms_;
  }

  void summarize(std::span<const row_unit> units) {
    if (call_.code.summary.steps.empty()) return;
    places_.clear();
    for (const row_unit& unit : units) places_.push_back((unit.segment * call_.lines) + unit.line);
    const auto count = static_cast<int>(units.size());
    summaries_.write(summary_.results(count, capacity_, of_lines_), {.list = places_.data()}, count);
  }

  void transform(std::span<const row_unit> units, item_range rows, const item_batch& items,
                 std::span<const int> lengths) {
    if (rooms_.empty()) return;
    const auto count = static_cast<int>(rows.length);
    results_ = transform_.results(items, count, of_lines_, lengths);
    // A result may be the input itself, which must not be cleared, and which the output may overwrite.
    for (size_t field = 0; field < results_.size() && (items.present != nullptr || results_.size() > 1); ++field) {
      const column own{rooms_[field].get(), results_[field].stride};
      copy_column(count, static_cast<int>(own.stride), std::exchange(results_[field], own), own);
      for (int k = 0; items.present != nullptr && k < count; ++k) {
        if (items.present[k] == 0) memset(own.from(k).data, 0, own.stride);
      }
    }
    access_.write(units, rows, results_);
  }

  std::vector<item_function> terms_;
  item_function transform_;
  interpreter summary_;
  writer summaries_;
  std::vector<type> known_types_;
  std::vector<buffer<>> rooms_;
  column_list of_lines_, results_;
  item_batch stage_terms_;
  std::vector<int64_t> wide_lengths_, places_;
};

class suffix_worker : public folding_worker {
 public:
  using folding_worker::folding_worker;

  static none start(int64_t /*length*/) { return {}; }
  static void learn(int /*stage*/, none /*known*/, const total& /*found*/) {}

  total fold(int stage, const row_unit& unit, item_range piece, none /*known*/) {
    return total_of(stage, access_.read(unit, piece.begin, static_cast<int>(piece.length)), piece);
  }

  void write(const row_unit& unit, item_range piece, none /*known*/, std::span<const total* const> rights) {
    const auto count = static_cast<int>(piece.length);
    scan({&unit, 1}, {{&count, 1}, count, piece.begin}, rights);
  }

  void take(std::span<const row_unit> units) { scan(units, as_pieces(units, lengths_), {}); }

 private:
  void scan(std::span<const row_unit> units, const pieces& cut, std::span<const total* const> rights) {
    const item_batch& items = access_.read(units[0], cut.index, cut.items);
    results_.clear();
    for (size_t number = 0; number < folds_.size(); ++number) {
      batch_fold& fold = folds_[number];
      const states all = states_of(number);
      const states after = all.from(cut.items);  // For the items after the piece.
      fold.lift(items, cut, all);
      fold.scan_from_end(all, cut);
      for (size_t next = 0; next < rights.size(); ++next) {
        const states right = state_in(*rights[next], 0, number);
        fold.join(cut.items, all, 1, right, 0, all);
        if (next == 0) copy_states(1, right, after);
        else fold.join(1, after, 1, right, 0, after);
      }
      if (!call_.code.exclusive) fold.finish(cut.items, all);
      else finish_exclusive(fold, all, cut, !rights.empty());
      list_fields(results_, fold.result(), fold.results());
    }
    access_.write(units, {cut.index, cut.items}, results_);
  }

  static void finish_exclusive(batch_fold& fold, states all, const pieces& cut, bool has_after) {
    if (has_after) return fold.finish(cut.items, all.from(1));
    if (cut.items > 1) fold.finish(cut.items - 1, all.from(1));
    int end = 0;
    for (const int length : cut.lengths) fold.finish_empty(1, (end += length) - 1);
  }

  column_list results_;
};

}  // namespace

void transform_lines(const bound_call& call, const cpu& where, const segment_bounds& segments) {
  cpu_rows(call.code.call, where, segments, call.along_axis, [&] { return staged_worker(call); });
}

void scan_lines_from_end(const bound_call& call, const cpu& where, const segment_bounds& segments) {
  cpu_rows(call.code.call, where, segments, call.along_axis, [&] { return suffix_worker(call); });
}

}  // namespace warpfold::detail::runtime
