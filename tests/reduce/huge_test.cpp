// Past the ends of 32-bit arithmetic. Built with optimisation and without sanitizers, to be quick.
#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

constexpr int64_t past_32_bits = (int64_t{1} << 32) + 4099;

/// 1 everywhere but at `peak`.
struct spike {
  int64_t peak;
  WARPFOLD_HOST_DEVICE int operator()(int64_t i) const { return i == peak ? 5 : 1; }
};

TEST(Huge, CountsAtTheTopOfInt32AndBeyond) {
  for (const int64_t count : {int64_t{INT32_MAX}, past_32_bits}) {
    EXPECT_EQ(wf::reduce(where(), wf::transform(wf::iota(count), spike{-1}), wf::sum{}), count);
  }
}

TEST(Huge, GivesIndicesPast32Bits) {
  const auto items = wf::transform(wf::iota(past_32_bits), spike{past_32_bits - 2000});
  EXPECT_EQ(wf::reduce(where(), items, wf::argmax{}), (wf::indexed<int>{5, past_32_bits - 2000}));
}

/// Constant over stretches of 2^20, which lets the oracle work each stretch out by doubling.
struct stretch_number {
  WARPFOLD_HOST_DEVICE std::uint16_t operator()(int64_t i) const { return static_cast<std::uint16_t>(i >> 20); }
};

TEST(Huge, KeepsTheOrder) {
  const auto stretch_total = [](int64_t stretch) {
    auto total = static_cast<uint32_t>(stretch);
    if (stretch == 4096) return serial_fold(0, 4099, [=](int64_t /*i*/) { return total; }, mix{});
    for (int level = 0; level < 20; ++level) total = mix{}(total, total);
    return total;
  };
  EXPECT_EQ(wf::reduce(where(), wf::transform(wf::iota(past_32_bits), stretch_number{}), mix{}),
            serial_fold(0, 4097, stretch_total, mix{}));
}

TEST(Huge, ReadsAnArrayPast4GiB) {
  // Untouched host pages are zero and take no memory. The emulated GPU would have to poison every one.
#ifdef __CUDACC__
  const auto memory = allocate(past_32_bits);
  check(cudaMemset(memory.get(), 0, past_32_bits));
#elif WARPFOLD_HAS_GPU
  GTEST_SKIP() << "needs 4 GiB of memory";
  const auto memory = allocate(1);
#else
  const std::shared_ptr<void> memory(std::calloc(past_32_bits, 1), std::free);
#endif
  auto* const items = static_cast<std::int8_t*>(memory.get());
  const std::int8_t peak = 9;
  copy_bytes(items + past_32_bits - 2000, &peak, 1);
  EXPECT_EQ(wf::reduce(where(), wf::range(items + 1, past_32_bits - 1), wf::argmax{}).index, past_32_bits - 2001);
}

}  // namespace
