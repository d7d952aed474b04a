// Partials beside the oracle. On the GPU's builds, chunks go to either back end.
#include "support/reducers.hpp"
#include "support/scans.hpp"

namespace {

/// The bounds of `chunks`, some of which are empty and some at seams.
std::vector<int64_t> random_cuts(std::mt19937& random, int64_t count, int chunks) {
  auto cuts = generated(chunks - 1, [&](int64_t /*i*/) {
    const auto place = static_cast<int64_t>(random() % (count + 1));
    return random() % 3 == 0 ? place & -(int64_t{1} << (random() % 12)) : place;
  });
  cuts.insert(cuts.end(), {0, count});
  std::ranges::sort(cuts);
  return cuts;
}

/// Makes a partial for each chunk with `make(first, count)`, and merges neighbours at random, from either side.
template <class Make>
auto merged_at_random(std::mt19937& random, int64_t count, int chunks, const Make& make) {
  const auto cuts = random_cuts(random, count, chunks);
  auto all = generated(chunks, [&](int64_t i) { return make(cuts[i], cuts[i + 1] - cuts[i]); });
  while (all.size() > 1) {
    const auto left = all.begin() + static_cast<int64_t>(random() % (all.size() - 1));
    *left = random() % 2 == 0 ? left[0].merge(left[1]) : left[1].merge(left[0]);
    all.erase(left + 1);
  }
  return all[0];
}

template <class T, class Op>
auto in_chunks(unsigned seed, const std::vector<T>& items, const Op& op) {
  std::mt19937 random(seed);
  const auto placed = copy_of(items);
  return merged_at_random(random, std::ssize(items), 5, [&](int64_t first, int64_t count) {
    wf::partial<T, Op> part(op, first);
    const int64_t half = static_cast<int64_t>(random()) % (count + 1);
    part.add(where(), wf::range(placed.data() + first, half))
        .add(wf::cpu{2}, wf::range(items.data() + first + half, count - half));
    return wf::partial<T, Op>::from_bytes(part.to_bytes(), op);
  });
}

TEST(Partial, AnyCutsAndMergesFollowTheFixedOrder) {
  unsigned seed = 0;
  for (const int64_t count : {1, 2, 3, 7, 8, 9, 33, 100, 255, 1024, 4097, 70'001}) {
    const auto items = noisy<uint32_t>(count);
    const uint32_t expected = serial_fold<uint32_t>(items.data(), count, mix{});
    for (int round = 0; round < (count > 200 ? 2 : 6); ++round) {
      const auto whole = in_chunks(++seed, items, mix{});
      EXPECT_EQ(whole.result(), expected) << count;
      EXPECT_EQ(whole.result(7U), mix{}(7, expected)) << count;
    }
  }
}

TEST(Partial, ReducersGiveGlobalIndicesAndSkipWhatIsAbsent) {
  const auto items = noisy_with_nans<float>(9001);
  const line all{0, 9001};
  const auto [place, spread, least] =
      in_chunks(1, items, wf::fuse(wf::skip_nan(wf::argmax{}), wf::skip_nan(wf::var{1}), wf::argmin{})).result();
  EXPECT_EQ(place, without_nans(wf::argmax{}, items, all));
  EXPECT_THAT(spread, HasBits(without_nans(wf::var{1}, items, all)));
  EXPECT_EQ(least.index, 0);
  const auto numbers = noisy<short>(9001);
  EXPECT_EQ(in_chunks(2, numbers, wf::argmax{}).result().index, std::ranges::max_element(numbers) - numbers.begin());
}

TEST(Partial, ExactSumsNeedNoStartAndMergeInAnyOrder) {
  const auto part = [](std::vector<double> items) {
    items.resize(100);
    return wf::partial<double, wf::exact_sum>().add(where(), copy_of(items));
  };
  EXPECT_EQ(part({1e300, 1}).merge(part({0x1p-53})).merge(part({0x1p-900, -1e300})).result(), 1 + 0x1p-52);
  EXPECT_EQ(part({1, inf}).to_bytes(), part({inf, 5}).to_bytes());
  EXPECT_THAT(part({1, inf}).merge(part({-inf})).result(), HasBits(not_a_number));
}

TEST(Partial, HoldsAStateForEachLineOfASplitArray) {
  constexpr int64_t length = 700;
  constexpr int64_t lines = 6;
  const auto items = noisy<uint32_t>(length * lines);
  const auto placed = copy_of(items);
  std::mt19937 random(3);
  for (const int64_t inner : {1, 3}) {
    const auto whole = merged_at_random(random, length, 4, [&](int64_t first, int64_t count) {
      const auto chunk =
          wf::strided(placed.data() + (first * inner), {lines / inner, count, inner}, {length * inner, inner, 1});
      return wf::partial<uint32_t, mix>({}, first).add(where(), chunk, -2);
    });
    const auto out = output_for<uint64_t>(lines);
    whole.result_into(where(), out);
    EXPECT_EQ(whole.shape(), (wf::dimensions{lines / inner, inner}));
    EXPECT_EQ(out.read(), generated(lines, [&](int64_t i) -> uint64_t {
                const auto leaf = [&](int64_t k) { return items[(((i / inner * length) + k) * inner) + (i % inner)]; };
                return serial_fold(0, length, leaf, mix{});
              }));
    expect_refusal([&] { return whole.result(); }, "use result_into");
    expect_refusal([&] { return wf::partial(whole).add(where(), placed); }, "along axis 1");
  }
}

TEST(Partial, ScansGoOnFromChunkToChunk) {
  constexpr int64_t count = 20'011;
  const auto items = noisy<uint32_t>(count);
  const auto expected = scan_of(items, mix{});
  const auto placed = copy_of(items);
  const auto out = output_for<uint32_t>(count);
  std::mt19937 random(4);
  const auto cuts = random_cuts(random, count, 4);
  wf::partial<uint32_t, mix> inclusive;
  wf::partial<uint32_t, mix> exclusive;
  for (int i = 0; i < 4; ++i) {
    const auto chunk = wf::range(placed.data() + cuts[i], cuts[i + 1] - cuts[i]);
    inclusive.inclusive_scan(where(), chunk, out.data() + cuts[i]);
    exclusive.exclusive_scan(where(), chunk, chunk, 9U);
  }
  EXPECT_EQ(out.read(), expected);
  EXPECT_EQ(placed.read(), shifted(generated(count, [&](int64_t i) { return mix{}(9, expected[i]); }), 9U));
  EXPECT_EQ(exclusive.result(), expected.back());
  expect_refusal([&] { return wf::partial<uint32_t, mix>({}, 5).inclusive_scan(where(), placed, out); },
                 "from 0 up to 5 are missing");
}

TEST(Partial, KeepsValuesAliveAndWorksFarFromZero) {
  const auto values = generated(40, [](int64_t i) { return tagged(static_cast<int>(i)); });
  constexpr int64_t far = (int64_t{1} << 62) - 45;
  wf::partial<tagged, wf::plus> sum({}, far);
  EXPECT_EQ(sum.add(where(), copy_of(values)).result(wf::shard_only).value(), 780);
  expect_refusal([&] { return sum.add(wf::cpu{}, values); }, "past 2^62");
  EXPECT_EQ(sum.end(), far + 40);
}

}  // namespace
