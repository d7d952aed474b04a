// reduce_by_key.
#pragma once

#include <warpfold/cpu/keys.hpp>
#include <warpfold/keys.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/keys/kernel.hpp>
#include <warpfold/gpu/keys/plan.hpp>
#include <warpfold/gpu/segments/queue_kernel.hpp>
#endif

namespace warpfold {
namespace detail {

/// The number of runs is not known in advance, so an output range must have room for one run per key.
template <class Out>
auto as_output_for_runs(const char* call, Out& out, int64_t most) {
  if constexpr (is_output_range<Out>) {
    if (const int64_t room = detail::length_of(out); room < most) {
      throw invalid_argument(
          call, "an output holds " + std::to_string(room) + " items, but the call may give " + std::to_string(most) +
                    "; pass a range that long, or an iterator if you know that there are fewer runs");
    }
    return as_output(call, out, detail::length_of(out));
  } else {
    return as_output(call, out, most);
  }
}

/// The part of an output that the call is sure to own: `most` items of a range, but only the first run's results for an
/// iterator.
template <class Out, class Iterator>
auto written_by_runs(const Iterator& out, int64_t most, int64_t each) {
  return written(out, is_output_range<Out> ? most : lesser(most, each));
}

template <class Where, class Keys, class Equal, view View, class OutKeys, class Out, class OutCount, class Init,
          class Op>
void reduce_by_key(const Where& where, const keyed<Keys, Equal>& keys, const View& input, OutKeys& key_destination,
                   Out& destination, OutCount& count_destination, const Init& init, const Op& op) {
  constexpr const char* call = "reduce_by_key";
  using fold = fold_t<typename View::item, Init, Op>;
  const default_float_mode mode;
  const by_rows rows{call};
  const int64_t lines = rows.line_count(input);
  const int64_t most_runs = keys.keys.size();
  check_same_length(call, most_runs, input.size());
  const auto out_keys = as_output_for_runs(call, key_destination, most_runs);
  const auto out = as_output_for_runs(call, destination, most_runs * lines);
  const auto out_count = as_output(call, count_destination, 1);

  if constexpr (can_compare<Where, Keys, Equal>() && can_fold<Where, View, fold, false>()) {
    if constexpr (can_write_many<plain_t<decltype(out)>, typename fold::result>() &&
                  can_write_many<plain_t<decltype(out_keys)>, present_t<typename Keys::item>>() &&
                  can_write<plain_t<decltype(out_count)>, int64_t>()) {
      const named given_keys{keys.keys, "the keys"};
      const named items{input, "the values"};
      const named start{init, "the init"};
      const auto count_memory = written(out_count, 1);
      const named count{count_memory, "the run count"};
      const auto key_memory = written_by_runs<OutKeys>(out_keys, most_runs, 1);
      const auto memory = written_by_runs<Out>(out, most_runs * lines, lines);
      const named firsts{key_memory, "the output for keys"};
      const named output{memory, "the output"};
      const auto check_outputs_apart = [&](const auto& of_keys, const auto& of_values) {
        check_apart(call, of_keys, of_values, count, given_keys, items, start);
        check_apart(call, of_values, count, given_keys, items, start);
        check_apart(call, count, given_keys, items, start);
      };

      if constexpr (is_cpu<Where>) {
        check_for_cpu(call, where, firsts, output, count, given_keys, items, start);
        check_outputs_apart(firsts, output);
        const auto checked_keys = verified(call, where, keys);
        const auto checked = verified(call, where, input);
        const run_offsets found = find_runs(where, checked_keys, lesser(checked_keys.keys.count(), checked.count()));
        // Only now is it known how many items will be written through each iterator.
        check_outputs_apart(named{written(out_keys, found.runs), firsts.role},
                            named{written(out, found.runs * lines), output.role});
        cpu_segments(
            call, where,
            rows.job(checked, out, detail::bind<typename decltype(checked)::item>(init, op), log_cpu_column_tile),
            found.segments());
        write_first_keys(where, checked_keys.keys, found, out_keys);
        detail::store(out_count, maybe<int64_t>(found.runs));
      } else {
        const auto context = context_of(call, where);
        context.check(firsts, output, count, given_keys, items, start);
        if constexpr (!is_measure<Where>) check_outputs_apart(firsts, output);
        gpu_keys(context, rows.job(input, out, detail::bind<typename View::item>(init, op), log_gpu_column_tile), keys,
                 out_keys, out_count);
      }
    }
  }
}

}  // namespace detail

/// For each run of adjacent equal keys, writes its first key to `out_keys` and what `reduce` gives for its values to
/// `out`; and writes the number of runs to `out_count`. Keys compare with `==`, unless they come from `compare_by`.
///
/// `strided` values are cut along their first axis, and each run gives a row of results. An output that is a range must
/// have room for one run per key. On the GPU this only enqueues work, and `out_count` is written on the device.
/// @throws invalid_argument if the keys and values differ in length, or an output is too short or overlaps an input.
template <backend Where, key_list Keys, input_range Values, class OutKeys, class Out, class OutCount, class Op>
void reduce_by_key(const Where& where, Keys&& keys, Values&& values, OutKeys&& out_keys, Out&& out,
                   OutCount&& out_count, Op op) {
  detail::reduce_by_key(where, detail::as_keyed(keys), detail::as_view(values), out_keys, out, out_count,
                        detail::none{}, op);
}

/// The same with `init` joined on the left of each run.
template <backend Where, key_list Keys, input_range Values, class OutKeys, class Out, class OutCount, class Init,
          class Op>
void reduce_by_key(const Where& where, Keys&& keys, Values&& values, OutKeys&& out_keys, Out&& out,
                   OutCount&& out_count, Init init, Op op) {
  detail::reduce_by_key(where, detail::as_keyed(keys), detail::as_view(values), out_keys, out, out_count, init, op);
}

}  // namespace warpfold
