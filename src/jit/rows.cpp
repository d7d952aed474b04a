// The program of a call that goes by lines: one of the jobs of fold/rows.hpp.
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

argument_bytes staged_steps(const plan& code, describer& writing) {
  std::vector<argument_bytes> stages;
  const auto add = [&](const argument_bytes& term, const argument_bytes& fold) {
    stages.push_back(describer::typed(argument_bytes::holding({{"term", term}, {"fold", fold}}), "stage", term, fold));
  };
  if (code.terms.empty() && !code.folds.empty()) add(nothing(), writing.fold());
  for (int number = 0; number < std::ssize(code.terms); ++number)
    add(item_function(code, writing, code.terms[number].transform), writing.fold_of_term(number));

  const argument_bytes function = item_function(code, writing, code.transform);
  const argument_bytes summary = code.summary.steps.empty() ? nothing() : writing.functor(code.summary);
  const argument_bytes all = stages.empty() ? nothing() : describer::typed(argument_bytes::tuple_of(stages), "tuple", stages);
  return describer::typed(argument_bytes::holding({{"function", function}, {"of_line", summary}, {"all", all}}), "staged_steps",
                          function, summary, all, std::to_string(stages.size()).c_str());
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
  std::vector<argument_bytes::member> members{{"input", view}, {"lines", from_call([](const bound_call& each) { return each.along_axis; })}};
  if (code.reverse) {
    members.insert(members.end(), {{"out", out}, {"fold", fold}});
    job = describer::typed(argument_bytes::holding(members), "reverse_job", view, is_table, out, fold, code.exclusive ? "true" : "false");
  } else {
    source_.headers.emplace_back(code.normalizes() ? "warpfold/fold/normalize.hpp" : "jit/row_steps.hpp");
    const argument_bytes steps = code.normalizes() ? normalizing_steps(code) : staged_steps(code, writing);
    out = outputs_for(writing, 0, code.end_result, code.item_results());
    const argument_bytes summaries = outputs_for(writing, code.end_result, static_cast<int>(code.outputs.size()), code.summary.result_types());
    members.insert(members.end(), {{"out", out}, {"steps", steps}, {"summaries", summaries}});
    job = describer::typed(argument_bytes::holding(members), "row_job", view, is_table, out, steps, summaries);
  }
  job = writing.define("job", job);
  if (call.cuts == cut::listed) describe_segments(writing);
  learn_facts(code.call, "{.rows = row_facts_for<job>()}");
}

}  // namespace warpfold::detail::runtime
