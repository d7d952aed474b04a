// All text that reaches the source here is the library's own, or a number. The one exception is the name of an operator
// that the caller gave as code, which the plan has checked to be an identifier.
#include "describer.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {
namespace {

using std::to_string;

std::string statement(const wf_step& step, size_t number, int left_fields, int& constants) {
  const std::string type = facts_about(step.type).in_cpp;
  const int first = step.operands[0];
  std::string value;
  if (step.opcode == WF_ARGUMENT) {
    value = left_fields == 0 || first < left_fields ? "leaf<" + to_string(first) + ">(left)"
                                                    : "leaf<" + to_string(first - left_fields) + ">(right)";
  } else if (step.opcode == WF_CONSTANT) {
    value = "constant<" + type + ">(constants[" + to_string(constants++) + "])";
  } else {
    const opcode_facts& facts = facts_about(step.opcode);
    value = std::string("step::") + facts.name + (step.opcode == WF_CONVERT ? "<" + type + ">" : "") + "{}(";
    for (int k = 0; k < facts.operands; ++k) value += (k == 0 ? "v" : ", v") + to_string(step.operands[k]);
    value += ')';
  }
  return "    const " + type + " v" + to_string(number) + " = " + value + ";\n";
}

}  // namespace

std::string describer::spelled(const std::vector<argument_bytes>& list) {
  std::string text;
  for (const argument_bytes& each : list) text += (text.empty() ? "" : ", ") + each.type;
  return text;
}

std::string describer::spelled(const scalars& fields) {
  std::string text;
  for (const wf_scalar field : fields) text += (text.empty() ? "" : ", ") + std::string(facts_about(field).in_cpp);
  return fields.size() == 1 ? text : "tuple<" + text + ">";
}

std::string describer::spelled(const type& given) {
  if (!given.is_struct) return facts_about(given.scalar()).in_cpp;
  std::string text =
      "record<uint" + to_string(8 * given.alignment()) + "_t, " + to_string(given.bytes / given.alignment());
  for (const wf_field& field : given.fields)
    text += ", field<" + to_string(field.offset) + ", " + facts_about(field.scalar).in_cpp + ">";
  return text + ">";
}

/// A function of one value, or if `left_fields` is not 0, of two that have so many fields each. Its constants are its
/// members.
argument_bytes describer::functor(const function& code, const type* accumulator, int left_fields) {
  argument_bytes made{{}, alignof(uint64_t)};
  for (const wf_step& step : code.steps) {
    if (step.opcode == WF_CONSTANT) made.bytes += argument_bytes::of(call_.arguments.constants[step.operands[0]]).bytes;
  }
  made.bytes.resize(greater(made.bytes.size(), sizeof(uint64_t)));
  if (source_ == nullptr) return made;

  made.type = "function" + to_string(functors_++);
  const std::string fields = spelled(code.result_types());
  const std::string result = accumulator != nullptr ? spelled(*accumulator) : fields;
  std::string& text = source_->definitions;
  text +=
      "struct " + made.type + " {\n  uint64_t constants[" + to_string(made.bytes.size() / sizeof(uint64_t)) + "];\n";
  text += accumulator != nullptr ? "  using T = " + result + ";\n" : "  template <class T>\n";
  text += "  WARPFOLD_HOST_DEVICE " + result + " operator()(const T& left" +
          (left_fields > 0 ? ", const T& right" : "") + ") const {\n";
  int constants = 0;
  for (size_t number = 0; number < code.steps.size(); ++number)
    text += statement(code.steps[number], number, left_fields, constants);
  std::string values;
  for (const int step : code.results) values += (values.empty() ? "v" : ", v") + to_string(step);
  if (code.results.size() > 1) values = fields + "(" + values + ")";
  text += "    return detail::convert<" + result + ">(" + values + ");\n  }\n};\n";
  return made;
}

argument_bytes describer::foreign_operator(const fold_part& part) {
  if (part.name.empty())
    throw invalid_argument(call_.code.call,
                           "this operator has code only for the CPU; for the GPU give it a function, source or LTO-IR");
  argument_bytes made = argument_bytes::empty();
  if (source_ == nullptr) return made;

  const auto add_once = [](std::vector<std::string>& all, const std::string& one) {
    if (std::ranges::find(all, one) == all.end()) all.push_back(one);
  };
  if (part.lto_ir.empty()) {
    add_once(source_->callers_sources, part.source);
  } else {
    add_once(source_->callers_sources,
             "extern \"C\" __device__ void " + part.name + "(const void*, const void*, void*);");
    add_once(source_->lto_irs, part.lto_ir);
  }
  made.type = "function" + to_string(functors_++);
  source_->definitions +=
      "struct " + made.type + " {\n  using T = " + spelled(part.accumulator) +
      ";\n  WARPFOLD_HOST_DEVICE T operator()(const T& left, const T& right) const { return call_operator(::" +
      part.name + ", left, right); }\n};\n";
  return made;
}

argument_bytes describer::range_of(const bound_view& terminal) {
  const int64_t reach = terminal.reach;
  switch (terminal.tree->kind) {
    case WF_ARRAY:
      if (terminal.tree->element.bytes > static_cast<int>(largest_device_value))
        throw invalid_type(call_.code.call, "on the GPU an item must fit in 1024 bytes, and these have " +
                                                to_string(terminal.tree->element.bytes));
      return typed(argument_bytes::holding(reach, terminal.lowest), "array_of", terminal.tree->element);
    case WF_IOTA: return typed(argument_bytes::holding(reach, terminal.first), "iota_view<int64_t>");
    case WF_BITMAP:
      return typed(argument_bytes::holding(reach, divide_up(terminal.first + reach, 8), terminal.lowest,
                                           static_cast<int>(terminal.first)),
                   "bitmap_view");
    default: {
      const argument_bytes values = view(terminal.parts[0]);
      const argument_bytes indices = view(terminal.parts[1]);
      return typed(argument_bytes::holding(values, indices), "gather_view", values, indices);
    }
  }
}

argument_bytes describer::terminal(const bound_view& given, const numbering& order) {
  using enum numbering::form;
  argument_bytes base = range_of(given);
  const layout& places = given.places;
  const bool as_it_is = order.kind == memory || (order.kind == flat && given.is_packed);
  variant_ += as_it_is ? 's' : static_cast<char>('0' + static_cast<int>(order.kind));
  if (as_it_is) return base;

  const auto map = [&](const dimensions& axes) { return places.map(call_.code.call, axes); };
  if (order.kind == flat)
    return typed(argument_bytes::holding(given.size(), base, places.origin, map(given.all_axes())), "line_view", base,
                 "index_map");
  const argument_bytes items =
      order.kind == rows ? argument_bytes::of(linear_map{places.strides[0]}) : argument_bytes::of(map(order.along));
  return typed(
      argument_bytes::holding(items_over(places.shape, order.along), base, places.origin, items, map(order.across)),
      "table_view", base, order.kind == rows ? "linear_map" : "index_map");
}

argument_bytes describer::view(const bound_view& given, const numbering& order) {
  if (given.tree->count_type != WF_DEFAULT_TYPE) {
    const argument_bytes whole = terminal(given, order);
    return typed(argument_bytes::holding(whole, given.count), "prefix_view", whole, scalars{given.tree->count_type});
  }
  if (given.is_terminal()) return terminal(given, order);
  std::vector<argument_bytes> parts;
  parts.reserve(given.parts.size());
  for (const bound_view& part : given.parts) parts.push_back(view(part, order));
  if (given.tree->kind == WF_TRANSFORM) {
    const argument_bytes code = functor(given.tree->transform, nullptr, 0);
    return typed(argument_bytes::holding(parts[0], code), "transform_view", parts[0], code, given.tree->fields);
  }
  if (given.tree->kind == WF_ZIP) return typed(argument_bytes::tuple_of(parts), "zip_view", parts);
  return typed(argument_bytes::holding(argument_bytes::tuple_of(parts), argument_bytes::empty()), "masked_view", parts);
}

argument_bytes describer::bounds() {
  const argument_bytes begins = view(*call_.guide);
  argument_bytes ends;
  if (call_.ends) {
    ends = view(*call_.ends);
  } else if (const bound_view& list = *call_.guide;
             list.tree->kind == WF_ARRAY && list.is_packed && !list.tree->counted_late) {
    ends = argument_bytes::holding(list.reach - 1,
                                   reinterpret_cast<std::uintptr_t>(list.lowest) + list.tree->element.bytes);
    ends.type = begins.type;
  } else {
    ends = typed(argument_bytes::holding(begins, int64_t{1}, int64_t{0}), "slice_view", begins);
  }
  return typed(argument_bytes::holding(ends, begins), "zip_view", ends, begins);
}

argument_bytes describer::keys() {
  const function& equal = call_.code.equal;
  const argument_bytes list = view(*call_.guide);
  const argument_bytes compare = equal.steps.empty()
                                     ? typed(argument_bytes::empty(), "none")
                                     : functor(equal, nullptr, static_cast<int>(call_.code.guide->fields.size()));
  return typed(argument_bytes::holding(list, compare), "keyed", list, compare);
}

/// Has the bytes of the bound reducer, and the type that is bound.
argument_bytes describer::reducer(const fold_part& part, wf_scalar item) {
  if (part.accumulator.bytes > static_cast<int>(largest_device_value))
    throw invalid_type(call_.code.call, "on the GPU an accumulator must fit in 1024 bytes, and this has " +
                                            to_string(part.accumulator.bytes));
  argument_bytes made;
  if (part.kind == WF_CUSTOM)
    made = part.steps.steps.empty()
               ? foreign_operator(part)
               : functor(part.steps, &part.accumulator, static_cast<int>(part.accumulator.fields.size()));
  else
    made =
        typed(part.kind == WF_VAR || part.kind == WF_STDDEV ? argument_bytes::of(part.ddof) : argument_bytes::empty(),
              name_of(part.kind));

  if (source_ != nullptr && part.kind >= WF_MINMAX)
    source_->include(part.is_exact() ? "warpfold/fold/exact.hpp" : "warpfold/fold/statistics.hpp");
  if (part.finds_overflow) {
    if (source_ != nullptr) source_->include("plan/overflow.hpp");
    return typed(made, "overflow_of", made, part.accumulator);
  }
  // Items that a reducer takes as they are keep their fast paths.
  const bool as_they_are = part.kind >= WF_ARGMIN && part.kind < WF_DOT && part.accumulator.scalar() == promoted(item);
  return as_they_are ? made : typed(made, "with_accumulator", made, part.accumulator);
}

argument_bytes describer::part(int number) {
  const fold_part& given = call_.code.folds[number];
  const auto value = [](const void* bytes, const type& of) {
    return argument_bytes{{static_cast<const char*>(bytes), static_cast<size_t>(of.bytes)},
                          static_cast<size_t>(of.alignment())};
  };
  argument_bytes init = given.init_on_device ? argument_bytes::of(call_.arguments.init)
                        : given.has_init     ? value(call_.arguments.init, given.accumulator)
                                             : argument_bytes::empty();
  if (given.kind == WF_PROD && given.has_init && !given.init_on_device)
    init = argument_bytes::holding(init, packed_count(0));
  const argument_bytes op = reducer(given, call_.code.input_of(number).fields[0]);
  argument_bytes made = argument_bytes::holding(
      op, init, given.has_fallback ? value(call_.arguments.empties[number], given.result) : argument_bytes::empty());
  made.type = op.type;
  if (given.skip_nan) made = typed(made, "without_nans", made);
  if (!given.has_fallback) return made;
  const bool is_pair = given.kind >= WF_ARGMIN && given.kind <= WF_MINMAX;
  const argument_bytes result =
      is_pair ? typed({}, given.kind == WF_MINMAX ? "extremes" : "indexed", scalars{given.result.scalar()})
              : typed({}, "plain_t", given.result);
  return typed(made, "with_fallback", made, result);
}

argument_bytes describer::fold() {
  std::vector<argument_bytes> parts;
  parts.reserve(call_.code.folds.size());
  for (int number = 0; number < std::ssize(call_.code.folds); ++number) parts.push_back(part(number));
  const argument_bytes all = parts.size() == 1
                                 ? parts[0]
                                 : typed(argument_bytes::holding(argument_bytes::tuple_of(parts),
                                                                 argument_bytes::empty(), argument_bytes::empty()),
                                         "side_by_side", call_.code.each ? "by_field" : "none", parts);
  const fold_part& first = call_.code.folds[0];
  const argument_bytes init = first.has_init
                                  ? typed({}, first.init_on_device ? "device_value" : "plain_t", first.accumulator)
                                  : typed({}, "none");
  argument_bytes bound = typed(all, "fold_t", "view::item", init, all);
  if (!call_.shard) return bound;

  const shard_work& work = *call_.shard;
  if (source_ != nullptr) {
    source_->include("warpfold/fold/records.hpp");
    source_->include("warpfold/fold/shard_folds.hpp");
  }
  const argument_bytes numbered = argument_bytes::holding(bound, work.first_index);
  if (call_.code.keeps_states) return typed(numbered, "unfinished", bound);
  return typed(argument_bytes::holding(numbered, work.records, work.lefts), "continued", bound,
               typed({}, "record_array", bound));
}

argument_bytes describer::output(int first, int end, const type* result) {
  if (call_.code.keeps_states) return typed(argument_bytes::of(call_.shard->records), "record_array<folding>");
  const std::vector<type>& types = call_.code.outputs;
  const int64_t place = call_.shard ? call_.even.origin : 0;
  if (end - first == 1 && result != nullptr &&
      (*result == types[first] || (!result->is_struct && !types[first].is_struct)))
    return typed(
        argument_bytes::of(static_cast<char*>(call_.arguments.outputs[first].data) + (place * types[first].bytes)),
        "pointer_to", types[first]);
  argument_bytes arrays{{}, alignof(void*)};
  std::vector<argument_bytes> list;
  for (int i = first; i < end; ++i) {
    arrays.bytes += argument_bytes::of(call_.arguments.outputs[i].data).bytes;
    list.push_back(typed({}, "plain_t", types[i]));
  }
  return typed(argument_bytes::holding(arrays, place), "outputs", list);
}

}  // namespace warpfold::detail::runtime
