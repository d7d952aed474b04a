// Lines of one length, in each way that the GPU shares them out, and tables whose lines it reads in bundles.
#include "support/reducers.hpp"

namespace {

/// `rows` of `columns` items, which start `pitch` apart and `shift` items into their memory.
struct table {
  int64_t rows, columns, pitch = columns, shift = 0;

  [[nodiscard]] int64_t items() const { return shift + ((rows - 1) * pitch) + columns; }
  [[nodiscard]] int64_t lines(int axis) const { return axis == 0 ? columns : rows; }
  [[nodiscard]] line line_at(int axis, int64_t i) const {
    return axis == 0 ? line{shift + i, rows, pitch} : line{shift + (i * pitch), columns};
  }
  template <class T>
  [[nodiscard]] auto in(const buffer<T>& memory) const {
    return wf::strided(memory.data() + shift, {rows, columns}, {pitch, 1});
  }
};

/// `expected(line)` gives what `op` should for each line along either axis.
template <class T, class Op, class Expected>
void expect_both_axes(const table& shape, const std::vector<T>& items, const Op& op, const Expected& expected) {
  const auto copy = copy_of(items);
  for (const int axis : {0, 1}) {
    const auto out = output_for<decltype(expected(line{}))>(shape.lines(axis));
    wf::reduce_axes(where(), shape.in(copy), {axis}, out, op);
    const auto found = out.read();
    for (int64_t i = 0; i < shape.lines(axis); ++i) {
      ASSERT_TRUE(same_bits(found[i], expected(shape.line_at(axis, i))))
          << shape.rows << " x " << shape.columns << ", axis " << axis << ", line " << i;
    }
  }
}

const auto mix_of_words = wf::accumulate_as<uint32_t>(mix_or_none);  // NOLINT(*-throwing-static-initialization)

template <class T>
void expect_mixed(const table& shape) {
  const auto items = noisy<T>(shape.items());
  expect_both_axes(shape, items, mix_of_words, [&](line places) {
    return mixed(0, places.count, [&](int64_t i) -> uint32_t { return items[places.first + (i * places.step)]; });
  });
}

/// Lines for a lane, some lanes, a warp, a block and several blocks. Some start between vectors.
constexpr table tables[] = {{3001, 8},  {700, 9, 12},    {515, 37, 40, 1},      {130, 257},
                            {33, 1028}, {9, 4099, 4100}, {2, 30'011, 30'013, 3}};

TEST(Lines, KeepTheOrderHoweverTheyAreSharedOut) {
  for (const table& shape : tables) {
    expect_mixed<uint32_t>(shape);
    expect_mixed<uint16_t>(shape);
  }
}

TEST(Lines, OfALargeTableKeepTheOrderInTilesAndBundles) {
  expect_mixed<uint32_t>({259, 4101, 4102, 1});
  expect_mixed<uint16_t>({8203, 132, 136});
  if (!on_real_device) return;
  expect_mixed<uint32_t>({3, 5'000'003});
  for (const int64_t shift : {0, 1, 2}) expect_mixed<uint16_t>({40'001, 1000, 1000, shift});
}

TEST(Lines, HaveTheStatisticsOfTheirFormulas) {
  const auto op = wf::fuse(wf::mean{}, wf::var{}, wf::norm{});
  for (const table& shape : tables) {
    auto items = noisy<float>(shape.items());
    for (size_t i = 0; i < items.size(); i += 1013) items[i] = i % 2 == 0 ? 1e-30F : 0x1p62F;  // `norm` scales these.
    expect_both_axes(shape, items, op, [&](line places) {
      return wf::tuple(without_nans(wf::mean{}, items, places), without_nans(wf::var{}, items, places),
                       without_nans(wf::norm{}, items, places));
    });
  }
}

TEST(Lines, HaveTheVarianceOfTheItemsThatArePresent) {
  for (const table& shape : tables) {
    const auto items = noisy_with_nans<float>(shape.items());
    expect_both_axes(shape, items, wf::skip_nan(wf::var{}),
                     [&](line places) { return without_nans(wf::var{}, items, places); });
  }
}

TEST(Lines, AreSummedExactly) {
  for (const table& shape : tables) {
    auto items = noisy<float>(shape.items());
    for (size_t i = 0; i < items.size(); i += 7) items[i] = std::ldexp(items[i], static_cast<int>(i % 200) - 100);
    expect_both_axes(shape, items, wf::exact_sum{}, [&](line places) {
      const auto picked = generated(places.count, [&](int64_t i) { return items[places.first + (i * places.step)]; });
      return wf::reduce(wf::cpu{1}, picked, wf::exact_sum{});
    });
  }
}

/// Sums of weighted rows, of which there are enough for bundles.
class ManyGatheredRows : public testing::Test {
 protected:
  static constexpr int64_t features = 24;
  static constexpr int64_t nodes = 50;
  std::vector<float> rows = noisy<float>((nodes * features) + 1);
  std::vector<int> offsets = offsets_of([] {
    auto lengths = ragged_lengths(4, 36'000);
    lengths.push_back(12'345);
    return lengths;
  }());
  int64_t edges = offsets.back();
  std::vector<int> sources = generated(edges, [](int64_t i) { return static_cast<int>(i * i % nodes); });
  std::vector<float> weights = noisy<float>(edges);
  buffer<float> rows_copy = copy_of(rows);
  buffer<float> weights_copy = copy_of(weights);
  buffer<int> sources_copy = copy_of(sources);
  buffer<int> offsets_copy = copy_of(offsets);
  buffer<float> out = output_for<float>((std::ssize(offsets) - 1) * features);

  template <class Where>
  void sum_on(const Where& place, int64_t shift) {
    const auto gathered = wf::gather(wf::strided(rows_copy.data() + shift, {nodes, features}), sources_copy);
    const auto repeated = wf::strided(weights_copy, {edges, features}, {1, 0});
    wf::segmented_reduce(place, wf::transform(wf::zip(gathered, repeated), wf::multiplies{}), offsets_copy, out,
                         wf::sum{});
  }

  [[nodiscard]] std::vector<float> expected(int64_t shift) const {
    return generated(std::ssize(out), [&](int64_t place) {
      using term = std::optional<float>;
      const auto leaf = [&](int64_t i) {
        const bool is_in_range = sources[i] >= 0 && sources[i] < nodes;
        return is_in_range ? term(rows[shift + (sources[i] * features) + (place % features)] * weights[i]) : term();
      };
      const auto join = [](term a, term b) { return !a ? b : !b ? a : term(*a + *b); };
      const int64_t first = offsets[place / features];
      const int64_t count = offsets[(place / features) + 1] - first;
      return count == 0 ? 0.0F : serial_fold(first, count, leaf, join).value_or(0.0F);
    });
  }
};

TEST_F(ManyGatheredRows, GiveWhatEachColumnGivesAlone) {
  ASSERT_GE(edges * features, 1 << 20);
  sum_on(where(), 0);
  EXPECT_TRUE(holds(out, expected(0)));
}

#if WARPFOLD_HAS_GPU
TEST_F(ManyGatheredRows, FitTheMeasuredScratchAtAnyAddressAndLeaveOutBadIndices) {
  for (int64_t i = 0; i < edges; i += 11) sources[i] = i % 2 == 0 ? nodes : -1;
  sources_copy = copy_of(sources);
  size_t bytes = 0;
  sum_on(wf::measure{&bytes}, 1);
  const auto dirty = copy_of(noisy<char>(static_cast<int64_t>(bytes)));
  for (const int64_t shift : {0, 1}) {
    sum_on(wf::gpu{nullptr, wf::scratch{dirty.data(), bytes}}, shift);
    EXPECT_TRUE(holds(out, expected(shift))) << shift;
  }
}
#endif

}  // namespace
