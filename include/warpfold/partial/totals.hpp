// Folds each aligned piece of a chunk, on either back end, and brings the states to the host.
#pragma once

#include <warpfold/backend.hpp>
#include <warpfold/cpu/segments/segments.hpp>
#include <warpfold/fold/records.hpp>
#include <warpfold/fold/shard_folds.hpp>
#include <warpfold/host/axes.hpp>
#include <warpfold/partial/bytes.hpp>
#include <warpfold/partial/signature.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/reduce/reduce.hpp>
#include <warpfold/gpu/segments/kernel.hpp>
#include <warpfold/gpu/segments/plan.hpp>
#include <warpfold/gpu/segments/queue_kernel.hpp>
#include <warpfold/partial/record_buffer.hpp>
#endif

namespace warpfold::detail {

/// A piece's state in each line.
template <class State>
using state_list = std::vector<maybe<State>>;

template <class Fold>
using shard_of = shard<state_list<typename Fold::present_state>>;

template <class Fold>
auto joining(const Fold& fold) {
  return [&fold](state_list<typename Fold::present_state> left, const auto& right) {
    for (size_t line = 0; line < left.size(); ++line) {
      if (!right[line].present) continue;
      left[line].set(left[line].present ? fold.reducer.combine(std::move(left[line].value), right[line].value)
                                        : right[line].value);
    }
    return left;
  };
}

template <class Fold>
record_list records_of(const state_list<typename Fold::present_state>& states) {
  record_list records(states.size() * record_of<Fold>::count);
  for (int64_t line = 0; line < std::ssize(states); ++line) *(record_array<Fold>{records.data()} + line) = states[line];
  return records;
}

template <class Fold>
state_list<typename Fold::present_state> states_of(const char* call, record_list records) {
  state_list<typename Fold::present_state> states;
  const record_array<Fold> all{records.data()};
  for (int64_t line = 0; line < std::ssize(records) / record_of<Fold>::count; ++line) {
    states.push_back(all[line]);
    if (!states.back().present && record_of<Fold>::had_items((all + line).words))
      throw invalid_argument(call,
                             "the stored parts had masks of their own; make the partial with warpfold::partial_for");
  }
  return states;
}

/// The facts of `chunk`, whose items follow the shard `before`. `Axis` is an integer, or `none`.
template <view View, class Axis>
shard_facts facts_of_chunk(const char* call, const shard_facts& before, const View& chunk, Axis axis) {
  static_assert(!View::counted_late,
                "warpfold: a partial must know where its chunk ends, so the count must be on the host");
  static_assert(has_shape<View> || same<Axis, none>,
                "warpfold: an axis needs a chunk with a shape; wrap it in warpfold::strided");
  if constexpr (same<Axis, none> || !has_shape<View>) {
    return before.followed_by(call, {item_count(chunk)}, shard_facts::no_axis);
  } else {
    const dimensions shape = leading_layout(chunk).shape;
    return before.followed_by(call, shape, checked_axis(call, axis, shape));
  }
}

/// Calls `run(job, segments)` for the pieces of `chunk`. Their states go to `out`, one piece after another.
template <bool AlongAxis, view View, class Out, class Op, class Run>
void for_each_piece_job(const char* call, const shard_facts& facts, const View& chunk, const Out& out, const Op& op,
                        [[maybe_unused]] int log_most_width, const Run& run) {
  const auto bound = detail::bind<typename View::item>(none{}, op);
  using fold_type = plain_t<decltype(bound)>;
  for_each_cut(facts, uses_index<fold_type>, [&](const piece_cut& cut, int64_t index, int number) {
    const unfinished<fold_type> fold{{bound, index}};
    const Out own = out + (number * facts.lines());
    const auto pieces = [&](const even_segments& lines) { return piece_segments{lines, cut, divisor(cut.count)}; };
    if constexpr (AlongAxis) {
      const auto arrays = detail::rebuilt(chunk, hide_gathers{call});
      const axis_split split(call, leading_layout(arrays), {facts.axis});
      if (split.has_plain_lines(arrays)) run(split.plain_job(arrays, own, fold), pieces(split.plain_segments()));
      else run(split.table_job(arrays, own, fold, log_most_width), pieces(split.table_segments()));
    } else {
      run(segment_job{flatten{call}.of(chunk), one_line{}, own, fold}, pieces({1, facts.end - facts.start}));
    }
  });
}

/// Folds each piece of `chunk` on the CPU. `chunk` must come from `verified`.
template <bool AlongAxis, view View, class Op>
auto piece_totals(const char* call, const cpu& where, const shard_facts& facts, const View& chunk, const Op& op) {
  using fold = fold_t<typename View::item, none, Op>;
  using states = state_list<typename fold::present_state>;
  states all(checked_product(call, facts.cut().count, facts.lines()));
  for_each_piece_job<AlongAxis>(
      call, facts, chunk, all.data(), op, log_cpu_column_tile,
      [&](const auto& job, const piece_segments& pieces) { cpu_segments(call, where, job, pieces); });
  shard_of<fold> made{facts};
  for (auto first = std::make_move_iterator(all.begin()); std::ssize(made.pieces) < facts.cut().count;
       first += facts.lines())
    made.pieces.push_back(counted_ptr<const states>::make(first, first + facts.lines()));
  return made;
}

#if WARPFOLD_HAS_GPU
template <bool AlongAxis, class Source, view View, class Op>
auto piece_totals(const char* call, const cuda_context<Source>& context, const shard_facts& facts, const View& chunk,
                  const Op& op) {
  using fold = fold_t<typename View::item, none, Op>;
  const int64_t words = checked_product(call, facts.lines(), record_of<fold>::count);
  const record_buffer buffer(context.launcher(), checked_product(call, facts.cut().count, words));
  for_each_piece_job<AlongAxis>(call, facts, chunk, record_array<fold>{buffer.words()}, op, log_gpu_column_tile,
                                [&](const auto& job, [[maybe_unused]] const piece_segments& pieces) {
                                  if constexpr (fold::any_grouping && !AlongAxis)
                                    gpu_reduce_into(context, job.input, job.out, job.fold);
                                  else gpu_segments(context, job, pieces);
                                });
  shard_of<fold> made{facts};
  for (record_list& records : in_pieces(buffer.read(), facts.cut().count))
    made.pieces.push_back(
        counted_ptr<const state_list<typename fold::present_state>>::make(states_of<fold>(call, std::move(records))));
  return made;
}
#endif

}  // namespace warpfold::detail
