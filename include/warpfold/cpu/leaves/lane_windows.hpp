// Rolling windows of the built-in reducers of floats, with a window in each lane.
#pragma once

#include <vector>

#include <warpfold/cpu/leaves/lane_fold.hpp>

namespace warpfold::detail {

/// Level 0 of the stack holds the totals, and level 1 the rests. Each step runs over whole vectors, and so computes a
/// few states past the end, which nothing uses.
template <class Form, bool Sparse>
struct double_in_lanes {
  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const lane_stack<T>& given, const T* items,
                                    int results, int span) {
    using steps = lane_kernels<Form, Sparse, T, Bytes>;
    using V = lanes<T, Bytes>;
    const lane_stack<T> stack = given;  // The compiler knows that no write changes a local copy.
    const int rows = results + span - 1;
    for (int at = 0; at < rows + V::count; at += V::count)
      steps::store(stack, 0, at, steps::lift(V::load(items + at), 0, stack.last_present));

    for (int size = 1;; size *= 2) {
      const int rest = span & (size - 1);
      const int skipped = span & -(2 * size);
      if ((span & size) != 0 && rest == 0) {
        for (int at = 0; at < results; at += V::count) steps::store(stack, 1, at, steps::load(stack, 0, at + skipped));
      } else if ((span & size) != 0) {
        for (int at = 0; at < results; at += V::count)
          steps::store(stack, 1, at,
                       steps::join(steps::load(stack, 0, at + skipped), steps::load(stack, 1, at), size, rest));
      }
      if (2 * size > span) return;
      // No later total starts after the last window's next subtree.
      const int wanted = results + skipped - (2 * size);
      for (int at = 0; at < wanted; at += V::count)
        steps::store(stack, 0, at,
                     steps::join(steps::load(stack, 0, at), steps::load(stack, 0, at + size), size, size));
    }
  }
};

/// Lanes would give an item the same index in every window.
template <class Fold>
concept rolls_in_lanes = has_lanes<Fold> && !instance_of<typename Fold::present_state, indexed>;

/// `lane_fold_of`, with its `roll`.
template <has_lanes Fold, bool Sparse>
lane_fold<lane_t<Fold>> rolling_lane_fold_of(absent_if absent) {
  using T = lane_t<Fold>;
  using doubling = double_in_lanes<typename lane_choice_t<Fold>::form, Sparse>;
  lane_fold<T> steps = lane_fold_of<Fold, Sparse>(absent);
  if constexpr (rolls_in_lanes<Fold>)
    steps.roll = lane_kernel<doubling, const lane_stack<T>&, const T*, int, int>::widest();
  return steps;
}

/// For use by one thread.
template <floating T>
class lane_windows {
 public:
  /// Room for the `rows` items of some windows, which the caller then fills.
  T* items(int64_t rows) {
    // Two vectors more, and an odd number of cache lines, so that the fields do not compete for the same sets.
    const auto pitch = static_cast<int>((divide_up(rows, line_items) + 3) | 1) * line_items;
    pitch_ = greater(pitch, pitch_);
    if (pitch > std::ssize(items_)) items_.resize(pitch);
    return items_.data();
  }

  /// Gives the state of each of `results` windows of those items. One with too few items present is absent.
  void roll(const lane_fold<T>& steps, int results, int span, int64_t min_count, state_array out) {
    cells_.resize((size_t{2} * steps.fields * pitch_) + line_items);
    T* const totals = cells_.data() + (-reinterpret_cast<std::uintptr_t>(cells_.data()) % 64 / sizeof(T));
    T* const rests = totals + (int64_t{steps.fields} * pitch_);
    steps.roll({totals, pitch_, pitch_, steps.last_present}, items_.data(), results, span);
    steps.unpack({rests, pitch_, results, span, 0, 0, 0, false}, out);
    if (out.present == nullptr || min_count <= 1) return;
    const T* const counts = rests + (int64_t{steps.fields - 1} * pitch_);
    for (int k = 0; k < results; ++k) out.present[k] = counts[k] >= static_cast<T>(min_count) ? 1 : 0;
  }

 private:
  static constexpr int line_items = 64 / sizeof(T);
  std::vector<T> items_, cells_;
  int pitch_ = 0;
};

}  // namespace warpfold::detail
