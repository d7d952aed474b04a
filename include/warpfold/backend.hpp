// The checks that every algorithm makes of its `where`, its fold and its output before it runs.
#pragma once

#include <warpfold/cpu/input.hpp>
#include <warpfold/fold/bind.hpp>
#include <warpfold/fold/ends.hpp>
#include <warpfold/fold/exact.hpp>
#include <warpfold/fold/paired.hpp>
#include <warpfold/fold/recurrence.hpp>
#include <warpfold/fold/skewness.hpp>
#include <warpfold/fold/statistics.hpp>
#include <warpfold/host/ranges.hpp>
#include <warpfold/host/std_twins.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/platform/where.hpp>
#endif

namespace warpfold {

/// Where a call runs: `cpu`, and under nvcc `gpu` or `measure`; or the result of a back end's `after`.
template <class Where>
concept backend = detail::same<Where, cpu> || detail::instance_of<Where, detail::ordered>
#if WARPFOLD_HAS_GPU
                  || detail::instance_of<Where, gpu> || detail::same<Where, measure>
#endif
    ;

namespace detail {

template <class Where>
concept is_cpu = one_of<Where, cpu, ordered<cpu>>;

template <class Where>
concept is_measure = requires(const Where& where) { where.bytes; };

[[noreturn]] inline void throw_no_result(const char* call, const char* remedy = "use warpfold::or_else") {
  throw invalid_argument(
      call, std::string("no item is present, and the operator has no result for that; pass an init, or ") + remedy);
}

// Each `can_` function below says whether the call is valid, and fails a static_assert if it is not.

/// `MayBeEmpty` says that a result may cover no items, in a way that the host cannot check beforehand.
template <class Where, view View, class Fold, bool MayBeEmpty>
constexpr bool can_fold() {
  if constexpr (!bound<Fold>) {
    return false;
  } else {
    constexpr bool covers_empty = Fold::has_empty || !(MayBeEmpty || has_mask<View>);
    static_assert(
        covers_empty,
        "warpfold: a segment's length, a count that is read later, or the number of items under a mask or before an "
        "exclusive scan's first, may be 0, and this operator has no result for that; pass an init, or use "
        "warpfold::or_else");
    constexpr bool runs_here = !is_cpu<Where> || !runs_device_lambda<decltype(Fold::reducer)>;
    static_assert(runs_here, "warpfold: a __device__ lambda cannot run on the CPU; make it __host__ __device__");
#if WARPFOLD_HAS_GPU
    if constexpr (!is_cpu<Where>) return covers_empty && fits_gpu<View, Fold>();
#endif
    return covers_empty && runs_here;
  }
}

template <class Out, class Result>
constexpr bool can_write() {
  constexpr bool writable = receives<Out, Result>;
  static_assert(writable,
                "warpfold: the result cannot be written to this output; pass an iterator or a range that accepts it");
  return writable;
}

template <class Out, class Result>
constexpr bool can_write_many() {
  constexpr bool jumps = requires(const Out& out) { out + int64_t{1}; };
  static_assert(jumps,
                "warpfold: results are written in parallel, so the output must be a random-access iterator or range, "
                "and not a view");
  if constexpr (jumps) return can_write<Out, Result>();
  else return false;
}

}  // namespace detail
}  // namespace warpfold
