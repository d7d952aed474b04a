// Sums, products, and bitwise and logical operators; and count and dot, which are sums of what they prepare.
#include "known_fold.hpp"

namespace warpfold::detail::runtime {
namespace {

function preparation(const fold_part& part, const scalars& items) {
  const wf_scalar accumulator = part.accumulator.scalar();
  if (part.row().has(WF_TAKES_INIT)) return conversion(items, {accumulator});
  function made;
  const auto argument = [&](int field, wf_scalar as) {
    return made.converted(made.add(WF_ARGUMENT, items[field], field), as);
  };
  int result = 0;
  if (part.kind == WF_COUNT) {
    const int anything = argument(0, WF_BOOL);
    result = made.add(WF_IS_EQUAL, WF_BOOL, anything, anything);
  } else {
    const int left = made.converted(argument(0, accumulator), promoted(accumulator));
    const int right = made.converted(argument(1, accumulator), promoted(accumulator));
    result = made.add(WF_MULTIPLY, promoted(accumulator), left, right);
  }
  made.results = {made.converted(result, accumulator)};
  return made;
}

template <class T, class Op>
fold_pointer make(Op op, function& prepare) {
  return std::make_unique<known_fold<with_accumulator<Op, T>, T>>(accumulate_as<T>(op), std::move(prepare));
}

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

fold_pointer make_operator(const fold_part& part, const scalars& items) {
  function prepare = preparation(part, items);
  return with_scalar(part.accumulator.scalar(), [&]<class T>(type_is<T> /*accumulator*/) -> fold_pointer {
    // These operators do the same to the bits of signed and unsigned integers.
    using word = choose_t<counting<T>, bits_t<T>, T>;
    const wf_fold_kind kind = part.kind;
    if constexpr (same<T, bool>) {
      if (kind == WF_BIT_XOR) return make<uint8_t>(bit_xor{}, prepare);
      const bool is_and = kind == WF_MULTIPLIES || kind == WF_BIT_AND || kind == WF_LOGICAL_AND;
      return is_and ? make<bool>(logical_and{}, prepare) : make<bool>(logical_or{}, prepare);
    } else {
      if constexpr (integer<T>) {
        if (kind == WF_BIT_AND) return make<word>(bit_and{}, prepare);
        if (kind == WF_BIT_OR) return make<word>(bit_or{}, prepare);
        if (kind == WF_BIT_XOR) return make<word>(bit_xor{}, prepare);
      }
      if constexpr (floating<T>) {
        if (kind == WF_PROD) return std::make_unique<product_fold<T>>(std::move(prepare));
      } else if constexpr (!integer<T>) {
        if (kind == WF_PROD) return make<T>(prod{}, prepare);
      }
      return kind == WF_MULTIPLIES ? make<word>(multiplies{}, prepare) : make<word>(plus{}, prepare);
    }
  });
}

}  // namespace warpfold::detail::runtime
