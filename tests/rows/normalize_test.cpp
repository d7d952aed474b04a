// softmax, log_softmax, rms_norm and layer_norm, against the formulas of docs/rows.md.
#include <thread>

#include "support/lines.hpp"

namespace {

template <class T, class Step>
std::vector<T> each_of(std::vector<T> line, const Step& step) {
  for (size_t k = 0; k < line.size(); ++k) line[k] = step(line[k], k);
  return line;
}

template <class T, class Term>
T sum_over(const std::vector<T>& line, const Term& term) {
  return total_of(each_of(line, [&](T x, size_t /*k*/) { return term(x); }), std::plus<>{});
}

template <bool Log, class T>
std::vector<T> serial_softmax(const std::vector<T>& line) {
  const T most = std::ranges::max(line);
  const T sum = sum_over(line, [&](T x) { return wf::exp(x - most); });
  return each_of(line,
                 [&](T x, size_t /*k*/) { return Log ? (x - most) - wf::log(sum) : wf::exp(x - most) * (1 / sum); });
}

template <class T>
std::vector<T> serial_rms_norm(const std::vector<T>& line, T epsilon) {
  const T scale = 1 / std::sqrt((sum_over(line, [](T x) { return x * x; }) / static_cast<T>(line.size())) + epsilon);
  return each_of(line, [&](T x, size_t /*k*/) { return x * scale; });
}

template <class T>
std::vector<T> serial_layer_norm(const std::vector<T>& line, T epsilon) {
  const auto count = static_cast<T>(line.size());
  const T centre = sum_over(line, [&](T x) { return x * (1 / count); });
  const T drift = sum_over(line, [&](T x) { return x - centre; }) / count;
  const T variance = (sum_over(line, [&](T x) { return (x - centre) * (x - centre); }) / count) - (drift * drift);
  const T scale = 1 / std::sqrt(std::max<T>(variance, 0) + epsilon);
  return each_of(line, [&](T x, size_t /*k*/) { return ((x - centre) - drift) * scale; });
}

/// Some lie far enough below the greatest to give subnormals, and zeros.
template <class T>
std::vector<T> logits(int64_t count) {
  const auto items = noisy<double>(count);
  return generated(count, [&](int64_t i) {
    return static_cast<T>((items[i] / 8) - (i % 11 == 3 ? static_cast<double>(80 + (i % 29)) : 0));
  });
}

template <class Wide, class T>
std::vector<Wide> widened(const std::vector<T>& items) {
  return {items.begin(), items.end()};
}

template <class T>
std::vector<std::uint8_t> bytes_of(const std::vector<T>& items) {
  const auto* const first = reinterpret_cast<const std::uint8_t*>(items.data());
  return {first, first + (items.size() * sizeof(T))};
}

TEST(Softmax, FollowsItsFormulaOnEveryRoute) {
  for (const line_shape& shape : line_shapes()) {
    const auto items = logits<float>(shape.items());
    const auto copy = copy_of(items);
    wf::softmax(where(), shape.over(copy), 1, copy);
    EXPECT_TRUE(holds(copy, by_lines<float>(shape, items, serial_softmax<false, float>))) << shape;
  }
}

TEST(Softmax, TakesLogarithmsOfHalvesAndRoundsOnce) {
  std::vector<line_shape> shapes = {{9, 24}, {3, 1001}, {2, 20'000}, {2, 9, 33}};
  if (on_real_device) shapes = line_shapes();
  for (const line_shape& shape : shapes) {
    const auto items = logits<wf::bfloat16>(shape.items());
    const auto copy = copy_of(items);
    wf::log_softmax(where(), shape.over(copy), -2, copy);
    const auto expected = by_lines<wf::bfloat16>(shape, widened<float>(items), serial_softmax<true, float>);
    EXPECT_TRUE(bytes_of(copy.read()) == bytes_of(expected)) << shape;
  }
}

TEST(Softmax, WorksWithinSegmentsOfDoubles) {
  const auto offsets = mixed_offsets();
  const line_shape shape{1, offsets.back() + 1};
  const auto items = logits<double>(shape.items());
  const auto out = output_for<double>(shape.items());
  wf::softmax(where(), copy_of(items), copy_of(offsets), out);
  EXPECT_TRUE(holds(out, by_lines<double>(shape, items, serial_softmax<false, double>, offsets)));
}

TEST(Softmax, IsNotChangedByAbsentItemsAtTheEnd) {
  const auto items = logits<float>(3000);
  const auto copy = copy_of(items);
  const auto out = output_for<float>(3000);
  for (const int64_t kept : {0, 1, 77, 2049}) {
    const auto keep = copy_of(generated(3000, [&](int64_t i) { return static_cast<std::uint8_t>(i < kept); }));
    wf::softmax(where(), wf::masked(copy, keep), 0, out);
    auto expected =
        kept == 0 ? std::vector<float>{} : serial_softmax<false, float>({items.begin(), items.begin() + kept});
    expected.resize(3000);
    EXPECT_TRUE(holds(out, expected)) << kept;
  }
}

TEST(Softmax, GivesNanForALineWithNoFiniteGreatestItem) {
  const buffer<float> items{-inf, -inf, 1, inf, not_a_number, 1, -inf, 3e38F, -3e38F, 3e38F};
  wf::softmax(where(), line_shape{5, 2}.over(items), 1, items);
  const auto nan = testing::IsNan();
  EXPECT_THAT(items.read(), testing::ElementsAre(nan, nan, nan, nan, nan, nan, 0, 1, 0, 1));
}

TEST(Softmax, HasTheSameBitsInARowTooLongForAClusterOrOnACardWithNone) {
  const line_shape shape{1, on_real_device ? 1'000'003 : 33'000};
  const auto items = logits<float>(shape.items());
  const auto copy = copy_of(items);
#if WARPFOLD_HAS_GPU && !defined(__CUDACC__)
  // The launcher asks once on each thread.
  emulator::architecture = 80;
  std::thread([&] { wf::softmax(where(), shape.over(copy), 1, copy); }).join();
  emulator::architecture = 90;
#else
  wf::softmax(where(), shape.over(copy), 1, copy);
#endif
  EXPECT_TRUE(holds(copy, serial_softmax<false>(items)));
}

const line_shape norm_shapes[] = {{3, 1}, {20, 13}, {3, 768}, {2, 5121}, {1, on_real_device ? 300'000 : 9000}};

TEST(Norms, RmsNormFollowsItsFormula) {
  for (const line_shape& shape : norm_shapes) {
    const auto items = noisy<wf::float16>(shape.items());
    const auto weights = noisy<float>(shape.length);
    const auto copy = copy_of(items);
    wf::rms_norm(where(), wf::strided(copy, {shape.outer, shape.length}), copy_of(weights), copy);
    const auto expected = by_lines<wf::float16>(shape, widened<float>(items), [&](const auto& line) {
      return each_of(serial_rms_norm(line, 1e-6F), [&](float x, size_t k) { return x * weights[k]; });
    });
    EXPECT_TRUE(bytes_of(copy.read()) == bytes_of(expected)) << shape;
  }
}

TEST(Norms, LayerNormFollowsItsFormula) {
  for (const line_shape& shape : norm_shapes) {
    const auto items = each_of(noisy<float>(shape.items()), [](float x, size_t /*k*/) { return x + 1000; });
    const auto weights = noisy<float>(shape.length);
    const auto biases = noisy<float>(shape.length, 1);
    const auto copy = copy_of(items);
    wf::layer_norm(where(), wf::strided(copy, {shape.outer, shape.length}), copy_of(weights), copy_of(biases), copy,
                   0.25);
    EXPECT_TRUE(holds(copy, by_lines<float>(shape, items,
                                            [&](const auto& line) {
                                              return each_of(serial_layer_norm(line, 0.25F), [&](float x, size_t k) {
                                                return std::fma(x, weights[k], biases[k]);
                                              });
                                            })))
        << shape;
  }
}

TEST(Norms, LayerNormOfEqualItemsIsZero) {
  for (const float item : {0.1F, 1'000'001.0F, -3e38F}) {
    const auto items = copy_of(std::vector<float>(777, item));
    wf::layer_norm(where(), items, items);
    EXPECT_THAT(items.read(), testing::Each(0.0F)) << item;
  }
}

TEST(Norms, RefuseWeightsOfAnotherLengthAndABadEpsilon) {
  const auto items = output_for<wf::float16>(12);
  const auto rows = wf::strided(items, {3, 4});
  expect_refusal([&] { wf::rms_norm(where(), rows, output_for<float>(3), items); }, "there are 3 weights");
  expect_refusal([&] { wf::rms_norm(where(), rows, output_for<float>(4), items, -1); }, "the epsilon is -1");
}

}  // namespace
