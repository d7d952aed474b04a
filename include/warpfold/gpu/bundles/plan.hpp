// Decides whether a table's lines are folded in bundles.
#pragma once

#include <warpfold/gpu/tuning/facts.hpp>
#include <warpfold/host/strided.hpp>

namespace warpfold::detail {

/// Whether each array's rows can be read as aligned bundles. The address is kept apart from the rest, because the size
/// of a call's scratch must not depend on it.
struct bundle_fit {
  int bundle_lines;
  bool by_layout = true;
  bool by_address = true;

  /// `repeats` asks for an array whose lines are all the same.
  void add(const void* first_item, int item_bytes, const index_map& items, const index_map& lines, bool repeats) {
    by_layout = by_layout && splits(lines);
    by_layout = by_layout && lines.last_stride() == (repeats ? 0 : 1);
    if (repeats) return;
    by_layout = by_layout && keeps_alignment(items, 0) && keeps_alignment(lines, 1);
    by_address = by_address && reinterpret_cast<uint64_t>(first_item) % (item_bytes * bundle_lines) == 0;
  }

  /// Whether no bundle straddles the end of the last axis.
  [[nodiscard]] bool splits(const index_map& map) const {
    return map.inner_axes == 0 || map.inner[0].extent.value() % bundle_lines == 0;
  }

 private:
  /// Leaves out the last `skipped` axes.
  [[nodiscard]] bool keeps_alignment(const index_map& map, int skipped) const {
    int64_t strides = map.inner_axes >= skipped ? map.outer_stride : 0;
    for (int axis = skipped; axis < map.inner_axes; ++axis) strides |= map.inner[axis].stride;
    return strides % bundle_lines == 0;
  }
};

template <view Table>
void add_arrays(bundle_fit& fit, const Table& table, bool repeats) {
  if constexpr (instance_of<Table, table_view>) {
    constexpr int bytes = sizeof(typename Table::item);
    const auto first = reinterpret_cast<uint64_t>(table.base.data) + (table.origin * bytes);
    index_map items;
    if constexpr (same<decltype(table.items), index_map>) items = table.items;
    else items.outer_stride = table.items.stride;
    fit.add(reinterpret_cast<const void*>(first), bytes, items, table.lines, repeats);  // NOLINT(*-no-int-to-ptr)
  } else if constexpr (instance_of<Table, transform_view>) {
    add_arrays(fit, table.base, repeats);
  } else if constexpr (instance_of<Table, zip_view>) {
    detail::spread([&](const auto&... bases) { (add_arrays(fit, bases, repeats), ...); }, table.bases);
  } else {
    add_arrays(fit, table.values, repeats_arrays<decltype(table.values)>);
  }
}

/// The lines of a bundled job.
inline many_lines in_bundles(const many_lines& lines, int bundle_lines) {
  index_map outputs = lines.outputs;
  if (outputs.inner_axes == 0) {
    outputs.outer_stride *= bundle_lines;
  } else {
    index_map::axis& last = outputs.inner[0];
    last = {divisor(last.extent.value() / bundle_lines), last.stride * bundle_lines};
  }
  return tiled(lines.count / bundle_lines, true, log_gpu_column_tile, outputs);
}

// The C library's jobs have their own forms of these three.
template <class Job>
inline constexpr bool may_bundle = bundle_lines_for<Job>() > 1;

template <class Job>
void add_arrays_of(const Job& job, bundle_fit& fit) {
  add_arrays(fit, job.input, repeats_arrays<decltype(job.input)>);
}

template <class Job>
bundled_job<Job> bundled(const Job& job, const many_lines& lines) {
  return {job.input, lines, job.out, {job.fold}};
}

/// Calls `use(job)` with the job or its bundled form. A context that measures gets each that the addresses may lead to.
template <class Context, class Job, class Use>
void with_bundles(const Context& context, const Job& job, const Use& use) {
  if constexpr (may_bundle<Job>) {
    bundle_fit fit{facts_of(job).bundle_lines};
    if (fit.bundle_lines > 1 && job.lines.count % fit.bundle_lines == 0 && fit.splits(job.lines.outputs) &&
        job.input.size() >= bundle_tuning::least_items / job.lines.count) {
      add_arrays_of(job, fit);
      if (fit.by_layout && (fit.by_address || context.measures())) {
        use(bundled(job, in_bundles(job.lines, fit.bundle_lines)));
        if (!context.measures()) return;
      }
    }
  }
  use(job);
}

}  // namespace warpfold::detail
