// The worker for softmax and the norms, as cpu/rows/tasks.hpp describes it.
//
// It reaches the caller's arrays through an `Access`, with:
//   read(unit, row, count, all)   the numbers from that row of the unit's line on, which may run into later lines; with
//                                 `all`, the weights and biases too
//   write(units, rows, results)   for whole units, or for those `rows` of one
//   flush()
#pragma once

#include <warpfold/cpu/leaves/lane_rows.hpp>
#include <warpfold/cpu/leaves/range.hpp>
#include <warpfold/cpu/rows/tasks.hpp>
#include <warpfold/fold/normalize.hpp>

namespace warpfold::detail {

inline constexpr int normalized_batch = 4096;

template <floating T>
struct row_numbers {
  row_arrays<T> arrays;
  const uint8_t* present = nullptr;  // Null if all are.
};

template <class Steps, class Access>
class normalize_worker {
  using T = typename Steps::value;
  using known = line_numbers<T>;
  using totals = sums<T, 2>;  // Only layer norm's second stage has a second.

 public:
  template <class... Arguments>
  explicit normalize_worker(const Steps& steps, const Arguments&... of_access) : steps_(steps), access_(of_access...) {}

  [[nodiscard]] static int capacity() { return normalized_batch; }
  [[nodiscard]] static int stages() { return Steps::stages; }
  static known start(int64_t length) { return Steps::start(length); }
  void flush() { access_.flush(); }

  totals fold(int stage, const row_unit& unit, item_range piece, const known& line) {
    const auto count = static_cast<int>(piece.length);
    return total(stage, read(unit, piece.begin, count, false).arrays.items, count, line, results_.data());
  }

  static totals join(int stage, const totals& left, const totals& right) {
    return Steps::is_softmax && stage == 0 ? totals{maximum{}(left.each[0], right.each[0]), 0}
                                           : distance_reducer{}.combine(left, right);
  }

  void learn(int stage, known& line, const totals& found) const {
    if (stage == 0) line = steps_.template learn<0>(line, maybe<T>(found.each[0]));
    else if constexpr (Steps::kind == normalizer::layer_norm)
      line = steps_.template learn<1>(line, maybe<totals>(found));
    else line = steps_.template learn<1>(line, maybe<T>(found.each[0]));
  }

  void write(const row_unit& unit, item_range piece, const known& line, std::span<const totals* const> /*rights*/) {
    const auto count = static_cast<int>(piece.length);
    const row_numbers<T> numbers = read(unit, piece.begin, count, true);
    if constexpr (Steps::kind == normalizer::softmax)
      step_row<row_step::exp, T>(numbers.arrays, count, line.centre, 0, 1, results_.data());
    finish(numbers, 0, count, line);
    access_.write({&unit, 1}, piece, results_.data());
  }

  void take(std::span<const row_unit> units) {
    int all = 0;
    for (const row_unit& unit : units) all += static_cast<int>(unit.rows.length);
    const row_numbers<T> numbers = read(units[0], 0, all, true);
    int at = 0;
    for (const row_unit& unit : units) {
      const auto count = static_cast<int>(unit.rows.length);
      known line = start(count);
      for (int stage = 0; stage < stages(); ++stage)
        learn(stage, line, total(stage, numbers.arrays.items + at, count, line, results_.data() + at));
      finish(numbers, at, count, line);
      at += count;
    }
    access_.write(units, {0, all}, results_.data());
  }

 private:
  /// Absent items become -inf.
  row_numbers<T> read(const row_unit& unit, int64_t row, int count, bool all) {
    row_numbers<T> numbers = access_.read(unit, row, count, all);
    if (numbers.present == nullptr) return numbers;
    T* const kept = kept_.data();
    for (int k = 0; k < count; ++k)
      kept[k] = detail::either(numbers.present[k] != 0, numbers.arrays.items[k], lowest<T>());
    numbers.arrays.items = kept;
    return numbers;
  }

  /// Leaves the stage's terms in `terms`, unless they are the items.
  static totals total(int stage, const T* items, int count, const known& line, T* terms) {
    const auto folded = [count](const T* values, const auto& fold) {
      const span_view<const T> all{{count}, values};
      return range_folder(all, fold)(0, count);
    };
    if constexpr (Steps::is_softmax) {
      if (stage == 0) return {folded(items, Steps::template fold<0>()), 0};
      step_row<row_step::exp, T>({items}, count, line.centre, 0, 1, terms);
    } else if constexpr (Steps::kind == normalizer::rms_norm) {
      step_row<row_step::square, T>({items}, count, 0, 0, 1, terms);
    } else {
      step_row<row_step::scale, T>({items}, count, line.centre, 0, stage == 0 ? line.scale : 1, terms);
    }
    const auto adding = normalizing<normalizer::rms_norm, T>::template fold<0>();
    const T sum = folded(terms, adding);
    if (Steps::kind != normalizer::layer_norm || stage == 0) return {sum, 0};
    step_row<row_step::square, T>({terms}, count, 0, 0, 1, terms);
    return {sum, folded(terms, adding)};
  }

  /// For softmax, the results must hold the terms.
  void finish(const row_numbers<T>& numbers, int at, int count, const known& line) {
    T* const out = results_.data() + at;
    const auto from = [at](const T* array) { return array == nullptr ? nullptr : array + at; };
    const row_arrays<T>& all = numbers.arrays;
    if constexpr (Steps::kind == normalizer::softmax) step_row<row_step::scale, T>({out}, count, 0, 0, line.scale, out);
    else
      step_row<row_step::scale, T>({all.items + at, from(all.weights), from(all.biases)}, count, line.centre,
                                   line.drift, line.scale, out);
    const T absent = Steps::kind == normalizer::softmax ? 0 : lowest<T>();
    for (int k = 0; numbers.present != nullptr && k < count; ++k)
      out[k] = detail::either(numbers.present[at + k] != 0, out[k], absent);
  }

  Steps steps_;
  Access access_;
  local_array<T, normalized_batch> kept_, results_;
};

/// The `Access` for a job of the templates.
template <class Job>
class typed_row_access {
  using T = typename decltype(Job::steps)::value;
  using item = typename line_t<Job>::item;

 public:
  explicit typed_row_access(const Job& job) : job_(job) {}

  static void flush() {}

  row_numbers<T> read(const row_unit& unit, int64_t row, int count, [[maybe_unused]] bool all) {
    row += unit.rows.begin;
    row_numbers<T> numbers{{arrays_[0].data()}, may_be_absent<item> ? present_ : nullptr};
    for (int64_t number = unit.line, at = 0; at < count; ++number, row = 0) {
      const item_range rows{row, lesser<int64_t>(count - at, job_.lines.length - row)};
      const auto& line = job_.line(number);
      if constexpr (instance_of<item, tuple>) {
        copy(line.bases.head, rows, 0, at);
        if (all) numbers.arrays.weights = copy(line.bases.tail.head, rows, 1, at);
        if constexpr (has_tail<decltype(line.bases.tail)>) {
          if (all) numbers.arrays.biases = copy(line.bases.tail.tail.head, rows, 2, at);
        }
      } else {
        copy(line, rows, 0, at);
      }
      at += rows.length;
    }
    return numbers;
  }

  void write(std::span<const row_unit> units, item_range rows, const T* results) const {
    const int64_t stride = job_.lines.later.value();
    for (const row_unit& unit : units) {
      const auto count = static_cast<int>(lesser(rows.length, unit.rows.length));
      const auto out = job_.out + (job_.lines.origin_of(unit.line) +
                                   ((unit.rows.begin + rows.begin) * stride));  // NOLINT(*-qualified-auto)
      if (stride != 1 || !write_together(out, results, count)) {
        for (int k = 0; k < count; ++k) detail::store(out + (k * stride), maybe<T>(results[k]));
      }
      results += count;
    }
  }

 private:
  template <class Out>
  static bool write_together([[maybe_unused]] Out out, [[maybe_unused]] const T* results, [[maybe_unused]] int count) {
    constexpr bool narrows = same<T, float> && std::is_pointer_v<Out> && half<std::remove_pointer_t<Out>>;
    if constexpr (narrows) narrow_floats(results, count, out);
    else if constexpr (same<Out, T*>) memcpy(out, results, count * sizeof(T));
    return narrows || same<Out, T*>;
  }

  /// Gives the start of the array that it copies to.
  template <view Line>
  const T* copy(const Line& line, item_range rows, int array, int64_t at) {
    T* const to = arrays_[array].data() + at;
    if constexpr (instance_of<Line, line_view> && requires { line.base.data; }) {
      if (line.items.stride == 1) return copy(detail::sliced(line.base, line.origin), rows, array, at);
    }
    if constexpr (instance_of<Line, span_view> && half<typename Line::item>) {
      if constexpr (same<T, float>) {
        widen_halves(line.data + rows.begin, static_cast<int>(rows.length), to);
        return arrays_[array].data();
      }
    }
    if constexpr (same<Line, span_view<const T>>) {
      memcpy(to, line.data + rows.begin, rows.length * sizeof(T));
    } else {
      for (int64_t k = 0; k < rows.length; ++k) {
        const auto given = line[rows.begin + k];
        to[k] = detail::is_present(given) ? detail::convert<T>(detail::value_of(given)) : 0;
        if constexpr (may_be_absent<item>) present_[at + k] = given.present ? 1 : 0;
      }
    }
    return arrays_[array].data();
  }

  Job job_;
  local_array<T, normalized_batch> arrays_[instance_of<item, tuple> ? 3 : 1];
  uint8_t present_[normalized_batch];
};

}  // namespace warpfold::detail
