#include "plan.hpp"

#include <algorithm>
#include <cstring>

#include "interpreter/array_fold.hpp"
#include "rows.hpp"

namespace warpfold::detail::runtime {
namespace {

constexpr int most_parts = 64;
constexpr int most_arrays = 256;

void require_integers(const char* call, const view_tree& list, const char* role, bool bools_too) {
  if (list.fields.size() == 1 && list.whole_struct() == nullptr && is_integer(list.fields[0]) &&
      (bools_too || list.fields[0] != WF_BOOL))
    return;
  throw invalid_type(call, std::string(role) + " must hold integers" + (bools_too ? " or bools" : "") + ", not " +
                               to_text(list.fields));
}

view_tree checked_view(plan& owner, const wf_view* given, const char* role, int depth = 0) {
  const char* const call = owner.call;
  if (given == nullptr) throw invalid_argument(call, std::string(role) + " is a null pointer");
  if (depth > 32) throw invalid_argument(call, std::string(role) + " nests more than 32 views");
  view_tree made;
  made.kind = checked_enum(call, given->kind, WF_ARRAY, WF_GATHER_ROWS, "wf_view_kind");
  made.gathers_rows = made.kind == WF_GATHER_ROWS;
  if (made.gathers_rows) made.kind = WF_GATHER;
  if (made.is_leaf()) {
    owner.has_chunks |= made.is_chunked();
    if (++owner.array_count > most_arrays) throw invalid_argument(call, "the views hold more than 256 arrays");
    made.element = made.kind == WF_ARRAY || made.kind == WF_CHUNKS ? type(call, given->type, role)
                                                                   : type(made.kind == WF_IOTA ? WF_INT64 : WF_BOOL);
    made.fields = made.element.field_types();
    made.counted_late = given->count_type != WF_DEFAULT_TYPE;
    if (made.counted_late) made.count_type = checked_enum(call, given->count_type, WF_INT8, WF_UINT64, "count's type");
    return made;
  }

  const int wanted = made.kind == WF_ZIP ? greater(given->part_count, 1) : made.kind == WF_TRANSFORM ? 1 : 2;
  if (given->part_count != wanted) {
    throw invalid_argument(call, "a view in " + std::string(role) + " has " + std::to_string(given->part_count) +
                                     " parts, and its kind needs " + std::to_string(wanted));
  }
  for (const wf_view& each : checked_list(call, given->parts, given->part_count, most_parts, "parts of a view")) {
    const view_tree& part = made.parts.emplace_back(checked_view(owner, &each, role, depth + 1));
    made.has_mask |= part.has_mask;
    made.has_gather |= part.has_gather;
    made.counted_late |= part.counted_late;
    if (made.kind == WF_ZIP || made.parts.size() == 1)
      made.fields.insert(made.fields.end(), part.fields.begin(), part.fields.end());
  }
  if (made.fields.size() > type::most_fields) throw invalid_type(call, std::string(role) + " has more than 256 fields");
  if (made.kind == WF_ZIP && made.parts.size() == 1) return std::move(made.parts[0]);

  if (made.kind == WF_TRANSFORM) {
    made.transform = function(call, given->function, made.fields);
    made.fields = made.transform.result_types();
    owner.constant_count = greater(owner.constant_count, made.transform.constant_count());
  } else if (made.kind == WF_GATHER) {
    require_integers(call, made.parts[1], "a gather's indices", false);
    if (made.gathers_rows && made.counted_late)
      throw invalid_type(call, "a gather of rows takes no array with a count");
    made.has_gather = true;
    made.counted_late = made.parts[1].counted_late;
  } else if (made.kind == WF_MASKED) {
    require_integers(call, made.parts[1], "a mask", true);
    made.has_mask = true;
  }
  return made;
}

bool holds_struct(const view_tree& view) {
  if (view.kind == WF_TRANSFORM) return false;
  if (view.kind == WF_ZIP) return std::ranges::any_of(view.parts, holds_struct);
  return view.parts.empty() ? view.element.is_struct : holds_struct(view.parts[0]);
}

void settle_known(const char* call, const view_tree& input, const wf_fold& given, fold_part& part) {
  const reducer_row& row = part.row();
  const std::string name = row.name;
  const bool is_named = row.arity != 0 && is_given(given.accumulator);
  if (row.arity != 0 && (std::ssize(input.fields) != row.arity || holds_struct(input))) {
    throw invalid_type(call, name + " takes " + (row.arity == 2 ? "a zip of two numbers" : "numbers") +
                                 ", but the items are " + (holds_struct(input) ? "structs of " : "") +
                                 to_text(input.fields));
  }
  if (is_named && given.accumulator.field_count != 0)
    throw invalid_type(call, name + " accumulates in a number, not in a struct");
  const wf_scalar accumulator = is_named ? checked_scalar(call, given.accumulator.scalar)
                                         : row.accumulator(input.fields.front(), input.fields.back());
  if (accumulator == WF_DEFAULT_TYPE || !row.takes(input.fields, accumulator)) {
    throw invalid_type(call, name + " is not for items of " + to_text(input.fields) +
                                 (is_named ? " accumulated as " + to_text({accumulator}) : ""));
  }
  if (row.runs_as != nullptr) part.kind = row.runs_as(accumulator);
  part.accumulator = type(accumulator);
  part.result = given.finds_overflow    ? type(WF_BOOL)
                : row.result != nullptr ? type(row.result(accumulator))
                                        : part.accumulator;
}

/// The inputs of a function of two values.
scalars twice(const scalars& fields) {
  scalars both = fields;
  both.insert(both.end(), fields.begin(), fields.end());
  return both;
}

bool is_identifier(const std::string& name) {
  constexpr const char* allowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return !name.empty() && name.find_first_not_of(allowed) == std::string::npos && name[0] > '9';
}

void settle_custom(const char* call, const view_tree& input, const wf_fold& given, fold_part& part) {
  part.accumulator = is_given(given.accumulator)       ? type(call, given.accumulator, "the accumulator")
                     : input.whole_struct() != nullptr ? *input.whole_struct()
                                                       : type(input.fields);
  part.result = part.accumulator;
  scalars fields = part.accumulator.field_types();
  if (!std::ranges::equal(input.fields, fields, converts) ||
      (!part.accumulator.is_struct && input.whole_struct() != nullptr))
    throw invalid_type(call,
                       "items of " + to_text(input.fields) + " do not convert to an accumulator of " + to_text(fields));

  if (given.function.step_count != 0) {
    part.steps = function(call, given.function, twice(fields));
    if (part.steps.result_types() != fields) {
      throw invalid_type(call, "the operator gives " + to_text(part.steps.result_types()) +
                                   ", but the accumulator is " + to_text(fields));
    }
    return;
  }
  if (given.source != nullptr) part.source = given.source;
  else if (given.lto_ir != nullptr) part.lto_ir.assign(static_cast<const char*>(given.lto_ir), given.lto_ir_bytes);
  if (given.pairs != nullptr)
    part.pairs = [pairs = given.pairs, context = given.context](auto... arrays) { return pairs(arrays..., context); };
  if (given.source != nullptr || given.lto_ir != nullptr) {
    part.name = given.name == nullptr ? "" : given.name;
    if (!is_identifier(part.name)) throw invalid_argument(call, "the operator's name must be a C identifier");
  } else if (!part.pairs) {
    throw invalid_argument(
        call, "the fold is WF_CUSTOM but has no code; give it a known kind, a function, source, LTO-IR or pairs");
  }
}

fold_part checked_fold(const plan& owner, const view_tree& input, const wf_fold& given, bool alone) {
  const char* const call = owner.call;
  fold_part part;
  part.kind = checked_enum(call, given.kind, WF_CUSTOM, reducer_table().back().kind, "wf_fold_kind");
  part.has_init = given.has_init || given.init_on_device;
  part.init_on_device = given.init_on_device;
  part.has_fallback = given.has_empty;
  part.skip_nan = given.skip_nan && !std::ranges::all_of(input.fields, is_integer);
  part.ddof = given.ddof;
  if (part.skip_nan && holds_struct(input))
    throw invalid_type(call, "skip_nan takes numbers, or a zip of them, and not structs");
  if (part.kind == WF_CUSTOM) settle_custom(call, input, given, part);
  else settle_known(call, input, given, part);

  part.finds_overflow = given.finds_overflow;
  if (part.finds_overflow && !(part.is_exact() && is_integer(part.accumulator.scalar())))
    throw invalid_type(call, "finds_overflow is for an exact sum in an integer type");

  if (part.has_init && !(part.row().has(WF_TAKES_INIT) && alone)) {
    throw invalid_type(call, std::string(alone ? part.row().name : "a tuple of folds") +
                                 " takes no init; for the result of no items, give an empty result");
  }
  const bool may_be_empty = part.skip_nan || owner.input.has_mask || owner.algorithm == WF_SEGMENTED_REDUCE ||
                            owner.has_groups() || owner.exclusive ||
                            (owner.algorithm == WF_REDUCE && owner.input.counted_late);
  if (may_be_empty && !part.has_empty()) {
    throw invalid_type(
        call,
        "a segment, a group, a mask, a count or an exclusive scan may leave no item, and this operator has no "
        "result for that; give an init, or an empty result");
  }
  return part;
}

function checked_comparison(const char* call, const wf_function& given, const scalars& key) {
  function equal(call, given, twice(key));
  if (equal.result_types() != scalars{WF_BOOL})
    throw invalid_type(call,
                       "the comparison of keys gives " + to_text(equal.result_types()) + ", but must give a bool");
  return equal;
}

/// Appends to `owner.outputs` the outputs that receive the fields of `defaults`: the next types of `given`, or
/// `defaults` itself if `given` is empty.
void settle_outputs(plan& owner, std::span<const wf_type> given, const std::vector<type>& defaults) {
  scalars wanted;
  for (const type& each : defaults) std::ranges::copy(each.field_types(), std::back_inserter(wanted));
  scalars found;
  for (size_t next = 0; found.size() < wanted.size(); ++next) {
    if (!given.empty() && owner.outputs.size() == given.size()) break;
    owner.outputs.push_back(given.empty() ? defaults[next]
                                          : type(owner.call, given[owner.outputs.size()], "an output"));
    std::ranges::copy(owner.outputs.back().field_types(), std::back_inserter(found));
  }
  if (!std::ranges::equal(wanted, found, converts))
    throw invalid_type(owner.call,
                       "results of " + to_text(wanted) + " cannot be written to outputs of " + to_text(found));
}

void add_default_outputs(std::vector<type>& all, const scalars& fields, const type* whole) {
  if (whole != nullptr) all.push_back(*whole);
  else
    for (const wf_scalar field : fields) all.emplace_back(field);
}

void settle_index(plan& owner, const wf_spec& spec) {
  const char* const call = owner.call;
  if (owner.algorithm == WF_GROUP) {
    require_integers(call, owner.input, "the index", false);
    owner.outputs.assign(2, type(WF_INT64));
    owner.first_result = 1;
    owner.end_result = 2;
    return;
  }
  if (owner.input.counted_late) throw invalid_type(call, "give the count to the index, not to the values");
  owner.guide = checked_view(owner, spec.guide, "the index");
  require_integers(call, *owner.guide, "the index", false);
  if (spec.ends == nullptr) return;
  owner.ends = checked_view(owner, spec.ends, "the offsets");
  for (const view_tree* list : {&*owner.guide, &*owner.ends}) {
    if (list->kind != WF_ARRAY || list->element != type(WF_INT64) || list->counted_late)
      throw invalid_type(call, "a grouping is two plain arrays of int64, as WF_GROUP writes them");
  }
}

void settle_operands(plan& owner, const wf_spec& spec) {
  const char* const call = owner.call;
  const view_tree& left = owner.input;
  const view_tree& right = owner.guide.emplace(checked_view(owner, spec.guide, "the right operand"));
  const wf_scalar item = left.fields[0];
  for (const view_tree* each : {&left, &right}) {
    if (each->kind != WF_ARRAY || each->counted_late || each->element != type(item) || is_integer(item) ||
        is_complex(item)) {
      throw invalid_type(call, "it takes two plain arrays of one float or half type, but the items are " +
                                   to_text(left.fields) + " and " + to_text(right.fields) +
                                   "; for anything else, reduce a zip with WF_DOT");
    }
  }
  const auto given = checked_list(call, spec.outputs, spec.output_count, 1, "outputs");
  const type& result = owner.outputs.emplace_back(given.empty() ? type(item) : type(call, given[0], "an output"));
  owner.end_result = 1;
  if (result != type(item) && result != type(promoted(item)))
    throw invalid_type(call,
                       "products of " + to_text({item}) + " cannot be written to " + to_text(result.field_types()));
}

}  // namespace

const type* view_tree::whole_struct() const {
  if (kind == WF_GATHER || kind == WF_MASKED) return parts[0].whole_struct();
  return element.is_struct ? &element : nullptr;
}

scalars plan::result_fields() const {
  scalars all;
  for (const fold_part& part : folds) std::ranges::copy(part.result.field_types(), std::back_inserter(all));
  return all;
}

plan::plan(const wf_spec& spec)
    : algorithm(checked_enum("wf_plan_create", spec.algorithm, WF_REDUCE, WF_MATMUL, "wf_algorithm")),
      exclusive(spec.exclusive && is_scan()),
      reverse(spec.reverse) {
  constexpr const char* calls[] = {
      "reduce",      "segmented_reduce", "reduce_by_key", "scan",       "segmented_scan",
      "scan_by_key", "reduce_by_index",  "groups",        "rolling",    "reduce_then_transform",
      "softmax",     "log_softmax",      "rms_norm",      "layer_norm", "matmul"};
  call = calls[algorithm];
  if (reverse && algorithm != WF_SCAN && algorithm != WF_SEGMENTED_SCAN)
    throw invalid_argument(call, "only a scan along an axis or in segments runs in reverse");

  input = checked_view(*this, spec.input, "the input");
  if (algorithm == WF_MATMUL) {
    settle_operands(*this, spec);
    return;
  }
  if (has_keys() || has_segments() || (takes_segments() && spec.guide != nullptr))
    guide = checked_view(*this, spec.guide, has_keys() ? "the keys" : "the offsets");
  if (has_segments() && spec.ends != nullptr) ends = checked_view(*this, spec.ends, "the ends");
  for (const auto* list : {&guide, &ends}) {
    if (!*list) continue;
    if ((*list)->has_mask) throw invalid_type(call, "offsets and keys cannot be masked, or hold nulls");
    if (has_segments()) require_integers(call, **list, "the offsets", false);
  }

  if (has_groups()) settle_index(*this, spec);
  if (algorithm == WF_GROUP) return;

  if (has_keys() && spec.equal.step_count != 0) equal = checked_comparison(call, spec.equal, guide->fields);
  constant_count = greater(constant_count, equal.constant_count());

  if (goes_by_lines() && input.counted_late) throw invalid_type(call, "this algorithm takes no input with a count");
  const bool transforms = algorithm == WF_REDUCE_THEN_TRANSFORM;
  const bool has_folds = !normalizes() && (!transforms || spec.folds != nullptr);
  const auto given = checked_list(call, spec.folds,
                                  !has_folds             ? 0
                                  : spec.fold_count == 0 ? 1
                                                         : spec.fold_count,
                                  most_parts, "folds");
  if (spec.each && transforms && spec.terms != nullptr)
    throw invalid_argument(call, "it takes terms or each, but not both");
  if (spec.each && (spec.input->kind != WF_ZIP || spec.input->part_count != std::ssize(given)))
    throw invalid_type(call, "each takes a zip, and one fold for each of its parts; mask the parts, not the zip");
  each = spec.each && given.size() > 1;
  std::vector<type> results;
  for (const wf_fold& fold : given) {
    if (transforms && spec.terms != nullptr) terms.push_back(checked_term(*this, spec.terms[folds.size()]));
    const fold_part& part = folds.emplace_back(checked_fold(*this, input_of(folds.size()), fold, given.size() == 1));
    constant_count = greater(constant_count, part.steps.constant_count());
    add_default_outputs(results, part.result.field_types(), part.kind == WF_CUSTOM ? &part.result : nullptr);
  }
  if (transforms || normalizes()) {
    settle_row_functions(*this, spec);
    results.clear();
    add_default_outputs(
        results, normalizes() && !is_integer(input.fields[0]) ? scalars{input.fields[0]} : item_results(), nullptr);
  }
  ignores_places =
      algorithm == WF_REDUCE && std::ranges::all_of(folds, [&](const fold_part& part) {
        return part.kind != WF_CUSTOM && part.row().on_cpu(part, input_of(&part - folds.data()).fields)->ignores_places;
      });

  const auto arrays = checked_list(call, spec.outputs, spec.output_count, 2 * type::most_fields, "outputs");
  if (algorithm == WF_REDUCE_BY_KEY) {
    std::vector<type> keys;
    add_default_outputs(keys, guide->fields, guide->whole_struct());
    settle_outputs(*this, arrays, keys);
  }
  first_result = static_cast<int>(outputs.size());
  settle_outputs(*this, arrays, results);
  end_result = static_cast<int>(outputs.size());
  if (algorithm == WF_REDUCE_BY_KEY) settle_outputs(*this, arrays, {type(WF_INT64)});
  std::vector<type> summaries;
  add_default_outputs(summaries, summary.result_types(), nullptr);
  settle_outputs(*this, arrays, summaries);
  if (arrays.size() > outputs.size()) {
    throw invalid_type(call, "there are " + std::to_string(arrays.size()) + " outputs, but the results fill only " +
                                 std::to_string(outputs.size()));
  }
}

}  // namespace warpfold::detail::runtime
