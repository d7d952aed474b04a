// Runs of equal keys on the CPU.
#pragma once

#include <warpfold/cpu/segments/segments.hpp>
#include <warpfold/host/counted_ptr.hpp>

namespace warpfold::detail {

/// The offset at which each run begins, followed by the end of the last run.
struct run_offsets {
  counted_ptr<int64_t> offsets;
  int64_t runs;

  [[nodiscard]] auto segments() const {
    const span_view<const int64_t> begins{{runs + 1}, offsets.get()};
    return listed(detail::sliced(begins, 1), begins);
  }
};

/// Finds the runs in two passes. The first compares each pair of adjacent keys once, and keeps the answers as bits. The
/// second writes the offsets, now that each block's first run number is known.
template <class Keys, class Equal>
run_offsets find_runs(const cpu& where, const keyed<Keys, Equal>& input, int64_t count) {
  constexpr int64_t block = 1 << 14;
  const int64_t blocks = divide_up(count, block);
  const int threads = thread_count(where, count, block);
  std::vector<uint64_t> heads(divide_up(count, 64));
  std::vector<int64_t> before(blocks + 1);

  for_each_piece(threads, blocks, [&](int64_t b) {
    const keyed<Keys, Equal> mine = input;
    for (int64_t first = b * block; first < lesser((b + 1) * block, count); first += 64) {
      uint64_t word = first == 0 ? 1 : 0;
      for (int64_t i = greater<int64_t>(first, 1); i < lesser(first + 64, count); ++i) {
        word |= uint64_t{!detail::same_run(mine.equal, settled<Keys>(mine.keys[i - 1]), settled<Keys>(mine.keys[i]))}
                << (i - first);
      }
      heads[first / 64] = word;
      before[b + 1] += __builtin_popcountll(word);
    }
  });
  for (int64_t b = 0; b < blocks; ++b) before[b + 1] += before[b];

  run_offsets found{uninitialised<int64_t>(before[blocks] + 1), before[blocks]};
  found.offsets[found.runs] = count;
  for_each_piece(threads, blocks, [&](int64_t b) {
    int64_t run = before[b];
    for (int64_t first = b * block; first < lesser((b + 1) * block, count); first += 64) {
      for (uint64_t word = heads[first / 64]; word != 0; word &= word - 1)
        found.offsets[run++] = first + __builtin_ctzll(word);
    }
  });
  return found;
}

template <view Keys, class OutKeys>
void write_first_keys(const cpu& where, const Keys& keys, const run_offsets& found, const OutKeys& out) {
  constexpr int64_t block = 1 << 14;
  for_each_piece(thread_count(writing_to<OutKeys>(where), found.runs, block), divide_up(found.runs, block),
                 [&](int64_t b) {
                   const Keys mine = keys;
                   for (int64_t run = b * block; run < lesser((b + 1) * block, found.runs); ++run) {
                     detail::store(out + run, maybe<present_t<typename Keys::item>>(mine[found.offsets[run]]));
                   }
                 });
}

}  // namespace warpfold::detail
