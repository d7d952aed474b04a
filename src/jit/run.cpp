// A call on the GPU.
#include <warpfold/fold/bad_index.hpp>
#include <warpfold/gpu/reduce/plan.hpp>
#include <warpfold/host/bad_places.hpp>

#include "device.hpp"
#include "launches.hpp"
#include "plan/back_ends.hpp"
#include "routes.hpp"

namespace warpfold::detail::runtime {
namespace {

/// A launch context, as in launch context.hpp, whose kind is chosen at run time.
class any_context {
 public:
  /// With `measured` it launches nothing.
  any_context(const char* name, const wf_where& where, size_t* measured)
      : call_(name, as_stream(where.stream)), given_{where.scratch, where.scratch_bytes}, measured_(measured) {}

  [[nodiscard]] const char* name() const { return call_.name(); }
  [[nodiscard]] const cuda_launcher& call() const { return call_; }

  template <class Launch>
  void run(size_t bytes, const Launch& launch, size_t zeroed = 0) const {
    const auto with = [&](const workspace& scratch) { launch(call_, scratch); };
    if (measured_ != nullptr) *measured_ = with_alignment_slack(bytes);
    else if (bytes == 0) with({});
    else if (given_.pointer != nullptr) lend(call_, given_, {bytes, zeroed}, with);
    else lend(call_, library_pool{}, {bytes, zeroed}, with);
  }

 private:
  cuda_launcher call_;
  scratch given_;
  size_t* measured_;
};

template <class Plan>
void flat_kernel(const char* call, const prepared* made, Plan plan, workspace scratch) {
  launch_compiled(call, made->code, kernel_role::reduce, &made->view, &made->out, &made->fold, plan, scratch);
}

void run_flat(const any_context& context, const prepared& made, int64_t count) {
  const flat_facts& shape = made.code->compiled().facts.flat;
  check_device_items(context.name(), count);
  if (made.way == route::exact) {
    return context.run(workspace::header_bytes, [&](const cuda_launcher& call, const workspace& scratch) {
      const exact_plan plan = plan_exact(shape, count, call.multiprocessors());
      call.launch<flat_kernel<int>>(plan.blocks, shape.threads, call.name(), &made, plan.chunk_items, scratch);
    });
  }
  context.run(reduce_scratch_bytes(shape, count, shape.state_bytes),
              [&](const cuda_launcher& call, const workspace& scratch) {
                const reduce_plan plan = plan_reduce(shape, count, shape.max_blocks);
                call.launch<flat_kernel<reduce_plan>>(plan.blocks, shape.threads, call.name(), &made, plan, scratch);
              });
}

template <class Lines>
void run_by_index(const any_context& context, const bound_call& call, const prepared& made, const gpu_job<Lines>& job) {
  const list_bytes index{{call.length}, &made.guide};
  argument_bytes items;
  const auto job_over = [&](position_list order) {
    items = made.way == route::carried ? argument_bytes::holding(order, argument_bytes::empty())
                                       : argument_bytes::holding(made.view, order, call.length - 1);
    gpu_job<Lines> sorted = job;
    sorted.view = &items;
    return sorted;
  };
  if (made.way == route::grouped)
    return gpu_grouped(context, job_over({{call.length}, call.group_order}),
                       segments_at(call.group_offsets, call.groups));
  if (made.way == route::sorted) return gpu_sorted(context, index, own_position{}, call.groups, job_over);
  if constexpr (!gpu_job<Lines>::is_table) {
    if (made.way == route::scatter) gpu_scatter(context, job, index, call.groups);
    else gpu_sorted(context, index, list_bytes{{call.length}, &made.view}, call.groups, job_over);
  }
}

template <class Lines>
void run_job(const any_context& context, const bound_call& call, const prepared& made, const Lines& lines) {
  const gpu_job<Lines> job{{call.length}, lines,     context.name(), made.code, made.code->compiled().facts.job,
                           &made.view,    &made.out, &made.fold};
  const auto with_segments = [&](const auto& use) {
    if (call.cuts == cut::listed || call.cuts == cut::pieces) use(list_bytes{{call.segment_count()}, &made.guide});
    else use(call.even);
  };
  const key_bytes keys{{{call.length}, &made.guide}, {}};
  if (made.way == route::keys) return gpu_keys(context, job, keys, &made.out_keys, &made.out_count);
  if (call.results == 0) return;
  if (call.cuts == cut::groups) return run_by_index(context, call, made, job);
  switch (made.way) {
    case route::segments: return with_segments([&](const auto& segments) { gpu_segments(context, job, segments); });
    case route::scan_segments: return with_segments([&](const auto& segments) { gpu_scan(context, job, segments); });
    case route::scan: return gpu_scan_tiles(context, job, 1, call.even.length);
    case route::scan_keys: return gpu_scan(context, job, keys);
    default:
      if constexpr (gpu_job<Lines>::is_table) gpu_transposed(context, job, *call.split);
  }
}

void run_prepared(const any_context& context, const bound_call& call, const prepared& made) {
  if (made.way <= route::exact) return run_flat(context, made, call.length);
  sorting = {context.name(), made.code, made.sorting};
  if (made.way == route::grouping) {
    const auto output = [&](int number) { return static_cast<int64_t*>(call.arguments.outputs[number].data); };
    return gpu_grouping(context, list_bytes{{call.length}, &made.guide}, call.groups, output(0), output(1));
  }
  if (call.order.kind < numbering::form::rows) return run_job(context, call, made, one_line{});
  run_job(context, call, made,
          call.column_tiles(call.code.is_scan() ? made.code->compiled().facts.job.log_scan_column_tile
                                                : log_gpu_column_tile));
}

/// Waits, and throws for the first bad index or segment, or for a scan's segments that overlap.
void check_places(const bound_call& call, const on_device& device, wf_where where) {
  const char* const name = call.code.call;
  where.scratch = nullptr;  // The caller's is measured for the call alone.
  const any_context context(name, where, nullptr);
  int number = 0;
  const auto find = [&]<class Item>(type_is<Item> /*item*/, const bound_view* gather, int64_t count) {
    pool& source = pool::of(context.call());
    void* const box = source.take_mailbox(context.call());
    const on_exit give_back([&] { source.return_mailbox(box); });
    const prepared made = prepare_check(call, {device.architecture()}, gather, number++, box);
    made.code->load(name);
    run_flat(context, made, count);
    device.wait();
    return *static_cast<const indexed<Item>*>(box);
  };
  call.for_each_gather([&](const bound_view& gather) {
    const auto [index, place] = find(type_is<int64_t>{}, &gather, gather.size());
    if (place != first_bad_index::nowhere) throw_bad_index(name, place, index, gather.parts[0].size());
  });
  if (call.index() != nullptr) {
    const auto [index, place] = find(type_is<uint64_t>{}, nullptr, call.length);
    if (place != first_bad_index::nowhere) throw_bad_group(name, place, index, call.groups);
  }
  if (call.cuts != cut::listed) return;
  const auto [bounds, place] = find(type_is<tuple<int64_t, int64_t>>{}, nullptr, call.segment_count());
  if (place != first_bad_index::nowhere) throw_bad_segment(name, place, bounds.tail.head, bounds.head, call.length);
  if (call.code.is_scan() && call.ends) check_disjoint_on_gpu(call, where);  // Good offsets cannot overlap.
}

}  // namespace

void run_on_gpu(const bound_call& call, const wf_where& where) {
  const on_device device(call.code.call, where);
  const any_context context(call.code.call, where, nullptr);
  call.check_memory([&](const void* address, const char* role) {
    if (!where.reachable) context.call()(address, role);
  });
  const prepared made = prepare(call, {device.architecture()});
  made.code->load(call.code.call);
  if (made.sorting != nullptr) made.sorting->load(call.code.call);
  if (where.check && !context.call().capturing()) check_places(call, device, where);
  run_prepared(context, call, made);
}

size_t measure_on_gpu(const bound_call& call, const wf_where& where) {
  const on_device device(call.code.call, where);
  size_t bytes = 0;
  run_prepared(any_context(call.code.call, where, &bytes), call, prepare(call, {device.architecture()}));
  return bytes;
}

const char* compile_for_gpu(const bound_call& call, int architecture, bool as_ptx) {
  const module* const code = prepare(call, {architecture, as_ptx}).code;
  return as_ptx ? code->compiled().code.c_str() : nullptr;
}

}  // namespace warpfold::detail::runtime
