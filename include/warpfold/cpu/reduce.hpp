// reduce on the CPU: threads fold pieces that are whole subtrees, and the caller folds the pieces' totals.
#pragma once

#include <vector>

#include <warpfold/cpu/leaves/range.hpp>
#include <warpfold/cpu/threads.hpp>

namespace warpfold::detail {

/// The tree over `count` states, which it consumes.
template <class State, class Fold>
State fold_totals(maybe<State>* totals, int64_t count, const Fold& fold) {
  if (count == 1) return std::move(totals->value);
  const int64_t split = floor_power_of_two(count - 1);
  State left = fold_totals(totals, split, fold);
  return fold.combine(std::move(left), fold_totals(totals + split, count - split, fold));
}

template <view View, class Fold>
maybe<typename Fold::result> cpu_reduce(const cpu& where, const View& input, const Fold& fold) {
  using folder = range_folder<View, Fold>;
  const int64_t count = input.count();
  if (count == 0) return fold.finish_empty();

  // Waking a thread takes about as long as folding four leaves.
  const int threads = thread_count(where, count, 4 * folder::leaf);
  if (threads == 1) return fold.finish(folder(input, fold)(0, count));

  // With 16 pieces or more per thread, the threads' shares differ by at most a sixteenth.
  int64_t piece =
      Fold::any_order ? divide_up(count, threads) : greater(floor_power_of_two(count / threads / 16), folder::leaf);
  if (stops_early<Fold>) piece = lesser<int64_t>(piece, greater<int64_t>(piece / 64, 1 << 16));
  const int64_t pieces = divide_up(count, piece);
  std::vector<maybe<typename Fold::state>> totals(pieces);
  bool has_answer = false;  // Then one item of each other piece is as good as all.
  for_each_piece(threads, pieces, [&](int64_t i) {
    const int64_t length =
        stops_early<Fold> && __atomic_load_n(&has_answer, __ATOMIC_RELAXED) ? 1 : lesser(piece, count - (i * piece));
    // Copies, so that threads share no function object.
    totals[i].set(folder(View(input), Fold(fold))(i * piece, length));
    if (is_decided<Fold>(totals[i].value)) __atomic_store_n(&has_answer, true, __ATOMIC_RELAXED);
  });
  return fold.finish(fold_totals(totals.data(), pieces, fold));
}

}  // namespace warpfold::detail
