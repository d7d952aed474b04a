// inclusive_scan and exclusive_scan, and the checks that all scans share.
#pragma once

#include <warpfold/backend.hpp>
#include <warpfold/cpu/scan/scan.hpp>
#include <warpfold/host/in_place.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/scan/plan.hpp>
#include <warpfold/gpu/scan/segments_kernel.hpp>
#include <warpfold/gpu/scan/tiles_kernel.hpp>
#endif

namespace warpfold {
namespace detail {

enum class scan_kind : uint8_t { inclusive, exclusive };

/// A scan whose arguments have been checked. `Place` is a `cpu`, or a launch context on the GPU.
template <scan_kind Kind, class Place, class Out, class Fold>
struct checked_scan {
  static constexpr bool on_cpu = is_cpu<Place>;
  const char* call;
  const Place& place;
  Out out;
  Fold fold;

  template <view View>
  [[nodiscard]] auto job(const View& items) const {
    return scan_job<segment_job<View, one_line, Out, Fold>, Kind == scan_kind::exclusive>{{items, {}, out, fold}};
  }

  /// Neighbouring lines have neighbouring results, so column tiles are always as wide as they can be.
  template <view Table>
  [[nodiscard]] auto job(const Table& table, int64_t lines) const {
    int log_most_width = log_cpu_column_tile;
#if WARPFOLD_HAS_GPU
    if constexpr (!on_cpu) log_most_width = log_scan_column_tile<typename Fold::state>;
#endif
    return scan_job<segment_job<Table, many_lines, Out, Fold>, Kind == scan_kind::exclusive>{
        {table, tiled(lines, true, log_most_width), out, fold}};
  }

  /// The job for an input whose first axis is to be cut.
  template <view View>
  [[nodiscard]] auto job_by_rows(const View& input) const {
    if constexpr (has_shape<View>) return job(by_rows{call}.of(input), by_rows{call}.line_count(input));
    else return job(input);
  }

  template <class Job, class Segments>
  void run(const Job& work, const Segments& segments) const {
    if constexpr (on_cpu) cpu_scan(call, place, work, segments);
    else if (work.input.size() > 0 && work.lines.count > 0) gpu_scan(place, work, segments);
  }

  template <view View>
  void run_whole(const View& items) const {
    if constexpr (on_cpu) run(job(items), even_segments{1, items.count()});
    else if (items.size() > 0) gpu_scan_tiles(place, job(items), 1, items.size());
  }
};

/// Checks a scan's arguments, and calls `go(scan, input)`. `guide` is any offsets or keys at which the scan restarts.
template <scan_kind Kind, class Where, view View, class Guide, class Out, class Init, class Op, class Go>
void check_scan(const char* call, const Where& where, const View& input, const named<Guide>& guide, Out& destination,
                const Init& init, const Op& op, const Go& go) {
  using fold = fold_t<typename View::item, Init, Op>;
  const default_float_mode mode;
  const int64_t results = item_count(input);
  const auto out = as_output(call, destination, results);  // NOLINT(*-qualified-auto): it may be an iterator.
  using out_type = plain_t<decltype(out)>;

  if constexpr (can_fold<Where, View, fold, Kind == scan_kind::exclusive>()) {
    if constexpr (can_write_many<out_type, typename fold::result>()) {
      const auto memory = written(out, results);
      const named output{memory, "the output"};
      const named items{input, "the input"};
      const named start{init, "the init"};
      const auto go_on = [&]<class Place, view Items>(const Place& place, const Items& checked) {
        if constexpr (!is_measure<Where>) {
          check_in_place_or_apart(call, output, input);
          check_apart(call, output, guide, start);
        }
        using bound_fold = fold_t<typename Items::item, Init, Op>;
        go(checked_scan<Kind, Place, out_type, bound_fold>{call, place, out,
                                                           detail::bind<typename Items::item>(init, op)},
           checked);
      };
      if constexpr (is_cpu<Where>) {
        check_for_cpu(call, where, output, items, guide, start);
        go_on(where, verified(call, where, input));
      } else {
        const auto context = context_of(call, where);
        context.check(output, items, guide, start);
        go_on(context, input);
      }
    }
  }
}

template <scan_kind Kind, class Where, view View, class Out, class Init, class Op>
void scan(const Where& where, const View& input, Out& out, const Init& init, const Op& op) {
  constexpr const char* call = Kind == scan_kind::inclusive ? "inclusive_scan" : "exclusive_scan";
  check_scan<Kind>(call, where, input, named{none{}, ""}, out, init, op,
                   [](const auto& scan, const auto& checked) { scan.run_whole(flatten{call}.of(checked)); });
}

}  // namespace detail

/// Writes, as item i of `out`, what `reduce` gives for the first i + 1 items of `input`: the same bits.
///
///     warpfold::inclusive_scan(where, weights, running_totals, warpfold::sum{});
///
/// `out` is a random-access iterator, or a range as long as the input. It may be the input's own array. On the GPU this
/// only enqueues work.
/// @throws invalid_argument if `out` has the wrong length, or overlaps an argument in any other way.
template <backend Where, input_range Input, class Out, class Op>
void inclusive_scan(const Where& where, Input&& input, Out&& out, Op op) {
  detail::scan<detail::scan_kind::inclusive>(where, detail::as_view(input), out, detail::none{}, op);
}

/// The same with `init` joined on the left of each result.
template <backend Where, input_range Input, class Out, class Init, class Op>
void inclusive_scan(const Where& where, Input&& input, Out&& out, Init init, Op op) {
  detail::scan<detail::scan_kind::inclusive>(where, detail::as_view(input), out, init, op);
}

/// As `inclusive_scan`, but item i covers only the first i items. So `op` must have a result for no items.
template <backend Where, input_range Input, class Out, class Op>
void exclusive_scan(const Where& where, Input&& input, Out&& out, Op op) {
  detail::scan<detail::scan_kind::exclusive>(where, detail::as_view(input), out, detail::none{}, op);
}

template <backend Where, input_range Input, class Out, class Init, class Op>
void exclusive_scan(const Where& where, Input&& input, Out&& out, Init init, Op op) {
  detail::scan<detail::scan_kind::exclusive>(where, detail::as_view(input), out, init, op);
}

}  // namespace warpfold
