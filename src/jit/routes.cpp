#include "routes.hpp"

#include <algorithm>

#include <warpfold/gpu/axes/plan.hpp>

#include "interpreter/array_fold.hpp"

namespace warpfold::detail::runtime {
namespace {

/// The transposing kernel holds many values in registers.
bool has_small_values(const plan& code) {
  int state_bytes = 0;
  for (size_t number = 0; number < code.folds.size(); ++number) {
    const fold_part& part = code.folds[number];
    state_bytes +=
        part.kind == WF_CUSTOM ? part.accumulator.bytes : make_known(part, code.input_of(number).fields)->state_bytes;
  }
  return type(code.input.fields).bytes <= 16 && state_bytes <= 32;
}

/// As `atomic_states::exist`.
bool has_atomic_states(const plan& code) {
  const fold_part& part = code.folds[0];
  if (code.folds.size() > 1) return false;
  if (part.kind == WF_MINIMUM || part.kind == WF_MAXIMUM)
    return promoted(part.accumulator.scalar()) == part.accumulator.scalar() || is_integer(part.accumulator.scalar());
  return part.kind == WF_COUNT || (part.is_operator() && part.kind != WF_CUSTOM && part.kind != WF_MULTIPLIES &&
                                   is_integer(part.accumulator.scalar()));
}

bool has_wide_positions(const bound_call& call) { return call.cuts == cut::groups && call.length > int64_t{1} << 32; }

/// As `gpu_by_index` chooses.
route route_by_index(const bound_call& call) {
  const plan& code = call.code;
  if (code.algorithm == WF_GROUP) return route::grouping;
  if (call.index() == nullptr) return route::grouped;
  if (call.order.kind != numbering::form::flat) return route::sorted;
  if (has_atomic_states(code)) return route::scatter;
  const view_tree& input = code.input;
  const bool fits = input.fields.size() == 1 && bytes_of(input.fields[0]) <= 4 && input.whole_struct() == nullptr &&
                    !input.has_mask && !input.has_gather;
  return fits && std::ranges::none_of(code.folds, &fold_part::finds_index) ? route::carried : route::sorted;
}

route route_of(const bound_call& call) {
  const plan& code = call.code;
  if (call.cuts == cut::groups) return route_by_index(call);
  if (call.cuts == cut::keys) return code.is_scan() ? route::scan_keys : route::keys;
  if (code.is_scan()) return call.cuts == cut::whole ? route::scan : route::scan_segments;
  if (call.cuts == cut::whole) {
    const bool is_exact =
        code.folds.size() == 1 && code.folds[0].is_exact() && !std::ranges::all_of(code.input.fields, is_integer);
    return is_exact ? route::exact : route::reduce;
  }
  const bool transposes = call.cuts == cut::even && call.order.kind == numbering::form::table &&
                          is_worth_transposing(*call.split) && has_small_values(code);
  return transposes ? route::transposed : route::segments;
}

/// The type of a result that is one scalar or one struct, or else null.
const type* whole_result(const plan& code) {
  const fold_part& first = code.folds[0];
  return code.folds.size() == 1 && (first.kind == WF_CUSTOM || !first.result.is_struct) ? &first.result : nullptr;
}

void describe(const bound_call& call, describer& writing, prepared& made) {
  const plan& code = call.code;
  if (const bound_view* const index = call.index()) made.guide = writing.view(*index);
  if (made.way == route::grouping) return;
  made.view = writing.view(call.input, call.order);
  if (call.shard && code.is_scan()) {
    const int64_t dropped = call.length - call.even.origin - call.even.length;
    made.view = writing.typed(argument_bytes::holding(made.view, call.even.origin, dropped), "slice_view", made.view);
  }
  made.fold = writing.fold();
  made.out = writing.output(code.first_result, code.end_result, whole_result(code));
  if (call.cuts == cut::listed) {
    const argument_bytes bounds = writing.bounds();
    made.guide = writing.typed(bounds, "listed_segments", bounds);
  } else if (call.cuts == cut::pieces) {
    made.guide = writing.typed(argument_bytes::of(call.pieces), "piece_segments");
  } else if (call.cuts == cut::keys) {
    made.guide = writing.keys();
  }
  if (made.way != route::keys) return;
  const type key(code.guide->fields);
  const type* const whole_key = code.guide->whole_struct();
  made.out_keys = writing.output(0, code.first_result,
                                 whole_key != nullptr ? whole_key
                                 : key.is_struct      ? nullptr
                                                      : &key);
  const type count(WF_INT64);
  made.out_count = writing.output(code.end_result, code.end_result + 1, &count);
}

class source_writer {
 public:
  source_writer(const bound_call& call, const prepared& made, module_source& source)
      : call_(call), made_(made), source_(source) {}

  void write() {
    if (made_.way == route::grouping) {
      source_.definitions += "constexpr module_facts facts{};\n";
      return write_first_pass("own_position");
    }
    define("view", made_.view);
    define("folding", made_.fold);
    define("out", made_.out);
    source_.definitions +=
        "static_assert(sizeof(folding::present_state) <= largest_device_value && sizeof(present_t<view::item>) <= "
        "largest_device_value,\n"
        "  \"warpfold: on the GPU an item, and the states of all folds together, must fit in 1024 bytes\");\n";
    if (made_.way <= route::exact) write_flat();
    else write_job();
  }

 private:
  void define(const std::string& name, const argument_bytes& value) {
    source_.definitions += "using " + name + " = " + value.type + ";\nstatic_assert(sizeof(" + name +
                           ") == " + std::to_string(value.bytes.size()) + ");\n";
  }

  void write_first_pass(const std::string& payload) {
    define("numbers", made_.guide);
    source_.definitions += "using payload = " + payload + ";\nusing place = own_position;\n";
    source_.add_kernel(kernel_role::count_digits, "count_digits", "groups/sort_kernels", {"numbers", "place"});
    source_.add_kernel(kernel_role::deal, "deal", "groups/sort_kernels", {"numbers", "payload"});
  }

  void write_by_index() {
    if (made_.way == route::scatter) {
      define("numbers", made_.guide);
      source_.definitions += "constexpr module_facts facts{};\n";
      source_.add_kernel(kernel_role::scatter, "scatter", "groups/scatter_kernels", {"job", "numbers"});
      return source_.add_kernel(kernel_role::scattered_results, "scattered_results", "groups/scatter_kernels", {"job"});
    }
    const bool carries = made_.way == route::carried;
    if (made_.way != route::grouped) write_first_pass(carries ? "view" : "own_position");
    source_.include("warpfold/fold/groups.hpp");
    source_.definitions +=
        std::string("using order = clamped_order<") + (has_wide_positions(call_) ? "uint64_t" : "uint32_t") + ">;\n";
    source_.definitions += std::string("using guide = group_segments;\nusing sorted_job = ") +
                           (carries ? "segment_job<payload_view<view::item>, one_line, out, folding>"
                                    : "decltype(in_order(declval<job>(), order{}))") +
                           ";\nconstexpr module_facts facts{{}, facts_for<sorted_job>()};\n";
    source_.add_kernel(kernel_role::segments, "segments", "segments/kernel", {"sorted_job", "guide"});
    source_.add_kernel(kernel_role::queue, "queue", "segments/queue_kernel", {"sorted_job"});
  }

  void write_flat() {
    const bool is_exact = made_.way == route::exact;
    source_.definitions += std::string("using shape = ") + (is_exact ? "exact_shape_t" : "whole_input_shape_t") +
                           "<view, folding>;\nconstexpr module_facts facts{facts_for_flat<shape, folding>()};\n";
    source_.add_kernel(kernel_role::reduce, is_exact ? "exact" : "reduce",
                       is_exact ? "reduce/exact_kernel" : "reduce/kernel", {"shape", "view", "out", "folding"});
  }

  void write_job() {
    const bool is_table = call_.order.kind >= numbering::form::rows;
    argument_bytes job = argument_bytes::holding(
        made_.view, is_table ? argument_bytes::of(many_lines{}) : argument_bytes::empty(), made_.out, made_.fold);
    job.type = std::string("segment_job<view, ") + (is_table ? "many_lines" : "one_line") + ", out, folding>";
    if (call_.code.is_scan()) job.type = "scan_job<" + job.type + (call_.code.exclusive ? ", true>" : ", false>");
    define("job", job);
    if (call_.cuts == cut::groups) return write_by_index();
    if (call_.cuts == cut::pieces) source_.include("warpfold/fold/pieces.hpp");
    if (call_.cuts >= cut::listed) define("guide", made_.guide);
    else source_.definitions += "using guide = even_segments;\n";

    const char* folded = "job";
    if (made_.way == route::transposed) {
      source_.definitions +=
          "using totals_job = segment_job<array_of<slot<folding::state>>, one_line, out, over_states<folding>>;\n";
      source_.add_kernel(kernel_role::transposed, "transposed", "axes/transposed_kernel", {"job"});
      folded = "totals_job";
    }
    source_.definitions +=
        std::string("constexpr module_facts facts{{}, facts_for<job>(), facts_for<") + folded + ">()};\n";

    if (made_.way == route::keys) {
      define("out_keys", made_.out_keys);
      define("out_count", made_.out_count);
      source_.add_kernel(kernel_role::keys, "keys", "keys/kernel", {"job", "guide", "out_keys", "out_count"});
    } else if (made_.way == route::scan_keys) {
      source_.add_kernel(kernel_role::scan_keys, "scan_keys", "scan/segments_kernel", {"job", "guide"});
    } else if (made_.way == route::scan_segments) {
      source_.add_kernel(kernel_role::scan_segments, "scan_segments", "scan/segments_kernel", {"job", "guide"});
    } else if (made_.way != route::scan) {
      source_.add_kernel(kernel_role::segments, "segments", "segments/kernel", {folded, "guide"});
    }
    if (call_.code.is_scan()) source_.add_kernel(kernel_role::scan_tiles, "scan_tiles", "scan/tiles_kernel", {"job"});
    else source_.add_kernel(kernel_role::queue, "queue", "segments/queue_kernel", {folded});
  }

  const bound_call& call_;
  const prepared& made_;
  module_source& source_;
};

/// `fill(describer, prepared)` runs again, for the types, only if the plan has not met this variant.
template <class Fill>
prepared prepare_with(const bound_call& call, target gpu, route way, int check, const Fill& fill) {
  prepared made{way, nullptr, {}, {}, {}, {}, {}, {}};
  describer untyped(call, nullptr);
  fill(untyped, made);
  const std::string variant = std::string{static_cast<char>(way),
                                          static_cast<char>(check),
                                          static_cast<char>(gpu.as_ptx),
                                          static_cast<char>(call.order.kind),
                                          static_cast<char>(call.cuts == cut::pieces),
                                          static_cast<char>(has_wide_positions(call)),
                                          static_cast<char>(call.shard.has_value())} +
                              std::to_string(gpu.architecture) + untyped.variant();
  made.code = &call.code.modules->find(variant, [&]() -> module& {
    module_source source;
    describer types(call, &source);
    prepared typed = made;
    fill(types, typed);
    if (check != 0) source.include("warpfold/fold/bad_index.hpp");
    source_writer(call, typed, source).write();
    return module::of(call.code.call, source, gpu.architecture, gpu.as_ptx);
  });
  return made;
}

module& later_passes(const bound_call& call, target gpu) {
  return call.code.modules->find("sorting" + std::to_string(gpu.architecture), [&]() -> module& {
    module_source source;
    source.definitions =
        "using words = position_list;\nusing word = int64_t;\nusing nothing = none;\nusing job = "
        "digit_scan;\nconstexpr module_facts facts{};\n";
    source.add_kernel(kernel_role::count_digits, "count_digits", "groups/sort_kernels", {"words", "nothing"});
    source.add_kernel(kernel_role::deal, "deal", "groups/sort_kernels", {"words", "nothing"});
    source.add_kernel(kernel_role::scan_tiles, "scan_tiles", "scan/tiles_kernel", {"job"});
    source.add_kernel(kernel_role::group_offsets, "group_offsets", "groups/sort_kernels", {"word"});
    source.add_kernel(kernel_role::positions, "positions", "groups/sort_kernels", {"word"});
    return module::of(call.code.call, source, gpu.architecture, false);
  });
}

}  // namespace

prepared prepare(const bound_call& call, target gpu) {
  prepared ready = prepare_with(call, gpu, route_of(call), 0,
                                [&](describer& writing, prepared& made) { describe(call, writing, made); });
  if (ready.way >= route::grouping && ready.way <= route::sorted) ready.sorting = &later_passes(call, gpu);
  return ready;
}

prepared prepare_check(const bound_call& call, target gpu, const bound_view* gather, int number, void* out) {
  return prepare_with(call, gpu, route::reduce, 1 + number, [&](describer& writing, prepared& made) {
    const bound_view* const list = gather != nullptr ? &gather->parts[1] : call.index();
    const char* const item = list == nullptr                      ? "tuple<int64_t, int64_t>"
                             : list->tree->fields[0] == WF_UINT64 ? "uint64_t"
                                                                  : "int64_t";
    const bool of_groups = gather == nullptr && list != nullptr;
    const int64_t limit = gather != nullptr ? gather->parts[0].size() : of_groups ? call.groups : call.length;
    made.view = list != nullptr ? writing.view(*list) : writing.bounds();
    made.out = writing.typed(argument_bytes::of(out), "pointer_to", writing.typed({}, "indexed", item));
    made.fold = writing.typed(
        argument_bytes::holding(limit, argument_bytes::empty(), argument_bytes::empty()), "fold_t", "view::item",
        "none", writing.typed({}, "with_accumulator", of_groups ? "first_bad_group" : "first_bad_index", item));
  });
}

}  // namespace warpfold::detail::runtime
