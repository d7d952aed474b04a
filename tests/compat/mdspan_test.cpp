// An mdspan stands wherever a strided array does.
#include <cuda/std/mdspan>

#include "support/backend.hpp"

namespace {

using testing::ElementsAre;
using two_axes = cuda::std::dextents<int, 2>;

TEST(Mdspan, KeepsItsShapeInEachLayout) {
  const buffer<int> x = {1, 2, 3, 4, 5, 6};
  const buffer<int> out = {0, 0, 0};
  const auto column_sums = [&](const auto& matrix) {
    wf::reduce_axes(where(), matrix, {0}, out.data(), wf::sum{});
    return out.read();
  };
  const cuda::std::mdspan<const int, two_axes> by_rows(x.data(), 2, 3);
  const cuda::std::mdspan<int, two_axes, cuda::std::layout_left> by_columns(x.data(), 2, 3);
  const cuda::std::layout_stride::mapping gaps(two_axes(2, 2), cuda::std::array{3, 2});
  EXPECT_THAT(column_sums(by_rows), ElementsAre(5, 7, 9));
  EXPECT_THAT(column_sums(by_columns), ElementsAre(3, 7, 11));
  EXPECT_THAT(column_sums(cuda::std::mdspan(x.data(), gaps)), ElementsAre(5, 9, 11));
  EXPECT_THAT(column_sums(decltype(by_rows)(x.data(), 0, 3)), ElementsAre(0, 0, 0));
  EXPECT_EQ(wf::reduce(where(), wf::zip(by_rows, by_columns), wf::dot{}), 86);
  EXPECT_EQ(wf::async::reduce(where(), by_columns).get(), 21);
}

TEST(Mdspan, IsCutByRowsAndWithOneAxisIsFlat) {
  const buffer<int> x = {1, 2, 3, 4, 5, 6};
  const buffer<int> offsets = {0, 2, 3};
  const buffer<int> out = {0, 0, 0, 0};
  wf::segmented_reduce(where(), cuda::std::mdspan(x.data(), 3, 2), cuda::std::mdspan(offsets.data(), 3), out,
                       wf::sum{});
  EXPECT_THAT(out.read(), ElementsAre(4, 6, 5, 6));
}

TEST(Mdspan, WithOneAxisStillHasAShapeWhereOneIsNeeded) {
  const buffer<int> x = {1, 2, 3, 4, 5, 6};
  const buffer<int> out = {0, 0, 0};
  const cuda::std::mdspan row(x.data(), 3);
  const cuda::std::layout_stride::mapping gaps(cuda::std::dextents<int, 1>(3), cuda::std::array{2});
  EXPECT_EQ(wf::reduce(where(), wf::zip(row, cuda::std::mdspan(x.data(), gaps)), wf::dot{}), 22);
  EXPECT_EQ(wf::reduce(where(), wf::zip(row, wf::iota(3)), wf::dot{}), 8);
  wf::inclusive_scan_axis(where(), row, 0, out, wf::sum{});
  EXPECT_THAT(out.read(), ElementsAre(1, 3, 6));
  wf::reduce_axes(where(), row, {0}, out.data(), wf::sum{});
  EXPECT_EQ(out.read(0), 6);
}

TEST(Mdspan, GivesItsRowsToAGather) {
  const buffer<int> x = {1, 2, 3, 4, 5, 6};
  const buffer<int> rows = {1, 0, 1};
  const buffer<int> out = {0, 0, 0};
  wf::reduce_axes(where(), wf::gather(cuda::std::mdspan(x.data(), 2, 3), rows), {1}, out, wf::sum{});
  EXPECT_THAT(out.read(), ElementsAre(15, 6, 15));
}

}  // namespace
