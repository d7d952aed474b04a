#include "checks.hpp"

#include <warpfold/cpu/scan/overlaps.hpp>
#include <warpfold/fold/bad_index.hpp>
#include <warpfold/gpu/reduce/plan.hpp>
#include <warpfold/host/bad_places.hpp>
#include <warpfold/partial/record_buffer.hpp>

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

/// Brings a scan's begins and ends to the host, to find segments that overlap.
void check_overlaps(const bound_call& call, const driver_stream& on, wf_where where) {
  const char* const name = call.code.call;
  const int64_t count = call.segment_count();
  if (count < 2) return;
  const record_buffer bounds(on, 4 * count);
  on.clear(bounds.words(), 16 * count);

  const plan copying = copying_bounds(call.code);
  const int64_t nothing[2] = {};
  const void* const empties[] = {nothing};
  const wf_output output{bounds.words(), count};
  where.check = false;
  where.scratch = nullptr;  // The caller's is measured for the call alone.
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

/// The first of `count` items that does not fit `limit`, and its place. It calls `meanwhile` before it waits.
template <class Item>
indexed<Item> first_bad(const bound_call& call, jit_launcher& launcher, const program& search, int64_t count,
                        int64_t limit, const std::function<void()>& meanwhile) {
  check_device_items(launcher.name(), count);
  auto& source = pool_of(launcher);
  auto* const box = static_cast<mailbox<indexed<Item>>*>(source.take_mailbox(launcher));
  const on_exit give_back([&] { source.return_mailbox(box); });
  box->delivered = 0;
  const auto argument = [&](const argument_bytes& bytes) { return generated{{count}, &bytes, {call, box, limit}}; };
  launcher.start(search, {}, [&](const auto& context) {
    launch_reduce(context, search.facts.flat, argument(search.view), argument(search.out), argument(search.fold));
  });
  try {
    meanwhile();
  } catch (...) {
    launcher.wait_for(box->delivered);  // The kernel must not write to a mailbox that another call has taken.
    throw;
  }
  launcher.wait_for(box->delivered);
  return box->result.get();
}

}  // namespace

void check_places(const bound_call& call, jit_launcher& launcher, const wf_where& where, std::function<void()> work) {
  const char* const name = call.code.call;
  const auto start = [&] {
    if (work) std::exchange(work, nullptr)();
  };
  const std::function<void()> early = [&] {
    if (where.discards) start();
  };
  int number = 0;
  const auto search = [&](const bound_view* gather) -> const program& {
    return program::of_check(call, launcher.gpu(), {gather}, number++);
  };

  call.for_each_gather([&](const bound_view& gather) {
    const int64_t limit = gather.parts[0].size();
    const auto [index, place] = first_bad<int64_t>(call, launcher, search(&gather), gather.size(), limit, early);
    if (place != first_bad_index::nowhere) throw_bad_index(name, place, index, limit);
  });
  if (call.index() != nullptr) {
    const auto [index, place] = first_bad<uint64_t>(call, launcher, search(nullptr), call.length, call.groups, early);
    if (place != first_bad_index::nowhere) throw_bad_group(name, place, index, call.groups);
  }
  if (call.cuts != cut::listed) return start();
  const auto [bounds, place] =
      first_bad<tuple<int64_t, int64_t>>(call, launcher, search(nullptr), call.segment_count(), call.length, early);
  if (place != first_bad_index::nowhere) throw_bad_segment(name, place, bounds.tail.head, bounds.head, call.length);
  if (call.code.is_scan() && call.ends) check_overlaps(call, launcher, where);  // Good offsets cannot overlap.
  start();
}

}  // namespace warpfold::detail::runtime
