// Lets the templates' own host code plan and launch a job whose types it does not know. It sees a `gpu_job`, asks that
// for its facts, and calls "kernels" that are host functions, which launch the compiled ones.
#pragma once

#include <warpfold/gpu/axes/plan.hpp>
#include <warpfold/gpu/groups/plan.hpp>
#include <warpfold/gpu/keys/plan.hpp>
#include <warpfold/gpu/scan/plan.hpp>

#include "argument_bytes.hpp"
#include "module.hpp"

namespace warpfold::detail {
namespace runtime {

/// A list of segments or of keys.
struct list_bytes : known_length {
  const argument_bytes* whole;
};

template <class Lines>
struct gpu_job {
  static constexpr bool is_table = same<Lines, many_lines>;
  using state = none;

  known_length input;
  Lines lines;
  const char* call;
  const module* code;
  job_facts facts;
  const argument_bytes *view, *out, *fold;
  const void* totals = nullptr;  // Its input, if there is no view.

  [[nodiscard]] argument_bytes whole() const {
    if (view == nullptr)
      return argument_bytes::holding(argument_bytes::holding(input.length, totals), lines, *out, *fold);
    return argument_bytes::holding(*view, lines, *out, *fold);
  }
};

template <class Lines>
job_facts facts_of(const gpu_job<Lines>& job) {
  return job.facts;
}

template <class Lines>
gpu_job<one_line> job_over_totals(const gpu_job<Lines>& job, int64_t count, const slot<none>* totals) {
  return {{count}, {}, job.call, job.code, job.code->compiled().facts.over_totals, nullptr, job.out, job.fold, totals};
}

using key_bytes = keyed<list_bytes, none>;

template <class T>
void* bytes_to_pass(const T& argument) {
  if constexpr (same<T, const argument_bytes*>) return const_cast<char*>(argument->bytes.data());
  else if constexpr (same<T, list_bytes>) return bytes_to_pass(argument.whole);
  else if constexpr (same<T, key_bytes>) return bytes_to_pass(argument.keys);
  else return const_cast<void*>(static_cast<const void*>(&argument));
}

template <class... Arguments>
void launch_compiled(const char* call, const module* code, kernel_role role, const Arguments&... arguments) {
  void* list[] = {bytes_to_pass(arguments)...};
  code->launch(call, role, *launching, list);
}

template <class Job, class... Arguments>
void launch_job(kernel_role role, const Job& job, const Arguments&... arguments) {
  const argument_bytes whole = job.whole();
  launch_compiled(job.call, job.code, role, &whole, arguments...);
}

/// The modules of the sort that this thread is launching.
inline thread_local struct {
  const char* call;
  const module *first_pass, *later_passes;
} sorting;

using line_job = gpu_job<one_line>;
using table_job = gpu_job<many_lines>;

}  // namespace runtime

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define WARPFOLD_LAUNCHES(role, parameters, ...)                       \
  template <>                                                          \
  inline void role##_kernel parameters {                               \
    runtime::launch_job(runtime::kernel_role::role, job, __VA_ARGS__); \
  }

#define WARPFOLD_LAUNCHES_OF_SEGMENTS(Job, Segments)                                                              \
  WARPFOLD_LAUNCHES(segments, (Job job, Segments segments, int batch, piece_queue queue), segments, batch, queue) \
  WARPFOLD_LAUNCHES(scan_segments, (Job job, Segments segments, int batch, tile_queue queue, queue_rule rule),    \
                    segments, batch, queue, rule)

#define WARPFOLD_LAUNCHES_OF(Job)                                                                                   \
  WARPFOLD_LAUNCHES_OF_SEGMENTS(Job, even_segments)                                                                 \
  WARPFOLD_LAUNCHES_OF_SEGMENTS(Job, runtime::list_bytes)                                                           \
  WARPFOLD_LAUNCHES(segments, (Job job, group_segments segments, int batch, piece_queue queue), segments, batch,    \
                    queue)                                                                                          \
  WARPFOLD_LAUNCHES(queue, (Job job, piece_queue queue), queue)                                                     \
  WARPFOLD_LAUNCHES(scan_tiles, (Job job, tile_queue queue), queue)                                                 \
  WARPFOLD_LAUNCHES(keys,                                                                                           \
                    (Job job, runtime::key_bytes keys, const runtime::argument_bytes* firsts,                       \
                     const runtime::argument_bytes* count, key_shares shares, piece_queue queue),                   \
                    keys, firsts, count, shares, queue)                                                             \
  WARPFOLD_LAUNCHES(scan_keys,                                                                                      \
                    (Job job, runtime::key_bytes keys, key_shares shares, tile_queue queue, queue_rule rule), keys, \
                    shares, queue, rule)

WARPFOLD_LAUNCHES_OF(runtime::line_job)
WARPFOLD_LAUNCHES_OF(runtime::table_job)
WARPFOLD_LAUNCHES(transposed, (runtime::table_job job, transposed_plan plan, slot<none>* totals), plan, totals)
WARPFOLD_LAUNCHES(scatter, (runtime::line_job job, runtime::list_bytes index, scatter_plan plan), index, plan)
WARPFOLD_LAUNCHES(scattered_results, (runtime::line_job job, scatter_plan plan), plan)

#define WARPFOLD_SORTS(code, role, types, parameters, ...)                                                           \
  template <>                                                                                                        \
  inline void role##_kernel WARPFOLD_LIST types parameters {                                                         \
    runtime::launch_compiled(runtime::sorting.call, runtime::sorting.code, runtime::kernel_role::role, __VA_ARGS__); \
  }
#define WARPFOLD_LIST(...) <__VA_ARGS__>

WARPFOLD_SORTS(first_pass, count_digits, (runtime::list_bytes, own_position),
               (runtime::list_bytes index, sort_pass pass), index, pass)
WARPFOLD_SORTS(first_pass, deal, (), (runtime::list_bytes index, own_position payload, sort_pass pass), index, payload,
               pass)
WARPFOLD_SORTS(first_pass, deal, (), (runtime::list_bytes index, runtime::list_bytes payload, sort_pass pass), index,
               payload, pass)
WARPFOLD_SORTS(later_passes, count_digits, (position_list, none), (position_list index, sort_pass pass), index, pass)
WARPFOLD_SORTS(later_passes, deal, (), (position_list index, none payload, sort_pass pass), index, payload, pass)
WARPFOLD_SORTS(later_passes, scan_tiles, (), (digit_scan job, tile_queue queue), job, queue)
WARPFOLD_SORTS(later_passes, group_offsets, (), (sort_pass last, int each, int64_t* offsets), last, each, offsets)
WARPFOLD_SORTS(later_passes, positions, (), (sort_pass last, int64_t items, workspace scratch), last, items, scratch)
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)

#undef WARPFOLD_LIST
#undef WARPFOLD_SORTS
#undef WARPFOLD_LAUNCHES_OF
#undef WARPFOLD_LAUNCHES_OF_SEGMENTS
#undef WARPFOLD_LAUNCHES

}  // namespace warpfold::detail
