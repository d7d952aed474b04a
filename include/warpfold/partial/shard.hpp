// What a partial knows of its items: where they lie, and the total of each of their aligned pieces.
#pragma once

#include <vector>

#include <warpfold/fold/pieces.hpp>
#include <warpfold/host/counted_ptr.hpp>
#include <warpfold/host/strided.hpp>

namespace warpfold::detail {

/// How much a fold's bits depend on where its items lie. These numbers are stored.
enum class grouping : uint8_t {
  tree,      // A total is kept for each aligned piece.
  any,       // One total serves.
  unplaced,  // The items need not even be neighbours: an exact sum that was given no start.
};

struct shard_facts {
  static constexpr int no_axis = -1, not_known = -2;
  static constexpr int64_t last_end = int64_t{1} << 62;

  std::string signature;  // Names the items' type and the fold.
  grouping rule = grouping::tree;
  int64_t start = 0, end = 0;
  int axis = not_known;  // Until the first chunk.
  dimensions kept{};     // The extents of the other axes.
  uint32_t version = 1;  // The lowest version of the stored form that can hold this shard.

  [[nodiscard]] int64_t lines() const { return items_over(kept, axes_between(0, kept.size())); }

  /// The shard's aligned pieces, with positions counted from `start`.
  [[nodiscard]] piece_cut cut() const {
    if (start == end) return {};
    if (rule != grouping::tree) return {.falling = end - start, .count = 1};
    // Pieces grow up to `middle`, the position in (start, end] that is a multiple of the highest power of two.
    const int level = 63 - __builtin_clzll(start ^ end);
    const int64_t middle = end >> level << level;
    const int rising_count = __builtin_popcountll(middle - start);
    return {middle - start, end - middle, rising_count, rising_count + __builtin_popcountll(end - middle)};
  }

  /// The facts of a chunk that follows these items, and has `shape`. `along` is one of its axes, or `no_axis`.
  [[nodiscard]] shard_facts followed_by(const char* call, const dimensions& shape, int along) const {
    shard_facts next{signature, rule, end, end, along, {}, version};
    int64_t count = 1;
    for (int number = 0; number < shape.size(); ++number) {
      if (along == no_axis || number == along) count *= shape[number];
      else next.kept.push_back(shape[number]);
    }
    check_same_layout(call, next);
    next.end = checked_end(call, count);
    return next;
  }

  [[nodiscard]] int64_t checked_end(const char* call, int64_t more) const {
    if (more > last_end - end) throw invalid_argument(call, "the items would end past 2^62; use a lower start");
    return end + more;
  }

  void check_same_fold(const char* call, const std::string& other) const {
    if (other == signature) return;
    throw invalid_argument(call, "the partial is of " + signature + ", but got " + other +
                                     "; the items' type, the accumulator and the reducer must be the same");
  }

  void check_same_layout(const char* call, const shard_facts& other) const {
    if (axis == not_known || other.axis == not_known || (axis == other.axis && kept == other.kept)) return;
    throw invalid_argument(call, "the partial is " + layout_text() + ", but got items " + other.layout_text() +
                                     "; only the reduced axis may differ in length");
  }

  /// Sets an exact sum's grouping and version, according to whether it has a start.
  void place_exact_sum(bool has_start) {
    rule = has_start ? grouping::any : grouping::unplaced;
    version = has_start ? 2 : 1;
  }

  /// Throws unless the shard starts at item 0. `doing` names the operation for the message.
  void check_starts_at_zero(const char* call, const char* doing, const char* otherwise = "") const {
    if (start == 0) return;
    throw invalid_argument(call, std::string(doing) + " needs all earlier items, but those from 0 up to " +
                                     std::to_string(start) + " are missing; merge them first" + otherwise);
  }

  void check_has_result(const char* call) const {
    check_starts_at_zero(call, "a result", ", or ask for this shard only");
  }

  [[nodiscard]] std::string range_text() const {
    return "[" + std::to_string(start) + ", " + std::to_string(end) + ")";
  }

 private:
  [[nodiscard]] std::string layout_text() const {
    return axis == no_axis ? "over all axes"
                           : "along axis " + std::to_string(axis) + ", with results of shape " + to_text(kept);
  }
};

/// A fold, as partials know it.
struct fold_identity {
  std::string signature;
  grouping rule = grouping::tree;
  int record_words = 0;

  // Version 1 of the stored form had another signature for some folds, and no exponent in the record of a product.
  std::string version_1_signature;
  std::vector<int> exponents{};  // The offset in a record of each exponent, which takes two words.

  /// The facts of an empty partial. With no start, it starts at 0, except that an exact sum is then unplaced.
  [[nodiscard]] shard_facts at(const char* call, maybe<int64_t> start) const {
    const int64_t first = start.present ? start.value : 0;
    if (first < 0 || first > shard_facts::last_end)
      throw invalid_argument(call, "the start is " + std::to_string(first) + "; it must lie between 0 and 2^62");
    shard_facts facts{signature, rule, first, first};
    facts.version = signature == version_1_signature ? 1 : 2;
    if (rule == grouping::unplaced) facts.place_exact_sum(start.present);
    return facts;
  }
};

/// Calls `fold(cut, index, number)` with cuts that together cover all pieces. `index` is the index of the cut's first
/// item, and `number` is the number of its first piece. Back ends count indices from each piece's start, so a fold that
/// `uses_index` gets one piece per cut.
template <class Fold>
void for_each_cut(const shard_facts& facts, bool uses_index, const Fold& fold) {
  const piece_cut all = facts.cut();
  if (all.count == 0 || facts.lines() == 0) return;
  if (!uses_index) return fold(all, facts.start, 0);
  for (int number = 0; number < all.count; ++number)
    fold(piece_cut{.falling = all[number].length, .count = 1, .first = all[number].begin},
         facts.start + all[number].begin, number);
}

/// The steps of a chunk's scan. Each has a piece, the index of its first item, and the range of `lefts` that holds the
/// totals of everything before the piece, nearest first.
template <class Totals>
struct scan_steps {
  struct step {
    item_range piece;
    int64_t index, first_left, lefts;
  };
  std::vector<step> pieces;
  std::vector<counted_ptr<const Totals>> lefts;
};

/// A shard's facts, and the totals of its pieces. A `Totals` holds a state for each line. Totals are immutable, so
/// copies of a shard share them, and each `join(left, right)` returns new ones.
template <class Totals>
struct shard : shard_facts {
  using shared = counted_ptr<const Totals>;
  std::vector<shared> pieces{};

  template <class Join>
  [[nodiscard]] shard merged(const char* call, const shard& other, const Join& join) const {
    check_same_fold(call, other.signature);
    check_same_layout(call, other);
    if (rule != other.rule) return beside(other).merged(call, other.beside(*this), join);
    const bool is_first = comes_before(call, other);
    shard both = is_first ? *this : other;
    const shard& second = is_first ? other : *this;
    if (both.axis == not_known) {
      both.axis = second.axis;
      both.kept = second.kept;
    }
    const piece_cut cut = second.cut();
    for (int number = 0; number < cut.count; ++number) both.push(call, second.pieces[number], cut[number].length, join);
    return both;
  }

  /// Appends the total of an aligned piece.
  template <class Join>
  void push(const char* call, shared total, int64_t length, const Join& join) {
    int64_t begin = end;
    end = checked_end(call, length);
    while (!pieces.empty() && (rule != grouping::tree || ((begin & length) != 0 && begin - length >= start))) {
      total = counted_ptr<const Totals>::make(join(*pieces.back(), *total));
      pieces.pop_back();
      begin -= length;
      length = end - begin;
    }
    pieces.push_back(std::move(total));
  }

  /// The total of the whole shard, or null if it has no items. Items before `start` count as absent.
  template <class Join>
  [[nodiscard]] shared total(const Join& join) const {
    return pieces.empty() ? nullptr : total(0, static_cast<int>(pieces.size()), join);
  }

  /// The steps for scanning `next`, the chunk that follows these items.
  template <class Join>
  [[nodiscard]] scan_steps<Totals> steps_through(const char* call, const shard& next, const Join& join) const {
    scan_steps<Totals> steps;
    shard before = *this;
    const piece_cut cut = next.cut();
    for (int number = 0; number < cut.count; ++number) {
      steps.pieces.push_back({cut[number], before.end, std::ssize(steps.lefts), std::ssize(before.pieces)});
      steps.lefts.insert(steps.lefts.end(), before.pieces.rbegin(), before.pieces.rend());
      before.push(call, next.pieces[number], cut[number].length, join);
    }
    return steps;
  }

 private:
  /// This shard, adjusted to merge with `other`, where both are exact sums and only one has a start. The one with no
  /// start is taken to start at 0, as any other partial would. If the one with a start also begins at 0, that cannot be
  /// what was meant, so both become unplaced.
  [[nodiscard]] shard beside(const shard& other) const {
    const shard& placed = rule == grouping::unplaced ? other : *this;
    const bool other_is_empty = (rule == grouping::unplaced ? end : other.end) == 0;
    shard made = *this;
    made.place_exact_sum(placed.start > 0 || other_is_empty);
    if (rule == grouping::unplaced && other_is_empty) made.start = made.end = placed.start;
    return made;
  }

  /// Whether this shard comes before `other`. Throws for a gap or an overlap, but an empty shard may lie anywhere
  /// within the other.
  [[nodiscard]] bool comes_before(const char* call, const shard& other) const {
    const auto lies_in = [](const shard& one, const shard& whole) {
      return one.start == one.end && one.start >= whole.start && one.start <= whole.end;
    };
    if (rule == grouping::unplaced || end == other.start || lies_in(other, *this)) return true;
    if (other.end == start || lies_in(*this, other)) return false;
    const bool overlaps = start < other.end && other.start < end;
    throw invalid_argument(call, "the items " + range_text() + " and " + other.range_text() +
                                     (overlaps ? " overlap" : " have a gap between them") + "; merge only neighbours");
  }

  template <class Join>
  [[nodiscard]] shared total(int first, int last, const Join& join) const {
    if (last - first == 1) return pieces[first];
    const auto level = [&, all = cut()](int piece) { return __builtin_ctzll(start + all[piece].begin); };
    int split = first + 1;
    for (int piece = split + 1; piece < last; ++piece) split = level(piece) > level(split) ? piece : split;
    return counted_ptr<const Totals>::make(join(*total(first, split, join), *total(split, last, join)));
  }
};

}  // namespace warpfold::detail
