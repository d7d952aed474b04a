// An exact reduce of floats on the GPU. Each thread accumulates in shared memory, blocks add their digits to the
// scratch by integer atomics, and the last block rounds.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/reduce/arguments.hpp>
#include <warpfold/gpu/warp/clean_up.hpp>
#include <warpfold/gpu/warp/lines.hpp>
#include <warpfold/gpu/warp/load.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Warps take chunks of `chunk_items` from a shared counter, so that all finish at about the same time.
template <class Shape, view View, class Accumulator>
WARPFOLD_DEVICE void accumulate_chunks(const View& input, int chunk_items, int64_t* drawn, Accumulator& mine) {
  const int64_t count = input.count();
  const int64_t warps = int64_t{simt::block_count()} * Shape::warps;
  for (int64_t chunk = (simt::block_index() * Shape::warps) + warp_index(); chunk * chunk_items < count;) {
    const int64_t ticket = lane_index() == 0 ? simt::fetch_add(drawn, 1) : 0;
    int64_t at = chunk * chunk_items;
    const int64_t end = lesser(at + chunk_items, count);
    for (; end - at >= Shape::tile_items; at += Shape::tile_items) {
      const auto tile = fetch<Shape::rows, Shape::run>(input, at);
      mine.template add<Shape::rows * Shape::run>([&](int k) { return tile(k / Shape::run, k % Shape::run); },
                                                  [&](int k) {
                                                    return input[at + (k / Shape::run * Shape::run * warp_lanes) +
                                                                 (lane_index() * Shape::run) + (k % Shape::run)];
                                                  });
    }
    WARPFOLD_UNROLL_BY(1)
    for (at += lane_index(); at < end; at += warp_lanes) {
      const auto item_at = [&](int /*k*/) { return input[at]; };
      mine.template add<1>(item_at, item_at);
    }
    chunk = warps + detail::broadcast(ticket);
  }
}

/// Adds the block's digits, whose carries must have been propagated, to `totals`. The totals have room for 2^10 blocks.
template <class Layout, int Threads>
WARPFOLD_DEVICE void add_to_totals(const exact_table<Layout::cells, Threads>& table, int64_t* totals) {
  for (int cell = simt::thread_index(); cell < Layout::cells; cell += Threads) {
    int64_t sum = 0;
    for (int i = 0; i < Threads; ++i) sum += table.cells[cell][(cell + i) & (Threads - 1)];  // Each in its own bank.
    const bool carries = cell < Layout::cells - 1;
    const int64_t low = carries ? sum & Layout::digit_mask : sum;
    if (low != 0) simt::fetch_add(totals + cell, low);
    if (low != sum) simt::fetch_add(totals + cell + 1, sum >> Layout::digit_bits);
  }
}

template <class View, class Out, class Fold, class Shape = exact_shape_t<View, Fold>>
WARPFOLD_KERNEL(Shape::threads, Shape::resident_threads)
exact_kernel(View input, Out out, Fold fold, int chunk_items, workspace scratch) {
  using digits = exact_layout<typename Fold::present_state::terms>;
  require_device_code(input, fold, out);
  auto& table = simt::shared<exact_table<digits::cells, Shape::threads>>();
  const bool leader = simt::thread_index() == 0;
  exact_accumulator<Fold, Shape::threads> mine(fold, &table.cells[0][simt::thread_index()]);
  simt::await_previous_kernel();

  accumulate_chunks<Shape>(input, chunk_items, &scratch.header()->drawn, mine);
  mine.carry();
  // The blank room holds a word for each cell, and one more for the kinds of value that were seen.
  auto* const totals = reinterpret_cast<int64_t*>(scratch.blank());
  uint32_t kinds = mine.kinds;
  for (int distance = 1; distance < warp_lanes; distance *= 2) kinds |= simt::shuffle_xor(kinds, distance, all_lanes);
  if (lane_index() == 0 && kinds != 0)
    simt::atomic<operator_kind::bit_or>(scratch.blank() + digits::cells, uint64_t{kinds});
  simt::block_barrier();
  add_to_totals<digits>(table, totals);
  simt::block_barrier();
  if (!simt::block_any(leader && simt::arrive(&scratch.header()->arrived, simt::block_count()))) return;

  // The totals become the leader's own cells.
  const auto take = [&](int word) {
    const uint64_t total = simt::load_relaxed(scratch.blank() + word);
    scratch.blank()[word] = 0;
    return total;
  };
  if (leader) mine.kinds = static_cast<uint32_t>(take(digits::cells));
  for (int cell = simt::thread_index(); cell < digits::cells; cell += Shape::threads)
    table.cells[cell][0] = static_cast<int64_t>(take(cell));
  simt::block_barrier();
  if (!leader) return;
  reset_and_release(scratch);
  const auto total = mine.total();
  detail::store(out, total.present ? fold.finish(typename Fold::state(total.value)) : fold.finish_empty());
}

template <class View, class Out, class Fold, class... Rest>
struct entry_point<kernels::exact, View, Out, Fold, Rest...> {
  using type = compiled<exact_kernel<View, Out, Fold>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
