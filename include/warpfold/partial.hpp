// partial: one reduce, from any number of chunks, devices and machines.
#pragma once

#include <warpfold/partial/scan.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/partial/streamed.hpp>
#endif

namespace warpfold {
namespace detail {

struct partial_steps;

/// Gives `op` with the accumulator type that it would have in a call with an init of type `Init`.
template <class Item, class Init, class Op>
auto widened_for(const Op& op) {
  if constexpr (same<Init, none>) return op;
  else
    return warpfold::accumulate_as<typename accumulator_of<typename fold_t<Item, Init, Op>::present_state>::type>(op);
}

}  // namespace detail

/// Asks a partial for the result of its own items, as if those before its start were absent.
struct shard_only_t {};
inline constexpr shard_only_t shard_only{};

/// The fold of a range of `Item`s within a longer input. However the input is cut, and in whatever order the partials
/// are merged, the result has the bits of one `reduce`.
///
///     warpfold::partial<float, warpfold::sum> left, right({}, 1000);
///     right.add(warpfold::gpu{}, rest);
///     float total = left.add(warpfold::cpu{}, first_thousand).merge(right).result();
///
/// A partial lives on the host, so `Op` must run there too. It holds O(log n) states, which its copies share. A call
/// that throws leaves the partial as it was.
template <class Item, class Op>
class partial {
  using fold_type = detail::fold_t<Item, detail::none, Op>;
  using state = typename fold_type::present_state;
  using shard = detail::shard_of<fold_type>;
  static_assert(
      !detail::runs_device_lambda<decltype(fold_type::reducer)>,
      "warpfold: partials are merged on the host, so a __device__ lambda cannot serve; make it __host__ __device__");

 public:
  /// An empty partial that starts at 0. Exact sums that are given no start may hold items from anywhere, and merge in
  /// any order.
  explicit partial(Op op = {}) : op_(std::move(op)), shard_{identity().at("partial", {})} {}

  /// `start` is the index, in the whole input, of the first item to be added.
  explicit partial(Op op, int64_t start)
      : op_(std::move(op)), shard_{identity().at("partial", detail::maybe<int64_t>(start))} {}

  /// The partial holds the items from `start()` up to `end()`.
  [[nodiscard]] int64_t start() const { return shard_.start; }
  [[nodiscard]] int64_t end() const { return shard_.end; }
  /// The shape of the results.
  [[nodiscard]] const dimensions& shape() const { return shard_.kept; }

  /// Adds the next items, and waits for them to be folded.
  /// @throws invalid_argument if `where` cannot read them, or if the stream is being captured.
  template <backend Where, input_range Input>
  partial& add(const Where& where, Input&& chunk) {
    return append(totals_of("partial::add", where, detail::as_view(chunk), detail::none{}));
  }

  /// The same for a `strided` array that is split along `axis`. The partial holds a state for each position in the
  /// other axes.
  template <backend Where, input_range Input>
  partial& add(const Where& where, Input&& chunk, int64_t axis) {
    return append(totals_of("partial::add", where, detail::with_shape(chunk), axis));
  }

#if WARPFOLD_HAS_GPU
  /// As `add`, for items in host memory, which may be far more than the GPU holds.
  template <class Resource, input_range Input>
  partial& add_streamed(const gpu<Resource>& where, Input&& items, streaming how = {}) {
    return stream(where, detail::as_view(items), detail::none{}, how);
  }
  template <class Resource, input_range Input, detail::integer Axis>
  partial& add_streamed(const gpu<Resource>& where, Input&& items, Axis axis, streaming how = {}) {
    return stream(where, detail::as_view(items), static_cast<int64_t>(axis), how);
  }
#endif

  /// Merges in the partial that comes just before or just after this one.
  /// @throws invalid_argument if the two overlap, leave a gap, or differ in their shapes or in their reducers' options.
  partial& merge(const partial& other) { return append(other.shard_, "partial::merge"); }

  /// Gives what `reduce` would give for the partial's items, with `init` if there is one.
  /// @throws invalid_argument if `start()` is not 0, if there is more than one result, or if no item is present and
  ///         `Op` has no result for that.
  template <class... Init>
    requires(sizeof...(Init) <= 1)
  [[nodiscard]] auto result(const Init&... init) const {
    shard_.check_has_result("partial::result");
    return result(shard_only, init...);
  }

  /// The same for a partial with any start. Earlier items count as absent.
  template <class... Init>
    requires(sizeof...(Init) <= 1)
  [[nodiscard]] auto result(const shard_only_t& /*tag*/, const Init&... init) const {
    if (shard_.lines() != 1)
      throw invalid_argument("partial::result",
                             "the results have the shape " + detail::to_text(shape()) + "; use result_into");
    const detail::default_float_mode mode;
    return mode.computed(std::move(results("partial::result", init...)[0].value));
  }

  /// Writes the results, in row-major order, to memory of `where`, and waits. On the GPU `out` must be contiguous.
  template <backend Where, class Out, class... Init>
    requires(sizeof...(Init) <= 1)
  void result_into(const Where& where, Out&& out, const Init&... init) const {
    shard_.check_has_result("partial::result_into");
    result_into(where, out, shard_only, init...);
  }

  template <backend Where, class Out, class... Init>
    requires(sizeof...(Init) <= 1)
  void result_into(const Where& where, Out&& out, const shard_only_t& /*tag*/, const Init&... init) const {
    constexpr const char* call = "partial::result_into";
    const detail::default_float_mode mode;
    const auto start = checked_output(call, where, out, shard_.lines());
    auto all = results(call, init...);
    if constexpr (detail::is_cpu<Where>) {
      auto next = start;
      for (auto& each : all) detail::store(next++, std::move(each));
    } else {
#if WARPFOLD_HAS_GPU
      using target = detail::plain_t<decltype(*start)>;
      std::vector<char> bytes(all.size() * sizeof(target));
      for (size_t line = 0; line < all.size(); ++line) {
        const auto converted = detail::convert<target>(std::move(all[line].value));
        memcpy(&bytes[line * sizeof(target)], static_cast<const void*>(&converted), sizeof(target));
      }
      detail::copy_and_wait(detail::cuda_launcher(call, where.stream()), start, bytes.data(), bytes.size());
#endif
    }
  }

  /// Adds `chunk`, and writes what a scan of the whole input would for its items. On the GPU the writing is only
  /// enqueued.
  /// @throws invalid_argument if `start()` is not 0, or if the partial runs along an axis.
  template <backend Where, input_range Input, class Out, class... Init>
    requires(sizeof...(Init) <= 1)
  partial& inclusive_scan(const Where& where, Input&& chunk, Out&& out, const Init&... init) {
    return add_and_scan<detail::scan_kind::inclusive>("partial::inclusive_scan", where, detail::as_view(chunk), out,
                                                      init...);
  }
  template <backend Where, input_range Input, class Out, class... Init>
    requires(sizeof...(Init) <= 1)
  partial& exclusive_scan(const Where& where, Input&& chunk, Out&& out, const Init&... init) {
    return add_and_scan<detail::scan_kind::exclusive>("partial::exclusive_scan", where, detail::as_view(chunk), out,
                                                      init...);
  }

  /// Serialises the partial in the format of docs/format.md, which C and Python read too.
  [[nodiscard]] std::vector<std::byte> to_bytes() const {
    require_plain_states();
    return detail::stored(shard_, detail::record_of<fold_type>::count, detail::records_of<fold_type>);
  }

  /// Reads a partial from `bytes`, a contiguous range that holds what `to_bytes` gave.
  /// @throws invalid_argument if the bytes are truncated, damaged, of a newer version, or of another `Item` or `Op`.
  template <class Bytes>
  [[nodiscard]] static partial from_bytes(const Bytes& bytes, Op op = {}) {
    constexpr const char* call = "partial::from_bytes";
    require_plain_states();
    partial made(std::move(op));
    made.shard_ = detail::stored_shard(call, std::data(bytes), std::size(bytes) * sizeof(*std::data(bytes)))
                      .template read<detail::state_list<state>>(made.identity(), [](detail::record_list records) {
                        return detail::states_of<fold_type>(call, std::move(records));
                      });
    return made;
  }

 private:
  friend detail::partial_steps;

  static void require_plain_states() {
    static_assert(std::is_trivially_copyable_v<state>,
                  "warpfold: only a trivially copyable state can be stored, or sent to another process");
  }

  [[nodiscard]] fold_type fold() const { return detail::bind<Item>(detail::none{}, op_); }

  [[nodiscard]] detail::fold_identity identity() const { return detail::identity_of<Item>(fold()); }

  template <class Input, class Init = detail::none>
  static void require_same_states() {
    static_assert(detail::same<detail::present_t<Input>, detail::present_t<Item>>,
                  "warpfold: the chunk's items are not of the partial's type");
    static_assert(
        detail::same<typename detail::fold_t<Input, detail::none, Op>::present_state, state>,
        "warpfold: under each, every chunk must mask the same parts; make the partial with warpfold::partial_for");
    static_assert(
        detail::same<typename detail::fold_t<Input, Init, Op>::present_state, state> && !detail::read_late<Init>,
        "warpfold: a partial's init must be a value on the host that does not widen the accumulator; name that with "
        "warpfold::accumulate_as");
  }

  partial& append(const shard& more, const char* call = "partial::add") {
    const detail::default_float_mode mode;
    shard_ = shard_.merged(call, more, detail::joining(fold()));
    return *this;
  }

  template <class Where, detail::view View, class Axis>
  shard totals_of(const char* call, const Where& where, const View& chunk, Axis axis) const {
    require_same_states<typename View::item>();
    static_assert(!detail::is_measure<Where>, "warpfold: a partial waits for its work, which cannot be measured");
    constexpr bool along = !detail::same<Axis, detail::none>;
    const detail::default_float_mode mode;
    const detail::shard_facts facts = detail::facts_of_chunk(call, shard_, chunk, axis);
    const detail::named items{chunk, "the input"};
    if constexpr (detail::is_cpu<Where>) {
      check_for_cpu(call, where, items);
      return detail::piece_totals<along>(call, where, facts, detail::verified(call, where, chunk), op_);
    } else {
#if WARPFOLD_HAS_GPU
      static_assert(detail::fits_gpu<View, fold_type>());
      using detail::context_of;
      const auto context = context_of(call, where);
      context.check(items);
      return detail::piece_totals<along>(call, context, facts, chunk, op_);
#endif
    }
  }

#if WARPFOLD_HAS_GPU
  template <class Where, detail::view View, class Axis>
  partial& stream(const Where& where, const View& items, Axis axis, const streaming& how) {
    constexpr const char* call = "partial::add_streamed";
    static_assert(detail::can_stream<View>,
                  "warpfold: only arrays can be streamed, and transforms, zips and masks of them");
    partial next = *this;
    detail::check_for_cpu(call, how.packers);
    detail::for_each_chunk<!detail::same<Axis, detail::none>>(
        detail::cuda_launcher(call, where.stream()), {how}, detail::facts_of_chunk(call, shard_, items, axis), items,
        [&](const auto& chunk) { next.append(next.totals_of(call, where, chunk, axis), call); });
    shard_ = std::move(next.shard_);
    return *this;
  }
#endif

  template <class Where, class Out>
  static auto checked_output(const char* call, const Where& where, Out& destination, int64_t count) {
    const auto out = detail::as_output(call, destination, count);
    const auto memory = detail::written(out, count);
    if constexpr (detail::is_cpu<Where>) {
      check_for_cpu(call, where, detail::named{memory, "the output"});
    } else {
      static_assert(std::is_pointer_v<decltype(out)>,
                    "warpfold: on the GPU a partial's results are copied, so the output must be contiguous");
#if WARPFOLD_HAS_GPU
      using detail::context_of;
      context_of(call, where).check(detail::named{memory, "the output"});
#endif
    }
    return out;
  }

  template <class Init = detail::none>
  auto results(const char* call, const Init& init = {}) const {
    require_same_states<Item, Init>();
    const auto finishing = detail::bind<Item>(init, op_);
    using finishing_type = detail::plain_t<decltype(finishing)>;
    const auto totals = shard_.total(detail::joining(finishing));
    std::vector<detail::maybe<typename finishing_type::result>> all;
    for (int64_t line = 0; line < shard_.lines(); ++line) {
      const bool has_items = totals != nullptr && (*totals)[line].present;
      all.push_back(has_items           ? finishing.finish(typename finishing_type::state((*totals)[line].value))
                    : totals != nullptr ? finishing.finish_absent()
                                        : finishing.finish_empty());
      if (!all.back().present) detail::throw_no_result(call);
    }
    return all;
  }

  /// Checks the arguments, and calls `go(scan, checked)`.
  template <detail::scan_kind Kind, class Where, detail::view View, class Out, class Go, class Init = detail::none>
  void check_scan(const char* call, const Where& where, const View& chunk, Out& out, const Go& go,
                  const Init& init = {}) const {
    require_same_states<typename View::item, Init>();
    detail::check_scan<Kind>(call, where, chunk, detail::named{detail::none{}, ""}, out, init, op_, go);
  }

  template <detail::scan_kind Kind, class Where, detail::view View, class Out, class... Init>
  partial& add_and_scan(const char* call, const Where& where, const View& chunk, Out& out, const Init&... init) {
    shard_.check_starts_at_zero(call, "a scan");
    const auto go = [&](const auto& scan, const auto& checked) {
      const shard own = detail::piece_totals<false>(
          call, scan.place, detail::facts_of_chunk(call, shard_, chunk, detail::none{}), checked, op_);
      detail::scan_after(scan, checked, shard_, own);
      append(own, call);
    };
    check_scan<Kind>(call, where, chunk, out, go, init...);
    return *this;
  }

  Op op_;
  shard shard_;
};

/// An empty partial for chunks that have the type of `example`, which is not read. It may be given a `start`.
template <input_range Input, class Op, std::convertible_to<int64_t>... Start>
  requires(sizeof...(Start) <= 1)
[[nodiscard]] auto partial_for(const Input& /*example*/, Op op, Start... start) {
  using yielded = typename detail::view_t<const Input>::item;
  constexpr bool keeps_masks_apart = detail::instance_of<yielded, detail::partly_absent>;
  using item = detail::choose_t<keeps_masks_apart, yielded, item_t<const Input>>;
  return partial<item, Op>(std::move(op), start...);
}

#if WARPFOLD_HAS_GPU
/// Runs `reduce` on the GPU for an input in host memory, which it copies over in chunks. See `partial::add_streamed`.
template <class Resource, input_range Input, class Op>
[[nodiscard]] auto reduce_streamed(const gpu<Resource>& where, Input&& input, Op op) {
  return warpfold::partial_for(input, op).add_streamed(where, input).result();
}

template <class Resource, input_range Input, class Init, class Op>
[[nodiscard]] auto reduce_streamed(const gpu<Resource>& where, Input&& input, Init init, Op op) {
  return warpfold::partial_for(input, detail::widened_for<item_t<Input>, Init>(op))
      .add_streamed(where, input)
      .result(init);
}
#endif

}  // namespace warpfold
