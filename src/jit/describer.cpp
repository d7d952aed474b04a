// All text that reaches the source here is the library's own, or a number. The one exception is the name of an operator
// that the caller gave as code, which the plan has checked to be an identifier.
#include "describer.hpp"

#include <algorithm>
#include <array>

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

/// A member whose value is `get(view)`.
template <class Get>
argument_bytes from_view(const view_path& path, Get get) {
  return from_call([path, get](const bound_call& call) { return std::invoke(get, path.in(call)); });
}

void add_variants(std::string& text, const bound_view& view) {
  if (view.is_terminal()) text += view.is_table_of_gathered_rows() ? 'r' : view.is_packed ? 'p' : 's';
  for (const bound_view& part : view.parts) add_variants(text, part);
}

}  // namespace

line_map line_map_of(const bound_call& call, const bound_view& terminal) {
  const layout& own = terminal.places;
  if (call.length > 1 && own.strides[call.order.along[0]] == 0) return line_map::constant;
  const auto repeats = [&](int64_t axis) { return own.shape[axis] == 1 || own.strides[axis] == 0; };
  return terminal.tree->kind == WF_ARRAY && call.lines > 1 && std::ranges::all_of(call.order.across, repeats)
             ? line_map::shared
             : line_map::linear;
}

bool repeats_beside_halves(const bound_call& call, const bound_view& terminal) {
  if (call.order.kind != numbering::form::table || call.order.across.size() == 0 || call.code.is_scan() ||
      call.input.tree->has_gather)
    return false;
  const auto is_array_of_stride = [&](const bound_view& each, int64_t stride) {
    return each.tree->kind == WF_ARRAY &&
           each.places.strides[call.order.across[call.order.across.size() - 1]] == stride;
  };
  return is_array_of_stride(terminal, 0) && !call.input.all_terminals([&](const bound_view& each) {
    return !is_array_of_stride(each, 1) || each.tree->element.bytes > 2;
  });
}

std::string variant_of(const bound_call& call) {
  std::string text(1, static_cast<char>(call.order.kind));
  const bool is_axis = call.order.kind == numbering::form::axis;
  if (is_axis || !call.input.is_terminal()) {
    static_cast<void>(call.input.all_terminals([&](const bound_view& each) {
      text += static_cast<char>(is_axis ? static_cast<int>(line_map_of(call, each))
                                        : int{repeats_beside_halves(call, each)});
      return true;
    }));
  }
  add_variants(text, call.input);
  if (call.guide) add_variants(text, *call.guide);
  if (call.ends) add_variants(text, *call.ends);
  return text;
}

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
  std::vector<argument_bytes> words;
  for (const wf_step& step : code.steps) {
    if (step.opcode == WF_CONSTANT)
      words.push_back(
          from_call([number = step.operands[0]](const bound_call& call) { return call.arguments.constants[number]; }));
  }
  if (words.empty()) words.push_back(from_call([](const bound_call& /*call*/) { return uint64_t{0}; }));
  argument_bytes made = argument_bytes::holding({{"constants", argument_bytes::array_of(words)}});
  made.type = "function" + to_string(functors_++);
  const std::string fields = spelled(code.result_types());
  const std::string result = accumulator != nullptr ? spelled(*accumulator) : fields;
  std::string& text = source_.definitions;
  text += "struct " + made.type + " {\n  using is_arithmetic = void;\n  uint64_t constants[" + to_string(words.size()) +
          "];\n";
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

  const auto add_once = [](std::vector<std::string>& all, const std::string& one) {
    if (std::ranges::find(all, one) == all.end()) all.push_back(one);
  };
  if (part.lto_ir.empty()) {
    add_once(source_.callers_sources, part.source);
  } else {
    add_once(source_.callers_sources,
             "extern \"C\" __device__ void " + part.name + "(const void*, const void*, void*);");
    add_once(source_.lto_irs, part.lto_ir);
  }
  made.type = "function" + to_string(functors_++);
  source_.definitions +=
      "struct " + made.type + " {\n  using T = " + spelled(part.accumulator) +
      ";\n  WARPFOLD_HOST_DEVICE T operator()(const T& left, const T& right) const { return call_operator(::" +
      part.name + ", left, right); }\n};\n";
  return made;
}

argument_bytes describer::range_of(const view_path& path) {
  const view_tree& tree = *path.in(call_).tree;
  const argument_bytes::member length{"length", from_view(path, &bound_view::reach)};
  const argument_bytes::member data{"data", from_view(path, &bound_view::lowest)};
  switch (tree.kind) {
    case WF_ARRAY:
      if (tree.element.bytes > static_cast<int>(largest_device_value))
        throw invalid_type(call_.code.call, "on the GPU an item must fit in 1024 bytes, and these have " +
                                                to_string(tree.element.bytes));
      return typed(argument_bytes::holding({length, data}), "array_of", tree.element);
    case WF_IOTA:
      return typed(argument_bytes::holding({length, {"first", from_view(path, &bound_view::first)}}),
                   "iota_view<int64_t>");
    case WF_BITMAP: {
      const auto bytes = from_view(path, [](const bound_view& bits) { return divide_up(bits.first + bits.reach, 8); });
      const auto offset = from_view(path, [](const bound_view& bits) { return static_cast<int>(bits.first); });
      return typed(argument_bytes::holding(
                       {length, {"base", argument_bytes::holding({{"length", bytes}, data})}, {"offset", offset}}),
                   "bitmap_view");
    }
    default: {
      const argument_bytes values = view(path.part(0));
      argument_bytes indices = view(path.part(1));
      if (tree.gathers_rows) {
        indices = typed(argument_bytes::holding({length,
                                                 {"base", indices},
                                                 {"width", from_view(path, &bound_view::row_items)},
                                                 {"rows", from_view(path, &bound_view::index_limit)}}),
                        "row_indices", indices);
      }
      return typed(argument_bytes::holding({{"values", values}, {"indices", indices}}), "gather_view", values, indices);
    }
  }
}

argument_bytes describer::terminal(const view_path& path, bool is_numbered) {
  using enum numbering::form;
  const numbering::form form = is_numbered ? call_.order.kind : flat;
  if (form == rows && path.in(call_).is_table_of_gathered_rows()) {
    const argument_bytes values = view(path.part(0), true);
    const argument_bytes indices = view(path.part(1));
    return typed(argument_bytes::holding({{"values", values}, {"indices", indices}}), "gather_view", values, indices);
  }
  argument_bytes base = range_of(path);
  if (form == memory || (form == flat && path.in(call_).is_packed)) return base;

  const auto origin = from_view(path, [](const bound_view& array) { return array.places.origin; });
  const auto map_of = [&](auto axes_of) {
    return from_call([=](const bound_call& call) { return path.in(call).places.map(call.code.call, axes_of(call)); });
  };
  if (form == flat) {
    const auto items = map_of([path](const bound_call& call) { return path.in(call).all_axes(); });
    return typed(
        argument_bytes::holding(
            {{"length", from_view(path, &bound_view::items)}, {"base", base}, {"origin", origin}, {"items", items}}),
        "line_view", base, "index_map");
  }
  const auto length =
      from_call([path](const bound_call& call) { return items_over(path.in(call).places.shape, call.order.along); });
  const auto items = form != table ? from_call([path](const bound_call& call) {
    return linear_map{path.in(call).places.strides[call.order.along[0]]};
  })
                                   : map_of([](const bound_call& call) { return call.order.along; });
  constexpr std::array maps = {"linear_map", "shared_map", "constant_map"};
  const char* const map =
      form == table ? "index_map" : maps.at(form == rows ? 0 : static_cast<int>(line_map_of(call_, path.in(call_))));
  const auto lines = map_of([](const bound_call& call) { return call.order.across; });
  if (repeats_beside_halves(call_, path.in(call_))) base = typed(base, "repeated_array", path.in(call_).tree->element);
  return typed(argument_bytes::holding(
                   {{"length", length}, {"base", base}, {"origin", origin}, {"items", items}, {"lines", lines}}),
               "table_view", base, map);
}

argument_bytes describer::view(const view_path& path, bool is_numbered) {
  const bound_view& given = path.in(call_);
  if (given.tree->count_type != WF_DEFAULT_TYPE) {
    const argument_bytes whole = terminal(path, is_numbered);
    return typed(argument_bytes::holding({{"base", whole}, {"wanted", from_view(path, &bound_view::count)}}),
                 "prefix_view", whole, scalars{given.tree->count_type});
  }
  if (given.is_terminal()) return terminal(path, is_numbered);

  std::vector<argument_bytes> parts;
  parts.reserve(given.parts.size());
  for (int number = 0; number < std::ssize(given.parts); ++number)
    parts.push_back(view(path.part(number), is_numbered));
  if (given.tree->kind == WF_TRANSFORM) {
    const argument_bytes code = functor(given.tree->transform);
    return typed(argument_bytes::holding({{"base", parts[0]}, {"function", code}}), "transform_view", parts[0], code,
                 given.tree->fields);
  }
  const argument_bytes zip = argument_bytes::holding({{"bases", argument_bytes::tuple_of(parts)}});
  if (given.tree->kind == WF_ZIP) return typed(zip, "zip_view", parts);
  return typed(argument_bytes::holding({{"base", zip}, {"function", argument_bytes::empty()}}), "masked_view", parts);
}

argument_bytes describer::bounds() {
  const view_path guide{view_path::root::guide};
  const argument_bytes begins = view(guide);
  argument_bytes ends;
  if (call_.ends) {
    ends = view({view_path::root::ends});
  } else if (const bound_view& list = *call_.guide;
             list.tree->kind == WF_ARRAY && list.is_packed && !list.tree->counted_late) {
    const auto second = [](const bound_view& offsets) {
      return reinterpret_cast<std::uintptr_t>(offsets.lowest) + offsets.tree->element.bytes;
    };
    ends = argument_bytes::holding(
        {{"length", from_view(guide, [](const bound_view& offsets) { return offsets.reach - 1; })},
         {"data", from_view(guide, second)}});
    ends.type = begins.type;
  } else {
    const auto number = [](int64_t value) { return from_call([value](const bound_call& /*call*/) { return value; }); };
    ends = typed(argument_bytes::holding({{"base", begins}, {"first", number(1)}, {"dropped", number(0)}}),
                 "slice_view", begins);
  }
  return typed(argument_bytes::holding({{"bases", argument_bytes::tuple_of({ends, begins})}}), "zip_view", ends,
               begins);
}

argument_bytes describer::keys() {
  const function& equal = call_.code.equal;
  const argument_bytes list = view({view_path::root::guide});
  const argument_bytes compare = equal.steps.empty()
                                     ? typed(argument_bytes::empty(), "none")
                                     : functor(equal, nullptr, static_cast<int>(call_.code.guide->fields.size()));
  return typed(argument_bytes::holding({{"keys", list}, {"equal", compare}}), "keyed", list, compare);
}

/// Has the layout of the bound reducer, and the type that is bound.
argument_bytes describer::reducer(const fold_part& part, wf_scalar item) {
  if (part.accumulator.bytes > static_cast<int>(largest_device_value))
    throw invalid_type(call_.code.call, "on the GPU an accumulator must fit in 1024 bytes, and this has " +
                                            to_string(part.accumulator.bytes));
  const reducer_row& row = part.row();
  argument_bytes made;
  if (part.kind == WF_CUSTOM) {
    const argument_bytes op = part.steps.steps.empty() ? foreign_operator(part)
                                                       : functor(part.steps, &part.accumulator,
                                                                 static_cast<int>(part.accumulator.fields.size()));
    made = argument_bytes::holding({{"op", op}});
    made.type = op.type;
  } else {
    const auto ddof = from_call([value = part.ddof](const bound_call& /*call*/) { return value; });
    made =
        typed(row.has(WF_TAKES_DDOF) ? argument_bytes::holding({{"ddof", ddof}}) : argument_bytes::empty(), row.name);
  }
  if (row.header != nullptr) source_.headers.push_back(std::string("warpfold/") + row.header);
  if (part.finds_overflow) {
    source_.headers.emplace_back("plan/overflow.hpp");
    return typed(made, "overflow_of", made, part.accumulator);
  }
  // Items that a reducer takes as they are keep their fast paths.
  const bool as_they_are = row.promotes_items && part.accumulator.scalar() == promoted(item);
  return as_they_are ? made : typed(made, "with_accumulator", made, part.accumulator);
}

/// One flag then says which items are absent for all the folds. The records of partials have a flag for each.
bool describer::skips_nan_together() const {
  const plan& code = call_.code;
  return code.folds.size() > 1 && !code.each && code.terms.empty() && !call_.shard &&
         std::ranges::all_of(code.folds, &fold_part::skip_nan);
}

argument_bytes describer::part(int number) {
  const fold_part& given = call_.code.folds[number];
  argument_bytes init = argument_bytes::empty();
  if (given.init_on_device) {
    init = from_call([](const bound_call& call) { return call.arguments.init; });
  } else if (given.has_init) {
    init =
        argument_bytes::at(given.accumulator, [](const launch_values& values) { return values.call.arguments.init; });
    if (given.kind == WF_PROD)
      init = argument_bytes::holding(
          {{"value", init}, {"twos", from_call([](const bound_call& /*call*/) { return packed_count(0); })}});
  }
  const auto empty_result = [number](const launch_values& values) { return values.call.arguments.empties[number]; };
  const argument_bytes fallback =
      given.has_fallback ? argument_bytes::at(given.result, empty_result) : argument_bytes::empty();

  const argument_bytes op = reducer(given, call_.code.input_of(number).fields[0]);
  argument_bytes made = argument_bytes::holding({{"reducer", op}, {"init", init}, {"fallback", fallback}});
  made.type = op.type;
  if (given.skip_nan && !skips_nan_together()) made = typed(made, "without_nans", made);
  if (!given.has_fallback) return made;
  const char* const pair = given.row().result_template;
  return typed(made, "with_fallback", made,
               pair != nullptr ? typed({}, pair, scalars{given.result.scalar()}) : typed({}, "plain_t", given.result));
}

argument_bytes describer::init_type() const {
  const fold_part& first = call_.code.folds[0];
  return first.has_init ? typed({}, first.init_on_device ? "device_value" : "plain_t", first.accumulator)
                        : typed({}, "none");
}

argument_bytes describer::fold_of_term(int number) {
  const argument_bytes own = part(number);
  return typed(own, "fold_t", typed({}, "term_of", "view::item", call_.code.terms[number].fields), init_type(), own);
}

argument_bytes describer::fold() {
  std::vector<argument_bytes> parts;
  parts.reserve(call_.code.folds.size());
  for (int number = 0; number < std::ssize(call_.code.folds); ++number) parts.push_back(part(number));
  argument_bytes all = parts[0];
  if (parts.size() > 1) {
    const argument_bytes fused = argument_bytes::holding({{"parts", argument_bytes::tuple_of(parts)}});
    all = typed(argument_bytes::holding(
                    {{"reducer", fused}, {"init", argument_bytes::empty()}, {"fallback", argument_bytes::empty()}}),
                "side_by_side", call_.code.each ? "by_field" : "none", parts);
    if (skips_nan_together()) all = typed(all, "without_nans", all);
  }
  argument_bytes bound = typed(all, "fold_t", "view::item", init_type(), all);
  if (!call_.shard) return bound;

  source_.headers.insert(source_.headers.end(), {"warpfold/fold/records.hpp", "warpfold/fold/shard_folds.hpp"});
  const argument_bytes numbered = argument_bytes::holding(
      {{"", bound}, {"first", from_call([](const bound_call& call) { return call.shard->first_index; })}});
  if (call_.code.keeps_states) return typed(numbered, "unfinished", bound);
  return typed(
      argument_bytes::holding({{"", numbered},
                               {"lefts", from_call([](const bound_call& call) { return call.shard->records; })},
                               {"count", from_call([](const bound_call& call) { return call.shard->lefts; })}}),
      "continued", bound, typed({}, "record_array", bound));
}

argument_bytes describer::output(int first, int end, const type* result) {
  if (call_.code.keeps_states)
    return typed(from_call([](const bound_call& call) { return call.shard->records; }), "record_array<folding>");
  const std::vector<type>& types = call_.code.outputs;
  const auto place = [](const bound_call& call) { return call.shard ? call.even.origin : 0; };
  if (end - first == 1 && result != nullptr &&
      (*result == types[first] || (!result->is_struct && !types[first].is_struct))) {
    const auto address = [=, bytes = types[first].bytes](const bound_call& call) {
      return static_cast<char*>(call.arguments.outputs[first].data) + (place(call) * bytes);
    };
    return typed(from_call(address), "pointer_to", types[first]);
  }
  std::vector<argument_bytes> arrays;
  for (int i = first; i < end; ++i)
    arrays.push_back(
        typed(from_call([i](const bound_call& call) { return call.arguments.outputs[i].data; }), "plain_t", types[i]));
  return typed(argument_bytes::holding({{"arrays", argument_bytes::array_of(arrays)}, {"place", from_call(place)}}),
               "outputs", arrays);
}

}  // namespace warpfold::detail::runtime
