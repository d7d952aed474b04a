// The scan of a chunk that follows other items: each aligned piece is scanned alone, and joined to the subtrees before
// it.
#pragma once

#include <warpfold/partial/totals.hpp>
#include <warpfold/scan.hpp>

namespace warpfold::detail {

/// Scans `chunk` as the continuation of the items in `before`. `scan` is the `checked_scan` of `chunk`, and `own` holds
/// the chunk's totals.
template <scan_kind Kind, class Place, class Out, class Fold, view View>
void scan_after(const checked_scan<Kind, Place, Out, Fold>& scan, const View& chunk, const shard_of<Fold>& before,
                const shard_of<Fold>& own) {
  const auto steps = before.steps_through(scan.call, own, joining(scan.fold));
  state_list<typename Fold::present_state> lefts;
  for (const auto& total : steps.lefts) lefts.push_back(total->front());

  const auto items = flatten{scan.call}.of(chunk);
  const auto run = [&]<class Lefts>(Lefts all) {
    using fold = continued<Fold, Lefts>;
    for (const auto& each : steps.pieces) {
      const fold continuing{{scan.fold, each.index}, all + each.first_left, each.lefts};
      const checked_scan<Kind, Place, Out, fold> part{scan.call, scan.place, scan.out + each.piece.begin, continuing};
      part.run_whole(detail::window(items, each.piece.begin, each.piece.length));
    }
  };
  if constexpr (is_cpu<Place>) {
    run(lefts.data());
  } else {
#if WARPFOLD_HAS_GPU
    const record_buffer buffer(scan.place.launcher(), records_of<Fold>(lefts));
    run(record_array<Fold>{buffer.words()});
#endif
  }
}

}  // namespace warpfold::detail
