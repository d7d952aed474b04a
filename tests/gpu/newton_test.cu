// The GPU's divisions and square roots that make no call, against the ones that IEEE 754 defines.
#include "support/backend.hpp"

namespace {

constexpr unsigned long long every_word = 1ULL << 32;

template <class IsRight>
__global__ void count_wrong(IsRight is_right, unsigned long long* wrong_and_tried) {
  unsigned long long tried = 0;
  for (unsigned long long word = (blockIdx.x * blockDim.x) + threadIdx.x; word < every_word; word += 1 << 20, ++tried) {
    if (!is_right(static_cast<uint32_t>(word))) atomicAdd(wrong_and_tried, 1);
  }
  atomicAdd(wrong_and_tried + 1, tried);
}

template <class IsRight>
void expect_for_every_word(IsRight is_right) {
  const buffer<unsigned long long> wrong_and_tried = {0, 0};
  count_wrong<<<4096, 256>>>(is_right, wrong_and_tried.data());
  EXPECT_THAT(wrong_and_tried.read(), testing::ElementsAre(0, every_word));
}

__device__ bool alike(float a, float b) { return __float_as_uint(a) == __float_as_uint(b) || (a != a && b != b); }

struct roots {
  __device__ bool operator()(uint32_t word) const {
    return alike(wf::detail::square_root(__uint_as_float(word)), __fsqrt_rn(__uint_as_float(word)));
  }
};

struct small_counts {
  __device__ bool operator()(uint32_t word) const {
    const auto part = static_cast<float>(word >> 16);
    const auto whole = static_cast<float>(word & 0xffff);
    return whole == 0 || alike(wf::detail::divide_small_counts(part, whole), __fdiv_rn(part, whole));
  }
};

/// Each total meets one count, of up to `bits` bits, that looks random.
struct totals {
  int bits;

  __device__ bool operator()(uint32_t word) const {
    const auto count = static_cast<int64_t>((word * 0x9e3779b97f4a7c15ULL) >> (64 - bits));
    const float total = __uint_as_float(word);
    return alike(wf::detail::divide_by_count(total, count),
                 static_cast<float>(__ddiv_rn(total, static_cast<double>(count))));
  }
};

TEST(Huge, EverySquareRootIsRoundedCorrectly) { expect_for_every_word(roots{}); }

TEST(Huge, EveryQuotientOfSmallCountsIsRoundedCorrectly) { expect_for_every_word(small_counts{}); }

TEST(Huge, EveryTotalIsDividedAsInDouble) {
  for (const int bits : {1, 2, 3, 5, 8, 12, 16, 20, 23, 24, 25, 31, 40, 46}) expect_for_every_word(totals{bits});
}

}  // namespace
