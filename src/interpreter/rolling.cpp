#include "rolling.hpp"

#include <warpfold/cpu/rolling/tasks.hpp>

#include "batch_fold.hpp"
#include "reader.hpp"
#include "writer.hpp"

namespace warpfold::detail::runtime {
namespace {

/// Calls `use(done, count)` for the batches that make up `all` items.
template <class Use>
void in_batches(int64_t all, int capacity, const Use& use) {
  for (int64_t done = 0; done < all; done += capacity)
    use(done, static_cast<int>(lesser<int64_t>(capacity, all - done)));
}

/// One fold's states on one thread, as cpu/rolling/tasks.hpp describes them.
class batch_window_states {
 public:
  batch_window_states(batch_fold& fold, reader& source, int capacity, const line_windows& windows,
                      const window_tasks& tasks)
      : fold_(fold),
        reader_(source),
        capacity_(capacity),
        windows_(windows),
        in_lanes_(fold.rolls_in_lanes() && tasks.suit_lanes(most_lane_rows)),
        room_(fold.room_for(tasks.room())),
        all_(fold.in(room_.get(), tasks.room())) {}

  void lift(const window_task& task, item_range rows, int64_t place) {
    in_batches(rows.length, capacity_, [&](int64_t done, int count) {
      fold_.lift(read(task, rows.begin + done, count), {{&count, 1}, count, rows.begin + done}, at(place + done));
    });
  }

  void join(int64_t count, int64_t left, int left_step, int64_t right, int64_t out) {
    in_batches(count, capacity_, [&](int64_t done, int batch) {
      fold_.join(batch, at(left + (done * left_step)), left_step, at(right + done), 1, at(out + done));
    });
  }

  void copy(int64_t count, int64_t from, int64_t to) const {
    in_batches(count, capacity_, [&](int64_t done, int batch) { copy_states(batch, at(from + done), at(to + done)); });
  }

  [[nodiscard]] bool may_be_absent() const { return all_.present != nullptr; }
  [[nodiscard]] bool is_present(int64_t place) const { return all_.has(place); }
  void drop(int64_t place) const { all_.present[place] = 0; }

  bool roll_in_lanes(const window_task& task, item_range rows) {
    if (!in_lanes_) return false;
    in_batches(rows.length, capacity_, [&](int64_t done, int count) {
      fold_.keep_items(read(task, rows.begin + done, count), count, static_cast<int>(done),
                       static_cast<int>(rows.length));
    });
    fold_.roll_kept(static_cast<int>(task.results.length), windows_, all_);
    return true;
  }

  [[nodiscard]] states at(int64_t place) const { return all_.from(place); }

 private:
  const item_batch& read(const window_task& task, int64_t row, int count) {
    return reader_.along({task.origin + row}, task.line, count);
  }

  batch_fold& fold_;
  reader& reader_;
  int capacity_;
  line_windows windows_;
  bool in_lanes_;
  buffer<> room_;
  states all_;
};

/// What one thread needs.
class window_worker {
 public:
  window_worker(const bound_call& call, const window_tasks& tasks)
      : call_(call),
        windows_(call.windows()),
        folds_(folds_of(call.code, call.arguments, false)),
        capacity_(batch_capacity(folds_)),
        reader_(call, call.input, call.order, capacity_),
        writer_(call.code, call.arguments, 0, call.code.end_result, call.code.result_fields(), capacity_),
        roller_(windows_),
        firsts_(folds_.size()) {
    states_.reserve(folds_.size());
    for (batch_fold& each : folds_) {
      each.set_capacity(capacity_);
      states_.emplace_back(each, reader_, capacity_, windows_, tasks);
    }
  }

  void operator()(const window_task& task) {
    const bool has_states = task.kind != window_task::windows::too_short;
    for (size_t f = 0; has_states && f < folds_.size(); ++f) firsts_[f] = roller_.roll(states_[f], task);

    in_batches(task.results.length, capacity_, [&](int64_t done, int count) {
      const int64_t first = task.results.begin + done;
      const places to{((task.origin + first) * call_.lines) + task.line, call_.lines};
      char* const place = writer_.place_for(to);
      folds_[0].aim_at(place);
      results_.clear();
      for (size_t f = 0; f < folds_.size(); ++f) {
        if (has_states) finish(f, states_[f].at(firsts_[f] + done), first, count);
        else folds_[f].finish_absent(count);
        list_fields(results_, folds_[f].result(), folds_[f].results());
      }
      if (place == nullptr) writer_.write(results_, to, count);
    });
  }

 private:
  void finish(size_t fold, states totals, int64_t first, int count) {
    for (int k = 0; call_.code.folds[fold].finds_index() && k < count; ++k) {
      if (totals.has(k)) index_in(totals.from(k)) -= windows_.start_of(first + k);
    }
    folds_[fold].finish(count, totals);
  }

  const bound_call& call_;
  line_windows windows_;
  std::vector<batch_fold> folds_;
  int capacity_;
  reader reader_;
  writer writer_;
  window_roller roller_;
  std::vector<batch_window_states> states_;
  std::vector<int64_t> firsts_;  // The place of each fold's first result.
  column_list results_;
};

}  // namespace

void roll_windows(const bound_call& call, const cpu& where) {
  if (call.results == 0) return;
  const window_tasks tasks(call.windows(), call.even.size(), call.lines);
  tasks.for_each(where, [&] { return window_worker(call, tasks); });
}

}  // namespace warpfold::detail::runtime
