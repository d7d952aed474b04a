// Sums and products of floats, whose scans have vector leaves of their own.
#include "known_fold.hpp"

namespace warpfold::detail::runtime {
namespace {

template <floating T>
class sum_fold final : public known_fold<with_accumulator<plus, T>, T> {
  static constexpr int leaf = 64;
  struct cell {
    T value;
  };

 public:
  explicit sum_fold(function prepare)
      : known_fold<with_accumulator<plus, T>, T>(accumulate_as<T>(plus{}), std::move(prepare)) {
    this->scans_rows = true;
  }

  [[nodiscard]] bool scans_whole(const pieces& /*cut*/) const override { return true; }

  void scan_whole(const item_batch& items, const pieces& cut, std::span<const char* const> lefts, char* total,
                  char* results) override {
    const T* const first = this->prepared(items, cut.items).data;
    cell stack[3 * 64];  // A subtree for each bit of a position, before this input and within it, and the init.
    for (size_t k = 0; k < lefts.size(); ++k) stack[k].value = from_bytes<T>(lefts[k]);
    const auto earlier = static_cast<int>(lefts.size());
    with_widest_vectors([&]<int Bytes>(vector_width<Bytes> /*width*/) {
      const T* values = first;
      const T* const end = first + cut.items;
      T* out = reinterpret_cast<T*>(results);
      for (const int length : cut.lengths) {
        // The finished subtrees of leaves are kept in a stack, which grows and shrinks as a binary counter does.
        int depth = earlier;
        for (int done = 0; done < length / leaf; ++done, values += leaf, out += leaf) {
          prefetch_ahead<leaf>(values);
          T own = vector_trees<operator_kind::plus, T, Bytes>::scan(values, out, stack, depth, 1);
          for (int joins = __builtin_ctz(~done); joins > 0; --joins) own = stack[--depth].value + own;
          stack[depth++].value = own;
        }
        const int rest = length % leaf;
        if (rest > 0) scan_rest<Bytes>(values, end, rest, out, stack, depth);
        values += rest;
        out += rest;
      }
    });
    if (cut.items >= leaf) memcpy(total, &stack[earlier], sizeof(T));
  }

  void scan_rows(const row_block& given) override {
    with_widest_vectors([&]<int Bytes>(vector_width<Bytes> /*width*/) {
      using vector [[gnu::vector_size(Bytes)]] = T;
      constexpr int lanes = Bytes / sizeof(T);
      row_block at = given;
      for (; at.rows.length > 0; ++at.rows.begin, --at.rows.length) {
        int line = 0;
        for (; line + (4 * lanes) <= at.lines; line += 4 * lanes) scan_across<vector, 4>(at, line);
        for (; line + lanes <= at.lines; line += lanes) scan_across<vector, 1>(at, line);
        for (; line + 2 <= at.lines; line += 2) scan_across<T, 2>(at, line);
        if (line < at.lines) scan_across<T, 1>(at, line);
        if (at.rows.length == 1) break;
        at.items += at.item_step * static_cast<int>(sizeof(T));
        at.results += at.result_step * sizeof(T);
      }
    });
  }

 private:
  /// Scans fewer values than a leaf holds. It may go on up to `end`, which changes no earlier result.
  template <int Bytes>
  static void scan_rest(const T* values, const T* end, int count, T* out, const cell* stack, int depth) {
    if (end - values >= greater(2 * count, 8)) return scan_few<Bytes>(values, count, out, stack, depth);
    T copy[leaf] = {};
    memcpy(copy, values, count * sizeof(T));
    scan_few<Bytes>(copy, count, copy, stack, depth);
    memcpy(out, copy, count * sizeof(T));
  }

  template <int Bytes>
  static void scan_few(const T* values, int count, T* out, const cell* stack, int depth) {
    using trees = vector_trees<operator_kind::plus, T, Bytes>;
    if (count <= 4) trees::template scan<4>(values, out, stack, depth, 1);
    else if (count <= 8) trees::template scan<8>(values, out, stack, depth, 1);
    else if (count <= 16) trees::template scan<16>(values, out, stack, depth, 1);
    else if (count <= 32) trees::template scan<32>(values, out, stack, depth, 1);
    else trees::scan(values, out, stack, depth, 1);
  }

  /// Scans `Count` vectors from `line` in the first row of `at`.
  template <class Vector, int Count>
  static void scan_across(const row_block& at, int line) {
    Vector totals[Count];
    const auto place = [line](auto* row, int k) { return row + (line * sizeof(T)) + (k * sizeof(Vector)); };
    const auto store = [&](char* row) {
      repeat<Count>([&](int k) { memcpy(place(row, k), totals + k, sizeof(Vector)); });
    };
    const auto prepend = [&](int64_t levels) {
      for (; levels != 0; levels &= levels - 1) {
        const char* const subtree = at.subtrees[__builtin_ctzll(levels)];
        repeat<Count>([&](int k) {
          Vector left;
          memcpy(&left, place(subtree, k), sizeof(Vector));
          totals[k] = left + totals[k];
        });
      }
    };
    const int64_t row = at.rows.begin;
    repeat<Count>([&](int k) {
      Vector own;
      memcpy(&own, place(at.items, k), sizeof(Vector));
      totals[k] = own;
    });
    prepend(row & ~(row + 1));
    store(at.subtrees[__builtin_ctzll(row + 1)]);
    prepend(row & (row + 1));
    store(at.results);
  }
};

/// A product's states are too wide to join in vectors, so its scan keeps their values and their exponents apart.
template <floating T>
class product_fold final : public known_fold<with_accumulator<prod, T>, T> {
  static constexpr int leaf = product_scan<T>::length;

 public:
  explicit product_fold(function prepare)
      : known_fold<with_accumulator<prod, T>, T>(accumulate_as<T>(prod{}), std::move(prepare)) {}

  [[nodiscard]] bool scans_whole(const pieces& cut) const override { return cut.items > 6 * std::ssize(cut.lengths); }

  void scan_whole(const item_batch& items, const pieces& cut, std::span<const char* const> lefts, char* total,
                  char* results) override {
    const T* values = this->prepared(items, cut.items).data;
    product_scan<T> start;
    for (const char* const left : lefts) start.follow(from_bytes<scaled<T>>(left));
    with_widest_vectors([&](auto width) {
      for (const int length : cut.lengths) {
        const scaled<T> own = scan_piece(width, start, values, length, reinterpret_cast<T*>(results));
        memcpy(total, &own, sizeof(own));
        values += length;
        results += length * sizeof(T);
      }
    });
  }

 private:
  /// The finished subtrees of leaves are kept in a stack, which grows and shrinks as a binary counter does.
  template <int Bytes>
  static scaled<T> scan_piece(vector_width<Bytes> width, product_scan<T>& products, const T* values, int length,
                              T* results) {
    local_array<scaled<T>, 32> memory;
    scaled<T>* const stack = memory.data();
    int depth = 0;
    for (int at = 0; at < length; at += leaf) {
      const int count = lesser(leaf, length - at);
      scaled<T> total = products.run(width, count, [first = values + at](int k) { return first[k]; });
      if (count == leaf) memcpy(results + at, products.results(), leaf * sizeof(T));
      else memcpy(results + at, products.results(), count * sizeof(T));
      for (int joins = at + leaf < length ? __builtin_ctz(~(at / leaf)) : depth; joins > 0; --joins) {
        products.drop(stack[--depth]);
        total = scaled_product<T>{}.combine(stack[depth], total);
      }
      stack[depth++] = total;
      if (at + leaf < length) products.follow(total);
    }
    return stack[0];
  }
};

}  // namespace

fold_pointer make_float_total(wf_fold_kind kind, wf_scalar accumulator, function prepare) {
  const auto make = [&]<class T>(type_is<T> /*accumulator*/) -> fold_pointer {
    if (kind == WF_PROD) return std::make_unique<product_fold<T>>(std::move(prepare));
    return std::make_unique<sum_fold<T>>(std::move(prepare));
  };
  return accumulator == WF_FLOAT32 ? make(type_is<float>{}) : make(type_is<double>{});
}

}  // namespace warpfold::detail::runtime
