// Folds any lines of an array of floats in lanes. Where there are too few lines to fill the lanes, each is cut into
// subtrees, which take the place of lines.
#pragma once

#include <warpfold/cpu/leaves/lane_lines.hpp>
#include <warpfold/cpu/threads.hpp>

namespace warpfold::detail {

inline constexpr index_map unit_map{.outer_stride = 1, .inner = {}};

/// Whether neighbouring lines are nearer in memory than any two neighbouring items.
inline bool has_nearer_lines(const index_map& items, const index_map& lines) {
  const int64_t spacing = std::abs(lines.last_stride());
  bool nearer = spacing != 0 && (items.outer_stride == 0 || spacing < std::abs(items.outer_stride));
  for (int axis = 0; axis < items.inner_axes; ++axis) nearer = nearer && spacing < std::abs(items.inner[axis].stride);
  return nearer;
}

/// For use by one thread. It holds its buffers itself, about 60 KiB.
template <floating T>
class lane_folder {
 public:
  static constexpr int block = lines_in_lanes<T>::buffer_items;

  explicit lane_folder(const lane_fold<T>& steps) : steps_(steps), lines_(steps_) {}  // NOLINT(*-member-init)

  /// Gives the state of `rows` in each of up to `most_lane_lines` lines. The first row has the index `index`.
  void fold(const lane_table<T>& table, item_range lines, item_range rows, int64_t index, state_array out) {
    index -= rows.begin;
    const int64_t together = lines_to_fold_together(table, lines.length, rows.length);
    if (together > 0) {
      const int64_t most = lesser(most_lane_rows, floor_power_of_two((1 << 22) / together));
      in_parts(rows, most, together, out, [&](item_range part, state_array to) {
        lines_.fold(table, {lines.begin, together}, part, {index + part.begin}, to);
      });
    }
    if (together < lines.length)
      fold_singly(table, {lines.begin + together, lines.length - together}, rows, index, out.from(together));
  }

  /// Gives the state of up to `block` contiguous items.
  void fold_block(const T* items, int count, int64_t index, state_array out) {
    fold_contiguous(items, items + count, count, index, out);
  }

 private:
  static constexpr int long_block = 32 * block;
  static constexpr int least_unordered = 1024;

  [[nodiscard]] int64_t lines_to_fold_together(const lane_table<T>& table, int64_t lines, int64_t rows) const {
    if (rows <= 32 || (lines > 1 && has_nearer_lines(table.items, table.lines))) return lines;
    const int64_t straight = table.items.inner_axes == 0 ? rows : table.items.inner[0].extent.value();
    if (table.items.last_stride() != 1 && rows >= 512) return 0;
    if (steps_.any_order && steps_.span != 0) return table.items.last_stride() == 1 && straight >= 16 ? lines : 0;
    if (steps_.condense_long != nullptr && straight == rows && rows <= 4 * block) return lines;
    if (steps_.any_order && lesser(straight, rows) >= least_unordered) return 0;
    const int64_t rest = lines % steps_.lanes;
    return rest + 1 < steps_.lanes && rows >= 128 * rest ? lines - rest : lines;
  }

  /// Calls `leaf(part, states)` for subtrees of up to `most` rows, a power of two, and joins their `count` states.
  template <class Leaf>
  void in_parts(item_range rows, int64_t most, int64_t count, state_array out, const Leaf& leaf) {
    if (rows.length <= most) return leaf(rows, out);
    if (rows.length * count > 1 << 20) check_interruption();
    const int64_t split = floor_power_of_two(rows.length - 1);
    in_parts({rows.begin, split}, most, count, out, leaf);
    const spare_states right(count, out);
    in_parts({rows.begin + split, rows.length - split}, most, count, right, leaf);
    steps_.join(count, out, right, 1);
  }

  /// Writes the tree over `count` states, which it overwrites, to `out`.
  void tree(state_array states, int64_t count, state_array out) const {
    for (int64_t step = 1; step < count; step *= 2)
      steps_.join((count + step - 1) / (2 * step), states, states.from(step), 2 * step);
    copy_states(1, states, out);
  }

  void fold_singly(const lane_table<T>& table, item_range lines, item_range rows, int64_t index, state_array out) {
    const index_map& items = table.items;
    const int64_t length = rows.begin + rows.length;
    strided_reader reader(items, items.inner_axes == 0 ? length : length + outer_step(items) - 1,
                          fixed_size<sizeof(T)>{});
    const int64_t leaf = transposed_leaf(items, rows);
    // Lines with short runs share cache lines, so they take turns, a block at a time.
    const bool is_shared = items.inner_axes > 0 && items.inner[0].extent.value() < 256 && !reader.has_panel();
    const int64_t group = is_shared && leaf == 0 ? 16 : 1;
    const bool is_contiguous = items.inner_axes == 0 && items.outer_stride == 1;
    for (int64_t done = 0; done < lines.length; done += group) {
      const int64_t count = lesser(group, lines.length - done);
      const auto origin_of = [&](int64_t line) { return table.origin + table.lines(lines.begin + done + line); };
      if (leaf > 0) {
        fold_transposed({origin_of(0), items, table.lines, table.end}, rows, leaf, index, out.from(done));
        continue;
      }
      const int64_t most = !is_contiguous ? block : steps_.any_order ? most_lane_rows : long_block;
      in_parts(rows, most, count, out.from(done), [&](item_range part, state_array to) {
        const auto size = static_cast<int>(part.length);
        for (int64_t line = 0; line < count; ++line) {
          if (items.last_stride() == 1 && items.is_straight(part.begin, size)) {
            fold_contiguous(origin_of(line) + items(part.begin), table.end, size, index + part.begin, to.from(line));
          } else {
            reader.copy(origin_of(line), part.begin, size, copy_);
            fold_block(copy_, size, index + part.begin, to.from(line));
          }
        }
      });
    }
  }

  static int64_t outer_step(const index_map& map) {
    int64_t items = 1;
    for (int axis = 0; axis < map.inner_axes; ++axis) items *= map.inner[axis].extent.value();
    return items;
  }

  /// Takes up to `most_lane_rows` items.
  void fold_contiguous(const T* items, const T* end, int count, int64_t index, state_array out) {
    if (count <= 16 || (steps_.span != 0 && (steps_.any_order || count <= 2 * block)))
      return lines_.fold({items, unit_map, unit_map, end}, {0, 1}, {0, count}, {index}, out);
    lane_states<65> room;
    const state_array states = room.like(out);
    int lines = 0;
    int done = 0;
    if (steps_.any_order && count >= least_unordered) {
      lines = count < 64 * least_unordered ? steps_.lanes : 64;
      done = count & -lines;
      spaced_.outer_stride = lines;
      lines_.fold({items, spaced_, unit_map, end}, {0, lines}, {0, count / lines}, {index, 1, lines}, states);
    } else {
      const int subtrees = count > 4 * block && steps_.span == 0 ? 64 : 64 / sizeof(T);
      const auto rows = static_cast<int>(2 * floor_power_of_two((count - 1) / subtrees));
      lines = count / rows;
      done = count & -rows;
      spaced_.outer_stride = rows;
      lines_.fold({items, unit_map, spaced_, end}, {0, lines}, {0, rows}, {index, rows}, states);
    }
    if (done < count) fold_contiguous(items + done, end, count - done, index + done, states.from(lines++));
    tree(states, lines, out);
  }

  /// In a transposed line, the runs along the last axis are adjacent. If whole subtrees of a useful size fit in each
  /// run, this gives that size. Otherwise it gives 0.
  static int64_t transposed_leaf(const index_map& items, item_range rows) {
    if (items.inner_axes == 0 || (items.inner_axes == 1 ? items.outer_stride : items.inner[1].stride) != 1) return 0;
    const int64_t run = items.inner[0].extent.value();
    const int64_t bits = run | rows.begin | rows.length | 1 << 12;
    const int64_t leaf = bits & -bits;
    return leaf >= 64 && run / leaf <= 128 && rows.length >= 8 * run ? leaf : 0;
  }

  void fold_transposed(const lane_table<T>& line, item_range rows, int64_t leaf, int64_t index, state_array out) {
    const int64_t run = line.items.inner[0].extent.value();
    const int64_t per_run = run / leaf;
    const index_map down{.outer_stride = line.items.last_stride(), .inner = {}};
    index_map runs = line.items;
    for (int axis = 1; axis < line.items.inner_axes; ++axis) runs.inner[axis - 1] = line.items.inner[axis];
    --runs.inner_axes;
    const int64_t most = lesser<int64_t>(floor_power_of_two(most_lane_lines * per_run), 1 << 14);
    const spare_states all(lesser(most, rows.length / leaf), out);
    const spare_states some(lesser<int64_t>(most_lane_lines, rows.length / leaf), out);
    in_parts(rows, most * leaf, 1, out, [&](item_range part, state_array to) {
      const int64_t leaves = part.length / leaf;
      for (int64_t first = 0; first < lesser(per_run, leaves); ++first) {
        const int64_t at = part.begin + (first * leaf);
        const int64_t count = divide_up(leaves - first, per_run);
        lines_.fold({line.origin, down, runs, line.end}, {at / run, count}, {at % run, leaf}, {index + at, run}, some);
        for (int64_t k = 0; k < count; ++k) copy_states(1, some.from(k), all.from(first + (k * per_run)));
      }
      tree(all, leaves, to);
    });
  }

  lane_fold<T> steps_;
  lines_in_lanes<T> lines_;
  index_map spaced_;
  alignas(64) T copy_[block];
};

}  // namespace warpfold::detail
