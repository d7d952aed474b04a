// softmax, log_softmax, rms_norm and layer_norm. docs/rows.md gives their formulas.
//
// Halves compute in float, and integers in double. Each result is rounded once more if `out` is of a narrower type.
// `out`, and what is thrown, are as for `reduce_then_transform`.
#pragma once

#include <warpfold/cpu/rows/normalize.hpp>
#include <warpfold/host/rows.hpp>

namespace warpfold {
namespace detail {

template <class Weights>
void check_weights(const char* call, const Weights& weights, int64_t length) {
  if (weights.size() == length) return;
  throw invalid_argument(
      call, formatted("there are %ld weights or biases, but the last axis has %ld items", weights.size(), length));
}

/// `weights` is `none`, or a zip of the weights and perhaps the biases.
template <normalizer Kind, class Where, view View, class Cut, class Out, class Weights = none>
void normalize(const Where& where, const View& input, Cut& cut, Out& out, double epsilon = 0,
               const Weights& weights = {}) {
  constexpr const char* calls[] = {"softmax", "log_softmax", "rms_norm", "layer_norm"};
  constexpr const char* call = calls[static_cast<int>(Kind)];
  using item = present_t<typename View::item>;
  static_assert(real_number<item>, "warpfold: softmax and the norms take real numbers");
  using steps = normalizing<Kind, measured_t<item>>;
  static_assert(steps::is_softmax || !may_be_absent<typename View::item>,
                "warpfold: a norm takes no mask and no gather");
  check_epsilon(call, epsilon);

  const auto make_job = [&]<class Items, bool IsTable, class To>(const line_job<Items, IsTable, To>& job) {
    if constexpr (same<Weights, none>) {
      return row_job<Items, IsTable, To, steps>{job, {epsilon}, {}};
    } else {
      const auto in_each_line = [&]<view Own>(const Own& own) {
        static_assert(real_number<typename Own::item> && !has_shape<Own>,
                      "warpfold: weights and biases are flat ranges of real numbers");
        check_weights(call, own, job.lines.length);
        if constexpr (IsTable) return table_view<Own, shared_map>{{own.size()}, own, 0, {{1}}, {}};
        else return own;
      };
      const auto all = detail::spread(
          [&](const auto&... own) { return detail::zipped(job.input, in_each_line(own)...); }, weights.bases);
      return row_job<plain_t<decltype(all)>, IsTable, To, steps>{{all, job.lines, job.out}, {epsilon}, {}};
    }
  };
  run_lines<typename steps::value>(
      call, where, input, cut, out, named{weights, "the weights"}, make_job,
      []<class Job>(const Job& job) { return normalize_worker<steps, typed_row_access<Job>>(job.steps, job); });
}

inline constexpr int last_axis = -1;

}  // namespace detail

/// `exp(x - max)` times the reciprocal of the sum of those, in each line along an axis or in each segment. Absent items
/// give 0. Neither they nor -inf at the end of a line change any other result.
///
///     warpfold::softmax(where, warpfold::strided(logits, {rows, classes}), -1, probabilities);
template <backend Where, input_range Input, axis_or_segments Along, class Out>
void softmax(const Where& where, Input&& input, Along&& along, Out&& out) {
  detail::normalize<detail::normalizer::softmax>(where, detail::as_view(input), along, out);
}

/// `(x - max) - log(sum)`, with the sum of `softmax`. Absent items give -inf.
template <backend Where, input_range Input, axis_or_segments Along, class Out>
void log_softmax(const Where& where, Input&& input, Along&& along, Out&& out) {
  detail::normalize<detail::normalizer::log_softmax>(where, detail::as_view(input), along, out);
}

/// `x / sqrt(mean(x * x) + epsilon)`, over the last axis.
/// @throws invalid_argument also if `epsilon` is negative or not finite.
template <backend Where, input_range Input, class Out>
void rms_norm(const Where& where, Input&& input, Out&& out, double epsilon = 1e-6) {
  detail::normalize<detail::normalizer::rms_norm>(where, detail::as_view(input), detail::last_axis, out, epsilon);
}

/// The same times `weights`, which must be as long as the last axis.
template <backend Where, input_range Input, input_range Weights, class Out>
  requires(!std::is_arithmetic_v<std::remove_cvref_t<Out>>)
void rms_norm(const Where& where, Input&& input, Weights&& weights, Out&& out, double epsilon = 1e-6) {
  detail::normalize<detail::normalizer::rms_norm>(where, detail::as_view(input), detail::last_axis, out, epsilon,
                                                  detail::zipped(detail::as_view(weights)));
}

/// `(x - mean) / sqrt(variance + epsilon)`, over the last axis. A line of equal items gives zeros.
/// @throws invalid_argument also if `epsilon` is negative or not finite.
template <backend Where, input_range Input, class Out>
void layer_norm(const Where& where, Input&& input, Out&& out, double epsilon = 1e-5) {
  detail::normalize<detail::normalizer::layer_norm>(where, detail::as_view(input), detail::last_axis, out, epsilon);
}

/// The same times `weights`, plus `biases`. Both must be as long as the last axis.
template <backend Where, input_range Input, input_range Weights, input_range Biases, class Out>
void layer_norm(const Where& where, Input&& input, Weights&& weights, Biases&& biases, Out&& out,
                double epsilon = 1e-5) {
  detail::normalize<detail::normalizer::layer_norm>(where, detail::as_view(input), detail::last_axis, out, epsilon,
                                                    detail::zipped(detail::as_view(weights), detail::as_view(biases)));
}

}  // namespace warpfold
