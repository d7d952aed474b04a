#include <algorithm>
#include <numeric>

#include "support/shapes.hpp"

namespace {

using list = std::vector<int64_t>;
using testing::ElementsAre;

/// The offset of every item over `axes`, in row-major order.
list offsets_over(const list& shape, const list& strides, const list& axes) {
  list offsets = {0};
  for (const int64_t axis : axes) {
    list finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + (i * strides[axis]));
    }
    offsets = finer;
  }
  return offsets;
}

/// `axes` rise.
void expect_lines_as_alone(const list& shape, const list& strides, const list& axes) {
  list kept;
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(axis);
    (strides[axis] < 0 ? lowest : highest) += strides[axis] * std::max<int64_t>(shape[axis] - 1, 0);
  }
  const auto items = noisy<uint32_t>(highest - lowest + 1);
  const auto copy = copy_of(items);
  const list lines = offsets_over(shape, strides, kept);
  const list places = offsets_over(shape, strides, axes);
  const auto out = output_for<uint32_t>(std::ssize(lines));
  wf::reduce_axes(where(), wf::strided(copy.data() - lowest, shape, strides), list(axes.rbegin(), axes.rend()), out,
                  mix_or_none);
  EXPECT_TRUE(holds(out, generated(std::ssize(lines),
                                   [&](int64_t line) {
                                     return mixed(0, std::ssize(places),
                                                  [&](int64_t i) { return items[lines[line] + places[i] - lowest]; });
                                   })))
      << "shape " << testing::PrintToString(shape) << ", strides " << testing::PrintToString(strides) << ", axes "
      << testing::PrintToString(axes);
}

TEST(Axes, OfAMatrixGoEitherWay) {
  for (const int64_t columns : {1, 3, 32, 100, 1023, 20'001}) {
    const int64_t rows = 45'000 / columns;
    for (const list& axes : {list{0}, list{1}, list{0, 1}})
      expect_lines_as_alone({std::min<int64_t>(rows, 3000), columns}, {columns, 1}, axes);
  }
}

TEST(Axes, OfATransposedMatrixKeepRowMajorOrder) {
  for (const list& shape :
       {list{64, 128}, list{101, 333}, list{3, 1001}, list{1001, 33}, list{500, 5}, list{307, 311}}) {
    expect_lines_as_alone(shape, {1, shape[0]}, {0, 1});
  }
  expect_lines_as_alone({3, 5, 40, 70}, {14'000, 2800, 1, 40}, {1, 2, 3});
}

TEST(Axes, OfRandomLayoutsGiveWhatEachLineGivesAlone) {
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    const auto rank = static_cast<int64_t>(random() % 9);
    list shape(rank);
    list strides(rank);
    list axes;
    list by_spacing(rank);
    std::iota(by_spacing.begin(), by_spacing.end(), 0);
    if (round % 3 != 0) std::ranges::shuffle(by_spacing, random);
    else std::ranges::reverse(by_spacing);
    int64_t spacing = 1;
    for (const int64_t axis : by_spacing) {
      const auto most = static_cast<int64_t>(std::pow(20'000.0, 1.0 / static_cast<double>(rank)));
      shape[axis] = random() % 60 == 0 ? 0 : 1 + static_cast<int64_t>(random() % most);
      const auto twist = random() % 10;
      strides[axis] = twist == 0 ? 0 : twist == 1 ? -spacing : spacing;
      spacing *= shape[axis] + (twist == 2 ? 1 : 0);
    }
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (random() % 3 != 0) axes.push_back(axis);
    }
    expect_lines_as_alone(shape, strides, axes);
  }
}

std::vector<float> sums_over(const std::vector<float>& items, const wf::dimensions& shape,
                             const wf::dimensions& strides, const wf::dimensions& axes, int64_t results) {
  const auto copy = copy_of(items);
  const auto out = output_for<float>(results);
  wf::reduce_axes(where(), wf::strided(copy, shape, strides), axes, out, wf::sum{});
  return out.read();
}

TEST(Axes, FollowTheStrides) {
  const auto counting = generated(21, [](int64_t i) { return static_cast<float>(i); });
  EXPECT_THAT(sums_over(counting, {3, 7}, {7, 1}, {-1}, 3), ElementsAre(21, 70, 119));
  EXPECT_THAT(sums_over(counting, {4}, {2}, {0}, 1), ElementsAre(12));
  const auto copy = copy_of(counting);
  EXPECT_EQ(wf::reduce(where(), wf::strided(copy.data() + 7, {3}, {-3}), wf::sum{}), 12);
}

TEST(Axes, GiveARowTheSameSumInAnyBatch) {
  for (const int64_t batch : {1, 8}) {
    std::vector<float> rows(65'536 * batch);
    for (int64_t row = 0; row < batch; ++row)
      std::ranges::copy(std::vector{0x1p24F, 1.0F, 1.0F, -0x1p24F}, &rows[row * 65'536]);
    EXPECT_THAT(sums_over(rows, {batch, 65'536}, {65'536, 1}, {1}, batch), testing::Each(1.0F));
  }
}

TEST(Axes, TakeViewsAndCountIndicesInRowMajorOrder) {
  // Gathered rows of one matrix, times the transpose of another.
  const auto table = noisy<int>(int64_t{5} * 70);
  const auto other = noisy<int>(int64_t{70} * 40);
  const auto picks = generated(40, [](int64_t i) { return static_cast<int>(i * i % 5); });
  const auto table_copy = copy_of(table);
  const auto other_copy = copy_of(other);
  const auto picks_copy = copy_of(picks);
  const auto input = wf::transform(
      wf::zip(wf::strided(other_copy, {40, 70}, {1, 40}), wf::gather(wf::strided(table_copy, {5, 70}), picks_copy)),
      wf::bit_xor{});
  const auto item = [&](int64_t i) {
    return other[(i / 70) + (i % 70 * 40)] ^ table[(int64_t{picks[i / 70]} * 70) + (i % 70)];
  };
  const auto best_of = [&](int64_t first, int64_t count, int64_t step) {
    const auto line = generated(count, [&](int64_t i) { return item(first + (i * step)); });
    return wf::indexed<int>{std::ranges::max(line), std::ranges::max_element(line) - line.begin()};
  };
  const auto out = output_for<wf::indexed<int>>(70);
  wf::reduce_axes(where(), input, {0}, out, wf::argmax{});
  EXPECT_TRUE(holds(out, generated(70, [&](int64_t column) { return best_of(column, 40, 70); })));
  wf::reduce_axes(where(), input, {0, 1}, out.data(), wf::argmax{});
  EXPECT_EQ(out.read(0), best_of(0, 2800, 1));
}

TEST(BadAxes, AreRefused) {
  const std::vector<float> items(1024);
  expect_refusal([&] { return sums_over(items, {2, 3}, {3, 1}, {1, -1}, 2); }, "name one twice");
  expect_refusal([&] { return sums_over(items, {2, 3}, {3, 1}, {2}, 2); }, "axis 2 is out of range");
  expect_refusal([&] { return sums_over(items, {2, 3}, {3, 1}, {0}, 2); }, "the call gives 3");
  expect_refusal([&] { return sums_over(items, {2, -3}, {3, 1}, {0}, 2); }, "negative");
  expect_refusal([&] { return sums_over(items, {2, 3}, {1}, {0}, 3); }, "one for each axis");
  expect_refusal([&] { return sums_over(items, {2, 3}, {1022, 1}, {0}, 3); }, "1025 items");
  expect_refusal([&] { return sums_over(items, {1L << 40, 1L << 40}, {0, 0}, {0, 1}, 1); }, "2^62");
  const list all = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  expect_refusal([&] { return sums_over(items, list(9, 2), {1, 2, 4, 8, 16, 32, 64, 128, 256}, all, 1); },
                 "9 axes are left");
  EXPECT_THAT(sums_over(items, list(9, 2), {256, 128, 64, 32, 16, 8, 4, 2, 1}, all, 1), ElementsAre(0));
  expect_refusal([&] { return wf::zip(wf::strided(items, {2, 3}), wf::strided(items, {2, 4})); },
                 "{2, 3} and another {2, 4}");
}

}  // namespace
