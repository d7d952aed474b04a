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
  std::exception_ptr later;
  try {
    meanwhile();
  } catch (...) {
    later = std::current_exception();
  }
  launcher.wait_for(box->delivered);  // Whatever happened, it must not write to a mailbox that another call has taken.
  const indexed<Item> found = box->result.get();
  if (later && found.index == first_bad_index::nowhere) std::rethrow_exception(later);
  return found;
}

/// Starts every search before it waits for any, so that the GPU never waits for the host in between.
class place_checker {
 public:
  place_checker(const bound_call& call, jit_launcher& launcher, std::function<void()> after_last)
      : call_(call), launcher_(launcher), after_last_(std::move(after_last)) {
    call.for_each_gather([&](const bound_view& gather) { gathers_.push_back(&gather); });
  }

  /// The gathers come first, and then the call's index or its segments.
  void check_from(int number) {
    const char* const name = call_.code.call;
    const bound_view* const gather = number < std::ssize(gathers_) ? gathers_[number] : nullptr;
    if (gather == nullptr && call_.index() == nullptr && call_.cuts != cut::listed) return after_last_();
    const program& search = program::of_check(call_, launcher_.gpu(), {gather}, number);
    if (gather != nullptr) {
      const int64_t limit = gather->index_limit();
      const auto [index, place] =
          first_bad<int64_t>(call_, launcher_, search, gather->parts[1].size(), limit, [&] { check_from(number + 1); });
      if (place != first_bad_index::nowhere) throw_bad_index(name, place, index, limit);
    } else if (call_.index() != nullptr) {
      const auto [index, place] =
          first_bad<uint64_t>(call_, launcher_, search, call_.length, call_.groups, after_last_);
      if (place != first_bad_index::nowhere) throw_bad_group(name, place, index, call_.groups);
    } else {
      const auto [bounds, place] = first_bad<tuple<int64_t, int64_t>>(call_, launcher_, search, call_.segment_count(),
                                                                      call_.length, after_last_);
      if (place != first_bad_index::nowhere)
        throw_bad_segment(name, place, bounds.tail.head, bounds.head, call_.length);
    }
  }

 private:
  const bound_call& call_;
  jit_launcher& launcher_;
  std::function<void()> after_last_;
  std::vector<const bound_view*> gathers_;
};

}  // namespace

void check_places(const bound_call& call, jit_launcher& launcher, const wf_where& where,
                  const std::function<void()>& work) {
  place_checker(call, launcher, [&] {
    if (where.discards) work();
  }).check_from(0);
  // Good offsets cannot overlap.
  if (call.cuts == cut::listed && call.code.may_run_in_place() && call.ends) check_overlaps(call, launcher, where);
  if (!where.discards) work();
}

}  // namespace warpfold::detail::runtime
