// The segmented algorithms' scratch, graphs and look-back.
#include "support/shapes.hpp"
#include "support/streams.hpp"

namespace {

template <class Call>
void expect_small_scratch(int64_t items, const Call& call) {
  size_t bytes = 0xDEADBEEF;
  call(wf::measure{&bytes});
  EXPECT_LT(bytes, (items * sizeof(float) / 50) + (1 << 20)) << items << " items";
}

TEST(SegmentScratch, StaysUnderTwoPercentPlusAMebibyte) {
  for (const int64_t rows : seams(int64_t{1} << 30)) {
    expect_small_scratch(rows, [&](auto how) {
      wf::segmented_reduce(how, wf::range(floats, rows), wf::range(ints, rows), floats, wf::sum{});
    });
    expect_small_scratch(rows, [&](auto how) {
      wf::reduce_by_key(how, wf::range(ints, rows), wf::range(floats, rows), ints, floats, ints, wf::sum{});
    });
    for (const int64_t width : {1, 2, 3, 5, 9, 17, 32, 33, 65, 1000}) {
      SCOPED_TRACE(width);
      const auto table = wf::strided(floats, {rows, width});
      const auto transposed = wf::strided(floats, {rows, width}, {1, rows});
      expect_small_scratch(
          rows * width, [&](auto how) { wf::segmented_reduce(how, table, wf::range(ints, rows), floats, wf::sum{}); });
      expect_small_scratch(rows * width, [&](auto how) { wf::reduce_axes(how, table, {0}, floats, wf::sum{}); });
      expect_small_scratch(rows * width,
                           [&](auto how) { wf::reduce_axes(how, transposed, {0, 1}, floats, wf::sum{}); });
      expect_small_scratch(rows / 32 * 2 * (width + 32), [&](auto how) {
        wf::reduce_axes(how, wf::strided(floats, {rows / 32, 2, width + 32}, {9000, 1, 2}), {1, 2}, floats, wf::sum{});
      });
    }
  }
}

TEST(SegmentScratch, IsMeasuredForNoSegments) {
  size_t bytes = 0xDEADBEEF;
  wf::segmented_reduce(wf::measure{&bytes}, wf::range(floats, 0), wf::range(ints, 1), floats, wf::sum{});
  EXPECT_EQ(bytes, 0);
}

TEST(GroupScratch, IsLinearInTheItemsWhateverTheFeatures) {
  for (const int64_t rows : seams(int64_t{1} << 30)) {
    const auto bytes_for = [&](int64_t width) {
      size_t bytes = 0;
      wf::reduce_by_index(wf::measure{&bytes}, wf::strided(floats, {rows, width}), wf::range(ints, rows), 1000, floats,
                          wf::sum{});
      return bytes;
    };
    EXPECT_LT(bytes_for(1), (21 * rows) + (2 << 20));
    for (const int64_t width : {3, 64, 20'000}) EXPECT_EQ(bytes_for(width), bytes_for(1)) << rows << " x " << width;
  }
  size_t bytes = 0;
  wf::reduce_by_index(wf::measure{&bytes}, wf::range(floats, 1 << 30), wf::range(ints, 1 << 30), 1000, floats,
                      wf::max{});
  EXPECT_LT(bytes, 20'000) << "an operator that needs no plan";
}

TEST(GroupGraphs, ReplayWithANewIndex) {
  const auto ones = copy_of(std::vector(9000, 1.0F));
  const auto index = copy_of(std::vector(9000, 700));
  const auto out = output_for<float>(701);
  const auto rows = wf::strided(ones, {9000, 1});
  const stream on;
  const graph captured(on, [&] {
    wf::reduce_by_index(wf::gpu{on.get()}, rows, index, 701, out, wf::sum{});
    expect_refusal([&] { return wf::groups(wf::gpu{on.get()}, index, 701); }, "being captured");
  });
  for (int moved = 1; moved <= 2; ++moved) {
    index.write(moved * 4000, 3);
    captured.replay(on);
    EXPECT_EQ(out.read(3), moved);
    EXPECT_EQ(out.read(700), 9000 - moved);
  }
}

TEST(GroupStreams, TakeAPlanAndItsUseWithoutWaiting) {
  const auto ones = copy_of(std::vector(9000, 1.0F));
  const auto index = copy_of(std::vector(9000, 700));
  const auto out = output_for<float>(701);
  const stream on;
  const auto enqueue = [&] {
    wf::reduce_by_index(wf::gpu{on.get()}, wf::strided(ones, {9000, 1}), wf::groups(wf::gpu{on.get()}, index, 701), out,
                        wf::sum{});
  };
  enqueue();  // CUDA may wait while it loads a kernel.
  out.write(700, 0);
  {
    const gate closed(on);
    enqueue();
  }
  EXPECT_EQ(out.read(700), 9000);
}

TEST(SegmentGraphs, ReplayWithNewOffsetsAndKeys) {
  const auto ones = copy_of(std::vector(30'000, 1.0F));
  const buffer<int> offsets = {0, 0, 30'000};
  const auto keys = output_for<int>(30'000);
  const auto firsts = output_for<int>(2);
  const auto out = output_for<float>(4);
  const buffer<int> runs = {0};
  const stream on;
  const auto enqueue = [&] {
    wf::segmented_reduce(wf::gpu{on.get()}, ones, offsets, out.data(), wf::sum{});
    wf::reduce_by_key(wf::gpu{on.get()}, keys, ones, firsts.data(), out.data() + 2, runs, wf::sum{});
  };
  const graph both(on, enqueue);
  for (const int cut : {1, 20'000, 9000, 29'999}) {
    offsets.write(1, cut);
    copy_bytes(keys.data(), generated(30'000, [&](int64_t i) { return int{i >= cut}; }).data(), 30'000 * sizeof(int));
    if (cut % 3 == 0) enqueue();
    else both.replay(on);
    EXPECT_THAT(out.read(), testing::ElementsAre(cut, 30'000 - cut, cut, 30'000 - cut));
    EXPECT_EQ(runs.read(0), 2);
  }
}

using wf::detail::run_count;
using wf::detail::tile_status;

/// Tile 300 finds only the tiles before `known` with a running count. Each has one run, which ends at 10 (tile + 1).
__global__ void look_far_back(tile_status* statuses, int known, run_count* out) {
  for (int tile = wf::detail::lane_index(); tile < 300; tile += 32) {
    statuses[tile].publish(tile < known ? tile_status::running : tile_status::own,
                           {tile < known ? tile + 1 : 1, 10 * (tile + 1)});
  }
  wf::detail::simt::warp_barrier();
  out[wf::detail::lane_index()] = wf::detail::look_back(statuses, 300);
}

TEST(LookBack, AddsUpTilesThatHaveNotFinished) {
  for (const int known : {0, 1, 44, 45, 172, 173, 268, 269, 300}) {
    const auto out = output_for<run_count>(32);
    launch(look_far_back, 32, nullptr, output_for<tile_status>(300).data(), known, out.data());
    EXPECT_EQ(out.read(31).runs, 300) << known;
    EXPECT_EQ(out.read(31).last_end, 3000) << known;
  }
}

}  // namespace
