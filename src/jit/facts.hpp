// What the host must learn from the compiler about a program's types, to plan its launches. The functions that fill
// it are those that the C++ templates use, so both choose the same route and the same tiles.
#pragma once

#include <warpfold/gpu/axes/arguments.hpp>
#include <warpfold/gpu/groups/arguments.hpp>
#include <warpfold/gpu/reduce/arguments.hpp>
#include <warpfold/gpu/rolling/arguments.hpp>
#include <warpfold/gpu/rows/arguments.hpp>

namespace warpfold::detail::runtime {

struct program_facts {
  flat_facts flat;
  job_facts job;
  job_facts second_job;   // The job over a transposing kernel's totals, or over the items that an index has sorted.
  job_facts bundled_job;  // The bundled form of the job that reads a table's rows, if it has one.
  int can_transpose;
  int by_index;  // An `index_route`.
  rolling_facts rolling;
  row_facts rows;
};

inline constexpr int fact_count = sizeof(program_facts) / sizeof(int);

#ifdef __CUDACC_RTC__

template <class Job>
using bundled_if_possible = choose_t<(bundle_lines_for<Job>() > 1), bundled_job<Job>, Job>;

template <class Job, class SecondJob = Job>
constexpr program_facts facts_of_jobs() {
  return {{}, facts_for<Job>(), facts_for<SecondJob>(), facts_for<bundled_if_possible<Job>>(), can_transpose<Job>};
}

template <class Job>
constexpr program_facts facts_of_scan() {
  program_facts facts = facts_of_jobs<Job>();
  facts.rows = forward_facts_for<Job>();
  return facts;
}

template <class Job, class Fold = typename Job::fold_type>
using totals_job =
    choose_t<can_transpose<Job>,
             segment_job<span_view<const slot<typename Fold::state>>, one_line, decltype(Job::out), over_states<Fold>>,
             Job>;

/// With `HasGrouping` the caller has given the positions, already sorted.
template <class Job, class Order, bool HasGrouping>
struct by_index {
  static constexpr index_route route = HasGrouping ? index_route::sort_positions : index_route_of<Job>;

  static auto sorted(const Job& job) {
    if constexpr (route == index_route::sort_items) return detail::over_payloads(job, position_list{});
    else return detail::in_order(job, Order{});
  }
  using sorted_job = decltype(sorted(declval<Job>()));

  static constexpr program_facts facts{
      {}, facts_for<Job>(),       facts_for<sorted_job>(), facts_for<bundled_if_possible<sorted_job>>(),
      0,  static_cast<int>(route)};
};

constexpr int fact(const program_facts& facts, int number) {
  struct list {
    int values[fact_count];
  };
  return detail::bit_cast<list>(facts).values[number];
}

/// The facts come back in its mangled name, which needs no GPU to read.
template <int... Facts>
__global__ void report() {}

#endif

}  // namespace warpfold::detail::runtime
