#include "call.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>

#include <warpfold/backend.hpp>
#include <warpfold/host/bad_places.hpp>
#include <warpfold/host/windows.hpp>
#include <warpfold/strided.hpp>

namespace warpfold::detail::runtime {
namespace {

/// The terminal's lowest item is item `start` of all the chunks.
void list_chunks(const char* call, bound_view& terminal, const wf_chunk* given, int64_t start) {
  if (given == nullptr) throw invalid_argument(call, "the chunks are a null pointer");
  if (start < 0) throw invalid_argument(call, "an array reaches before its first chunk");
  for (int64_t at = -start; at < terminal.reach; at += given++->length) {
    if (given->length < 1 || given->offset < 0 || (given->length | given->offset) >= unknown_length)
      throw invalid_argument(call, "a chunk has the offset " + std::to_string(given->offset) + " and the length " +
                                       std::to_string(given->length) +
                                       "; they must be at least 0 and 1, and below 2^46");
    const int64_t skipped = greater<int64_t>(-at, 0);
    if (skipped >= given->length) continue;
    const int64_t first = given->offset + skipped;
    const int64_t bytes = terminal.tree->kind == WF_CHUNKS ? first * terminal.tree->element.bytes : first >> 3;
    terminal.chunks.push_back({given->data == nullptr ? nullptr : static_cast<const char*>(given->data) + bytes,
                               static_cast<int>(first & 7), at + skipped, lesser(at + given->length, terminal.reach)});
  }
}

void lay_out(const char* call, bound_view& terminal, const wf_array& array) {
  const auto list = [&](const int64_t* first) {
    return dimensions(checked_list(call, first, array.rank, dimensions::capacity, "axes"));
  };
  const dimensions shape = array.shape == nullptr ? dimensions{array.length} : list(array.shape);
  check_shape(call, shape);
  const dimensions strides =
      array.shape == nullptr || array.strides == nullptr ? packed_strides(shape) : list(array.strides);
  const item_range reach = reach_of(shape, strides);
  terminal.places = {shape, strides, -reach.begin};
  terminal.reach = reach.length;
  terminal.items = items_over(shape, terminal.all_axes());
  terminal.is_packed = (shape.size() == 1 && strides[0] == 1) || terminal.places.is_packed();

  terminal.count = array.count;
  if (terminal.tree->counted_late && shape.size() != 1)
    throw invalid_argument(call,
                           "an array with a count has the shape " + detail::to_text(shape) + "; give it one axis");

  const auto start = static_cast<int64_t>(static_cast<uint64_t>(array.offset) + reach.begin);
  if (terminal.tree->is_chunked()) {
    if (reach.length > 0) list_chunks(call, terminal, static_cast<const wf_chunk*>(array.data), start);
    return;
  }
  const bool is_array = terminal.tree->kind == WF_ARRAY;
  terminal.first = terminal.tree->kind == WF_IOTA ? start : is_array ? 0 : start & 7;
  if (array.data == nullptr || reach.length == 0 || terminal.tree->kind == WF_IOTA) return;
  terminal.lowest =
      static_cast<const char*>(array.data) + (is_array ? start * terminal.tree->element.bytes : start >> 3);
}

bound_view bind_view(const char* call, const view_tree& tree, const wf_array*& next) {
  bound_view made;
  made.tree = &tree;
  if (tree.is_leaf()) {
    lay_out(call, made, *next++);
    return made;
  }
  made.parts.reserve(tree.parts.size());
  for (const view_tree& part : tree.parts) made.parts.push_back(bind_view(call, part, next));
  if (tree.kind == WF_GATHER) {
    dimensions shape = made.parts[1].places.shape;
    if (const dimensions& rows = made.parts[0].places.shape; tree.gathers_rows) {
      if (rows.size() == 0) throw invalid_argument(call, "a gather's values have no axis, and so no rows");
      for (int axis = 1; axis < rows.size(); ++axis) shape.push_back(rows[axis]);
      check_shape(call, shape);
    }
    made.places = {shape, packed_strides(shape), 0};
    made.reach = made.items = items_over(shape, made.all_axes());
    return made;
  }
  made.places = made.parts[0].places;
  made.reach = made.parts[0].reach;
  made.items = made.parts[0].items;
  for (const bound_view& part : made.parts) {
    if (part.places.shape == made.places.shape) continue;
    throw invalid_argument(call, "one input has the shape " + detail::to_text(made.places.shape) + " and another " +
                                     detail::to_text(part.places.shape) + "; pass inputs of one shape");
  }
  return made;
}

void require(const plan& code, const void* first, int count, int wanted, const char* things) {
  if (count == wanted && (first != nullptr || wanted == 0)) return;
  throw invalid_argument(code.call, "the plan takes " + std::to_string(wanted) + " " + things + ", but " +
                                        std::to_string(first == nullptr ? 0 : count) + " came");
}

const char* guide_role(const plan& code) {
  if (code.algorithm == WF_MATMUL) return "the right operand";
  return code.has_keys() ? "the keys" : code.has_groups() ? "the index" : "the offsets";
}

bool is_packed(const bound_view& terminal) { return terminal.is_packed; }

bool is_one_line(const bound_view& terminal) {
  return terminal.is_packed || terminal.places.merged(terminal.all_axes()).shape.size() <= 1;
}

/// Memory that a call reads or writes.
struct region {
  span_view<const char> bytes;
  int alignment;
  const char* role;
  int item_bytes_if_in_order = 0;  // If not 0, a scan may write its results over these items.
};

/// Room on the stack for a call's regions, so that a small call allocates none.
struct region_arena {  // NOLINT(*-member-init)
  std::array<std::byte, 16 * sizeof(region)> room;
  std::pmr::monotonic_buffer_resource memory{room.data(), room.size()};
};

void list_regions(std::pmr::vector<region>& all, const bound_view& view, const char* role, bool in_order) {
  const view_tree& tree = *view.tree;
  if (tree.kind == WF_ARRAY) {
    all.push_back({{{view.reach * tree.element.bytes}, view.lowest},
                   tree.element.alignment(),
                   role,
                   in_order && is_packed(view) ? tree.element.bytes : 0});
  } else if (tree.kind == WF_BITMAP && view.lowest != nullptr) {
    all.push_back({{{divide_up(view.first + view.reach, 8)}, view.lowest}, 1, role});
  }
  for (const bound_chunk& each : view.chunks) {
    const int64_t length = each.end - each.begin;
    if (tree.kind == WF_CHUNKS)
      all.push_back({{{length * tree.element.bytes}, each.data}, tree.element.alignment(), role});
    else if (each.data != nullptr) all.push_back({{{divide_up(each.first_bit + length, 8)}, each.data}, 1, role});
  }
  if (tree.count_type != WF_DEFAULT_TYPE) {
    const int bytes = bytes_of(tree.count_type);
    all.push_back({{{bytes}, static_cast<const char*>(view.count)}, bytes, "the count"});
  }
  for (const bound_view& part : view.parts) list_regions(all, part, role, in_order && tree.kind != WF_GATHER);
}

void cut_to_count(const char* call, bound_view& view) {
  if (view.tree->gathers_rows) return;
  for (bound_view& part : view.parts) cut_to_count(call, part);
  for (const bound_view& part : std::span(view.parts).subspan(view.tree->kind == WF_GATHER ? 1 : 0))
    view.items = lesser(view.items, part.items);
  if (view.tree->count_type == WF_DEFAULT_TYPE) return;
  const int64_t wanted = with_scalar(view.tree->count_type, [&]<class T>(type_is<T> /*count*/) -> int64_t {
    if constexpr (integer<T>) return static_cast<int64_t>(*static_cast<const T*>(view.count));
    else return 0;
  });
  check_late_count(call, wanted, view.items);
  view.items = wanted;
}

}  // namespace

void bound_view::for_each_gather(const std::function<void(const bound_view&)>& use) const {
  for (const bound_view& part : parts) part.for_each_gather(use);
  if (tree->kind == WF_GATHER) use(*this);
}

void check_constants(const plan& code, const wf_arguments& given) {
  require(code, given.constants, lesser(given.constant_count, code.constant_count), code.constant_count, "constants");
}

void check_values(const plan& code, const wf_arguments& given) {
  require(code, given.outputs, given.output_count, static_cast<int>(code.outputs.size()), "outputs");
  check_constants(code, given);
  for (size_t part = 0; part < code.folds.size(); ++part) {
    if (code.folds[part].has_init && given.init == nullptr)
      throw invalid_argument(code.call, "the init is a null pointer");
    if (code.folds[part].has_fallback && (given.empties == nullptr || given.empties[part] == nullptr))
      throw invalid_argument(code.call, "the empty result of fold " + std::to_string(part) + " is a null pointer");
  }
}

bound_call::bound_call(const plan& made, const wf_arguments& given) : code(made), arguments(given) {
  const char* const call = code.call;
  require(code, given.inputs, given.input_count, code.array_count, "input arrays");
  check_values(code, given);

  const wf_array* next = given.inputs;
  input = bind_view(call, code.input, next);
  if (code.guide) guide = bind_view(call, *code.guide, next);
  if (code.ends) ends = bind_view(call, *code.ends, next);

  if (code.algorithm == WF_REDUCE) arrange_reduce();
  else if (code.goes_by_lines()) arrange_lines();
  else if (code.algorithm == WF_SCAN) arrange_scan();
  else if (code.algorithm == WF_ROLLING) arrange_windows();
  else if (code.algorithm == WF_MATMUL)
    results = products.emplace(layout_of_products(call, input.places, guide->places)).results();
  else arrange_rows();
  if (cuts == cut::whole) even = {1, length};
  if (code.input.counted_late && (input.places.shape.size() != 1 || cuts == cut::even))
    throw invalid_argument(call, "an input with a count must have one axis, and the call must run along it");
}

void bound_call::cut_into(const piece_cut& parts, const shard_work& work) {
  shard = work;
  if (parts[0].length == even.length) return;
  cuts = cut::pieces;
  pieces = {even, parts, divisor(parts.count)};
}

void bound_call::continue_at(item_range piece, const shard_work& work) {
  shard = work;
  even = {1, piece.length, piece.begin};
}

void bound_call::read_counts() {
  cut_to_count(code.call, input);
  if (guide) cut_to_count(code.call, *guide);
  if (ends) cut_to_count(code.call, *ends);
  if (code.input.counted_late && !code.has_groups()) even.length = length = input.size();
  if (code.has_keys()) length = lesser(length, guide->size());
}

void bound_call::arrange_reduce() {
  length = input.size();
  results = 1;
  if (arguments.axes != nullptr || !input.all_terminals(is_one_line)) {
    const dimensions axes =
        arguments.axes == nullptr
            ? input.all_axes()
            : dimensions(checked_list(code.call, arguments.axes, arguments.axis_count, dimensions::capacity, "axes"));
    split.emplace(code.call, input.places, axes);
    length = split->line_length();
    results = split->line_count();
  }
  if (length == 0 && results > 0 && !std::ranges::all_of(code.folds, &fold_part::has_empty))
    throw_no_result(code.call, "an empty result");
  // A single exact sum stays a flat reduce, since only that has the fast route for exact sums.
  if (!split || (results == 1 && (input.all_terminals(is_one_line) || code.folds[0].is_exact()))) return;
  arrange_axes();
}

void bound_call::ignore_order() {
  if (!split || !code.ignores_places) return;
  if (order.kind == numbering::form::memory || (cuts == cut::whole && input.all_terminals(is_one_line))) return;
  split->ignore_order();
  arrange_axes();
}

void bound_call::arrange_axes() {
  cuts = cut::even;
  if (split->has_plain_lines() &&
      input.all_terminals([&](const bound_view& each) { return each.places == input.places; })) {
    order.kind = numbering::form::memory;
    lines = 1;
    lines_are_nearer = false;
    places = {.outer_stride = 1, .inner = {}};
    length = input.reach;
    even = split->plain_segments();
  } else {
    arrange_table();
  }
}

void bound_call::arrange_table() {
  order = {numbering::form::table, split->reduced(), split->kept()};
  length = split->line_length();
  lines = results;
  lines_are_nearer = split->lines_are_nearer();
  places = split->outputs();
  even = split->table_segments();
}

int bound_call::only_axis() const {
  if (arguments.axis_count != 1)
    throw invalid_argument(code.call,
                           "the call runs along one axis, but " + std::to_string(arguments.axis_count) + " came");
  return checked_axis(code.call, arguments.axes[0], input.places.shape);
}

void bound_call::arrange_lines() {
  const dimensions& shape = input.places.shape;
  check_epsilon(code.call, arguments.epsilon);
  length = input.size();
  along_axis = {1, length, {}};
  if (guide) arrange_rows();
  results = input.size();
  if (!guide && arguments.axes == nullptr) return;
  const int axis = guide ? 0 : only_axis();
  order = {numbering::form::axis, {axis}, other_axes(shape, axis)};
  along_axis = lines_of(shape, axis);
  length = along_axis.length;
  lines = along_axis.count;
}

void bound_call::arrange_scan() {
  length = results = input.size();
  if (arguments.axes == nullptr) return;
  const dimensions& shape = input.places.shape;
  const int axis = only_axis();
  if (shape[axis] == results) return;

  cuts = cut::even;
  even = {items_over(shape, axes_between(0, axis)), shape[axis], 0, {.outer_stride = shape[axis], .inner = {}}};
  const dimensions across = axes_between(axis + 1, shape.size());
  lines = items_over(shape, across);
  if (lines == 1 && input.all_terminals(is_packed)) return;
  order = {numbering::form::table, axes_between(0, axis + 1), across};
  length = items_over(shape, order.along);
  lines_are_nearer = true;
}

void bound_call::arrange_windows() {
  const char* const call = code.call;
  check_window(call, arguments.window.length, arguments.window.min_count);
  if (code.input.counted_late) throw invalid_argument(call, "rolling windows take no input with a count");
  if (arguments.window.min_count > 1) {
    if (!std::ranges::all_of(code.folds, &fold_part::has_empty)) {
      throw invalid_argument(call,
                             "a window may hold fewer than min_count items, and this operator has no result for "
                             "that; give an empty result");
    }
    const auto skipping = std::ranges::count_if(code.folds, &fold_part::skip_nan);
    if (code.each ? skipping > 0 || code.input.has_mask : skipping > 0 && skipping < std::ssize(code.folds))
      throw invalid_argument(call, "under min_count all folds must skip the same items; make a call for each");
  }
  arrange_scan();
}

void bound_call::arrange_rows() {
  const char* const call = code.call;
  const dimensions& shape = input.places.shape;
  const char* const role = guide_role(code);
  if (shape.size() == 0) throw invalid_argument(call, "the input has no axis; give it a shape of one or more");
  for (const auto* list : {&guide, &ends}) {
    if (!*list || (*list)->places.shape.size() == 1) continue;
    throw invalid_argument(
        call, std::string(role) + " must have one axis, not the shape " + detail::to_text((*list)->places.shape));
  }
  length = shape[0];
  const dimensions across = axes_between(1, shape.size());
  lines = items_over(shape, across);
  if (lines != 1) {
    order = {numbering::form::rows, {0}, across};
    lines_are_nearer = code.is_scan() || input.places.rows_lie_together();
  }

  if (code.has_groups()) return arrange_groups();
  cuts = code.has_keys() ? cut::keys : cut::listed;
  if (code.has_keys()) check_same_length(call, guide->size(), length);
  else if (ends) check_same_length(call, guide->size(), ends->size());
  else if (guide->size() == 0) throw invalid_argument(call, "there are no offsets; n segments need n + 1");
  results = code.algorithm == WF_SEGMENTED_REDUCE ? checked_product(call, segment_count(), lines) : input.size();
}

void bound_call::arrange_groups() {
  const char* const call = code.call;
  cuts = cut::groups;
  groups = checked_groups(call, ends ? ends->size() - 1 : arguments.groups);
  if (!guide) {
    if (input.places.shape.size() != 1)
      throw invalid_argument(call,
                             "the index must have one axis, not the shape " + detail::to_text(input.places.shape));
    results = groups + 1;
    return;
  }
  check_index_length(call, ends.has_value(), guide->size(), length);
  results = checked_product(call, groups, lines);
  if (!ends) return;
  if (!guide->is_packed || !ends->is_packed) throw invalid_argument(call, "a grouping's arrays must be contiguous");
  group_order = reinterpret_cast<const int64_t*>(guide->lowest);
  group_offsets = reinterpret_cast<const int64_t*>(ends->lowest);
}

void bound_call::for_each_gather(const std::function<void(const bound_view&)>& use) const {
  input.for_each_gather(use);
  if (guide) guide->for_each_gather(use);
  if (ends) ends->for_each_gather(use);
}

bool bound_call::is_in_place() const {
  if (!code.may_run_in_place()) return false;
  region_arena arena;
  std::pmr::vector<region> all(&arena.memory);
  list_regions(all, input, "", true);
  return std::ranges::any_of(all, [&](const region& each) { return each.bytes.data == arguments.outputs[0].data; });
}

void bound_call::check_memory(const std::function<void(const void*, const char*)>& reachable) const {
  const char* const call = code.call;
  region_arena arena;
  std::pmr::vector<region> all(&arena.memory);
  all.reserve(code.array_count + code.outputs.size() + 1);
  list_regions(all, input, "the input", code.may_run_in_place());
  if (guide) list_regions(all, *guide, guide_role(code), false);
  if (ends) list_regions(all, *ends, "the offsets", false);
  for (const fold_part& part : code.folds) {
    if (part.init_on_device)
      all.push_back({{{part.accumulator.bytes}, static_cast<const char*>(arguments.init)},
                     part.accumulator.alignment(),
                     "the init"});
  }
  // A flat reduce has read everything before it writes.
  const size_t first_apart = code.algorithm == WF_REDUCE && cuts == cut::whole ? all.size() : 0;

  for (int i = 0; i < arguments.output_count; ++i) {
    const wf_output& given = arguments.outputs[i];
    if (given.data == nullptr && code.end_result - code.first_result > 1 && i >= code.first_result &&
        i < code.end_result)
      continue;
    const int64_t after = code.goes_by_lines() ? checked_product(call, guide ? segment_count() : 1, lines) : 1;
    const int64_t count = i < code.first_result ? length : i < code.end_result ? results : after;
    if (code.algorithm == WF_REDUCE_BY_KEY ? given.length < count : given.length != count) {
      throw invalid_argument(call, "an output holds " + std::to_string(given.length) + " items, but the call " +
                                       (code.has_keys() && !code.is_scan() ? "may give " : "gives ") +
                                       std::to_string(count));
    }
    const int bytes = code.outputs[i].bytes;
    const region out{{{checked_product(call, count, bytes)}, static_cast<const char*>(given.data)},
                     code.outputs[i].alignment(),
                     "the output"};
    for (const region& other : std::span(all).subspan(first_apart)) {
      if (other.bytes.data == out.bytes.data && other.item_bytes_if_in_order == bytes && code.outputs.size() == 1)
        continue;
      check_apart(call, named{out.bytes, out.role}, named{other.bytes, other.role});
    }
    all.push_back(out);
  }

  for (const region& each : all) {
    if (each.bytes.size() == 0) continue;
    check_address(call, each.bytes.data, each.alignment, each.role);
    reachable(each.bytes.data, each.role);
  }
}

}  // namespace warpfold::detail::runtime
