#include "reducers.hpp"

#include <algorithm>

#include <warpfold/fold/paired.hpp>
#include <warpfold/fold/recurrence.hpp>
#include <warpfold/fold/skewness.hpp>
#include <warpfold/fold/statistics.hpp>

#include "interpreter/known_fold.hpp"

namespace warpfold::detail::runtime {

namespace {

// ---- Type rules. Each asks the templates. ----

template <template <class> class Rule>
wf_scalar by(wf_scalar item, wf_scalar /*last*/) {
  return with_scalar(item, []<class T>(type_is<T> /*item*/) { return scalar_of<Rule<T>>; });
}

template <class T>
using arithmetic = arithmetic_t<T, T>;
template <class T>
using bitwise = choose_t<integer<T>, arithmetic<T>, none>;
template <class T>
using widened = widen::type<T>;

template <wf_scalar Scalar>
wf_scalar only(wf_scalar /*first*/, wf_scalar /*last*/) {
  return Scalar;
}

wf_scalar of_product(wf_scalar first, wf_scalar last) {
  return with_scalar(first, [&]<class T>(type_is<T> /*first*/) {
    return with_scalar(last, []<class U>(type_is<U> /*last*/) { return scalar_of<dot_t<T, U>>; });
  });
}

bool anything(const scalars& /*items*/, wf_scalar /*accumulator*/) { return true; }
bool numbers(const scalars& items, wf_scalar accumulator) {
  return std::ranges::all_of(items, [&](wf_scalar item) { return converts(item, accumulator); });
}
bool reals(const scalars& items, wf_scalar accumulator) {
  return numbers(items, accumulator) && !is_complex(accumulator);
}
bool integers(const scalars& items, wf_scalar accumulator) {
  return numbers(items, accumulator) && is_integer(accumulator);
}
bool truths(const scalars& /*items*/, wf_scalar accumulator) { return accumulator == WF_BOOL; }
bool summands(const scalars& items, wf_scalar accumulator) {
  return numbers(items, accumulator) || accumulator == WF_BOOL;
}
bool factors(const scalars& items, wf_scalar accumulator) {
  return numbers(items, accumulator) && accumulator != WF_BOOL;
}
/// An exact total of floats has no integer type.
bool exact_terms(const scalars& items, wf_scalar accumulator) {
  return reals(items, accumulator) && (!is_integer(accumulator) || std::ranges::all_of(items, is_integer));
}

scalars with_index(wf_scalar accumulator) { return {promoted(accumulator), WF_INT64}; }
scalars two_values(wf_scalar accumulator) { return {promoted(accumulator), promoted(accumulator)}; }

template <wf_fold_kind Kind, wf_fold_kind OfBools = Kind>
wf_fold_kind as(wf_scalar accumulator) {
  return accumulator == WF_BOOL ? OfBools : Kind;
}

/// A product of floats has a state of its own, with an exponent that cannot overflow.
wf_fold_kind as_product(wf_scalar accumulator) {
  return is_integer(accumulator) ? as<WF_MULTIPLIES, WF_LOGICAL_AND>(accumulator) : WF_PROD;
}

wf_scalar of_pair(wf_scalar first, wf_scalar last) {
  return by<measured_t>(first, first) == WF_FLOAT32 && by<measured_t>(last, last) == WF_FLOAT32 ? WF_FLOAT32
                                                                                                : WF_FLOAT64;
}

scalars promoted_value(wf_scalar accumulator) { return {promoted(accumulator)}; }

// ---- Statistics: reducers of one number or of a pair, which measure each as a float. ----

enum class of : uint8_t { real_numbers, complex_numbers_too };

/// `use(type_is<T>{})`, for the type in which a statistic measures an `accumulator`.
template <class Result, of Items, class Use>
Result with_measured(wf_scalar accumulator, const Use& use) {
  return with_scalar(accumulator, [&]<class Named>(type_is<Named> /*accumulator*/) -> Result {
    if constexpr (Items == of::complex_numbers_too || !complex_number<Named>) return use(type_is<measured_t<Named>>{});
    else return {};
  });
}

template <class Op, of Items = of::real_numbers>
constexpr reducer_row statistic(wf_fold_kind kind, const char* name, const char* header = "fold/statistics.hpp") {
  constexpr bool has_ddof = requires(Op op) { op.ddof; };
  return {
      .kind = kind,
      .name = name,
      .header = header,
      .arity = takes_pairs<Op> ? 2 : 1,
      .flags = has_ddof ? unsigned{WF_TAKES_DDOF} : 0U,
      .accumulator = takes_pairs<Op> ? of_pair : by<measured_t>,
      .takes = Items == of::real_numbers ? reals : numbers,
      .result =
          [](wf_scalar accumulator) {
            return with_measured<scalars, Items>(accumulator, []<class T>(type_is<T> /*measured*/) {
              using item = choose_t<takes_pairs<Op>, tuple<T, T>, T>;
              return scalars{scalar_of<typename fold_t<item, none, Op>::result>};
            });
          },
      .promotes_items = !takes_pairs<Op>,
      .on_cpu =
          [](const fold_part& part, const scalars& items) {
            return with_measured<fold_pointer, Items>(part.accumulator.scalar(), [&]<class T>(type_is<T> /*measured*/) {
              Op op{};
              if constexpr (has_ddof) op.ddof = part.ddof;
              using known = choose_t<takes_pairs<Op>, known_fold<Op, T, T>, known_fold<Op, T>>;
              return std::make_unique<known>(op, converting(items, part.accumulator.scalar(), scalar_of<T>));
            });
          },
  };
}

constexpr unsigned seeded = WF_TAKES_INIT;
constexpr unsigned total = WF_TAKES_INIT | WF_IS_TOTAL;
constexpr unsigned logical = total | WF_IS_LOGICAL;

// clang-format off
constexpr reducer_row table[] = {
    {.kind = WF_CUSTOM, .name = "this operator", .arity = 0, .flags = seeded},
    {.kind = WF_PLUS, .name = "plus", .flags = total, .accumulator = by<arithmetic>, .takes = summands,
     .runs_as = as<WF_PLUS, WF_LOGICAL_OR>, .on_cpu = make_operator},
    {.kind = WF_MULTIPLIES, .name = "multiplies", .flags = total, .accumulator = by<arithmetic>, .takes = summands,
     .runs_as = as<WF_MULTIPLIES, WF_LOGICAL_AND>, .on_cpu = make_operator},
    {.kind = WF_MINIMUM, .name = "minimum", .flags = seeded, .accumulator = by<promoted_t>, .takes = reals,
     .on_cpu = make_extreme},
    {.kind = WF_MAXIMUM, .name = "maximum", .flags = seeded, .accumulator = by<promoted_t>, .takes = reals,
     .on_cpu = make_extreme},
    {.kind = WF_BIT_AND, .name = "bit_and", .flags = seeded, .accumulator = by<bitwise>, .takes = integers,
     .on_cpu = make_operator},
    {.kind = WF_BIT_OR, .name = "bit_or", .flags = seeded, .accumulator = by<bitwise>, .takes = integers,
     .on_cpu = make_operator},
    {.kind = WF_BIT_XOR, .name = "bit_xor", .flags = seeded, .accumulator = by<bitwise>, .takes = integers,
     .on_cpu = make_operator},
    {.kind = WF_LOGICAL_AND, .name = "logical_and", .flags = logical, .accumulator = only<WF_BOOL>, .takes = truths,
     .on_cpu = make_operator},
    {.kind = WF_LOGICAL_OR, .name = "logical_or", .flags = logical, .accumulator = only<WF_BOOL>, .takes = truths,
     .on_cpu = make_operator},

    {.kind = WF_SUM, .name = "sum", .flags = total, .accumulator = by<widened>, .takes = summands,
     .runs_as = as<WF_PLUS, WF_LOGICAL_OR>},
    {.kind = WF_PROD, .name = "prod", .flags = total, .accumulator = by<widened>, .takes = summands,
     .runs_as = as_product, .on_cpu = make_operator},
    {.kind = WF_MIN, .name = "min", .flags = seeded, .accumulator = by<promoted_t>, .takes = reals,
     .runs_as = as<WF_MINIMUM>},
    {.kind = WF_MAX, .name = "max", .flags = seeded, .accumulator = by<promoted_t>, .takes = reals,
     .runs_as = as<WF_MAXIMUM>},
    {.kind = WF_ANY, .name = "any", .flags = logical, .accumulator = only<WF_BOOL>, .takes = truths,
     .runs_as = as<WF_LOGICAL_OR>},
    {.kind = WF_ALL, .name = "all", .flags = logical, .accumulator = only<WF_BOOL>, .takes = truths,
     .runs_as = as<WF_LOGICAL_AND>},

    {.kind = WF_ARGMIN, .name = "argmin", .flags = WF_FINDS_INDEX, .accumulator = by<promoted_t>, .takes = reals,
     .result = with_index, .result_template = "indexed", .promotes_items = true, .on_cpu = make_extreme},
    {.kind = WF_ARGMAX, .name = "argmax", .flags = WF_FINDS_INDEX, .accumulator = by<promoted_t>, .takes = reals,
     .result = with_index, .result_template = "indexed", .promotes_items = true, .on_cpu = make_extreme},
    {.kind = WF_MINMAX, .name = "minmax", .header = "fold/statistics.hpp", .accumulator = by<promoted_t>,
     .takes = reals, .result = two_values, .result_template = "extremes", .promotes_items = true,
     .on_cpu = make_extreme},
    {.kind = WF_COUNT, .name = "count", .header = "fold/statistics.hpp", .arity = 0, .flags = WF_IS_TOTAL,
     .accumulator = only<WF_INT64>, .takes = anything, .promotes_items = true, .on_cpu = make_operator},

    statistic<mean, of::complex_numbers_too>(WF_MEAN, "mean"),
    statistic<var>(WF_VAR, "var"),
    statistic<stddev>(WF_STDDEV, "stddev"),
    statistic<norm, of::complex_numbers_too>(WF_NORM, "norm"),
    statistic<logsumexp>(WF_LOGSUMEXP, "logsumexp"),

    {.kind = WF_DOT, .name = "dot", .header = "fold/statistics.hpp", .arity = 2, .accumulator = of_product,
     .takes = factors, .on_cpu = make_operator},
    {.kind = WF_EXACT_SUM, .name = "exact_sum", .header = "fold/exact.hpp", .flags = WF_IS_EXACT | WF_IS_TOTAL,
     .accumulator = by<widened>, .takes = exact_terms, .on_cpu = make_exact_sum},
    {.kind = WF_EXACT_DOT, .name = "exact_dot", .header = "fold/exact.hpp", .arity = 2, .flags = WF_IS_EXACT,
     .accumulator = of_product, .takes = exact_terms, .on_cpu = make_exact_dot},

    {.kind = WF_FIRST, .name = "first", .header = "fold/ends.hpp", .accumulator = by<promoted_t>, .takes = numbers,
     .result = promoted_value, .promotes_items = true, .on_cpu = make_end},
    {.kind = WF_LAST, .name = "last", .header = "fold/ends.hpp", .accumulator = by<promoted_t>, .takes = numbers,
     .result = promoted_value, .promotes_items = true, .on_cpu = make_end},
    statistic<weighted_mean>(WF_WEIGHTED_MEAN, "weighted_mean", "fold/paired.hpp"),
    statistic<covariance>(WF_COVARIANCE, "covariance", "fold/paired.hpp"),
    statistic<correlation>(WF_CORRELATION, "correlation", "fold/paired.hpp"),
    statistic<skew>(WF_SKEW, "skew", "fold/skewness.hpp"),
    statistic<kurtosis>(WF_KURTOSIS, "kurtosis", "fold/skewness.hpp"),
    statistic<linear_recurrence>(WF_LINEAR_RECURRENCE, "linear_recurrence", "fold/recurrence.hpp"),
    statistic<reverse_linear_recurrence>(WF_REVERSE_LINEAR_RECURRENCE, "reverse_linear_recurrence", "fold/recurrence.hpp"),
};
// clang-format on

static_assert(std::ranges::all_of(table, [](const reducer_row& row) { return &row - table == row.kind; }),
              "the rows must be in the order of wf_fold_kind");

}  // namespace

std::span<const reducer_row> reducer_table() { return table; }

}  // namespace warpfold::detail::runtime
