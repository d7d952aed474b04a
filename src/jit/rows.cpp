// The program of a call that goes by lines: one of the jobs of fold/rows.hpp.
#include <algorithm>
#include <utility>

#include "program.hpp"

namespace warpfold::detail::runtime {
namespace {

argument_bytes nothing() { return describer::typed(argument_bytes::empty(), "none"); }

argument_bytes item_function(const plan& code, describer& writing, const function& given) {
  if (given.steps.empty()) return nothing();
  const hoisted_function parts(given, static_cast<int>(code.input.fields.size()));
  const argument_bytes shared = writing.functor(parts.shared);
  const argument_bytes own = writing.functor(parts.own);
  return describer::typed(argument_bytes::holding({{"shared", shared}, {"own", own}}), "item_function", shared, own);
}

/// Whether two folds are plain sums of one type, of which the later reads only the first `fields`, as the earlier does.
bool can_share_stage(const plan& code, size_t earlier, size_t later, size_t fields) {
  constexpr size_t most_sums = 4;
  if (later == code.terms.size() || later - earlier == most_sums || code.input.has_mask) return false;
  const wf_scalar scalar = code.terms[earlier].fields[0];
  const auto is_plain_sum = [&](size_t number) {
    const fold_part& fold = code.folds[number];
    return fold.kind == WF_PLUS && !fold.has_init && !fold.skip_nan && code.terms[number].fields == scalars{scalar} &&
           fold.accumulator.scalar() == scalar;
  };
  return (scalar == WF_FLOAT32 || scalar == WF_FLOAT64) && is_plain_sum(earlier) && is_plain_sum(later) &&
         std::ranges::none_of(code.terms[later].transform.steps, [&](const wf_step& step) {
           return step.opcode == WF_ARGUMENT && std::cmp_greater_equal(step.operands[0], fields);
         });
}

bool starts_with_items(const plan& code) {
  if (code.terms.empty()) return true;
  const function& term = code.terms[0].transform;
  wf_step step = term.steps[term.results[0]];
  if (step.opcode == WF_CONVERT && step.type == WF_FLOAT32) step = term.steps[step.operands[0]];
  return term.results.size() == 1 && step.opcode == WF_ARGUMENT && step.operands[0] == 0;
}

argument_bytes staged_steps(const plan& code, describer& writing) {
  std::vector<argument_bytes> stages;
  const auto add = [&](const argument_bytes& term, const argument_bytes& fold) {
    stages.push_back(describer::typed(argument_bytes::holding({{"term", term}, {"fold", fold}}), "stage", term, fold));
  };
  if (code.terms.empty() && !code.folds.empty()) add(nothing(), writing.fold());
  size_t fields = code.input.fields.size() + 1;  // Those that the next stage may read.
  for (size_t next = 0; next < code.terms.size();) {
    const size_t first = next;
    function terms = code.terms[first].transform;
    while (can_share_stage(code, first, ++next, fields)) terms.append(code.terms[next].transform);
    const argument_bytes nothing_held = argument_bytes::empty();
    const auto sums =
        argument_bytes::holding({{"reducer", nothing_held}, {"init", nothing_held}, {"fallback", nothing_held}});
    add(item_function(code, writing, terms), next == first + 1
                                                 ? writing.fold_of_term(static_cast<int>(first))
                                                 : describer::typed(sums, "fold_of_sums", terms.result_types()));
    for (size_t fold = first; fold < next; ++fold) fields += code.folds[fold].result.field_types().size();
  }

  const argument_bytes function = item_function(code, writing, code.transform);
  const argument_bytes summary = code.summary.steps.empty() ? nothing() : writing.functor(code.summary);
  const argument_bytes all =
      stages.empty() ? nothing() : describer::typed(argument_bytes::tuple_of(stages), "tuple", stages);
  return describer::typed(argument_bytes::holding({{"function", function}, {"of_line", summary}, {"all", all}}),
                          "staged_steps", function, summary, all, std::to_string(stages.size()).c_str(),
                          starts_with_items(code) ? "true" : "false");
}

argument_bytes normalizing_steps(const plan& code) {
  const auto epsilon = from_call([](const bound_call& call) { return call.arguments.epsilon; });
  return describer::typed(argument_bytes::holding({{"epsilon", epsilon}}), "normalizing",
                          (std::string("normalizer::") + code.call).c_str(), code.item_results());
}

/// The outputs from `first` up to `end`, for results with these fields.
argument_bytes outputs_for(describer& writing, int first, int end, const scalars& fields) {
  if (first == end) return nothing();
  const type only(fields[0]);
  return writing.output(first, end, fields.size() == 1 ? &only : nullptr);
}

}  // namespace

void program::describe_rows(const bound_call& call, describer& writing) {
  const plan& code = call.code;
  const char* const is_table = call.order.is_table() ? "true" : "false";
  std::vector<argument_bytes::member> members{
      {"input", view}, {"lines", from_call([](const bound_call& each) { return each.along_axis; })}};
  if (code.reverse) {
    members.insert(members.end(), {{"out", out}, {"fold", fold}});
    job = describer::typed(argument_bytes::holding(members), "reverse_job", view, is_table, out, fold,
                           code.exclusive ? "true" : "false");
  } else {
    source_.headers.emplace_back(code.normalizes() ? "warpfold/fold/normalize.hpp" : "jit/row_steps.hpp");
    const argument_bytes steps = code.normalizes() ? normalizing_steps(code) : staged_steps(code, writing);
    out = outputs_for(writing, 0, code.end_result, code.item_results());
    const argument_bytes summaries =
        outputs_for(writing, code.end_result, static_cast<int>(code.outputs.size()), code.summary.result_types());
    members.insert(members.end(), {{"out", out}, {"steps", steps}, {"summaries", summaries}});
    job = describer::typed(argument_bytes::holding(members), "row_job", view, is_table, out, steps, summaries);
  }
  job = writing.define("job", job);
  if (call.cuts == cut::listed) describe_segments(writing);
  learn_facts(code.call, "{.rows = row_facts_for<job>()}");
}

}  // namespace warpfold::detail::runtime
