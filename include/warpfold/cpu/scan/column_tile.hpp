// One thread's scan of a range of one column tile of lines.
//
// An item's result is the item, joined on its left with one subtree for each set bit of its position, lowest first.
// Those subtrees are kept as a stack, which grows and shrinks as a binary counter does. If the fold allows any
// grouping, a running total replaces the stack.
#pragma once

#include <warpfold/cpu/segments/column_tile.hpp>

namespace warpfold::detail {

/// A `maybe` without the flag, so that loops over arrays of it vectorise.
template <small_and_plain T>
union bare {
  char nothing = 0;
  T value;

  bare() {}  // NOLINT(*-use-equals-default): T may have no default constructor.
  void set(T given) { detail::construct(&value, given); }
};

template <class T>
struct cell_for : type_is<maybe<T>> {};
template <small_and_plain T>
struct cell_for<T> : type_is<bare<T>> {};

template <class Job>
class column_tile_scanner {
  using state = typename Job::state;
  using fold_type = typename Job::fold_type;
  using cell = typename cell_for<state>::type;
  static constexpr bool keeps_previous = fold_type::any_grouping || Job::exclusive;
  static constexpr int leaf = 64;
  /// Whether vectors can go straight from the input to the output.
  static constexpr bool is_plain_arithmetic =
      has_vector_trees<fold_type> && !Job::is_table && !Job::exclusive && same<decltype(fold_type::init), none> &&
      same<typename Job::view_type::item, state> && same<decltype(Job::out), state*>;

 public:
  /// Works on a copy, so that threads share no function object.
  explicit column_tile_scanner(const Job& job) : job_(job), previous_(pitch()), row_(pitch()) {}

  template <class Segments>
  void scan_units(const Segments& segments, int64_t first, int64_t end) {
    const int64_t items = job_.input.count();
    for (int64_t unit = first; unit < end; ++unit) {
      const item_range segment = segments.at(job_.lines.segment_of(unit), items);
      if (segment.length == 0) continue;
      begin_unit(job_.lines.column_tile_of(unit), segment);
      scan(0, segment.length);
    }
  }

  /// Scans one piece of a segment. For each set bit l of `piece.begin`, `left(l)` gives the totals of the 2^l earlier
  /// rows that the bit stands for.
  template <class Left>
  void scan_piece(int64_t column_tile, item_range segment, item_range piece, const Left& left) {
    begin_unit(column_tile, segment);
    depth_ = __builtin_popcountll(piece.begin);
    int level = depth_;
    for (int64_t rest = piece.begin; rest != 0; rest &= rest - 1) {
      const auto& totals = left(__builtin_ctzll(rest));
      --level;
      for (int64_t i = 0; i < width_; ++i) {
        stack_[(level * pitch()) + i].set(totals[i].value);
        if (level == depth_ - 1) previous_[i].set(totals[i].value);
        else if (keeps_previous) prepend(totals[i].value, previous_[i]);
      }
    }
    scan(piece.begin, piece.begin + piece.length);
  }

 private:
  [[nodiscard]] int64_t pitch() const { return int64_t{1} << job_.lines.log_width; }
  [[nodiscard]] int64_t width() const { return Job::is_table ? width_ : 1; }

  void begin_unit(int64_t column_tile, item_range segment) {
    first_line_ = column_tile << job_.lines.log_width;
    width_ = lesser(pitch(), job_.lines.count - first_line_);
    begin_ = segment.begin;
    depth_ = 0;
    const size_t cells = (64 - __builtin_clzll(segment.length)) * pitch();
    if (stack_.size() < cells) stack_ = std::vector<cell>(cells);
  }

  void prepend(const state& left, cell& right) const { right.set(job_.fold.combine(left, std::move(right.value))); }

  /// Scans a narrow column tile line by line, a leaf of rows at a time; and a wide one across all its lines, a row at a
  /// time.
  void scan(int64_t at, int64_t end) {
    if constexpr (small_and_plain<state> && small_and_plain<typename Job::view_type::item>) {
      with_widest_vectors([&](auto vectors) {
        if (job_.lines.log_width >= 4 || at % leaf != 0) return this->scan_rows(at, end);
        for (; at < end; at += leaf) {
          const auto count = static_cast<int>(lesser<int64_t>(end - at, leaf));
          for (int64_t i = 0; i < width(); ++i) this->scan_leaf(vectors, i, at, count);
          if (!fold_type::any_grouping && at + leaf < end) this->push_row(__builtin_ctzll(~(at / leaf)));
        }
      });
    } else {
      scan_rows(at, end);
    }
  }

  /// Joins `row_` to the top `joins` levels of the stack, and puts the result in their place.
  void push_row(int joins) {
    for (; joins > 0; --joins) prepend_level(--depth_);
    cell* const top = &stack_[depth_++ * pitch()];
    for (int64_t i = 0; i < width(); ++i) top[i].set(row_[i].value);
  }

  void prepend_level(int level) { prepend_to_row(&stack_[level * pitch()]); }

  void prepend_to_row(const cell* lefts) {
    cell* const row = row_.data();
    for (int64_t i = 0, lines = width(); i < lines; ++i) prepend(lefts[i].value, row[i]);
  }

  void scan_rows(int64_t at, int64_t end) {
    for (; at < end; ++at) {
      lift_row(at);
      if constexpr (fold_type::any_grouping) {
        if (at > 0) prepend_to_row(previous_.data());
      } else {
        push_row(__builtin_ctzll(~at));
        for (int level = depth_ - 2; level >= 0; --level) prepend_level(level);
      }
      after_reading();
      const cell* const results = Job::exclusive ? previous_.data() : row_.data();
      for (int64_t i = 0, lines = width(); i < lines; ++i) write(at, i, results[i], at == 0);
      previous_.swap(row_);
    }
  }

  void lift_row(int64_t at) {
    using view = typename Job::view_type;
    cell* const row = row_.data();
    if constexpr (is_array_table<view>) {
      if (lie_side_by_side(job_.input, first_line_, width_)) {
        const auto* const items = address_in(job_.input, begin_ + at, first_line_);
        for (int64_t i = 0, lines = width_; i < lines; ++i) row[i].set(job_.fold.lift(items[i], at));
        return;
      }
    }
    for (int64_t i = 0; i < width(); ++i)
      row[i].set(job_.fold.lift(settled<view>(job_.line(first_line_ + i)[begin_ + at]), at));
  }

  /// Scans up to a leaf of one line. If the leaf is full, its total is left in `row_`.
  template <int Bytes>
  void scan_leaf(vector_width<Bytes> vectors, int64_t line, int64_t at, int count) {
    using view = typename Job::view_type;
    const auto& items = job_.line(first_line_ + line);
    if (count < leaf)
      return scan_items(vectors, line, at, count, [&](int k) { return settled<view>(items[begin_ + at + k]); });
    if constexpr (std::is_pointer_v<decltype(job_.out)> && !Job::is_table) prefetch_ahead<leaf>(job_.out + begin_ + at);
    detail::with_items<leaf>(items, begin_ + at, [&](const typename view::item* array) {
      if constexpr (is_plain_arithmetic)
        row_[0].set(
            vector_trees<fold_type::kind, state, Bytes>::scan(array, job_.out + begin_ + at, stack_.data(), depth_, 1));
      else this->scan_items(vectors, line, at, leaf, [array](int k) { return array[k]; });
    });
  }

  /// The loops work on local copies, so that the compiler need not assume that a write to the output changes them.
  template <int Bytes, class ItemAt>
  void scan_items(vector_width<Bytes> vectors, int64_t line, int64_t at, int count, const ItemAt& item_at) {
    const fold_type fold = job_.fold;
    const int64_t stride = job_.lines.count;
    const auto out = job_.out + (((begin_ + at) * stride) + (Job::is_table ? first_line_ + line : 0));
    const auto put = [&](int k, const state& total) { detail::store(out + (k * stride), fold.finish(total)); };

    if constexpr (fold_type::any_grouping) {
      state total = fold.lift(item_at(0), at);
      if (at > 0) total = fold.combine(previous_[line].value, total);
      after_reading();
      if constexpr (Job::exclusive) write(at, line, previous_[line], at == 0);
      for (int k = 1; k < count; ++k) {
        const state next = fold.lift(item_at(k), at + k);
        after_reading();
        put(Job::exclusive ? k : k - 1, total);
        total = fold.combine(total, next);
      }
      if constexpr (!Job::exclusive) put(count - 1, total);
      previous_[line].set(total);
    } else {
      local_array<state, leaf> memory;
      state* const states = memory.data();
      for (int k = 0; k < count; ++k) detail::construct(states + k, fold.lift(item_at(k), at + k));
      scan_in_order(vectors, states, line, count);
      after_reading();
      if constexpr (Job::exclusive) write(at, line, previous_[line], at == 0);
      for (int k = Job::exclusive ? 1 : 0; k < count; ++k) put(k, states[Job::exclusive ? k - 1 : k]);
      if constexpr (Job::exclusive) previous_[line].set(states[count - 1]);
    }
  }

  template <int Bytes>
  void scan_products(vector_width<Bytes> vectors, state* states, int64_t line, int count) {
    product_scan<typename fold_type::result> products;
    for (int level = 0; level < depth_; ++level) products.follow(stack_[(level * pitch()) + line].value);
    row_[line].set(products.run(vectors, count, [&](int k) { return states[k].value; }));
    if constexpr (same<decltype(fold_type::init), none>) {
      const auto* const results = products.results();
      for (int k = 0; k < count; ++k) states[k] = {results[k], 0};
    } else {
      for (int k = 0; k < count; ++k) states[k] = products.state(k);
    }
  }

  template <int Bytes>
  void scan_in_order([[maybe_unused]] vector_width<Bytes> vectors, state* states, int64_t line, int count) {
    if constexpr (has_product_trees<fold_type>) {
      if (count > 8) return scan_products(vectors, states, line, count);
    } else if constexpr (has_vector_trees<fold_type>) {
      if (count > 8) {
        for (int k = count; k < leaf; ++k) states[k] = padding<fold_type::kind, state>();
        row_[line].set(
            vector_trees<fold_type::kind, state, Bytes>::scan(states, states, &stack_[line], depth_, pitch()));
        return;
      }
    }
    const auto prepend_each = [&](state left, int first, int end) {
      for (int k = first; k < end; ++k) detail::construct(states + k, job_.fold.combine(left, states[k]));
    };
    for (int distance = 1; distance < count; distance *= 2) {
      for (int first = distance; first < count; first += 2 * distance)
        prepend_each(states[first - 1], first, lesser(first + distance, count));
    }
    row_[line].set(states[count - 1]);
    for (int level = depth_ - 1; level >= 0; --level) prepend_each(stack_[(level * pitch()) + line].value, 0, count);
  }

  /// A compiler barrier between reads and writes, since the output may alias the input under another type.
  static void after_reading() { asm("" : : : "memory"); }

  void write(int64_t at, int64_t line, const cell& total, bool is_first) const {
    job_.write(begin_ + at, Job::is_table ? first_line_ + line : 0,
               Job::exclusive && is_first ? job_.fold.finish_empty() : job_.fold.finish(total.value));
  }

  Job job_;
  int64_t first_line_ = 0, width_ = 0, begin_ = 0;
  std::vector<cell> stack_;  // The subtrees' totals, farthest first, with `pitch()` cells in each level.
  int depth_ = 0;
  std::vector<cell> previous_;  // The last row's results.
  std::vector<cell> row_;
};

}  // namespace warpfold::detail
