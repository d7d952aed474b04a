// Rolling windows, against the serial fold of each window alone.
#include <map>
#include <optional>

#include "support/reducers.hpp"

namespace {

struct window_shape {
  int64_t segments, length, lines;
  wf::rolling_window window;

  [[nodiscard]] int64_t items() const { return segments * length * lines; }

  friend std::ostream& operator<<(std::ostream& out, const window_shape& shape) {
    return out << shape.segments << " x " << shape.length << " x " << shape.lines << ", window " << shape.window.length
               << ", min_count " << shape.window.min_count << (shape.window.center ? ", centred" : "");
  }
};

/// `fold(first, count)` of each window, where `first` is the place of its first item.
template <class Fold>
auto windows_of(const window_shape& shape, const Fold& fold) {
  const int64_t ahead = shape.window.center ? (shape.window.length - 1) / 2 : 0;
  return generated(shape.items(), [&](int64_t place) {
    const int64_t row = place / shape.lines % shape.length;
    const int64_t begin = std::max<int64_t>(row + ahead + 1 - shape.window.length, 0);
    return fold(place + ((begin - row) * shape.lines), std::min(row + ahead + 1, shape.length) - begin);
  });
}

/// `serial_fold` of each window, or `too_few`. Windows share their perfect subtrees, or long ones would take too long.
template <class T, class Op>
std::vector<T> expected_of(const window_shape& shape, const std::vector<T>& items, const Op& op, T too_few) {
  std::map<int64_t, std::vector<std::optional<T>>> known;
  const auto tree = [&](const auto& self, int64_t first, int64_t count) -> T {
    if (count == 1) return items[first];
    const auto split = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count - 1)));
    if (2 * split != count)
      return op(self(self, first, split), self(self, first + (split * shape.lines), count - split));
    auto& total = known.try_emplace(count, items.size()).first->second[first];
    if (!total) total = op(self(self, first, split), self(self, first + (split * shape.lines), split));
    return *total;
  };
  return windows_of(shape, [&](int64_t first, int64_t count) {
    return count < shape.window.min_count ? too_few : tree(tree, first, count);
  });
}

template <class T, class Input, class Op>
buffer<T> rolled(const window_shape& shape, const Input& input, const Op& op) {
  const auto out = output_for<T>(shape.items());
  wf::rolling_reduce_axis(where(), wf::strided(input, {shape.segments, shape.length, shape.lines}), 1, shape.window,
                          out, op);
  return out;
}

void expect_the_order(const window_shape& shape) {
  const auto items = noisy<uint32_t>(shape.items());
  EXPECT_TRUE(holds(rolled<uint32_t>(shape, copy_of(items), mix_or_none), expected_of(shape, items, mix{}, no_items)))
      << shape;
}

TEST(Rolling, FollowsTheFixedOrderForAnyShape) {
  std::mt19937_64 random(1);
  const auto up_to = [&](int bits) { return 1 + static_cast<int64_t>(random() % (1U << (random() % (bits + 1)))); };
  for (int round = 0; round < (on_real_device ? 1500 : 60); ++round) {
    window_shape shape{up_to(3), 0, round % 3 == 0 ? up_to(6) : 1, {}};
    shape.length = std::max<int64_t>(up_to(14) / shape.segments / shape.lines, 1 + (round % 40));
    const int64_t length = round % 5 == 0 ? up_to(15) : 1 + static_cast<int64_t>(random() % shape.length);
    shape.window = {length, round % 4 == 0 ? static_cast<int64_t>(random() % (length + 1)) : 1, random() % 2 == 0};
    expect_the_order(shape);
  }
}

TEST(Rolling, FollowsItInWindowsLongerThanATile) {
  for (const int64_t length : {4096, 4097, 6144, 10'001, 19'999, 50'000})
    expect_the_order({1, 20'000, 1, {length, 1, length % 2 == 1}});
  expect_the_order({2, 1300, 9, {1100, 700, true}});
  if (on_real_device) expect_the_order({1, 3'000'000, 1, {2'345'678, 1, true}});
}

/// So large that a tile holds few, and a window of hundreds takes several passes.
struct bulky {
  uint32_t words[200];
};

struct to_bulky {
  WARPFOLD_HOST_DEVICE bulky operator()(uint32_t word) const { return {{word}}; }
};

struct mix_bulky {
  WARPFOLD_HOST_DEVICE bulky operator()(bulky left, const bulky& right) const {
    left.words[0] = mix{}(left.words[0], right.words[0]);
    return left;
  }
};

TEST(Rolling, TakesLargeStatesInManyPasses) {
  for (const window_shape& shape : {window_shape{1, 700, 1, {16}},
                                    {1, 700, 1, {512}},
                                    {2, 333, 1, {301, 1, true}},
                                    {1, 150, 3, {131, 1, true}},
                                    {2, 1500, 3, {77}},
                                    {1, 6000, 1, {203, 1, true}},
                                    {1, 90, 1, {1000, 1, true}}}) {
    const auto items = noisy<uint32_t>(shape.items());
    const auto copy = copy_of(items);
    const auto found = rolled<bulky>(shape, wf::transform(copy, to_bulky{}), mix_bulky{}).read();
    EXPECT_EQ(generated(shape.items(), [&](int64_t i) { return found[i].words[0]; }),
              expected_of(shape, items, mix{}, no_items))
        << shape;
  }
}

TEST(Rolling, JoinsOnlyRealNeighbours) {
  const auto strays = output_for<int>(1);
  const auto items =
      copy_of(generated(9000, [](int64_t i) { return interval{static_cast<int>(i), static_cast<int>(i + 1)}; }));
  const auto out = output_for<interval>(9000);
  for (const int window : {7, 3000}) {
    wf::rolling_reduce(where(), items, wf::rolling_window{.length = window, .center = true}, out,
                       join_touching{strays.data()});
    EXPECT_EQ(out.read(8999), (interval{8999 - (window / 2), 9000}));
  }
  EXPECT_EQ(strays.read(0), 0);
}

TEST(Rolling, SumsAndMeansLongLinesOfFloats) {
  const int64_t length = (1 << 17) + 77;
  std::vector<window_shape> shapes = {{1, length, 1, {1000, 1, true}}, {33, 4001, 1, {21, 21, true}}};
  for (const int64_t window : {1, 2, 20, 32, 33, 64, 511, 512, 1023, 1024}) {
    if (on_real_device) shapes.push_back({1, 5 * length, 1, {window, window / 2, window % 2 == 1}});
  }
  for (const window_shape& shape : shapes) {
    const auto items = noisy<float>(shape.items());
    auto expected = expected_of(shape, items, std::plus<>{}, inf);
    EXPECT_TRUE(holds(rolled<float>(shape, copy_of(items), wf::or_else(wf::sum{}, inf)), expected)) << shape;
    if (!on_real_device && shape.segments == 1) continue;
    const auto counts = windows_of(shape, [](int64_t /*first*/, int64_t count) { return static_cast<double>(count); });
    const auto wide = noisy<double>(shape.items());
    auto means = expected_of(shape, wide, std::plus<>{}, std::numeric_limits<double>::infinity());
    for (size_t i = 0; i < means.size(); ++i) means[i] /= counts[i];
    EXPECT_TRUE(holds(rolled<double>(shape, copy_of(wide), wf::or_else(wf::mean{}, inf)), means)) << shape;
  }
}

/// Compares a sample of the windows with `reduce` of each on the CPU, which other tests pin.
template <class T, class Op>
void expect_as_reduce(const std::vector<T>& items, wf::rolling_window window, const Op& op) {
  using result = wf::result_t<Op, T>;
  const window_shape shape{1, std::ssize(items), 1, window};
  const auto out = output_for<result>(shape.length);
  wf::rolling_reduce(where(), copy_of(items), window, out, op);
  const auto found = out.read();
  int64_t place = 0;
  windows_of(shape, [&](int64_t first, int64_t count) {
    const std::span own(items.data() + first, count);
    if (place % 7 == 0) {
      const bool has_enough = std::ranges::count_if(own, [](T x) { return !std::isnan(x); }) >= window.min_count;
      EXPECT_EQ(found[place], wf::reduce(wf::cpu{1}, has_enough ? own : own.first(0), op)) << shape << " at " << place;
    }
    return ++place;
  });
}

TEST(Rolling, GivesWhatReduceDoesForEachWindowAlone) {
  auto items = noisy<float>(1500);
  for (const wf::rolling_window window : {wf::rolling_window{20}, {301, 1, true}}) {
    expect_as_reduce(items, window, wf::stddev{});
    expect_as_reduce(items, window, wf::fuse(wf::argmax{}, wf::last{}, wf::exact_sum{}));
  }
  for (size_t i = 0; i < items.size(); ++i) items[i] = bits(items[i]) % 3 == 0 || i / 40 == 9 ? not_a_number : items[i];
  for (const wf::rolling_window window : {wf::rolling_window{20, 13}, {5, 1, true}}) {
    expect_as_reduce(items, window, wf::or_else(wf::skip_nan(wf::var{}), -1));
    expect_as_reduce(items, window, wf::or_else(wf::skip_nan(wf::first{}), -1));
  }
}

TEST(Rolling, ForgetsAnItemThatHasLeftTheWindow) {
  const auto items = copy_of(std::vector<float>{1, 1e30F, inf, 1, 2, 3, 4});
  const auto out = output_for<float>(7);
  wf::rolling_reduce(where(), items, 2, out, 0.5F, wf::plus{});
  EXPECT_TRUE(holds(out, {1.5F, 1e30F, inf, inf, 3.5F, 5.5F, 7.5F}));
}

TEST(Rolling, KeepsNarrowStatesBetweenPasses) {
  const auto bytes = noisy<int8_t>(9000);
  const window_shape shape{1, 9000, 1, {5000}};
  const auto differences = [](int8_t a, int8_t b) { return static_cast<int8_t>(a ^ b); };
  EXPECT_TRUE(holds(rolled<int8_t>(shape, copy_of(bytes), wf::accumulate_as<int8_t>(wf::bit_xor{})),
                    expected_of(shape, bytes, differences, int8_t{0})));
}

TEST(Rolling, RefusesABadWindowAndAnOutputOverItsInput) {
  const auto items = copy_of(noisy<uint32_t>(10));
  const auto out = output_for<uint32_t>(10);
  expect_refusal([&] { wf::rolling_reduce(where(), items, 0, out, mix{}); }, "the window is 0 items long");
  expect_refusal([&] { wf::rolling_reduce(where(), items, wf::rolling_window{3, 4}, out, mix{}); }, "min_count is 4");
  expect_refusal([&] { wf::rolling_reduce(where(), items, wf::rolling_window{3, 2}, out, mix{}); }, "or_else");
  expect_refusal([&] { wf::rolling_reduce(where(), items, 3, items, mix{}); }, "overlaps the input");
  wf::rolling_reduce(where(), wf::range(items.data(), 0), 3, out.data(), mix{});
  EXPECT_EQ(out.read(0), 0);
}

#if WARPFOLD_HAS_GPU
TEST(Rolling, NeedsLessScratchThanTwiceTheStates) {
  constexpr int64_t count = 1 << 24;
  const auto items = wf::range(static_cast<const float*>(nullptr), count);
  for (const int64_t window : {1000, 4097, 1 << 20, 1 << 24, 1 << 30}) {
    size_t bytes = 0;
    wf::rolling_reduce(wf::measure{&bytes}, items, window, static_cast<float*>(nullptr), wf::sum{});
    EXPECT_LT(bytes, window <= 4096 ? 1 : 2 * count * sizeof(float)) << window;
  }
}
#endif

}  // namespace
