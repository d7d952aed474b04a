// The GPU's short division of small counts, against the one that IEEE 754 defines.
#include "support/backend.hpp"

namespace {

__global__ void count_wrong_quotients(unsigned long long* counts) {
  const auto whole = static_cast<float>(blockIdx.x + 1);
  for (unsigned part = threadIdx.x; part <= blockIdx.x + 1; part += blockDim.x) {
    const auto above = static_cast<float>(part);
    if (wf::detail::divide_small_counts(above, whole) != __fdiv_rn(above, whole)) atomicAdd(counts, 1);
  }
  if (threadIdx.x == 0) atomicAdd(counts + 1, 1);
}

TEST(Huge, EveryQuotientOfSmallCountsIsRoundedCorrectly) {
  const buffer<unsigned long long> wrong_and_tried = {0, 0};
  count_wrong_quotients<<<65'535, 256>>>(wrong_and_tried.data());
  EXPECT_THAT(wrong_and_tried.read(), testing::ElementsAre(0, 65'535));
}

}  // namespace
