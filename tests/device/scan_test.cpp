// The scans' scratch, streams, graphs and look-back.
#include <numeric>

#include "support/scans.hpp"
#include "support/streams.hpp"

namespace {

template <class Call>
void expect_scratch_under(int percent, int64_t items, const Call& call) {
  size_t bytes = 0xDEADBEEF;
  call(wf::measure{&bytes});
  EXPECT_LT(bytes, (items * sizeof(float) * percent / 100) + (1 << 20)) << items << " items";
}

TEST(ScanScratch, IsASmallPartOfTheInput) {
  for (const int64_t rows : seams(int64_t{1} << 34)) {
    const auto input = wf::range(floats, rows);
    const auto numbers = wf::range(ints, rows);
    expect_scratch_under(1, rows, [&](auto how) { wf::inclusive_scan(how, input, floats, wf::sum{}); });
    expect_scratch_under(1, rows,
                         [&](auto how) { wf::segmented_inclusive_scan(how, input, numbers, floats, wf::sum{}); });
    expect_scratch_under(1, rows, [&](auto how) { wf::inclusive_scan_by_key(how, numbers, input, floats, wf::sum{}); });
    for (const int64_t width : {1, 3, 5, 17, 33, 1000}) {
      SCOPED_TRACE(width);
      expect_scratch_under(10, rows * width, [&](auto how) {
        wf::segmented_inclusive_scan(how, wf::strided(floats, {rows, width}), numbers, floats, wf::sum{});
      });
    }
  }
}

TEST(ScanScratch, MayBeDirtyAndMisaligned) {
  const auto ones = copy_of(std::vector(100'000, 1));
  const auto counts = generated(100'000, [](int64_t i) { return static_cast<int>(i + 1); });
  size_t bytes = 0;
  wf::inclusive_scan(wf::measure{&bytes}, ones, ones, wf::plus{});
  for (size_t shift = 1; shift < 8; ++shift) {
    const auto dirty = copy_of(std::vector<char>(bytes + shift, -1));
    const auto out = output_for<int>(100'000);
    wf::inclusive_scan(wf::gpu{nullptr, wf::scratch{dirty.data() + shift, bytes}}, ones, out, wf::plus{});
    EXPECT_TRUE(holds(out, counts)) << shift;
  }
}

TEST(ScanStreams, OrderWorkWithoutWaiting) {
  const stream on;
  const auto items = copy_of(generated(50'000, [](int64_t i) { return i < 4 ? static_cast<int>(i + 1) : 0; }));
  wf::inclusive_scan(wf::gpu{on.get()}, items, output_for<int>(50'000), wf::plus{});  // Loading a kernel may wait.
  on.wait();
  {
    const gate closed(on);
    wf::inclusive_scan(wf::gpu{on.get()}, items, items, wf::plus{});
    EXPECT_EQ(cudaStreamQuery(on.get()), cudaErrorNotReady);
  }
  EXPECT_TRUE(holds(items, {1, 3, 6, 10, 10}));
  EXPECT_EQ(items.read(49'999), 10);
}

TEST(ScanGraphs, ReplayWithNewItemsOffsetsAndKeys) {
  constexpr int count = 30'000;
  const auto input = output_for<uint32_t>(count);
  const auto keys = output_for<int>(count);
  const buffer<int> offsets = {0, 0, count};
  const std::vector outs = {output_for<uint32_t>(count), output_for<uint32_t>(count), output_for<uint32_t>(count)};
  const stream on;
  const auto enqueue = [&] {
    wf::inclusive_scan(wf::gpu{on.get()}, input, outs[0], mix{});
    wf::segmented_inclusive_scan(wf::gpu{on.get()}, input, offsets, outs[1], mix{});
    wf::inclusive_scan_by_key(wf::gpu{on.get()}, keys, input, outs[2], mix{});
  };
  const graph all(on, enqueue);
  for (const int cut : {1, 20'000, 9000, 29'999}) {
    const auto items = noisy<uint32_t>(count, cut);
    copy_bytes(input.data(), items.data(), count * sizeof(uint32_t));
    copy_bytes(keys.data(), generated(count, [&](int64_t i) { return int{i >= cut}; }).data(), count * sizeof(int));
    offsets.write(1, cut);
    if (cut % 3 == 0) enqueue();
    else all.replay(on);
    const auto in_two = scans_of(items, offsets.read(), 1, mix{});
    EXPECT_TRUE(holds(outs[0], scan_of(items, mix{})));
    EXPECT_TRUE(holds(outs[1], in_two));
    EXPECT_TRUE(holds(outs[2], in_two));
  }
}

struct mix_steps {
  WARPFOLD_HOST_DEVICE static uint32_t combine(uint32_t left, uint32_t right) { return mix{}(left, right); }
};

/// Publishes tiles 0 to `count` - 1, whose totals are their numbers, and gives what the next finds to its left.
__global__ void look_past(wf::detail::published<uint32_t>* totals, uint32_t count, uint32_t* out) {
  namespace detail = wf::detail;
  auto& lefts = detail::simt::shared<detail::left_totals<uint32_t, 1>>();
  const mix_steps steps;
  const auto tile = [&](uint32_t number) {
    return detail::tile_look_back<uint32_t, mix_steps>(totals, 1, number, {0}, true, steps);
  };
  for (uint32_t number = 0; number < count; ++number) {
    tile(number).publish(detail::slot<uint32_t>::of(number));
    detail::simt::warp_barrier();
  }
  tile(count).read(lefts, 0, 1);
  detail::simt::warp_barrier();
  if ((count >> detail::lane_index()) % 2 == 1) out[detail::lane_index()] = lefts[detail::lane_index()][0].get();
}

/// The same where each tile publishes only its own total. It takes two warps.
__global__ void look_at_all(wf::detail::published<uint32_t>* totals, uint32_t count, uint32_t* out) {
  namespace detail = wf::detail;
  auto& lefts = detail::simt::shared<detail::left_totals<uint32_t, 1>>();
  const mix_steps steps;
  const int thread = detail::simt::thread_index();
  for (uint32_t number = thread; number < count; number += 64) totals[number].set(detail::slot<uint32_t>::of(number));
  detail::simt::block_barrier();
  detail::tile_look_back<uint32_t, mix_steps>(totals, 1, count, {0}, true, steps).read_all(lefts, thread / 32, 2);
  detail::simt::block_barrier();
  if (thread < 32 && (count >> thread) % 2 == 1) out[thread] = lefts[thread][0].get();
}

template <class Kernel>
void expect_subtrees(Kernel kernel, int threads, uint32_t count) {
  const auto out = output_for<uint32_t>(32);
  launch(kernel, threads, nullptr, output_for<wf::detail::published<uint32_t>>(count).data(), count, out.data());
  for (uint32_t rest = count; rest != 0; rest &= rest - 1) {
    const auto number = [](int64_t tile) { return static_cast<uint32_t>(tile); };
    EXPECT_EQ(out.read(std::countr_zero(rest)), mixed(rest & (rest - 1), rest, number)) << rest;
  }
}

TEST(TileLookBack, FindsSubtreesThroughThreeLevels) { expect_subtrees(look_past, 32, (3 << 10) + (21 << 5) + 13); }

TEST(TileLookBack, FindsThemAmongAllTotalsIfThereAreFew) {
  for (const uint32_t count : {1, 31, 32, 33, 64, 685, 1023}) expect_subtrees(look_at_all, 64, count);
}

}  // namespace
