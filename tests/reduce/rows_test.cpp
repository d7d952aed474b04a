// Segments of rows.
#include "support/shapes.hpp"

namespace {

void expect_columns_as_alone(int64_t features, const std::vector<int64_t>& lengths, bool by_features = false) {
  const auto offsets = offsets_of(lengths, 2);
  const int64_t rows = offsets.back();
  const wf::dimensions strides = by_features ? wf::dimensions{1, rows} : wf::dimensions{features, 1};
  const auto items = noisy<uint32_t>(rows * features);
  const auto copy = copy_of(items);
  const auto out = output_for<uint32_t>(std::ssize(lengths) * features);
  wf::segmented_reduce(where(), wf::strided(copy, {rows, features}, strides), copy_of(offsets), out, mix_or_none);
  EXPECT_TRUE(holds(out, generated(std::ssize(out),
                                   [&](int64_t place) {
                                     const int64_t s = place / features;
                                     return mixed(offsets[s], offsets[s + 1], [&](int64_t i) {
                                       return items[(i * strides[0]) + (place % features * strides[1])];
                                     });
                                   })))
      << features << " features";
}

TEST(Rows, OfAnyWidthGiveWhatEachColumnGivesAlone) {
  unsigned seed = 0;
  for (const int64_t features : {0, 1, 2, 3, 7, 16, 17, 32, 33, 130, 1030}) {
    auto lengths = ragged_lengths(++seed % 7, 20'000 / (features + 1));
    std::ranges::copy(seams(8192 / (features + 1)), std::back_inserter(lengths));
    expect_columns_as_alone(features, lengths);
  }
}

TEST(Rows, MayLieFeatureByFeature) { expect_columns_as_alone(3, {0, 5, 100, 3000, 1, 700}, true); }

TEST(Rows, ShareABatch) {
  auto lengths = ragged_lengths(4, 30'000);
  lengths.resize(70'000);
  expect_columns_as_alone(3, lengths);
  lengths = ragged_lengths(2, 1000);
  lengths.resize(9000);
  expect_columns_as_alone(40, lengths);
}

TEST(Rows, MayBeOneGiantSegment) { expect_columns_as_alone(17, {1, (33 * 1024) + 5}); }

TEST(Rows, MayOverlap) {
  const auto items = noisy<uint32_t>(int64_t{600} * 40);
  const auto copy = copy_of(items);
  const auto begins = copy_of(generated(12, [](int64_t s) { return static_cast<int>(s); }));
  const auto ends = copy_of(std::vector(12, 600));
  const auto out = output_for<uint32_t>(int64_t{12} * 40);
  wf::segmented_reduce(where(), wf::strided(copy, {600, 40}), wf::segments(begins, ends), out, mix_or_none);
  EXPECT_TRUE(holds(out, generated(std::ssize(out), [&](int64_t place) {
                      return mixed(place / 40, 600, [&](int64_t i) { return items[(i * 40) + (place % 40)]; });
                    })));
}

TEST(Rows, FuseAGather) {
  const auto table = noisy<uint32_t>(int64_t{9} * 24);
  const auto offsets = offsets_of(ragged_lengths(4, 1000));
  const auto picks = generated(offsets.back(), [](int64_t i) { return static_cast<int>(i * i % 9); });
  const auto table_copy = copy_of(table);
  const auto picks_copy = copy_of(picks);
  const auto out = output_for<uint32_t>((std::ssize(offsets) - 1) * 24);
  wf::segmented_reduce(where(), wf::gather(wf::strided(table_copy, {9, 24}), picks_copy), copy_of(offsets), out,
                       mix_or_none);
  EXPECT_TRUE(holds(out, generated(std::ssize(out), [&](int64_t place) {
                      return mixed(offsets[place / 24], offsets[(place / 24) + 1],
                                   [&](int64_t i) { return table[(picks[i] * 24) + (place % 24)]; });
                    })));
}

TEST(Rows, FuseAGatherAndAWeight) {
  constexpr int64_t features = 20;
  const auto table = noisy<float>(50 * features);
  const auto offsets = offsets_of(ragged_lengths(4, 4000));
  const int64_t edges = offsets.back();
  const auto sources = generated(edges, [](int64_t i) { return static_cast<int>(i * i % 50); });
  const auto weights = noisy<float>(edges);
  const auto table_copy = copy_of(table);
  const auto sources_copy = copy_of(sources);
  const auto weights_copy = copy_of(weights);
  const auto messages = wf::transform(wf::zip(wf::gather(wf::strided(table_copy, {50, features}), sources_copy),
                                              wf::strided(weights_copy, {edges, features}, {1, 0})),
                                      wf::multiplies{});
  const auto out = output_for<float>((std::ssize(offsets) - 1) * features);
  const auto pass_messages = [&] { wf::segmented_reduce(where(), messages, copy_of(offsets), out, wf::sum{}); };
  pass_messages();
  EXPECT_TRUE(holds(
      out, generated(std::ssize(out), [&](int64_t place) {
        const int64_t s = place / features;
        const auto leaf = [&](int64_t i) { return table[(sources[i] * features) + (place % features)] * weights[i]; };
        return offsets[s] == offsets[s + 1] ? 0.0F
                                            : serial_fold(offsets[s], offsets[s + 1] - offsets[s], leaf, std::plus<>{});
      })));

  for (int64_t i = offsets[0]; i < offsets[1]; ++i) sources_copy.write(i, i % 2 == 0 ? 50 : -1);
  if (WARPFOLD_HAS_GPU) {
    pass_messages();
    EXPECT_EQ(out.read(features - 1), 0);
  } else {
    expect_refusal(pass_messages, "index 50 at position 0");
  }
}

}  // namespace
