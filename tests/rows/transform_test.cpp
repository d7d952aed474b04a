// reduce_then_transform.
#include "support/lines.hpp"
#include "support/scans.hpp"

namespace {

const auto mixed_with_total = [](std::vector<uint32_t> line) {
  const uint32_t total = total_of(line, mix{});
  for (uint32_t& item : line) item = mix{}(item, total);
  return line;
};

TEST(ReduceThenTransform, FollowsTheFixedOrderOnEveryRoute) {
  for (const line_shape& shape : line_shapes()) {
    const auto items = noisy<uint32_t>(shape.items());
    const auto in_place = copy_of(items);
    wf::reduce_then_transform(where(), shape.over(in_place), 1, in_place, mix{}, mix{});
    EXPECT_TRUE(holds(in_place, by_lines<uint32_t>(shape, items, mixed_with_total))) << shape;
  }
}

TEST(ReduceThenTransform, GivesEachSegmentItsOwnTotal) {
  const auto offsets = mixed_offsets();
  for (const int64_t width : {1, 3, 35}) {
    const line_shape shape{1, offsets.back() + 3, width};
    const auto items = noisy<uint32_t>(shape.items());
    const auto copy = copy_of(items);
    const auto out = output_for<uint32_t>(shape.items());
    wf::reduce_then_transform(where(), wf::strided(copy, {shape.length, width}), copy_of(offsets), out, mix{}, mix{});
    EXPECT_TRUE(holds(out, by_lines<uint32_t>(shape, items, mixed_with_total, offsets))) << shape;
  }
}

TEST(ReduceThenTransform, ReadsATransposeAndAShiftedArray) {
  const auto items = noisy<uint32_t>(1 + (50 * 600));
  const auto copy = copy_of(items);
  const auto out = output_for<uint32_t>(50 * 600);
  for (const int64_t step : {1, 50}) {
    const int64_t pitch = step == 1 ? 600 : 1;
    wf::reduce_then_transform(where(), wf::strided(copy.data() + 1, {50, 600}, {pitch, step}), -1, out, mix{}, mix{});
    const auto packed = generated(50 * 600, [&](int64_t i) { return items[1 + (i / 600 * pitch) + (i % 600 * step)]; });
    EXPECT_TRUE(holds(out, by_lines<uint32_t>({50, 600}, packed, mixed_with_total))) << step;
  }
}

struct to_total {
  WARPFOLD_HOST_DEVICE interval operator()(interval /*item*/, interval total) const { return total; }
};

TEST(ReduceThenTransform, JoinsOnlyRealNeighbours) {
  const auto strays = output_for<int>(1);
  for (const line_shape& shape : {line_shape{1, 5}, {1, 9001}, {1, 300, 3}}) {
    const auto items = intervals(shape.length, shape.inner);
    const auto copy = copy_of(items);
    wf::reduce_then_transform(where(), shape.over(copy), 1, copy, join_touching{strays.data()}, to_total{});
    EXPECT_EQ(copy.read(0), (interval{0, static_cast<int>(shape.length)}));
  }
  EXPECT_EQ(strays.read(0), 0);
}

struct from_peak {
  WARPFOLD_HOST_DEVICE int64_t operator()(float item, wf::indexed<float> peak) const {
    return (100 * peak.index) + static_cast<int64_t>(peak.value - item);
  }
};

TEST(ReduceThenTransform, GivesZeroForAnAbsentItem) {
  const buffer<float> items{9, 1, 4, 7, 7, 7};
  const buffer<std::uint8_t> keep{0, 1, 1, 0, 0, 0};
  const buffer<int64_t> out{-1, -1, -1, -1, -1, -1};
  const line_shape shape{2, 3};
  wf::reduce_then_transform(where(), wf::masked(shape.over(items), shape.over(keep)), 1, out, wf::argmax{},
                            from_peak{});
  EXPECT_THAT(out.read(), testing::ElementsAre(0, 203, 200, 0, 0, 0));
}

TEST(ReduceThenTransform, RefusesABadAxisAndAnOutputThatOverlaps) {
  const auto items = output_for<uint32_t>(13);
  const auto call = [&](int axis, uint32_t* out) {
    wf::reduce_then_transform(where(), line_shape{2, 6}.over(items), axis, out, mix{}, mix{});
  };
  expect_refusal([&] { call(3, items.data()); }, "axis 3 is out of range");
  expect_refusal([&] { call(1, items.data() + 1); }, "overlaps the input");
}

}  // namespace
