// matmul.
#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

struct product_sizes {
  int64_t batches, rows, depth, columns;
};

/// How a batch of matrices lies in memory.
enum class lying : std::uint8_t { by_lines, across_lines, backwards_with_gaps };

template <class Item>
struct matrices {
  int64_t lines, depth, batch_stride, line_stride, item_stride = 1, origin = 0;
  std::vector<Item> items;

  matrices(int64_t batches, int64_t its_lines, int64_t its_depth, lying how, unsigned seed)
      : lines(its_lines), depth(its_depth), batch_stride(lines * depth), line_stride(depth) {
    if (how == lying::across_lines) {
      line_stride = 1;
      item_stride = lines;
    } else if (how == lying::backwards_with_gaps) {
      batch_stride *= 2;
      line_stride *= -2;
      item_stride = -2;
      origin = batch_stride - 1;
    }
    for (const float each : noisy<float>(batches * batch_stride, seed))
      items.push_back(Item(std::fmod(each, 9.0F) / 3.0));
  }

  [[nodiscard]] Item at(int64_t batch, int64_t line, int64_t k) const {
    return items[origin + (batch * batch_stride) + (line * line_stride) + (k * item_stride)];
  }
};

template <class Item, class Number = Item>
void expect_dots(const product_sizes& size, lying left_way, lying right_way) {
  const auto [batches, rows, depth, columns] = size;
  const matrices<Item> left(batches, rows, depth, left_way, 1);
  const matrices<Item> right(batches, columns, depth, right_way, 2);
  const auto a = copy_of(left.items);
  const auto b = copy_of(right.items);
  const auto out = copy_of(std::vector<Number>(batches * rows * columns, -1));
  wf::matmul(where(),
             wf::strided(a.data() + left.origin, {batches, rows, depth},
                         {left.batch_stride, left.line_stride, left.item_stride}),
             wf::strided(b.data() + right.origin, {batches, depth, columns},
                         {right.batch_stride, right.item_stride, right.line_stride}),
             out);

  const std::vector<Number> results = out.read();
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    const int64_t batch = i / size.columns / size.rows;
    const auto product = [&](int64_t k) -> Number {
      const volatile Number rounded =
          Number(left.at(batch, i / size.columns % size.rows, k)) * Number(right.at(batch, i % size.columns, k));
      return rounded;
    };
    ASSERT_EQ(bits(results[i]), bits(serial_fold(0, depth, product, std::plus{})))
        << "result " << i << " of " << batches << " x " << rows << " x " << depth << " x " << columns << ", lying "
        << static_cast<int>(left_way) << " and " << static_cast<int>(right_way);
  }
}

// Short lines, small matrices, a few rows or columns, and tiles; each with lines that are cut and lines that are not.
constexpr product_sizes every_route[] = {{2, 9, 1, 40},   {1, 70, 7, 3},   {5, 4, 61, 4},   {1, 1, 200, 72},
                                         {2, 11, 64, 33}, {1, 3, 5000, 9}, {1, 2, 600, 80}, {1, 40, 1032, 2},
                                         {2, 36, 40, 68}, {1, 33, 301, 35}};

TEST(Matmul, GivesTheBitsOfDotOnEveryRoute) {
  for (const product_sizes& size : every_route) {
    expect_dots<float>(size, lying::by_lines, lying::by_lines);
    expect_dots<float>(size, lying::across_lines, lying::across_lines);
    expect_dots<float>(size, lying::backwards_with_gaps, lying::backwards_with_gaps);
  }
}

TEST(Matmul, GivesTheBitsOfDotInEveryType) {
  for (const product_sizes& size : every_route) {
    expect_dots<double>(size, lying::by_lines, lying::across_lines);
    expect_dots<wf::bfloat16, float>(size, lying::across_lines, lying::by_lines);
    expect_dots<wf::float16, float>(size, lying::by_lines, lying::across_lines);
  }
}

TEST(Matmul, KeepsTheOrderInLongLines) {
  expect_dots<float>({1, 1, 70001, 2}, lying::by_lines, lying::across_lines);
  if (on_real_device || !WARPFOLD_HAS_GPU) expect_dots<float>({1, 34, 2500, 260}, lying::by_lines, lying::by_lines);
  if (on_real_device) expect_dots<float>({260, 33, 1100, 36}, lying::by_lines, lying::across_lines);
}

TEST(Matmul, BroadcastsBatchesAndTakesVectors) {
  const buffer<float> items{1, 2, 3, 4, 5, 6, 7, 8};
  const buffer<float> out{0, 0, 0, 0};
  wf::matmul(where(), wf::strided(items, {2, 1, 1, 2}), wf::strided(items.data() + 4, {2, 2, 1}), out);
  EXPECT_THAT(out.read(), testing::ElementsAre(17, 23, 39, 53));
  wf::matmul(where(), wf::strided(items, {2, 2, 2}), wf::strided(items, {2}), out);
  EXPECT_THAT(out.read(), testing::ElementsAre(5, 11, 17, 23));
  wf::matmul(where(), wf::strided(items, {2}), wf::strided(items, {2, 4}), out);
  EXPECT_THAT(out.read(), testing::ElementsAre(11, 14, 17, 20));
}

TEST(Matmul, KeepsANegativeZeroAndGivesZeroForNoItems) {
  const auto zeros = copy_of(std::vector<float>(33 * 70, -0.0F));
  const auto ones = copy_of(std::vector<float>(33 * 70, 1.0F));
  for (const int64_t lines : {2, 33}) {
    const auto out = copy_of(std::vector<float>(lines * lines, 1.0F));
    for (const int64_t depth : {70, 3, 0}) {
      wf::matmul(where(), wf::strided(zeros, {lines, depth}), wf::strided(ones, {depth, lines}), out);
      EXPECT_EQ(bits(out.read(1)), bits(depth == 0 ? 0.0F : -0.0F)) << lines << " lines of " << depth;
    }
  }
}

TEST(Matmul, RefusesShapesThatDoNotFitAndAnOutputThatOverlaps) {
  const auto items = copy_of(std::vector<float>(24));
  const auto out = copy_of(std::vector<float>(4));
  const auto call = [&](const wf::dimensions& left, const wf::dimensions& right, auto&& to) {
    wf::matmul(where(), wf::strided(items, left), wf::strided(items, right), to);
  };
  expect_refusal([&] { call({2, 3}, {2, 2}, out); }, "as long as the right's columns");
  expect_refusal([&] { call({2, 2, 2}, {3, 2, 2}, out); }, "must broadcast together");
  expect_refusal([&] { call({}, {2, 2}, out); }, "needs an axis");
  expect_refusal([&] { call({3, 2}, {2, 2}, out); }, "6");
  expect_refusal([&] { call({2, 2}, {2, 2}, items.data() + 3); }, "overlaps the left operand");
}

}  // namespace
