// A call on the GPU: it goes to the templates' own plan for its algorithm.
#include <algorithm>
#include <map>

#include <warpfold/gpu/axes/plan.hpp>
#include <warpfold/gpu/groups/plan.hpp>
#include <warpfold/gpu/keys/plan.hpp>
#include <warpfold/gpu/matmul/plan.hpp>
#include <warpfold/gpu/reduce/plan.hpp>
#include <warpfold/gpu/scan/plan.hpp>

#include "checks.hpp"
#include "plan/back_ends.hpp"

namespace warpfold::detail::runtime {

namespace {

template <class Context>
class gpu_route {
 public:
  gpu_route(const Context& context, const bound_call& call, const program& code)
      : context_(context), call_(call), code_(code) {}

  void follow() const {
    if (call_.is_flat_reduce()) return flat();
    if (call_.code.algorithm == WF_GROUP) {
      const auto output = [&](int number) { return static_cast<int64_t*>(call_.arguments.outputs[number].data); };
      return gpu_grouping(context_, argument(code_.guide), call_.groups, output(0), output(1));
    }
    if (call_.products)
      return gpu_matmul(context_, argument(code_.job), *call_.products, call_.code.input.element.bytes);
    if (call_.code.goes_by_lines()) return by_lines();
    if (call_.order.is_table()) with_lines(column_tiles_of(call_, code_.facts.job));
    else with_lines(one_line{});
  }

 private:
  [[nodiscard]] generated argument(const argument_bytes& bytes) const { return {{call_.length}, &bytes, {call_}}; }

  void flat() const {
    const flat_facts& shape = code_.facts.flat;
    check_device_items(context_.name(), call_.length);
    (shape.is_exact != 0
         ? launch_exact<Context, generated, generated, generated>
         : launch_reduce<Context, generated, generated, generated>)(context_, shape, argument(code_.view),
                                                                    argument(code_.out), argument(code_.fold));
  }

  void by_lines() const {
    const generated_rows job{argument(code_.job), call_.along_axis, code_.facts.rows};
    const line_spacing spacing = call_.order.is_table()
                                     ? spacing_of(call_.input.places, static_cast<int>(call_.order.along[0]))
                                     : line_spacing::other;
    if (call_.cuts == cut::listed)
      gpu_rows(context_, job, generated{{call_.segment_count()}, &code_.guide, {call_}}, spacing);
    else gpu_rows(context_, job, call_.even, spacing);
  }

  template <class Lines>
  void with_lines(const Lines& lines) const {
    const generated_job<Lines> job{argument(code_.job), lines, code_, code_.facts.job};
    const keyed<generated, none> keys{argument(code_.guide), {}};

    if (call_.code.algorithm == WF_REDUCE_BY_KEY)
      return gpu_keys(context_, job, keys, argument(code_.out_keys), argument(code_.out_count));
    if (call_.results == 0) return;
    if (call_.code.algorithm == WF_ROLLING) return gpu_rolling(context_, job, call_.even.size(), call_.windows());
    switch (call_.cuts) {
      case cut::whole: return gpu_scan_tiles(context_, job, 1, call_.even.length);
      case cut::keys: return gpu_scan(context_, job, keys);
      case cut::groups: return by_index(job);
      case cut::listed:
      case cut::pieces: {
        const generated segments{{call_.segment_count()}, &code_.guide, {call_}};
        return call_.code.is_scan() ? gpu_scan(context_, job, segments) : gpu_segments(context_, job, segments);
      }
      case cut::even:
        if constexpr (same<Lines, many_lines>) {
          if (call_.may_transpose() && code_.facts.can_transpose != 0 && is_worth_transposing(*call_.split))
            return gpu_transposed(context_, job, *call_.split);
        }
        if (call_.code.is_scan()) return gpu_scan(context_, job, call_.even);
        return gpu_lines(context_, job, call_.even, line_layout::of(*call_.split));
    }
  }

  template <class Lines>
  void by_index(const generated_job<Lines>& job) const {
    const generated index = argument(code_.guide);
    const auto sorted = [&](position_list order) { return job.over(order.data, order.size(), job.lines); };
    if (call_.index() == nullptr)
      return gpu_grouped(context_, sorted({{call_.length}, call_.group_order}),
                         segments_at(call_.group_offsets, call_.groups));
    switch (static_cast<index_route>(code_.facts.by_index)) {
      case index_route::scatter: return gpu_scatter(context_, job, index, call_.groups);
      case index_route::sort_items: return gpu_sorted(context_, index, argument(code_.view), call_.groups, sorted);
      case index_route::sort_positions: return gpu_sorted(context_, index, own_position{}, call_.groups, sorted);
    }
  }

  const Context& context_;
  const bound_call& call_;
  const program& code_;
};

kernel_list listed_kernels(const bound_call& call, const program& code) {
  kernel_list list;
  gpu_route(listing_launcher(call.code.call, list, code.gpu(), true), call, code).follow();
  return list;
}

void add_arrays(bundle_fit& fit, const bound_call& call, const bound_view& view, bool repeats) {
  if (view.tree->kind == WF_GATHER) return add_arrays(fit, call, view.parts[0], view.parts[0].tree->has_gather);
  for (const bound_view& part : view.parts) add_arrays(fit, call, part, repeats);
  if (view.tree->kind != WF_ARRAY) return;
  const int bytes = view.tree->element.bytes;
  fit.add(view.lowest + (view.places.origin * bytes), bytes, view.places.map(call.code.call, call.order.along),
          view.places.map(call.code.call, call.order.across), repeats || repeats_beside_halves(call, view));
}

}  // namespace

void add_arrays_of(const generated_job<many_lines>& job, bundle_fit& fit) {
  const bound_call& call = job.input.values.call;
  add_arrays(fit, call, call.input, call.input.tree->has_gather);
}

bool arrays_lie_in_runs(const generated_rows& job, int run) {
  const bound_call& call = job.input.values.call;
  if (call.code.end_result == 1 && !lies_in_runs(call.arguments.outputs[0].data, call.code.outputs[0].bytes, run))
    return false;
  return call.input.all_terminals([&](const bound_view& each) {
    const int bytes = each.tree->element.bytes;
    if (each.tree->kind != WF_ARRAY) return true;
    if (!call.order.is_table()) return each.is_packed && lies_in_runs(each.lowest, bytes, run);
    return line_map_of(call, each) == line_map::constant ||
           lies_in_runs(each.lowest + (each.places.origin * bytes), bytes, run,
                        each.places.strides[call.order.along[0]], each.places.map(call.code.call, call.order.across));
  });
}

void run_on_gpu(const bound_call& call, const wf_where& where) {
  const on_device device(call.code.call, where);
  jit_launcher launcher(call.code.call, device);
  call.check_memory([&](const void* address, const char* role) {
    if (!where.reachable) launcher(address, role);
  });
  const program& code = program::of(call, launcher.gpu());
  const auto work = [&] {
    launcher.start(code, {where.scratch, where.scratch_bytes},
                   [&](const auto& context) { gpu_route(context, call, code).follow(); });
  };
  if (where.check && !launcher.capturing()) check_places(call, launcher, where, std::ref(work));
  else work();
}

size_t measure_on_gpu(const bound_call& call, const wf_where& where) {
  const on_device device(call.code.call, where);
  return listed_kernels(call, program::of(call, {device.architecture()})).scratch_bytes;
}

const char* compile_for_gpu(const bound_call& call, int architecture, bool as_ptx) {
  const program& code = program::of(call, {architecture, as_ptx});
  kernel_list list = listed_kernels(call, code);
  code.find_modules(call.code.call, std::span(list.kernels).first(list.count), list.modules.data());
  if (!as_ptx) return nullptr;

  static auto& texts = *new std::map<std::vector<module*>, std::string>;
  static std::mutex mutex;
  std::vector<module*> distinct;
  for (module* const each : std::span(list.modules).first(list.count)) {
    if (std::ranges::find(distinct, each) == distinct.end()) distinct.push_back(each);
  }
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = texts.try_emplace(distinct);
  for (const module* const each : distinct) {
    if (is_new) entry->second += each->compiled().code.c_str();  // NOLINT(*-redundant-string-cstr): without its NUL.
  }
  return entry->second.c_str();
}

}  // namespace warpfold::detail::runtime
