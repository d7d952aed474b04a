// A stable radix sort by group. Each item becomes one word, with its group in the high bits and a payload below: its
// position, or the item itself. Each pass counts one digit in each tile, scans the counts, and moves the words to their
// places. The first pass drops the items that are in no group, or puts them in an extra group, so that they come last.
// A single tile needs no counts from others, so each of its passes is one launch.
#pragma once

#include <warpfold/gpu/groups/arguments.hpp>
#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/warp/clean_up.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// A tile's count of a digit. After the scan, it is where the tile's words with that digit go.
[[nodiscard]] WARPFOLD_DEVICE int64_t& count_of(const sort_pass& pass, int digit, int64_t tile) {
  return pass.counts[(digit * pass.tiles) + tile];
}

/// Loads a thread's words; a missing word is negative. Each warp takes a range of the tile, 32 words at a time. If
/// `Payload` is `none`, `index` holds the words of an earlier pass.
template <view Index, class Payload>
WARPFOLD_DEVICE void load_words(int64_t (&words)[sort_tuning::rounds], const Index& index, const Payload& payload,
                                const sort_pass& pass, int64_t tile) {
  const int64_t first =
      (tile * sort_tuning::tile_items) + (warp_index() * sort_tuning::rounds * warp_lanes) + lane_index();
  const int64_t count = same<Payload, none> ? *pass.kept : index.count();
  const int64_t end = Index::counted_late && pass.ungrouped != no_group ? index.size() : count;
  const auto left = static_cast<int>(greater<int64_t>(lesser<int64_t>(end - first, sort_tuning::tile_items), 0));
  const auto word_at = [&](int64_t i) -> int64_t {
    if constexpr (same<Payload, none>) {
      return index[i];
    } else {
      uint64_t low = i;
      int64_t key = Index::counted_late && i >= count ? no_group : detail::group_of(index[i], pass.groups);
      if constexpr (view<Payload>) low = detail::bit_cast<bits_t<typename Payload::item>>(payload[i]);
      else key = key == no_group ? pass.ungrouped : key;
      return static_cast<int64_t>((static_cast<uint64_t>(key) << pass.payload_bits) | low);
    }
  };
  if (left > (sort_tuning::rounds - 1) * warp_lanes) {  // Loads overlap only if no branch guards them.
    WARPFOLD_UNROLL
    for (int r = 0; r < sort_tuning::rounds; ++r) words[r] = word_at(first + (r * warp_lanes));
  } else {
    WARPFOLD_UNROLL
    for (int r = 0; r < sort_tuning::rounds; ++r)
      words[r] = r * warp_lanes < left ? word_at(first + (r * warp_lanes)) : no_group;
  }
}

struct digit_counts {
  uint32_t of[sort_tuning::counted_tiles][sort_tuning::most_digits];
};

/// Each block counts `each` tiles, a power of two. `Payload` is `own_position` or `none`.
template <class Index, class Payload>
WARPFOLD_KERNEL(sort_tuning::threads, 1024)
count_digits_kernel(Index index, sort_pass pass, Payload /*payload*/, int each) {
  if (never()) name_view_code(index);
  simt::await_previous_kernel();
  auto& counts = simt::shared<digit_counts>().of;
  const int64_t first = int64_t{simt::block_index()} * each;
  const int log_each = simt::highest_bit(each);
  for (int i = simt::thread_index(); i < each * pass.digits(); i += sort_tuning::threads)
    counts[i & (each - 1)][i >> log_each] = 0;
  simt::block_barrier();
  for (int tile = 0; tile < each; ++tile) {
    int64_t words[sort_tuning::rounds];
    load_words(words, index, Payload{}, pass, first + tile);
    WARPFOLD_UNROLL
    for (const int64_t word : words) {
      if (word >= 0) simt::atomic<operator_kind::plus>(&counts[tile][pass.digit_of(word)], 1U);
    }
  }
  simt::block_barrier();
  for (int i = simt::thread_index(); i < each * pass.digits(); i += sort_tuning::threads) {
    if (const int tile = i & (each - 1); first + tile < pass.tiles)
      count_of(pass, i >> log_each, first + tile) = counts[tile][i >> log_each];
  }
  if (simt::block_index() == 0 && simt::thread_index() == 0) pass.counts[pass.digits() * pass.tiles] = 0;
}

/// Sorts a tile in shared memory, so that each digit's words are written out together.
class tile_dealer {
  static constexpr int threads = sort_tuning::threads, warps = threads / warp_lanes, rounds = sort_tuning::rounds;
  static constexpr int own_digits = sort_tuning::most_digits / threads;

 public:
  struct memory {
    int64_t words[sort_tuning::tile_items];
    int64_t bases[sort_tuning::most_digits];           // Output place minus place in the tile, for each digit.
    uint16_t places[warps][sort_tuning::most_digits];  // First each warp's count of a digit, then where its words go.
    int of_warp[warps];
  };

  WARPFOLD_DEVICE tile_dealer(memory& shared, const sort_pass& pass) : shared_(shared), pass_(pass) {}

  /// Gives the number of words.
  WARPFOLD_DEVICE int deal(const int64_t (&words)[rounds]) const {
    uint16_t* const places = shared_.places[warp_index()];
    for (int digit = lane_index(); digit < pass_.digits(); digit += warp_lanes) places[digit] = 0;
    int ranks[rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) ranks[r] = rank_in_warp(words[r], places);
    simt::block_barrier();
    const int count = place_digits();
    simt::block_barrier();
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) {
      if (words[r] >= 0) shared_.words[places[pass_.digit_of(words[r])] + ranks[r]] = words[r];
    }
    simt::block_barrier();
    WARPFOLD_UNROLL_BY(8)
    for (int place = simt::thread_index(); place < count; place += threads) {
      const int64_t word = shared_.words[place];
      pass_.out[shared_.bases[pass_.digit_of(word)] + place] = word;
    }
    return count;
  }

 private:
  /// How many of the warp's earlier words have this digit.
  WARPFOLD_DEVICE int rank_in_warp(int64_t word, uint16_t* counts) const {
    const int digit = pass_.digit_of(word);
    uint32_t alike = simt::ballot(word >= 0);
    WARPFOLD_UNROLL
    for (int bit = 0; bit < sort_tuning::most_bits; ++bit) {
      if (bit % 3 == 0 && bit >= pass_.bits) break;
      const bool is_set = (digit & (1 << bit)) != 0;
      const uint32_t set = simt::ballot(is_set);
      alike &= is_set ? set : ~set;
    }
    simt::warp_barrier();
    const int rank = counts[digit] + simt::count_bits(alike & lanes_below());
    simt::warp_barrier();
    if (alike >> lane_index() == 1) counts[digit] = static_cast<uint16_t>(rank + 1);
    return rank;
  }

  /// Turns the warps' counts into places, and gives the number of words.
  [[nodiscard]] WARPFOLD_DEVICE int place_digits() const {
    const int first = simt::thread_index() * own_digits;
    const int own = greater(lesser(pass_.digits() - first, own_digits), 0);
    const bool is_alone = pass_.tiles == 1;
    int64_t starts[own_digits];
    int total = 0;
    WARPFOLD_UNROLL
    for (int k = 0; k < own_digits; ++k) {
      starts[k] = k < own && !is_alone ? count_of(pass_, first + k, simt::block_index()) : 0;
      for (int warp = 0; warp < warps && k < own; ++warp) total += shared_.places[warp][first + k];
    }
    const int so_far = running_sum(total);
    const int own_warp = warp_index();
    if (lane_index() == warp_lanes - 1) shared_.of_warp[own_warp] = so_far;
    simt::block_barrier();
    int place = so_far - total;
    int count = 0;
    for (int warp = 0; warp < warps; ++warp) {
      place += warp < own_warp ? shared_.of_warp[warp] : 0;
      count += shared_.of_warp[warp];
    }
    WARPFOLD_UNROLL
    for (int k = 0; k < own_digits; ++k) {
      if (k >= own) break;
      shared_.bases[first + k] = is_alone ? 0 : starts[k] - place;
      if (pass_.offsets != nullptr && first + k <= pass_.groups) pass_.offsets[first + k] = place;
      for (auto& places : shared_.places) {
        const int more = places[first + k];
        places[first + k] = static_cast<uint16_t>(place);
        place += more;
      }
    }
    return count;
  }

  memory& shared_;
  const sort_pass& pass_;
};

template <class Index, class Payload>
WARPFOLD_KERNEL(sort_tuning::threads, sort_tuning::resident_threads)
deal_kernel(Index index, Payload payload, sort_pass pass) {
  if constexpr (view<Payload>) {
    if (never()) name_view_code(payload);
  }
  simt::await_previous_kernel();
  int64_t words[sort_tuning::rounds];
  load_words(words, index, payload, pass, simt::block_index());
  const int count = tile_dealer(simt::shared<tile_dealer::memory>(), pass).deal(words);
  if (same<Payload, none> || simt::block_index() != 0 || simt::thread_index() != 0) return;
  *pass.kept = pass.tiles == 1 ? count : pass.counts[pass.digits() * pass.tiles];
  if (pass.offsets != nullptr && pass.groups == pass.digits()) pass.offsets[pass.groups] = count;
}

/// Each thread searches the last pass's words for the starts of `each` groups. It finds the first by a binary search of
/// all words, on a path that its neighbours mostly share, and the others in growing steps from there.
template <class Word = int64_t>
WARPFOLD_KERNEL(sort_tuning::threads, 2048)
group_offsets_kernel(sort_pass last, int each, Word* offsets) {
  simt::await_previous_kernel();
  const int64_t first = ((int64_t{simt::block_index()} * sort_tuning::threads) + simt::thread_index()) * each;
  const int64_t kept = *last.kept;
  int64_t before = 0;
  for (int64_t group = first; group < lesser(first + each, last.groups + 1); ++group) {
    const auto is_earlier = [&](int64_t ahead) { return last.out[before + ahead] >> last.payload_bits < group; };
    int64_t rest = group == first ? kept : 0;
    for (; before + rest < kept && is_earlier(rest); rest = (2 * rest) + 1) before += rest + 1;
    for (rest = lesser(rest, kept - before); rest > 0;) {
      const int64_t half = rest / 2;
      const bool goes_right = is_earlier(half);
      before += goes_right ? half + 1 : 0;
      rest = goes_right ? rest - half - 1 : half;
    }
    offsets[group] = before;
  }
}

/// Strips the groups from the words to leave positions, and writes zeros for items that were dropped. Releases
/// `scratch`, if it has memory.
template <class Word = int64_t>
WARPFOLD_KERNEL(sort_tuning::threads, 2048)
positions_kernel(sort_pass last, Word items, workspace scratch) {
  simt::await_previous_kernel();
  const int64_t kept = *last.kept;
  const int64_t first = (int64_t{simt::block_index()} * sort_tuning::tile_items) + simt::thread_index();
  int64_t words[sort_tuning::rounds];
  WARPFOLD_UNROLL
  for (int r = 0; r < sort_tuning::rounds; ++r)
    words[r] = first + (r * sort_tuning::threads) < kept ? last.out[first + (r * sort_tuning::threads)] : 0;
  WARPFOLD_UNROLL
  for (int r = 0; r < sort_tuning::rounds; ++r) {
    if (const int64_t i = first + (r * sort_tuning::threads); i < items)
      last.out[i] = static_cast<int64_t>(words[r] & ~(~uint64_t{0} << last.payload_bits));
  }
  clean_up(scratch, false);
}

template <class Index, class Payload, class... Rest>
struct entry_point<kernels::count_digits, Index, sort_pass, Payload, Rest...> {
  using type = compiled<count_digits_kernel<Index, Payload>>;
};

template <class Index, class Payload, class... Rest>
struct entry_point<kernels::deal, Index, Payload, Rest...> {
  using type = compiled<deal_kernel<Index, Payload>>;
};

template <class Word, class... Rest>
struct entry_point<kernels::group_offsets, sort_pass, int, Word*, Rest...> {
  using type = compiled<group_offsets_kernel<Word>>;
};

template <class Word, class... Rest>
struct entry_point<kernels::positions, sort_pass, Word, Rest...> {
  using type = compiled<positions_kernel<Word>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
