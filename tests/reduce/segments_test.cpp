#include <algorithm>

#include "support/shapes.hpp"

namespace {

using testing::ElementsAre;

template <class Result, class T, class... Fold>
std::vector<Result> segment_results(const std::vector<T>& items, const std::vector<int>& offsets, const Fold&... fold) {
  const auto out = output_for<Result>(std::ssize(offsets) - 1);
  wf::segmented_reduce(where(), copy_of(items), copy_of(offsets), out, fold...);
  return out.read();
}

/// Checks the tree's shape, and a float sum, which takes other paths.
void expect_each_as_alone(const std::vector<int>& begins, const std::vector<int>& ends, int64_t count) {
  const auto words = noisy<uint32_t>(count);
  const auto floats = noisy<float>(count);
  const auto begins_copy = copy_of(begins);
  const auto ends_copy = copy_of(ends);
  const auto mixes = output_for<uint32_t>(std::ssize(begins));
  const auto sums = output_for<float>(std::ssize(begins));
  wf::segmented_reduce(where(), copy_of(words), wf::segments(begins_copy, ends_copy), mixes, mix_or_none);
  wf::segmented_reduce(where(), copy_of(floats), wf::segments(begins_copy, ends_copy), sums, wf::sum{});
  EXPECT_TRUE(holds(mixes, generated(std::ssize(begins), [&](int64_t s) {
                      return mixed(begins[s], ends[s], [&](int64_t i) { return words[i]; });
                    })));
  EXPECT_TRUE(holds(sums, generated(std::ssize(begins), [&](int64_t s) {
                      return begins[s] == ends[s]
                                 ? 0.0F
                                 : serial_fold<float>(&floats[begins[s]], ends[s] - begins[s], std::plus<>{});
                    })));
}

void expect_each_as_alone(const std::vector<int64_t>& lengths, int gap = 0) {
  const auto offsets = offsets_of(lengths, gap);
  expect_each_as_alone({offsets.begin(), offsets.end() - 1}, {offsets.begin() + 1, offsets.end()}, offsets.back());
}

/// Enough empty segments that warps take full batches, and the rest then share one.
std::vector<int64_t> among_many(std::vector<int64_t> lengths) {
  lengths.resize(530'000);
  return lengths;
}

TEST(Segments, OfEveryLengthGiveWhatEachGivesAlone) {
  expect_each_as_alone(generated(300, [](int64_t i) { return i; }), 1);
  expect_each_as_alone(seams(1 << 15), 3);
}

TEST(Segments, OfRandomShapesDoToo) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    expect_each_as_alone(ragged_lengths(seed, 2000 << (seed / 2)), static_cast<int>(seed));
  }
}

TEST(Segments, OfAllKindsShareABatch) {
  std::vector<int64_t> lengths(40, 1500);  // A crowd of heavy ones, as in a graph sorted by degree.
  for (unsigned seed = 0; seed < 10; ++seed)
    std::ranges::copy(ragged_lengths(seed, 40'000), std::back_inserter(lengths));
  expect_each_as_alone(among_many(lengths));
}

TEST(Segments, MayBeOneGiant) { expect_each_as_alone({2, (1 << 21) + 1025, 0, 5}); }

TEST(Segments, MayOverlapInAnyOrder) {
  std::mt19937 random(1);
  std::vector<int> begins;
  std::vector<int> ends;
  for (int i = 0; i < 400; ++i) {  // More long ones than any queue has room for.
    begins.push_back(static_cast<int>(random() % 3000));
    ends.push_back(begins.back() + static_cast<int>(random() % (i % 4 == 0 ? 50 : 30'000)));
  }
  expect_each_as_alone(begins, ends, 33'000);
}

TEST(Segments, GiveTheOperatorOnlyRealNeighbours) {
  const auto offsets = offsets_of(ragged_lengths(6, 200'000));
  const auto items =
      generated(offsets.back(), [](int64_t i) { return interval{static_cast<int>(i), static_cast<int>(i + 1)}; });
  const buffer<int> strays = {0};
  EXPECT_EQ(segment_results<interval>(items, offsets, wf::or_else(join_touching{strays.data()}, interval{-1, -1})),
            generated(std::ssize(offsets) - 1, [&](int64_t s) {
              return offsets[s] == offsets[s + 1] ? interval{-1, -1} : interval{offsets[s], offsets[s + 1]};
            }));
  EXPECT_EQ(strays.read(0), 0);
}

TEST(Segments, CountIndicesFromTheirOwnStart) {
  using best = wf::indexed<std::int8_t>;
  EXPECT_THAT(segment_results<best>(std::vector<std::int8_t>{-4, -2, -7}, {0, 2, 2, 3}, wf::argmax{}),
              ElementsAre(best{-2, 1}, best{-128, -1}, best{-7, 0}));
  const auto offsets = offsets_of(seams(1 << 14));
  auto items = noisy<std::int8_t>(offsets.back());
  for (size_t i = 0; i < items.size(); ++i) items[i] = static_cast<std::int8_t>(i % 5003 == 5002 ? 127 : items[i] / 2);
  EXPECT_EQ(segment_results<best>(items, offsets, wf::argmax{}), generated(std::ssize(offsets) - 1, [&](int64_t s) {
              const auto place = std::max_element(items.begin() + offsets[s], items.begin() + offsets[s + 1]);
              return best{*place, place - items.begin() - offsets[s]};
            }));
}

TEST(Segments, ThatAreEmptyTakeNothingFromNeighbours) {
  EXPECT_THAT(segment_results<float>(std::vector<float>{10, 20, 5}, {0, 2, 2, 3}, wf::sum{}), ElementsAre(30, 0, 5));
  EXPECT_THAT(segment_results<float>(std::vector<float>{}, {0, 0, 0}, wf::sum{}), ElementsAre(0, 0));
  EXPECT_THAT(segment_results<float>(std::vector<float>{1}, {0}, wf::sum{}), ElementsAre());
  EXPECT_THAT(segment_results<int>(std::vector{-4, -2, -7}, {0, 2, 2, 3}, wf::or_else(wf::max{}, 0)),
              ElementsAre(-2, 0, -7));
}

TEST(Segments, UseTheOutputsTypeOnlyToStore) {
  const auto minima =
      segment_results<unordered>(std::vector{8, 6, 7, 5, 3, 0, 9}, {0, 3, 3, 7}, INT32_MAX, one_type_minimum{});
  EXPECT_THAT(generated(3, [&](int64_t s) { return minima[s].value; }), ElementsAre(6, INT32_MAX, 0));
}

TEST(Segments, OfOnesAreCountedWhetherTinyOrGiant) {
  const auto threes = offsets_of(std::vector<int64_t>(1 << 20, 3));
  EXPECT_TRUE(segment_results<float>(std::vector(3 << 20, 1.0F), threes, wf::sum{}) == std::vector(1 << 20, 3.0F));
  EXPECT_THAT(segment_results<float>(std::vector(1 << 21, 1.0F), {0, 1 << 21}, wf::sum{}), ElementsAre(2'097'152));
}

struct value_sum {
  WARPFOLD_HOST_DEVICE static tagged lift(const tagged& item, int64_t /*index*/) { return item; }
  WARPFOLD_HOST_DEVICE static tagged combine(const tagged& a, const tagged& b) { return a + b; }
  WARPFOLD_HOST_DEVICE static int finish(const tagged& total) { return total.value(); }
  WARPFOLD_HOST_DEVICE static int empty() { return 0; }
};

TEST(Segments, NeverUseAValueUnconstructed) {
  EXPECT_THAT(segment_results<int>(std::vector(6000, tagged(1)), {0, 0, 3, 100, 1000, 6000}, value_sum{}),
              ElementsAre(0, 3, 97, 900, 5000));
}

struct times {
  int64_t factor;
  WARPFOLD_HOST_DEVICE int64_t operator()(int64_t i) const { return i * factor; }
};

TEST(Segments, TakeGeneratedOffsetsAndHalves) {
  const auto out = output_for<float>(10'000);
  wf::segmented_reduce(where(), copy_of(std::vector(1'000'000, wf::float16(1))),
                       wf::transform(wf::iota(int64_t{10'001}), times{100}), out, wf::sum{});
  EXPECT_THAT(out.read(), testing::Each(100));
}

TEST(Segments, FuseAGather) {
  const auto values = noisy<uint32_t>(777);
  const auto offsets = offsets_of<int64_t>(ragged_lengths(4, 60'000));
  const auto indices = generated(offsets.back(), [](int64_t i) { return static_cast<int>(i * i % 777); });
  const auto values_copy = copy_of(values);
  const auto indices_copy = copy_of(indices);
  const auto out = output_for<uint32_t>(std::ssize(offsets) - 1);
  wf::segmented_reduce(where(), wf::gather(values_copy, indices_copy), copy_of(offsets), out, mix_or_none);
  EXPECT_TRUE(holds(out, generated(std::ssize(out), [&](int64_t s) {
                      return mixed(offsets[s], offsets[s + 1], [&](int64_t i) { return values[indices[i]]; });
                    })));
}

TEST(BadSegments, AreNeverFollowed) {
  const std::vector<float> items(5000, 1);
  const auto expect = [&](const std::vector<int>& offsets, const std::vector<float>& on_gpu, const std::string& text) {
    expect_refusal([&] { wf::check_offsets(where(), copy_of(offsets), items.size()); }, text);
    const auto out = copy_of(std::vector(3, 7.0F));
    const auto sum = [&] { wf::segmented_reduce(where(), copy_of(items), copy_of(offsets), out, wf::sum{}); };
    if (WARPFOLD_HAS_GPU) sum();
    else expect_refusal(sum, text);
    EXPECT_EQ(out.read(), WARPFOLD_HAS_GPU ? on_gpu : std::vector(3, 7.0F));
  };
  expect({0, 4000, 10, 5000}, {4000, 0, 4990}, "segment 1 runs from 4000 to 10");
  expect({INT32_MIN, -1, 2, 3}, {0, 0, 1}, "segment 0 runs from -2147483648 to -1");
  expect({0, 2, 5001, INT32_MAX}, {2, 0, 0}, "segment 1 runs from 2 to 5001; it needs 0 <= begin <= end <= 5000");
}

TEST(BadSegments, AreFoundAmongMany) {
  auto places = generated(100'001, [](int64_t i) { return static_cast<int>(i); });
  EXPECT_NO_THROW(wf::check_offsets(where(), copy_of(places), 100'000));
  EXPECT_NO_THROW(wf::check_indices(where(), copy_of(places), 100'001));
  expect_refusal([&] { wf::check_indices(where(), copy_of(places), 100'000); }, "index 100000 at position 100000");
  places[77'777] = places[99'000] = -5;
  expect_refusal([&] { wf::check_offsets(where(), copy_of(places), 100'000); }, "segment 77776 ");
  expect_refusal([&] { wf::check_indices(where(), copy_of(places), 100'001); }, "index -5 at position 77777");
}

TEST(BadSegments, OfTheWrongLengthAreRefused) {
  const buffer<float> items = {1, 2, 3};
  const buffer<int> offsets = {0, 1, 3};
  const buffer<int> ends = {1, 3};
  expect_refusal([&] { return wf::segments(offsets, ends); }, "3 items and another 2");
  expect_refusal([&] { wf::segmented_reduce(where(), items, offsets, output_for<float>(3), wf::sum{}); },
                 "the call gives 2");
  expect_refusal([&] { wf::segmented_reduce(where(), items, wf::range(offsets.data(), 0), items.data(), wf::sum{}); },
                 "n + 1");
  expect_refusal([&] { wf::segmented_reduce(where(), items, offsets, items.data() + 1, wf::sum{}); },
                 "the output overlaps the input");
  EXPECT_THAT(items.read(), ElementsAre(1, 2, 3));
}

}  // namespace
