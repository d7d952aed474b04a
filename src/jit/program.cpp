#include "program.hpp"

#include <algorithm>
#include <future>
#include <map>

#include <warpfold/gpu/bundles/plan.hpp>

namespace warpfold::detail::runtime {

class program_table {
 public:
  template <class... Arguments>
  const program& find(const std::string& variant, const Arguments&... arguments) {
    {
      const std::shared_lock lock(mutex_);
      if (const auto known = programs_.find(variant); known != programs_.end()) return *known->second;
    }
    auto made = std::make_unique<program>(arguments...);
    const std::scoped_lock lock(mutex_);
    return *programs_.try_emplace(variant, std::move(made)).first->second;
  }

 private:
  std::shared_mutex mutex_;
  std::map<std::string, std::unique_ptr<program>> programs_;
};

std::shared_ptr<program_table> make_program_table() { return std::make_shared<program_table>(); }

namespace {

bool has_wide_positions(const bound_call& call) { return call.cuts == cut::groups && call.length > int64_t{1} << 32; }

/// Whether a rolling call must count the items that are present in each window.
bool counts_present(const bound_call& call) {
  const plan& code = call.code;
  return code.algorithm == WF_ROLLING && call.arguments.window.min_count > 1 &&
         (code.input.has_mask || code.input.has_gather || code.folds[0].skip_nan);
}

/// `check` is 0 for the call's own program. Partials share their plan's table, with folds of their own.
std::string key_for(const bound_call& call, target gpu, int check) {
  const int flags = (gpu.as_ptx ? 1 : 0) | (has_wide_positions(call) ? 2 : 0) | (call.shard ? 4 : 0) |
                    (call.code.keeps_states ? 8 : 0) | (counts_present(call) ? 16 : 0);
  std::string key = variant_of(call);
  for (const int part : {gpu.architecture, check, check >> 8, flags, static_cast<int>(call.cuts)})
    key += static_cast<char>(part);
  return key;
}

/// The type of a result that is one scalar or one struct, or else null.
const type* whole_result(const plan& code) {
  const fold_part& first = code.folds[0];
  return code.folds.size() == 1 && (first.kind == WF_CUSTOM || !first.result.is_struct) ? &first.result : nullptr;
}

/// The path from `view` down to `wanted`, if that is within it.
std::optional<view_path> path_to(const bound_view* wanted, const bound_view& view, const view_path& path) {
  if (&view == wanted) return path;
  for (int number = 0; number < std::ssize(view.parts); ++number) {
    if (auto found = path_to(wanted, view.parts[number], path.part(number))) return found;
  }
  return std::nullopt;
}

view_path path_to(const bound_view* wanted, const bound_call& call) {
  std::optional<view_path> found = path_to(wanted, call.input, {view_path::root::input});
  if (!found && call.guide) found = path_to(wanted, *call.guide, {view_path::root::guide});
  return found ? *found : path_to(wanted, *call.ends, {view_path::root::ends}).value();
}

/// The array that a launch has come by.
argument_bytes launch_array() {
  return argument_bytes::holding(
      {{"length", argument_bytes::of([](const launch_values& values) { return values.length; })},
       {"data", argument_bytes::of([](const launch_values& values) { return values.memory; })}});
}

argument_bytes job_of(const argument_bytes& view, const argument_bytes& lines, const argument_bytes& out,
                      const argument_bytes& fold) {
  return argument_bytes::holding({{"input", view}, {"lines", lines}, {"out", out}, {"fold", fold}});
}

argument_bytes lines_of(const bound_call& call, const job_facts& facts) {
  if (!call.order.is_table()) return argument_bytes::empty();
  return from_call([&facts](const bound_call& each) { return column_tiles_of(each, facts); });
}

}  // namespace

many_lines column_tiles_of(const bound_call& call, const job_facts& facts) {
  return call.column_tiles(call.code.is_scan() ? facts.log_scan_column_tile : log_gpu_column_tile);
}

const program& program::of(const bound_call& call, target gpu) {
  if (call.code.has_chunks) throw invalid_argument(call.code.call, "only the CPU reads chunks; copy them to one array");
  return call.code.programs->find(key_for(call, gpu, 0), call, gpu);
}

const program& program::of_check(const bound_call& call, target gpu, check_subject subject, int number) {
  return call.code.programs->find(key_for(call, gpu, 1 + number), call, gpu, subject);
}

program::program(const bound_call& call, target gpu) : gpu_(gpu) {
  const plan& code = call.code;
  describer writing(call, source_);
  if (const bound_view* const index = call.index()) guide = writing.define("index", writing.view(path_to(index, call)));
  if (call.products) {
    const auto arrays = from_call([](const bound_call& each) { return each.operands(); });
    source_.headers.emplace_back("warpfold/fold/matrices.hpp");
    job = writing.define("job", describer::typed(arrays, "product_arrays", code.input.element, code.outputs[0]));
  }
  if (code.algorithm == WF_GROUP || call.products) {
    source_.definitions += "constexpr program_facts facts{};\n";
    return;
  }

  view = writing.view({view_path::root::input}, true);
  if (call.shard && code.is_scan()) {
    const auto first = from_call([](const bound_call& each) { return each.even.origin; });
    const auto dropped =
        from_call([](const bound_call& each) { return each.length - each.even.origin - each.even.length; });
    view = describer::typed(argument_bytes::holding({{"base", view}, {"first", first}, {"dropped", dropped}}),
                            "slice_view", view);
  }
  view = writing.define("view", view);
  if (code.goes_by_lines() && !code.reverse) {
    describe_rows(call, writing);
    return;
  }
  fold = writing.define("folding", writing.fold());
  out = writing.define("out", writing.output(code.first_result, code.end_result, whole_result(code)));
  source_.definitions +=
      "static_assert(sizeof(folding::present_state) <= largest_device_value &&\n"
      "  sizeof(present_t<view::item>) <= largest_device_value,\n"
      "  \"warpfold: on the GPU an item, and the states of all folds together, must fit in 1024 bytes\");\n";
  if (call.is_flat_reduce()) learn_flat_facts(code.call, code.folds[0].is_exact());
  else if (code.reverse) describe_rows(call, writing);
  else describe_job(call, writing);
}

program::program(const bound_call& call, target gpu, check_subject subject) : gpu_(gpu) {
  describer writing(call, source_);
  source_.headers = {"warpfold/fold/bad_index.hpp", "warpfold/gpu/reduce/mailbox.hpp"};
  const bound_view* const list = subject.gather != nullptr ? &subject.gather->parts[1] : call.index();
  const char* const item = list == nullptr                      ? "tuple<int64_t, int64_t>"
                           : list->tree->fields[0] == WF_UINT64 ? "uint64_t"
                                                                : "int64_t";
  const char* const search = subject.gather == nullptr && list != nullptr ? "first_bad_group" : "first_bad_index";

  view = writing.define("view", list != nullptr ? writing.view(path_to(list, call)) : writing.bounds());
  const auto limit = argument_bytes::holding(
      {{"limit", argument_bytes::of([](const launch_values& values) { return values.length; })}});
  const auto bound = argument_bytes::holding(
      {{"reducer", limit}, {"init", argument_bytes::empty()}, {"fallback", argument_bytes::empty()}});
  fold = writing.define("folding", describer::typed(bound, "fold_t", "view::item", "none",
                                                    describer::typed({}, "with_accumulator", search, item)));
  const auto box =
      argument_bytes::holding({{"box", argument_bytes::of([](const launch_values& values) { return values.memory; })}});
  out = writing.define("out", describer::typed(box, "mailbox_output<folding::result>"));
  learn_flat_facts(call.code.call, false);
}

void program::describe_job(const bound_call& call, describer& writing) {
  const plan& code = call.code;
  job = describer::typed(job_of(view, lines_of(call, facts.job), out, fold), "segment_job", view,
                         call.order.is_table() ? "many_lines" : "one_line", out, fold);
  if (code.is_scan()) job = describer::typed(job, "scan_job", job, code.exclusive ? "true" : "false");
  if (code.algorithm == WF_ROLLING)
    job = describer::typed(job, "rolling_job", job, counts_present(call) ? "true" : "false");
  job = writing.define("job", job);
  if (code.algorithm == WF_ROLLING) return learn_facts(code.call, "{.rolling = rolling_facts_for<job>()}");
  if (call.cuts == cut::groups) return describe_by_index(call, writing);

  if (call.cuts == cut::listed) {
    describe_segments(writing);
  } else if (call.cuts == cut::pieces) {
    source_.headers.emplace_back("warpfold/fold/pieces.hpp");
    guide = writing.define(
        "guide", describer::typed(from_call([](const bound_call& each) { return each.pieces; }), "piece_segments"));
  } else if (call.cuts == cut::keys) {
    guide = writing.define("guide", writing.keys());
  }

  if (code.algorithm == WF_REDUCE_BY_KEY) {
    const type key(code.guide->fields);
    const type* const whole_key = code.guide->whole_struct();
    const type count(WF_INT64);
    out_keys = writing.define("out_keys", writing.output(0, code.first_result,
                                                         whole_key != nullptr ? whole_key
                                                         : key.is_struct      ? nullptr
                                                                              : &key));
    out_count = writing.define("out_count", writing.output(code.end_result, code.end_result + 1, &count));
  }

  if (code.is_scan()) return learn_facts(code.call, "facts_of_scan<job>()");
  learn_facts(code.call, call.may_transpose() ? "facts_of_jobs<job, totals_job<job>>()" : "facts_of_jobs<job>()");
  describe_bundles(writing, view, facts.job, "job");
  if (!call.may_transpose() || facts.can_transpose == 0) return;
  const argument_bytes over_totals =
      job_of(launch_array(), argument_bytes::empty(), out, argument_bytes::holding({{"fold", fold}}));
  second_job = writing.define("second_job", describer::typed(over_totals, "totals_job<job>"));
}

void program::describe_segments(describer& writing) {
  const argument_bytes bounds = writing.bounds();
  guide = writing.define("guide",
                         describer::typed(argument_bytes::holding({{"bounds", bounds}}), "listed_segments", bounds));
}

void program::describe_by_index(const bound_call& call, describer& writing) {
  source_.definitions += std::string("using sorting = by_index<job, clamped_order<") +
                         (has_wide_positions(call) ? "uint64_t" : "uint32_t") + ">, " +
                         (call.index() == nullptr ? "true" : "false") + ">;\n";
  learn_facts(call.code.call, "sorting::facts");

  argument_bytes items = argument_bytes::holding({{"base", launch_array()}, {"function", argument_bytes::empty()}});
  if (static_cast<index_route>(facts.by_index) != index_route::sort_items) {
    const auto clamp =
        argument_bytes::holding({{"last", from_call([](const bound_call& each) { return each.length - 1; })}});
    items = argument_bytes::holding(
        {{"values", view}, {"indices", argument_bytes::holding({{"base", launch_array()}, {"function", clamp}})}});
  }
  second_job = writing.define(
      "second_job", describer::typed(job_of(items, lines_of(call, facts.job), out, fold), "sorting::sorted_job"));
  describe_bundles(writing, items, facts.second_job, "second_job");
}

void program::describe_bundles(describer& writing, const argument_bytes& items, const job_facts& of_job,
                               const char* type) {
  if (of_job.bundle_lines == 1) return;
  const auto lines = from_call([&of_job](const bound_call& call) {
    return in_bundles(call.column_tiles(log_gpu_column_tile), of_job.bundle_lines);
  });
  bundled_job = writing.define("bundles", describer::typed(job_of(items, lines, out, fold), "bundled_job", type));
}

/// A flat reduce nearly always launches the same kernel, so one run of the compiler gives both that and the facts.
void program::learn_flat_facts(const char* call, bool may_be_exact) {
  const kernel_instance usual{
      kernels::reduce::name, kernels::reduce::header, {view.type.c_str(), out.type.c_str(), fold.type.c_str()}, true};
  learn_facts(call, "{flat_facts_for<view, folding>()}", may_be_exact ? nullptr : &usual);
}

void program::learn_facts(const char* call, const std::string& expression, const kernel_instance* likely) {
  source_.definitions += "constexpr program_facts facts = " + expression + ";\n";
  module& found = likely != nullptr ? compile(call, *likely) : module::of(call, {source_, "", "", {gpu_.architecture}});
  facts = found.compiled().facts;
  if (likely != nullptr) modules_.emplace_back(*likely, &found);
}

module& program::compile(const char* call, const kernel_instance& kernel) const {
  std::string list;
  for (const char* const type : kernel.types) {
    if (type != nullptr) list += (list.empty() ? "" : ", ") + std::string(type);
  }
  return module::of(call, {kernel.uses_program ? source_ : no_types(), std::string("warpfold/gpu/") + kernel.header,
                           kernel.name + ("<" + list + ">"), gpu_});
}

void program::find_modules(const char* call, std::span<const kernel_instance> wanted, module** found) const {
  std::vector<kernel_instance> missing;
  {
    const std::shared_lock lock(mutex_);
    for (size_t i = 0; i < wanted.size(); ++i) {
      const auto known = std::ranges::find(modules_, wanted[i], &std::pair<kernel_instance, module*>::first);
      if (known != modules_.end()) found[i] = known->second;
      else if (std::ranges::find(missing, wanted[i]) == missing.end()) missing.push_back(wanted[i]);
    }
  }
  if (missing.empty()) return;

  std::vector<std::future<module&>> jobs;
  jobs.reserve(missing.size());
  for (const kernel_instance& kernel : missing) {
    jobs.push_back(std::async(jobs.empty() ? std::launch::deferred : std::launch::async,
                              [&]() -> module& { return compile(call, kernel); }));
  }
  for (size_t i = 0; i < missing.size(); ++i) {
    module& made = jobs[i].get();
    const std::scoped_lock lock(mutex_);
    modules_.emplace_back(missing[i], &made);
  }
  find_modules(call, wanted, found);
}

}  // namespace warpfold::detail::runtime
