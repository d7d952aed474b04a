#include <cfenv>

#include "support/shapes.hpp"

namespace {

enum class mode : uint8_t { upward, downward, toward_zero, flushing };

void enter(mode wanted) {
  if (wanted != mode::flushing) {
    std::fesetround(wanted == mode::upward ? FE_UPWARD : wanted == mode::downward ? FE_DOWNWARD : FE_TOWARDZERO);
    return;
  }
  std::fenv_t flushing;
  std::fegetenv(&flushing);
#ifdef __x86_64__
  flushing.__mxcsr |= 0x8040;
#else
  flushing.__fpcr |= 1 << 24;
#endif
  std::fesetenv(&flushing);
}

/// Differs for each mode.
std::vector<uint32_t> signs_of_mode() {
  const volatile float one = 1;
  const volatile float slight = 0x1p-30F;
  const volatile float least = 0x1p-149F;
  return {bits(one + slight), bits(one - slight), bits(-one - slight), bits(least + least)};
}

class FloatMode : public testing::TestWithParam<mode> {
 protected:
  void TearDown() override { enter_everywhere(nullptr); }

  /// On this thread and on OpenMP's.
  static void enter_everywhere(const mode* wanted) {
#pragma omp parallel num_threads(3)
    {
      std::fesetenv(FE_DFL_ENV);
      if (wanted != nullptr) enter(*wanted);
    }
  }

  /// Of every algorithm, on items of which half are subnormal.
  [[nodiscard]] std::vector<uint32_t> all_bits() const {
    std::vector<float> all;
    std::vector<float> out(count);
    const auto keep = [&](int64_t results) { all.insert(all.end(), out.begin(), out.begin() + results); };
    all.push_back(wf::reduce(where(), items, wf::sum{}));
    all.push_back(wf::reduce(where(), items, 1e-42, wf::accumulate_as<float>(wf::sum{})));
    all.push_back(wf::async::reduce(where(), items, wf::norm{}).get());
    wf::reduce_into(where(), items, out.data(), wf::accumulate_as<double>(wf::mean{}));
    keep(1);
    wf::segmented_reduce(where(), items, std::vector<int64_t>{0, 3, count}, out.data(), wf::sum{});
    keep(2);
    wf::reduce_axes(where(), wf::strided(items, {count / 2, 2}), {0}, out.data(), wf::sum{});
    keep(2);
    wf::reduce_by_index(where(), items, index, 2, out.data(), wf::sum{});
    keep(2);
    int runs = 0;
    wf::reduce_by_key(where(), index, items, std::vector<int>(count), out, &runs, wf::sum{});
    keep(runs);
    wf::inclusive_scan(where(), items, out, wf::sum{});
    keep(count);
    wf::partial<float, wf::sum> rest({}, 777);
    rest.add(where(), std::span(items).subspan(777));
    all.push_back(wf::partial<float, wf::sum>().add(where(), std::span(items).first(777)).merge(rest).result());
    return generated(std::ssize(all), [&](int64_t i) { return bits(all[i]); });
  }

  static constexpr int64_t count = 100'002;
  std::vector<float> items = generated(count, [all = noisy<float>(count)](int64_t i) { return all[i] * 0x1p-126F; });
  std::vector<int> index = generated(count, [](int64_t i) { return i < count / 3 ? 0 : 1; });
};

TEST_P(FloatMode, ChangesNoBitAndIsTheCallersAgainOnReturn) {
  const auto expected = all_bits();
  ASSERT_EQ(expected[0], bits(serial_fold<float>(items.data(), count, std::plus<>{})));
  const auto usual = signs_of_mode();
  enter_everywhere(&GetParam());
  const auto own = signs_of_mode();
  ASSERT_NE(own, usual);
  EXPECT_TRUE(all_bits() == expected);
  expect_refusal([&] { return wf::reduce(wf::cpu{-1}, items, wf::sum{}); }, "threads");
#pragma omp parallel num_threads(3)
  EXPECT_EQ(signs_of_mode(), own);
}

INSTANTIATE_TEST_SUITE_P(Each, FloatMode,
                         testing::Values(mode::upward, mode::downward, mode::toward_zero, mode::flushing));

}  // namespace
