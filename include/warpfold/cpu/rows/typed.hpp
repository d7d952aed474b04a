// The workers for `reduce_then_transform` and for reverse scans, as cpu/rows/tasks.hpp describes them.
#pragma once

#include <warpfold/cpu/leaves/range.hpp>
#include <warpfold/cpu/leaves/suffixes.hpp>
#include <warpfold/cpu/rows/tasks.hpp>
#include <warpfold/cpu/scan/column_tile.hpp>

namespace warpfold::detail {

/// The part common to both. It works on a copy of the job, so that threads share no function object.
template <class Job, class Fold>
class typed_row_worker {
 public:
  using state = typename Fold::state;

  typed_row_worker(const Job& job, const Fold& fold) : job_(job), fold_(fold) {}

  [[nodiscard]] static int capacity() { return sizeof(state) <= 64 ? 4096 : 256; }
  [[nodiscard]] static int stages() { return 1; }
  static void flush() {}

  template <class Known>
  state fold(int /*stage*/, const row_unit& unit, item_range piece, const Known& /*known*/) const {
    return with_items(unit, [&](const auto& items) { return range_folder(items, fold_)(piece.begin, piece.length); });
  }

  [[nodiscard]] state join(int /*stage*/, const state& left, const state& right) const {
    return fold_.combine(left, right);
  }

 protected:
  /// Calls `use(items)` with the unit's own items. Those of a contiguous array keep their vector loops.
  template <class Use>
  auto with_items(const row_unit& unit, const Use& use) const {
    const auto& line = job_.line(unit.line);
    if constexpr (requires {
                    requires instance_of<decltype(line.base), span_view> && same<decltype(line.items), linear_map>;
                  }) {
      if (line.items.stride == 1)
        return use(detail::window(line.base, line.origin + unit.rows.begin, unit.rows.length));
    }
    return use(detail::window(line, unit.rows.begin, unit.rows.length));
  }

  /// Writes `result_at(k)` for each item k of the piece.
  template <class ResultAt>
  void write_each(const row_unit& unit, item_range piece, const ResultAt& result_at) const {
    const int64_t stride = job_.lines.later.value();
    const auto out = job_.out + (job_.lines.origin_of(unit.line) +
                                 ((unit.rows.begin + piece.begin) * stride));  // NOLINT(*-qualified-auto)
    const auto count = static_cast<int>(piece.length);
    if (stride == 1) {
      for (int k = 0; k < count; ++k) detail::store(out + k, result_at(k));
    } else {
      for (int k = 0; k < count; ++k) detail::store(out + (k * stride), result_at(k));
    }
  }

  [[nodiscard]] const Job& job() const { return job_; }

 private:
  Job job_;
  Fold fold_;
};

template <class Job, class Fold = decltype(declval<Job>().steps.folding)>
class transform_worker : public typed_row_worker<Job, Fold> {
  using known = maybe<typename Fold::result>;
  using state = typename Fold::state;

 public:
  explicit transform_worker(const Job& job) : typed_row_worker<Job, Fold>(job, job.steps.folding) {}

  static known start(int64_t /*length*/) { return {}; }
  void learn(int /*stage*/, known& found, const state& total) const { found = this->job().steps.folding.finish(total); }

  void write(const row_unit& unit, item_range piece, const known& found,
             std::span<const state* const> /*rights*/) const {
    this->with_items(unit, [&]<class Items>(const Items& items) {
      this->write_each(unit, piece, [&](int k) {
        auto result = this->job().steps.result(settled<Items>(items[piece.begin + k]), {}, found);
        return maybe<decltype(result)>(std::move(result));
      });
    });
  }

  void take(std::span<const row_unit> units) const {
    for (const row_unit& unit : units) {
      known found;
      learn(0, found, this->fold(0, unit, {0, unit.rows.length}, found));
      write(unit, {0, unit.rows.length}, found, {});
    }
  }
};

template <class Job, class Fold = decltype(Job::fold)>
class reverse_worker : public typed_row_worker<Job, Fold> {
  using state = typename Fold::state;
  using cell = typename cell_for<state>::type;

 public:
  explicit reverse_worker(const Job& job) : typed_row_worker<Job, Fold>(job, job.fold) {}

  static none start(int64_t /*length*/) { return {}; }
  static void learn(int /*stage*/, none /*known*/, const state& /*total*/) {}

  void write(const row_unit& unit, item_range piece, none /*known*/, std::span<const state* const> rights) {
    const Job& job = this->job();
    const auto count = static_cast<int>(piece.length);
    if (std::ssize(cells_) <= count) cells_ = std::vector<cell>(count + 1);
    cell* const cells = cells_.data();
    this->with_items(unit, [&]<class Items>(const Items& items) {
      for (int k = 0; k < count; ++k)
        cells[k].set(job.fold.lift(settled<Items>(items[piece.begin + k]), piece.begin + k));
    });
    const auto take = [&](int first, int many, state right) {
      for (int k = first; k < first + many; ++k) cells[k].set(job.fold.combine(std::move(cells[k].value), right));
    };
    scan_suffixes(count, [&](int first, int many, int right) { take(first, many, cells[right].value); });
    // The cell after the last is for the items after the piece.
    for (size_t next = 0; next < rights.size(); ++next) {
      take(0, next == 0 ? count : count + 1, *rights[next]);
      if (next == 0) cells[count].set(*rights[0]);
    }
    this->write_each(unit, piece, [&](int k) {
      if (!Job::exclusive) return job.finish(cells[k].value);
      return k + 1 == count && rights.empty() ? job.fold.finish_empty() : job.finish(cells[k + 1].value);
    });
  }

  void take(std::span<const row_unit> units) {
    for (const row_unit& unit : units) write(unit, {0, unit.rows.length}, {}, {});
  }

 private:
  std::vector<cell> cells_;
};

}  // namespace warpfold::detail
