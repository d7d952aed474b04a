// Reverse scans and linear recurrences.
#include "support/lines.hpp"
#include "support/scans.hpp"

namespace {

std::vector<uint32_t> suffixes_of(const std::vector<uint32_t>& line) {
  return serial_reverse_scan(0, std::ssize(line), [&](int64_t i) { return line[i]; }, mix{});
}

TEST(ReverseScan, FollowsTheTreeOfTheWholeLineOnEveryRoute) {
  for (const line_shape& shape : line_shapes()) {
    const auto items = noisy<uint32_t>(shape.items());
    const auto copy = copy_of(items);
    wf::reverse_inclusive_scan_along(where(), shape.over(copy), 1, copy, mix{});
    EXPECT_TRUE(holds(copy, by_lines<uint32_t>(shape, items, suffixes_of))) << shape;
  }
}

TEST(ReverseScan, ExcludesEachItemAndPutsTheInitOnTheRight) {
  const auto after_each = [](const std::vector<uint32_t>& line) {
    const auto suffixes = suffixes_of(line);
    return generated(std::ssize(line),
                     [&](int64_t i) { return i + 1 < std::ssize(line) ? mix{}(suffixes[i + 1], 7) : 7; });
  };
  const auto offsets = mixed_offsets();
  for (const int64_t width : {1, 5}) {
    const line_shape shape{1, offsets.back() + 2, width};
    auto items = noisy<uint32_t>(shape.items());
    std::fill_n(items.begin(), 2 * width, 0);
    std::fill_n(items.rbegin(), 2 * width, 0);
    const auto copy = copy_of(items);
    wf::reverse_exclusive_scan_along(where(), wf::strided(copy, {shape.length, width}), copy_of(offsets), copy, 7U,
                                     mix{});
    EXPECT_TRUE(holds(copy, by_lines<uint32_t>(shape, items, after_each, offsets))) << shape;
  }
}

TEST(ReverseScan, IsNotChangedByZerosAtTheEnd) {
  auto items = noisy<float>(1234);
  const auto expected = serial_reverse_scan(0, 1234, [&](int64_t i) { return items[i]; }, std::plus<>{});
  for (const int64_t length : {1234, 2048, 9000}) {
    items.resize(length);
    const auto out = output_for<float>(length);
    wf::reverse_inclusive_scan(where(), copy_of(items), out, wf::sum{});
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), out.read().begin())) << length;
  }
}

TEST(ReverseScan, JoinsOnlyRealNeighbours) {
  const auto strays = output_for<int>(1);
  for (const int length : {3, 700, 40'001}) {
    const auto copy = copy_of(intervals(length));
    wf::reverse_inclusive_scan(where(), copy, copy, join_touching{strays.data()});
    EXPECT_EQ(copy.read(1), (interval{1, length}));
  }
  EXPECT_EQ(strays.read(0), 0);
}

TEST(ReverseScan, CountsIndicesFromTheStartAndSkipsAbsentItems) {
  const buffer<float> items{1, 5, not_a_number, 3, not_a_number};
  const auto out = output_for<wf::indexed<float>>(5);
  wf::reverse_inclusive_scan(where(), items, out, wf::skip_nan(wf::argmax{}));
  EXPECT_EQ(generated(5, [&](int64_t i) { return out.read(i).index; }), (std::vector<int64_t>{1, 1, 3, 3, -1}));
}

/// Both directions, each of which must give what a loop does. Every step of these inputs is exact.
void expect_a_loop(std::vector<float> a, std::vector<float> b) {
  std::vector<float> expected = b;
  for (size_t i = 1; i < a.size(); ++i) expected[i] += a[i] * expected[i - 1];
  const auto out = output_for<float>(std::ssize(a));
  for (const bool reverse : {false, true}) {
    const auto decays = copy_of(a);
    const auto inputs = copy_of(b);
    if (reverse) wf::reverse_inclusive_scan(where(), wf::zip(decays, inputs), out, wf::reverse_linear_recurrence{});
    else wf::inclusive_scan(where(), wf::zip(decays, inputs), out, wf::linear_recurrence{});
    EXPECT_THAT(out.read(), testing::Pointwise(testing::NanSensitiveFloatEq(), expected)) << reverse;
    for (std::vector<float>* each : {&a, &b, &expected}) std::ranges::reverse(*each);
  }
}

TEST(LinearRecurrence, GivesWhatALoopDoes) {
  const auto words = noisy<uint32_t>(5000);
  expect_a_loop(
      generated(5000, [&](int64_t i) { return words[i] % 97 == 0  ? 0.0F
                                              : words[i] % 2 == 0 ? 1.0F
                                                                  : -1.0F; }),
      generated(5000, [&](int64_t i) { return static_cast<float>(words[i] % 19); }));
}

TEST(LinearRecurrence, FollowsTheFixedOrderAlongAnyAxis) {
  using step = std::pair<float, float>;
  const auto join = [](step f, step g) { return step{f.first * g.first, std::fma(g.first, f.second, g.second)}; };
  for (const line_shape& shape : line_shapes()) {
    const auto b = noisy<float>(shape.items());
    const auto steps = generated(
        shape.items(), [&](int64_t i) { return step{1 - (static_cast<float>(bits(b[i]) % 99) / 1e4F), b[i]}; });
    const auto decays = copy_of(generated(shape.items(), [&](int64_t i) { return steps[i].first; }));
    const auto inputs = copy_of(b);
    wf::inclusive_scan_axis(where(), wf::zip(shape.over(decays), shape.over(inputs)), 1, inputs,
                            wf::linear_recurrence{});
    EXPECT_TRUE(holds(inputs, by_lines<float>(shape, steps,
                                              [&](const auto& line) {
                                                const auto all = scan_of(line, join);
                                                return generated(shape.length,
                                                                 [&](int64_t i) { return all[i].second; });
                                              })))
        << shape;
  }
}

TEST(LinearRecurrence, KeepsAZeroWhereAProductOverflows) {
  std::vector<float> a(64, 0x1p100F);
  std::vector<float> b(64, 0);
  a[41] = 0;
  b[40] = b[62] = 3;
  expect_a_loop(a, b);
  a[32] = not_a_number;
  expect_a_loop(a, b);
}

}  // namespace
