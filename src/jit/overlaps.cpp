// Brings a scan's begins and ends to the host, to find segments that overlap.
#include <warpfold/cpu/scan/overlaps.hpp>
#include <warpfold/partial/record_buffer.hpp>

#include "device.hpp"
#include "plan/back_ends.hpp"

namespace warpfold::detail::runtime {
namespace {

int arrays_in(const view_tree& view) {
  int count = view.parts.empty() ? 1 : 0;
  for (const view_tree& part : view.parts) count += arrays_in(part);
  return count;
}

/// The plan that writes out the items of `code`'s begins and ends, which may be any views: a scan that keeps the
/// latest.
plan copying_bounds(const plan& code) {
  const wf_view numbers[] = {{.kind = WF_IOTA}, {.kind = WF_IOTA}};
  const wf_view pairs{.kind = WF_ZIP, .parts = numbers, .part_count = 2};
  const wf_step right[] = {{WF_ARGUMENT, WF_INT64, {2}}, {WF_ARGUMENT, WF_INT64, {3}}};
  const int results[] = {0, 1};
  const wf_fold latest{.has_empty = true, .function = {right, 2, results, 2}};
  plan made({.algorithm = WF_SCAN, .input = &pairs, .folds = &latest});
  made.call = code.call;
  made.input.parts = {*code.guide, *code.ends};
  made.input.fields = {code.guide->fields[0], code.ends->fields[0]};
  made.input.counted_late = code.guide->counted_late || code.ends->counted_late;
  made.array_count = arrays_in(made.input);
  made.constant_count = code.constant_count;
  return made;
}

}  // namespace

void check_disjoint_on_gpu(const bound_call& call, wf_where where) {
  const char* const name = call.code.call;
  const int64_t count = call.segment_count();
  if (count < 2) return;
  const on_device device(name, where);
  const cuda_launcher on(name, device.stream());
  const record_buffer bounds(on, 4 * count);
  device.check(cudaMemsetAsync(bounds.words(), 0, 16 * count, device.stream()), "clearing an array");

  const plan copying = copying_bounds(call.code);
  const int64_t nothing[2] = {};
  const void* const empties[] = {nothing};
  const wf_output output{bounds.words(), count};
  where.check = false;
  run_on_gpu({copying,
              {.inputs = call.arguments.inputs + (call.code.array_count - copying.array_count),
               .input_count = copying.array_count,
               .outputs = &output,
               .output_count = 1,
               .constants = call.arguments.constants,
               .constant_count = call.arguments.constant_count,
               .empties = empties}},
             where);

  std::vector<int64_t> pairs(2 * count);
  copy_and_wait(on, pairs.data(), bounds.words(), 16 * count);
  const auto every_other = [&](int64_t first) {
    return line_view<span_view<const int64_t>, linear_map>{{count}, {{2 * count}, pairs.data()}, first, {2}};
  };
  check_disjoint(name, listed(every_other(1), every_other(0)), call.length);
}

}  // namespace warpfold::detail::runtime
