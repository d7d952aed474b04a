// reduce_by_index, with and without a plan.
#include "support/reducers.hpp"

namespace {

/// Uniform, skewed, sorted and all alike in turn. But for the last, a tenth are negative.
std::vector<int> some_index(int64_t count, int groups, unsigned seed) {
  const auto words = noisy<uint32_t>(count, seed);
  return generated(count, [&](int64_t i) {
    const uint32_t word = words[i];
    if (seed % 4 == 3) return groups - 1;
    if (word % 10 == 0) return -1 - static_cast<int>(word >> 8);
    if (seed % 4 == 2) return static_cast<int>(i * groups / count);
    return static_cast<int>((word >> (seed % 4 == 0 ? 4 : 4 + (word % 28))) % groups);
  });
}

std::vector<std::vector<int64_t>> members_of(const std::vector<int>& index, int groups) {
  std::vector<std::vector<int64_t>> members(groups);
  for (int64_t i = 0; i < std::ssize(index); ++i) {
    if (index[i] >= 0) members[index[i]].push_back(i);
  }
  return members;
}

struct size {
  int64_t items;
  int groups;
};

/// On both sides of a tile, of each number of passes, and of the groups that a block keeps.
constexpr size sort_seams[] = {{0, 3},      {1, 1},    {5, 2},       {4095, 1},      {4096, 7},    {4097, 512},
                               {9000, 513}, {9001, 2}, {7000, 2049}, {20'000, 9000}, {40'000, 37}, {3000, 262'145}};

TEST(ByIndex, FollowsTheFixedOrderInEachGroup) {
  unsigned seed = 0;
  for (const auto [count, groups] : sort_seams) {
    SCOPED_TRACE(testing::Message() << count << " items, " << groups << " groups");
    const auto items = noisy<uint32_t>(count);
    const auto index = some_index(count, groups, seed++);
    const auto members = members_of(index, groups);
    const auto expected = generated(groups, [&](int64_t g) {
      return mixed(0, std::ssize(members[g]), [&](int64_t k) { return items[members[g][k]]; });
    });
    const auto direct = output_for<uint32_t>(groups);
    wf::reduce_by_index(where(), copy_of(items), copy_of(index), groups, direct, mix_or_none);
    EXPECT_TRUE(holds(direct, expected));
    if (groups > 100'000 && !on_real_device) continue;

    const wf::groups plan(where(), copy_of(index), groups);
    const auto planned = output_for<uint32_t>(groups);
    wf::reduce_by_index(where(), copy_of(items), plan, planned, mix_or_none);
    EXPECT_TRUE(holds(planned, expected));
  }
}

TEST(ByIndex, TakesRowsOfAnyWidth) {
  unsigned seed = 0;
  for (const int64_t features : {0, 1, 3, 32, 33, 300}) {
    const int64_t rows = 60'000 / (features + 6);
    const auto items = noisy<uint32_t>(rows * features);
    const auto index = some_index(rows, 21, ++seed);
    const auto members = members_of(index, 21);
    const auto copy = copy_of(items);
    const auto out = output_for<uint32_t>(21 * features);
    wf::reduce_by_index(where(), wf::strided(copy, {rows, features}), copy_of(index), 21, out, mix_or_none);
    EXPECT_TRUE(holds(out, generated(21 * features,
                                     [&](int64_t place) {
                                       const auto& own = members[place / features];
                                       return mixed(0, std::ssize(own), [&](int64_t k) {
                                         return items[(own[k] * features) + (place % features)];
                                       });
                                     })))
        << features << " features";
  }
}

/// Beside `reduce` of each group's items on the CPU.
template <class T, class... Fold>
void expect_as_alone(const std::vector<T>& items, int groups, unsigned seed, const Fold&... fold) {
  const auto index = some_index(std::ssize(items), groups, seed);
  const auto members = members_of(index, groups);
  using result = decltype(wf::reduce(wf::cpu{}, items, fold...));
  using stored = std::conditional_t<std::is_same_v<result, bool>, char, result>;
  const auto out = output_for<stored>(groups);
  wf::reduce_by_index(where(), copy_of(items), copy_of(index), groups, out, fold...);
  const auto found = out.read();
  for (int g = 0; g < groups; ++g) {
    const auto own = generated(std::ssize(members[g]), [&](int64_t k) { return items[members[g][k]]; });
    ASSERT_TRUE(same_bits<stored>(found[g], wf::reduce(wf::cpu{}, own, fold...))) << "group " << g << " of " << groups;
  }
}

TEST(ByIndex, GivesWhatEachGroupGivesAloneInAnyOrder) {
  auto floats = noisy_with_nans<float>(on_real_device ? 3'000'000 : 40'000);
  std::ranges::copy(std::vector{-0.0F, 0.0F, inf, -inf}, floats.begin() + 5000);
  const auto shorts = noisy<short>(std::ssize(floats));
  unsigned seed = 0;
  for (const int groups : {3, 5000, 2048, 30'000}) {
    expect_as_alone(shorts, groups, seed, 7, wf::sum{});
    expect_as_alone(floats, groups, seed, wf::min{});
    expect_as_alone(floats, groups, seed, wf::or_else(wf::skip_nan(wf::max{}), 5.0F));
    expect_as_alone(shorts, groups, seed++, wf::accumulate_as<short>(wf::bit_and{}));
  }
}

TEST(ByIndex, ArgReducersGivePositionsInTheInput) {
  constexpr int count = 9000;
  const auto items =
      generated(count, [noise = noisy<uint32_t>(count)](int64_t i) { return static_cast<double>(noise[i] % 50); });
  const auto keep = noisy<char>(count);
  const auto index = some_index(count, 300, 1);
  const auto members = members_of(index, 300);
  const auto values = copy_of(items);
  const auto mask = copy_of(keep);
  const auto out = output_for<wf::tuple<wf::indexed<double>, double>>(300);
  wf::reduce_by_index(where(), wf::masked(values, mask), copy_of(index), 300, out, wf::fuse(wf::argmax{}, wf::sum{}));
  const auto found = out.read();
  for (int g = 0; g < 300; ++g) {
    wf::tuple expected(wf::indexed<double>{-HUGE_VAL, -1}, 0.0);
    for (const int64_t i : members[g]) {
      if (keep[i] != 0 && items[i] > expected.head.value) expected.head = {items[i], i};
      expected.tail.head += keep[i] != 0 ? items[i] : 0;
    }
    ASSERT_EQ(found[g], expected) << g;
  }
}

TEST(ByIndex, NeverFollowsABadIndex) {
  const buffer<uint32_t> items = {10, 20, 30, 40};
  const buffer<int> index = {1, -7, 2, 0};
  const buffer<uint32_t> out = {1, 1};
  const std::string cause = "index 2 at position 2 is past the last of the 2 groups";
  expect_refusal([&] { wf::check_groups(where(), index, 2); }, cause);
  wf::check_groups(where(), index, 3);
  const auto call = [&] { wf::reduce_by_index(where(), items, index, 2, out, mix_or_none); };
#if WARPFOLD_HAS_GPU
  call();
  EXPECT_THAT(out.read(), testing::ElementsAre(40, 10));
#else
  expect_refusal(call, cause);
  expect_refusal([&] { return wf::groups(where(), index, 2); }, cause);
  EXPECT_THAT(out.read(), testing::ElementsAre(1, 1));
#endif
}

TEST(ByIndex, RefusesWhatDoesNotFit) {
  const buffer<uint32_t> items = {10, 20, 30};
  const buffer<int> index = {1, 0};
  const buffer<uint32_t> out = {1, 1};
  const wf::groups plan(where(), index, 2);
  expect_refusal([&] { wf::reduce_by_index(where(), items, plan, out, mix_or_none); },
                 "the plan is for 2 items, but the values hold 3");
  expect_refusal([&] { wf::reduce_by_index(where(), items, index, 2, out, mix_or_none); }, "the index holds 2 items");
  expect_refusal([&] { wf::reduce_by_index(where(), out, plan, items, mix_or_none); }, "the output holds 3");
  expect_refusal([&] { wf::reduce_by_index(where(), out, plan, out, mix_or_none); }, "overlaps");
  expect_refusal([&] { return wf::groups(where(), index, -1); }, "the number of groups is -1");
#if WARPFOLD_HAS_GPU
  const wf::groups on_host(wf::cpu{}, std::vector{0, 1, 1}, 2);
  expect_refusal([&] { wf::reduce_by_index(where(), items, on_host, out, mix_or_none); }, "the plan is on the host");
  expect_refusal([&] { return wf::groups(where(), index, int64_t{1} << 32); }, "up to 2^31 groups");
#endif
}

}  // namespace
