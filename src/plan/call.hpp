// A plan with one call's arrays: checked, and arranged as the segments and lines that both back ends work on.
#pragma once

#include <functional>

#include <warpfold/fold/pieces.hpp>
#include <warpfold/fold/windows.hpp>
#include <warpfold/host/axes.hpp>
#include <warpfold/host/lines.hpp>
#include <warpfold/host/matrices.hpp>

#include "plan.hpp"

namespace warpfold::detail::runtime {

/// Holds a terminal's items from `begin` up to `end`.
struct bound_chunk {
  const char* data;  // The item `begin`, or the byte that holds its bit.
  int first_bit;
  int64_t begin, end;
};

/// A view and its arrays. Arrays, bitmaps and iotas are *terminals*: ranges of `reach` items, over which `places` lays
/// the view's shape. A gather is a terminal too, whose items lie in row-major order.
struct bound_view {
  const view_tree* tree = nullptr;
  layout places;  // A view that is not a terminal has its first terminal's layout.
  int64_t reach = 0;
  int64_t items = 0;
  bool is_packed = true;         // Of a terminal.
  const char* lowest = nullptr;  // An array's lowest item in memory, or the byte that holds a bitmap's.
  int64_t first = 0;             // An iota's least number, or a bitmap's first bit in that byte.
  const void* count = nullptr;
  std::vector<bound_view> parts;
  std::vector<bound_chunk> chunks;  // Those of a chunked terminal that hold its items.

  [[nodiscard]] bool is_terminal() const { return tree->is_leaf() || tree->kind == WF_GATHER; }
  [[nodiscard]] dimensions all_axes() const { return axes_between(0, places.shape.size()); }
  [[nodiscard]] int64_t size() const { return items; }
  /// Whether its first axis is that of its indices, and the others those of a row of its values.
  [[nodiscard]] bool is_table_of_gathered_rows() const {
    return tree->gathers_rows && parts[1].places.shape.size() == 1;
  }
  /// Of a gather: the number that its indices must be below, and the items that each picks.
  [[nodiscard]] int64_t index_limit() const { return tree->gathers_rows ? parts[0].places.shape[0] : parts[0].size(); }
  [[nodiscard]] divisor row_items() const {
    const dimensions& shape = parts[0].places.shape;
    return divisor(greater<int64_t>(items_over(shape, axes_between(1, shape.size())), 1));
  }

  /// Whether `holds(terminal)` is true for every terminal that has this view's shape.
  template <class Holds>
  [[nodiscard]] bool all_terminals(const Holds& holds) const {
    if (is_terminal()) return holds(*this);
    for (const bound_view& part : parts) {
      if (!part.all_terminals(holds)) return false;
    }
    return true;
  }

  /// Calls `use(gather)` for each gather in the view, inner ones first.
  void for_each_gather(const std::function<void(const bound_view&)>& use) const;
};

/// How an input's items are numbered.
struct numbering {
  enum class form : uint8_t {
    flat,    // One line of all items, in row-major order.
    memory,  // One line of the terminals' items as they lie in memory. All terminals have one layout.
    rows,    // A table, whose items run along the first axis.
    table,
    axis,  // A table, whose items run along one axis, for a call that goes by lines.
  };
  form kind = form::flat;
  dimensions along, across;            // The axes that number a table's items, and its lines.
  const int64_t* positions = nullptr;  // On the CPU: if not null, the item that each number stands for.

  [[nodiscard]] bool is_table() const { return kind == form::rows || kind == form::table || kind == form::axis; }
};

/// How the lines are cut.
enum class cut : uint8_t { whole, even, listed, keys, pieces, groups };

/// What a call on part of a longer input needs.
struct shard_work {
  int64_t first_index = 0;
  uint32_t* records = nullptr;  // The records that a reduce writes; or for a scan, those of the earlier subtrees.
  int64_t lefts = 0;            // The number of earlier subtrees.
};

/// Both refuse missing constants. `check_values` also refuses missing outputs, inits and empty results.
void check_constants(const plan& code, const wf_arguments& given);
void check_values(const plan& code, const wf_arguments& given);

struct bound_call {
  bound_call(const plan& made, const wf_arguments& given);

  /// Refuses null, misaligned and overlapping memory, and calls `reachable(address, role)` for each array.
  void check_memory(const std::function<void(const void*, const char*)>& reachable) const;

  /// Whether the call writes its results over its items. `check_memory` has refused every other overlap.
  [[nodiscard]] bool is_in_place() const;

  /// Makes a reduce over axes see its input as a table, even if its lines are plain ranges of memory.
  void arrange_table();
  /// Lets a reduce read each line's items as they lie in memory, if no order changes its results.
  void ignore_order();
  /// Makes a reduce fold each of these pieces of each line separately. Its plan must keep states.
  void cut_into(const piece_cut& parts, const shard_work& work);
  /// Makes a flat scan work on just one piece.
  void continue_at(item_range piece, const shard_work& work);

  /// For the CPU: reads and checks the arrays' counts, and shortens each view to match.
  void read_counts();

  /// Calls `use(gather)` for each gather in any argument.
  void for_each_gather(const std::function<void(const bound_view&)>& use) const;

  [[nodiscard]] many_lines column_tiles(int log_most_width) const {
    return tiled(lines, lines_are_nearer, log_most_width, places);
  }
  [[nodiscard]] int64_t segment_count() const {
    return cuts == cut::pieces ? pieces.size() : guide->size() - (ends ? 0 : 1);
  }

  /// Requires that there are items.
  [[nodiscard]] line_windows windows() const {
    return line_windows::of(even.length, arguments.window.length, arguments.window.min_count, arguments.window.center);
  }

  /// Of a matmul.
  template <class Item = void, class Out = void>
  [[nodiscard]] product_arrays<Item, Out> operands() const {
    const auto origin = [](const bound_view& array) {
      const void* const item = array.lowest + (array.places.origin * array.tree->element.bytes);
      return static_cast<const Item*>(item);
    };
    return arrays_of(products.value(), origin(input), origin(*guide), static_cast<Out*>(arguments.outputs[0].data));
  }

  [[nodiscard]] bool is_flat_reduce() const { return cuts == cut::whole && code.algorithm == WF_REDUCE; }
  /// Whether the call reduces some axes of an array whose lines are not plain ranges of memory.
  [[nodiscard]] bool may_transpose() const {
    return code.algorithm == WF_REDUCE && cuts == cut::even && order.kind == numbering::form::table;
  }
  /// The index that a call by groups must sort, or null if it was given a grouping.
  [[nodiscard]] const bound_view* index() const {
    return cuts != cut::groups || ends ? nullptr : guide ? &*guide : &input;
  }

  const plan& code;
  const wf_arguments& arguments;
  bound_view input;
  std::optional<bound_view> guide, ends;

  numbering order;
  int64_t length = 0;  // Of each line.
  int64_t lines = 1;
  bool lines_are_nearer = false;
  index_map places{.outer_stride = 1, .inner = {}};  // Of each line's result, among those of a segment.
  cut cuts = cut::whole;
  even_segments even{};  // Also for a whole line.
  std::optional<axis_split> split;
  axis_lines along_axis{};  // For a call that goes by lines.
  std::optional<product_layout> products;
  int64_t results = 0;
  int64_t groups = 0;
  const int64_t* group_offsets = nullptr;  // Both are given by the caller, or on the CPU found from the index.
  const int64_t* group_order = nullptr;
  piece_segments pieces{};
  std::optional<shard_work> shard;

 private:
  void arrange_reduce();
  void arrange_axes();
  void arrange_scan();
  void arrange_windows();
  void arrange_rows();
  void arrange_lines();
  [[nodiscard]] int only_axis() const;
  void arrange_groups();
};

}  // namespace warpfold::detail::runtime
