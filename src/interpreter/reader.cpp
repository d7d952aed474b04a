#include "reader.hpp"

#include <algorithm>

#include <warpfold/cpu/leaves/vectors.hpp>

#include "chunks.hpp"

namespace warpfold::detail::runtime {
namespace {

/// Turns each nonzero byte into 1. The loop uses local copies, since the compiler must assume that a write through
/// `out` can change anything that the lambda captured.
void settle_bytes(int count, const char* bytes, char* out) {
  with_widest_vectors([&](auto /*width*/) {
    const int end = count;
    const char* const from = bytes;
    char* const to = out;
#pragma omp simd
    for (int k = 0; k < end; ++k) to[k] = from[k] != 0 ? 1 : 0;
  });
}

}  // namespace

reader::reader(const bound_call& call, const bound_view& view, const numbering& order, int capacity)
    : view_(&view),
      positions_(order.positions),
      capacity_(capacity),
      offsets_(capacity),
      indices_(capacity),
      rows_(view.tree->gathers_rows ? capacity : 0),
      storage_(capacity * greater(view.tree->element.bytes, 16)),
      present_(capacity) {
  const view_tree& tree = *view.tree;
  if (view.is_terminal()) {
    items_.outer_stride = 1;
    if (order.kind != numbering::form::memory) {
      origin_ = view.places.origin;
      const dimensions along = order.kind == numbering::form::flat ? view.all_axes() : order.along;
      items_ = view.places.map(call.code.call, along);
      lines_ = view.places.map(call.code.call, order.across);
      if (tree.kind == WF_ARRAY && items_.inner_axes > 0)
        strided_.emplace(items_, items_over(view.places.shape, along), tree.element.bytes);
    }
  }
  for (const bound_view& part : view.parts)
    parts_.emplace_back(call, part, tree.kind == WF_GATHER ? numbering{} : order, capacity);
  for (const wf_field& field : tree.element.fields) {
    if ((tree.kind == WF_ARRAY || tree.kind == WF_CHUNKS) && field.scalar == WF_BOOL) bools_.emplace_back(capacity);
  }
  if (tree.kind == WF_TRANSFORM) function_.emplace(tree.transform, call.arguments.constants);
  if (tree.kind == WF_GATHER || tree.kind == WF_MASKED)
    function_.emplace(conversion(tree.parts[1].fields, {tree.kind == WF_GATHER ? WF_INT64 : WF_BOOL}));
}

bool reader::is_direct() const {
  const view_tree& tree = *view_->tree;
  return positions_ == nullptr && tree.kind == WF_ARRAY && !tree.element.is_struct && items_.inner_axes == 0 &&
         items_.outer_stride == 1;
}

places reader::offsets_of(places varying, int64_t fixed, bool across, int count) {
  const index_map& map = across ? lines_ : items_;
  const int64_t start = origin_ + (across ? items_ : lines_)(fixed);
  const bool consecutive = varying.list == nullptr && varying.stride == 1;
  if (varying.list == nullptr && (map.inner_axes == 0 || (consecutive && map.is_straight(varying.first, count))))
    return {start + map(varying.first), varying.stride * map.last_stride()};

  int64_t* const list = offsets_.get();
  if (consecutive) list_offsets(map, varying.first, count, start, list);
  else
    for (int k = 0; k < count; ++k) list[k] = start + map(varying[k]);
  return {.list = list};
}

void reader::read_terminal(places offsets, int count) {
  const view_tree& tree = *view_->tree;
  if (tree.kind == WF_ARRAY && offsets.list == nullptr)
    return list_fields(batch_.fields, tree.element, view_->lowest + (offsets.first * tree.element.bytes),
                       offsets.stride);

  char* const own = storage_.get();
  if (tree.is_chunked()) return list_fields(batch_.fields, tree.element, read_chunks(*view_, offsets, count, own));
  list_fields(batch_.fields, tree.element, own);
  if (tree.kind == WF_ARRAY) {
    gather_column(count, tree.element.bytes, {const_cast<char*>(view_->lowest), tree.element.bytes}, offsets.list, own);
  } else if (tree.kind == WF_IOTA) {
    for (int k = 0; k < count; ++k)
      reinterpret_cast<uint64_t*>(own)[k] = static_cast<uint64_t>(view_->first) + offsets[k];
  } else if (offsets.list == nullptr && offsets.stride == 1) {
    unpack_bits(view_->lowest, view_->first + offsets.first, count, own);
  } else {
    const bitmap_view bits{
        {view_->reach}, {{0}, reinterpret_cast<const uint8_t*>(view_->lowest)}, static_cast<int>(view_->first)};
    for (int k = 0; k < count; ++k) own[k] = static_cast<char>(bits[offsets[k]]);
  }
}

void reader::read_gather(places offsets, int count) {
  int64_t* const list = indices_.get();
  const bool of_rows = view_->tree->gathers_rows;
  const divisor width = of_rows ? view_->row_items() : divisor();
  for (int k = 0; k < (of_rows ? count : 0); ++k) rows_.get()[k] = offsets[k] / width;
  const item_batch& indices = parts_[1].along(of_rows ? places{.list = rows_.get()} : offsets, 0, count);
  keep_only(indices.present, count);
  const int64_t limit = view_->index_limit();
  if (limit == 0) {  // Then every index is absent.
    batch_.fields.assign(view_->tree->fields.size(), {static_cast<char*>(memset(storage_.get(), 0, 16)), 0});
    return;
  }
  function_->run(count, indices.fields, {{reinterpret_cast<char*>(list), sizeof(int64_t)}});
  for (int k = 0; k < count; ++k) list[k] = is_good_index(list[k], limit) ? list[k] : 0;
  for (int k = 0; k < (of_rows ? count : 0); ++k) list[k] = ((list[k] - rows_.get()[k]) * width.value()) + offsets[k];
  const item_batch& values = parts_[0].along({.list = list}, 0, count);
  batch_.fields = values.fields;
  keep_only(values.present, count);
}

void reader::settle_bools(int count) {
  auto room = bools_.begin();
  for (size_t number = 0; number < batch_.fields.size(); ++number) {
    if (view_->tree->fields[number] != WF_BOOL) continue;
    column& field = batch_.fields[number];
    char* const own = (room++)->get();
    if (field.stride != 1) copy_column(count, 1, field, {own, 1});
    settle_bytes(count, field.stride == 1 ? field.data : own, own);
    field = {own, 1};
  }
}

void reader::keep_only(const uint8_t* present, int count) {
  if (present == nullptr) return;
  if (batch_.present != nullptr) {
    uint8_t* const both = present_.get();
    for (int k = 0; k < count; ++k) both[k] = static_cast<uint8_t>(int{batch_.present[k] != 0} & int{present[k] != 0});
    present = both;
  }
  batch_.present = present;
}

const item_batch& reader::read(places varying, int64_t fixed, bool across, int count) {
  const wf_view_kind kind = view_->tree->kind;
  batch_.fields.clear();
  batch_.parts.clear();
  batch_.present = nullptr;
  if (strided_ && !across && varying.list == nullptr && varying.stride == 1 &&
      strided_->must_copy(varying.first, count)) {
    const type& element = view_->tree->element;
    strided_->copy(view_->lowest + ((origin_ + lines_(fixed)) * element.bytes), varying.first, count, storage_.get());
    list_fields(batch_.fields, element, storage_.get());
  } else if (kind == WF_GATHER) {
    read_gather(offsets_of(varying, fixed, across, count), count);
  } else if (view_->is_terminal()) {
    read_terminal(offsets_of(varying, fixed, across, count), count);
  }
  if (!bools_.empty() && count <= capacity_) settle_bools(count);  // A longer read is direct.
  if (view_->is_terminal()) return batch_;

  for (reader& part : parts_) {
    const item_batch& items = part.read(varying, fixed, across, count);
    batch_.parts.push_back(&items);
    keep_only(items.present, count);
    if (kind == WF_TRANSFORM) batch_.fields = function_->results(count, capacity_, items.fields);
    else if (kind == WF_MASKED && &part == &parts_[1])
      keep_only(reinterpret_cast<const uint8_t*>(function_->results(count, capacity_, items.fields)[0].data), count);
    else std::ranges::copy(items.fields, std::back_inserter(batch_.fields));
  }
  return batch_;
}

}  // namespace warpfold::detail::runtime
