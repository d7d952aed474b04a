// The types that the host and the kernels for an unsorted index share, and the choice of route among those kernels.
#pragma once

#include <warpfold/fold/groups.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/facts.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

namespace kernels {
struct count_digits {
  static constexpr const char *name = "count_digits_kernel", *header = "groups/sort_kernels.hpp";
};
struct deal {
  static constexpr const char *name = "deal_kernel", *header = "groups/sort_kernels.hpp";
};
struct group_offsets {
  static constexpr const char *name = "group_offsets_kernel", *header = "groups/sort_kernels.hpp";
};
struct positions {
  static constexpr const char *name = "positions_kernel", *header = "groups/sort_kernels.hpp";
};
struct scatter {
  static constexpr const char *name = "scatter_kernel", *header = "groups/scatter_kernels.hpp";
};
struct scattered_results {
  static constexpr const char *name = "scattered_results_kernel", *header = "groups/scatter_kernels.hpp";
};
}  // namespace kernels

/// Whether the sort can carry the items themselves, which saves reading them in a scattered order afterwards.
template <class Item>
concept fits_payload = number<Item> && sizeof(Item) <= 4;

template <class Item>
struct payload_as {
  WARPFOLD_HOST_DEVICE Item operator()(int64_t word) const {
    return detail::bit_cast<Item>(static_cast<bits_t<Item>>(word));
  }
};

template <class Item>
using payload_view = transform_view<position_list, payload_as<Item>, Item>;

/// The payload that makes the sort carry each item's position.
struct own_position {};

struct sort_pass {
  int64_t groups, tiles;
  int64_t ungrouped;  // The key for an item in no group: `groups` to keep it, or `no_group` to drop it.
  int payload_bits;
  int shift, bits;  // Of the digit.
  int64_t* counts;  // Each tile's count, digit by digit. The scan turns one extra entry into the total.
  int64_t* kept;    // The number of words that the first pass kept.
  int64_t* out;
  int64_t* offsets;  // If not null, this pass is the whole sort of a single tile, and writes where each group starts.

  [[nodiscard]] WARPFOLD_HOST_DEVICE int digits() const { return 1 << bits; }
  [[nodiscard]] WARPFOLD_DEVICE int digit_of(int64_t word) const {
    return static_cast<int>(word >> shift) & (digits() - 1);
  }
};

/// The exclusive sum of a pass's counts, in place.
using digit_scan = scan_job<segment_job<position_list, one_line, int64_t*,
                                        fold<operator_reducer<plus, always<int64_t>>, int64_t, int64_t, none, none>>,
                            true>;

struct scatter_plan {
  int64_t groups, share;  // `share` is the number of items for each block.
  workspace scratch;      // Zeroed: 8 bytes for each group's word, and then 1 byte for each group's mark.

  [[nodiscard]] WARPFOLD_DEVICE uint8_t* marks() const { return scratch.array<uint8_t>(8 * groups); }
};

template <class Fold>
inline constexpr operator_kind atomic_kind =
    same<decltype(Fold::reducer), count> ? operator_kind::plus
                                         : kind_of_combine<decltype(Fold::reducer), typename Fold::present_state>();

/// Whether the hardware can join this fold's states atomically, in an order that changes no bit.
template <class Fold, class State = typename Fold::present_state>
inline constexpr bool has_atomic_states =
    is_any_order<State>(atomic_kind<Fold>) && atomic_kind<Fold> != operator_kind::multiplies &&
    (integer<State> || floating<State>) && sizeof(State) <= 8;

enum class index_route : uint8_t {
  scatter,         // Joins each item to its group atomically, with no sort.
  sort_items,      // Sorts the items themselves, so that the fold then reads them in order.
  sort_positions,  // Sorts the items' positions, through which the fold gathers them.
};

template <class Job>
inline constexpr index_route index_route_of =
    Job::is_table                                                                         ? index_route::sort_positions
    : has_atomic_states<typename Job::fold_type>                                          ? index_route::scatter
    : fits_payload<typename Job::view_type::item> && !uses_index<typename Job::fold_type> ? index_route::sort_items
                                                                                          : index_route::sort_positions;

/// Gives a job like `job` that reads its items from the sorted `words`.
template <class View, class Lines, class Out, class Fold>
WARPFOLD_HOST_DEVICE auto over_payloads(const segment_job<View, Lines, Out, Fold>& job, position_list words) {
  return segment_job{payload_view<typename View::item>{words, {}}, job.lines, job.out, job.fold};
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
