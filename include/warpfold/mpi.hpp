// Reductions and scans of an array that is split into shards across MPI ranks, in rank order. The results have the same
// bits as one call on the whole array.
//
// Every rank of the communicator must call, with the same item type, init and operator. Each passes its own `where`,
// and a shard of any length. If a call fails on one rank, it throws on all.
#pragma once

#include <optional>

#include <warpfold/partial/exchange.hpp>
#include <warpfold/views.hpp>

namespace warpfold {
namespace detail {

/// `Axis` is `int64_t`, or `none`.
template <view View, class Axis>
struct rank_shard {
  View items;
  std::optional<int64_t> start;
  Axis axis;
};

template <class Input>
auto as_rank_shard(Input& input) {
  if constexpr (instance_of<plain_t<Input>, rank_shard>) return input;
  else return rank_shard<view_t<Input&>, none>{as_view(input), {}, {}};
}

/// A hash of a value that all ranks must share. If the value's bytes may hold padding, the hash says only that there is
/// a value.
template <class T>
uint32_t digest_of([[maybe_unused]] T value) {
#if __has_builtin(__builtin_clear_padding) && !defined(__CUDACC__)
  if constexpr (trivially_copyable<T>) {
    __builtin_clear_padding(&value);
    return checksum(&value, sizeof(T)) | 1U;
  }
#endif
  if constexpr (number<T> || std::has_unique_object_representations_v<T>) return checksum(&value, sizeof(T)) | 1U;
  else return 1;
}

struct partial_steps {
  /// Makes the ranks compare their inits, their results for no items, and `more`.
  template <class Shard, class Op, class... Init>
  static void set_terms(exchange& ranks, int more, const Op& op, const Init&... init) {
    ranks.attempt([&] {
      const auto fold = [&](const auto& first, const auto&... /*rest*/) {
        return detail::bind<typename decltype(Shard::items)::item>(first, op);
      }(init..., none{});
      const auto empty = fold.finish_empty();
      const uint32_t terms[] = {static_cast<uint32_t>(more), sizeof...(Init) == 0 ? 0 : digest_of(fold.init),
                                empty.present ? digest_of(empty.value) : 0};
      ranks.set_terms(checksum(terms, sizeof(terms)));
    });
  }

  /// Gives the start that this rank was given, or else the number of items on lower ranks. All ranks must call, since
  /// any of them may need that number.
  template <view View, class Axis, class Op>
  static maybe<int64_t> found_start(exchange& ranks, const rank_shard<View, Axis>& mine, const Op& op) {
    int64_t count = 0;
    ranks.attempt([&] {
      count = facts_of_chunk(ranks.call(), warpfold::partial_for(mine.items, op).shard_, mine.items, mine.axis).end;
    });
    const int64_t before = ranks.sum_before(count);
    return maybe<int64_t>(mine.start.value_or(before));
  }

  /// Folds this rank's shard into a partial. Any failure is stored in `ranks`, including one from
  /// `check(partial, facts)`.
  template <class Where, view View, class Axis, class Op, class Check>
  static auto own_totals(exchange& ranks, const Where& where, const rank_shard<View, Axis>& mine, maybe<int64_t> start,
                         const Op& op, const Check& check) {
    auto own = warpfold::partial_for(mine.items, op);
    ranks.attempt([&] {
      own.shard_ = {own.identity().at(ranks.call(), start)};
      check(own, facts_of_chunk(ranks.call(), own.shard_, mine.items, mine.axis));
      own.append(own.totals_of(ranks.call(), where, mine.items, mine.axis), ranks.call());
    });
    return own;
  }

  /// The most bytes that any merge of partials like `own` can take. Without an axis, that depends only on the types.
  template <bool AlongAxis, class Partial>
  static int64_t room_for(exchange& ranks, const Partial& own) {
    const int64_t words = record_of<typename Partial::fold_type>::count;
    const bool has_one = own.shard_.rule != grouping::tree;
    if constexpr (AlongAxis) {
      const auto pieces = [&](int64_t end) { return has_one ? 1 : 2 * (64 - __builtin_clzll(end | 1)); };
      return ranks.greatest(static_cast<int64_t>(stored_size(own.shard_, pieces(own.end()), words)));
    } else {
      return static_cast<int64_t>(stored_size(own.shard_, has_one ? 1 : 2 * 62, words));
    }
  }

  template <bool AlongAxis, class Partial>
  static Partial merged(exchange& ranks, const Partial& own) {
    return *ranks.merge_all(&own, own.op_, room_for<AlongAxis>(ranks, own));  // NOLINT(*-unchecked-optional-access)
  }

  /// Tries to merge in one collective. That works if every rank gave its start or, for exact sums, if none did.
  template <class Where, view View, class Op, class Check>
  static auto merged_at_once(exchange& ranks, const Where& where, const rank_shard<View, none>& mine, const Op& op,
                             const Check& check) {
    auto own = warpfold::partial_for(mine.items, op);
    const int64_t room = room_for<false>(ranks, own);
    ranks.set_placed(mine.start.has_value());
    if (!mine.start && own.shard_.rule != grouping::unplaced)
      return ranks.merge_all(static_cast<decltype(&own)>(nullptr), op, room);
    const auto folded =
        own_totals(ranks, where, mine, present_if(mine.start.has_value(), mine.start.value_or(0)), op, check);
    return ranks.merge_all(&folded, op, room);
  }

  template <class Where, view View, class Axis, class Op, class Check>
  static auto whole(exchange& ranks, const Where& where, const rank_shard<View, Axis>& mine, const Op& op,
                    const Check& check) {
    auto all = [&] {
      if constexpr (same<Axis, none>) {
        if (auto found = merged_at_once(ranks, where, mine, op, check)) return *std::move(found);
      }
      ranks.set_placed(true);
      return merged<!same<Axis, none>>(ranks, own_totals(ranks, where, mine, found_start(ranks, mine, op), op, check));
    }();
    check_starts_at_zero(ranks.call(), all.shard_);
    return all;
  }

  template <class Where, class Shard, class Op, class... Init>
  static auto allreduce(const char* call, MPI_Comm comm, const Where& where, const Shard& mine, const Op& op,
                        const Init&... init) {
    static_assert(same<decltype(mine.axis), none>,
                  "warpfold: along an axis there are many results; use allreduce_into");
    exchange ranks(call, comm);
    set_terms<Shard>(ranks, 0, op, init...);
    return whole(ranks, where, mine, widened<Shard, Init...>(op), [](const auto&... /*nothing*/) {}).result(init...);
  }

  template <class Where, class Shard, class Op, class... Init>
  static auto reduce(MPI_Comm comm, int root, const Where& where, const Shard& mine, const Op& op,
                     const Init&... init) {
    exchange ranks("mpi::reduce", comm);
    ranks.attempt([&] { ranks.check_rank(root); });
    set_terms<Shard>(ranks, root, op, init...);
    auto total =
        whole(ranks, where, mine, widened<Shard, Init...>(op), [](const auto&... /*nothing*/) {}).result(init...);
    return ranks.rank() == root ? std::optional(std::move(total)) : std::nullopt;
  }

  template <class Where, class Shard, class Out, class Op, class... Init>
  static void allreduce_into(MPI_Comm comm, const Where& where, const Shard& mine, Out& out, const Op& op,
                             const Init&... init) {
    exchange ranks("mpi::allreduce_into", comm);
    set_terms<Shard>(ranks, 0, op, init...);
    const auto check = [&](const auto& own, const shard_facts& facts) {
      own.checked_output(ranks.call(), where, out, facts.lines());
    };
    whole(ranks, where, mine, widened<Shard, Init...>(op), check).result_into(where, out, init...);
  }

  template <scan_kind Kind, class Where, class Shard, class Out, class Op, class... Init>
  static void scan(MPI_Comm comm, const Where& where, const Shard& mine, Out& out, const Op& op, const Init&... init) {
    static_assert(same<decltype(mine.axis), none>,
                  "warpfold: a scan over ranks runs over all items, and takes no axis");
    const char* const call = Kind == scan_kind::inclusive ? "mpi::inclusive_scan" : "mpi::exclusive_scan";
    exchange ranks(call, comm);
    set_terms<Shard>(ranks, static_cast<int>(Kind), op, init...);
    const auto checked = [&](const auto& own, const auto& go) {
      own.template check_scan<Kind>(call, where, mine.items, out, go, init...);
    };
    const auto own = own_totals(
        ranks, where, mine, found_start(ranks, mine, op), widened<Shard, Init...>(op),
        [&](const auto& empty, const shard_facts& /*facts*/) { checked(empty, [](const auto&... /*all*/) {}); });
    const auto before = ranks.merge_before(own, own.op_, room_for<false>(ranks, own));
    ranks.attempt([&] {
      check_starts_at_zero(call, before.shard_);
      if (before.end() != own.start()) throw_out_of_order(call, before.shard_, own.shard_);
    });
    ranks.agree();  // Before any rank writes.
    ranks.attempt([&] {
      checked(own, [&](const auto& scan, const auto& items) { scan_after(scan, items, before.shard_, own.shard_); });
    });
    ranks.agree();
  }

 private:
  template <class Shard, class Init = none, class Op>
  static auto widened(const Op& op) {
    return widened_for<item_t<decltype(Shard::items)>, Init>(op);
  }

  static void check_starts_at_zero(const char* call, const shard_facts& all) {
    if (all.start != 0)
      throw invalid_argument(call, "the first shard starts at " + std::to_string(all.start) + "; it must start at 0");
  }

  [[noreturn]] static void throw_out_of_order(const char* call, const shard_facts& before, const shard_facts& own) {
    throw invalid_argument(call, "a rank holds the items " + own.range_text() + ", and those before it " +
                                     before.range_text() + "; shards must follow each other, with no gap or overlap");
  }
};

}  // namespace detail

namespace mpi {

/// An input, or the result of `shard` or `along`.
template <class Input>
concept shard_input = input_range<Input> || detail::instance_of<std::remove_cvref_t<Input>, detail::rank_shard>;

/// Marks `items` as a shard whose first item has the index `start` in the whole array. If every rank gives its start,
/// the call saves the collectives that would find them.
template <input_range Input>
[[nodiscard]] auto shard(Input&& items, int64_t start) {
  detail::require_lasting<Input>();
  return detail::rank_shard<detail::view_t<Input>, detail::none>{detail::as_view(items), start, {}};
}

/// Marks `input` as a shard of a `strided` array that is split along `axis`, and is reduced over that axis alone.
template <shard_input Input>
[[nodiscard]] auto along(int64_t axis, Input&& input) {
  if constexpr (input_range<Input>) detail::require_lasting<Input>();
  const auto given = detail::as_rank_shard(input);
  return detail::rank_shard<decltype(given.items), int64_t>{given.items, given.start, axis};
}

/// Gives every rank what `warpfold::reduce` gives for the whole array.
/// @throws rank_error if another rank has failed. That rank throws its own exception.
template <backend Where, shard_input Input, class Op>
[[nodiscard]] auto allreduce(MPI_Comm comm, const Where& where, Input&& input, Op op) {
  return detail::partial_steps::allreduce("mpi::allreduce", comm, where, detail::as_rank_shard(input), op);
}
template <backend Where, shard_input Input, class Init, class Op>
[[nodiscard]] auto allreduce(MPI_Comm comm, const Where& where, Input&& input, Init init, Op op) {
  return detail::partial_steps::allreduce("mpi::allreduce", comm, where, detail::as_rank_shard(input), op, init);
}

/// As `allreduce`, but gives a `std::optional`, which is empty except on `root`.
template <backend Where, shard_input Input, class Op>
[[nodiscard]] auto reduce(MPI_Comm comm, int root, const Where& where, Input&& input, Op op) {
  return detail::partial_steps::reduce(comm, root, where, detail::as_rank_shard(input), op);
}
template <backend Where, shard_input Input, class Init, class Op>
[[nodiscard]] auto reduce(MPI_Comm comm, int root, const Where& where, Input&& input, Init init, Op op) {
  return detail::partial_steps::reduce(comm, root, where, detail::as_rank_shard(input), op, init);
}

/// As `allreduce`, but writes to memory of `where`, as `partial::result_into` does. The input may be `along` an axis.
template <backend Where, shard_input Input, class Out, class Op>
void allreduce_into(MPI_Comm comm, const Where& where, Input&& input, Out&& out, Op op) {
  detail::partial_steps::allreduce_into(comm, where, detail::as_rank_shard(input), out, op);
}
template <backend Where, shard_input Input, class Out, class Init, class Op>
void allreduce_into(MPI_Comm comm, const Where& where, Input&& input, Out&& out, Init init, Op op) {
  detail::partial_steps::allreduce_into(comm, where, detail::as_rank_shard(input), out, op, init);
}

/// Writes this rank's part of the scan of the whole array. On the GPU the writing is only enqueued.
template <backend Where, shard_input Input, class Out, class Op>
void inclusive_scan(MPI_Comm comm, const Where& where, Input&& input, Out&& out, Op op) {
  detail::partial_steps::scan<detail::scan_kind::inclusive>(comm, where, detail::as_rank_shard(input), out, op);
}
template <backend Where, shard_input Input, class Out, class Init, class Op>
void inclusive_scan(MPI_Comm comm, const Where& where, Input&& input, Out&& out, Init init, Op op) {
  detail::partial_steps::scan<detail::scan_kind::inclusive>(comm, where, detail::as_rank_shard(input), out, op, init);
}
template <backend Where, shard_input Input, class Out, class Op>
void exclusive_scan(MPI_Comm comm, const Where& where, Input&& input, Out&& out, Op op) {
  detail::partial_steps::scan<detail::scan_kind::exclusive>(comm, where, detail::as_rank_shard(input), out, op);
}
template <backend Where, shard_input Input, class Out, class Init, class Op>
void exclusive_scan(MPI_Comm comm, const Where& where, Input&& input, Out&& out, Init init, Op op) {
  detail::partial_steps::scan<detail::scan_kind::exclusive>(comm, where, detail::as_rank_shard(input), out, op, init);
}

/// Gives every rank the merge of all ranks' partials, such as those that each has streamed.
template <class Item, class Op>
[[nodiscard]] partial<Item, Op> allmerge(MPI_Comm comm, const partial<Item, Op>& own) {
  detail::exchange ranks("mpi::allmerge", comm);
  return detail::partial_steps::merged<true>(ranks, own);
}

}  // namespace mpi
}  // namespace warpfold
