// The CPU's vector leaves against the reducers' scalar steps, on random layouts. It runs once for each vector width.
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>

#include <gtest/gtest.h>
#include <warpfold/warpfold.hpp>

#include "support/oracle.hpp"

namespace {

namespace wf = warpfold;
using numbers = std::vector<int64_t>;

/// An array that ends where readable memory does.
template <class T>
class fenced {
 public:
  explicit fenced(int64_t count) : bytes_(((count * sizeof(T)) + page) / page * page) {
    memory_ =
        static_cast<char*>(mmap(nullptr, bytes_ + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(memory_ + bytes_, page, PROT_NONE);
    items = {reinterpret_cast<T*>(memory_ + bytes_) - count, static_cast<size_t>(count)};
  }
  ~fenced() { munmap(memory_, bytes_ + page); }
  fenced(const fenced&) = delete;
  fenced& operator=(const fenced&) = delete;

  std::span<T> items;

 private:
  static constexpr size_t page = 1 << 16;
  size_t bytes_;
  char* memory_;
};

/// A shape, laid out with its axes in any order, some of them with gaps or reversed.
struct layout {
  numbers shape, strides, axes;
  int64_t origin = 0, reach = 1;

  explicit layout(std::mt19937_64& random) {
    constexpr int64_t extents[] = {1, 2, 3, 5, 7, 8, 12, 16, 17, 33, 64, 100, 128, 192, 257, 1000, 1024, 4099, 40000};
    const auto rank = static_cast<int64_t>(1 + (random() % 4));
    const double most = random() % 6 == 0 ? 300'000 : 20'000;
    do {
      shape.clear();
      for (int axis = 0; axis < rank; ++axis) shape.push_back(extents[random() % std::size(extents)]);
    } while (std::reduce(shape.begin(), shape.end(), 1.0, std::multiplies{}) > most);
    numbers order(rank);
    std::iota(order.rbegin(), order.rend(), 0);
    if (random() % 2 == 0) std::ranges::shuffle(order, random);
    strides.resize(rank);
    int64_t step = random() % 12 == 0 ? 2 : 1;
    for (const int64_t axis : order) {
      const bool is_reversed = random() % 12 == 0;
      strides[axis] = is_reversed ? -step : step;
      origin += is_reversed ? (shape[axis] - 1) * step : 0;
      reach += (shape[axis] - 1) * step;
      step *= shape[axis] + (random() % 6 == 0 ? 1 : 0);
    }
    for (int axis = 0; axis < rank; ++axis) {
      if (random() % 5 < 3) axes.push_back(axis);
    }
  }

  /// The offsets of the items over the reduced axes, or over the others, in row-major order.
  [[nodiscard]] numbers offsets(bool reduced) const {
    numbers all = {0};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if ((std::ranges::count(axes, static_cast<int64_t>(axis)) == 1) != reduced) continue;
      numbers longer;
      for (const int64_t offset : all) {
        for (int64_t k = 0; k < shape[axis]; ++k) longer.push_back(offset + (k * strides[axis]));
      }
      all = longer;
    }
    return all;
  }
};

/// Mostly ordinary numbers. Some arrays also have ties and zeros, or a few numbers at the limits of the type.
template <class T>
void fill(std::span<T> items, std::mt19937_64& random, bool has_nans) {
  using limits = std::numeric_limits<T>;
  const T odd[] = {0,
                   -T{0},
                   limits::denorm_min(),
                   limits::min(),
                   std::sqrt(limits::min()),
                   std::sqrt(limits::max()),
                   -limits::max(),
                   limits::infinity(),
                   -limits::infinity(),
                   limits::quiet_NaN()};
  const uint64_t kind = random() % 5;
  const uint64_t nan_in = random() % 2 == 0 ? 10 : 2;
  for (T& item : items) {
    const uint64_t word = random();
    item = static_cast<T>(static_cast<int64_t>(word)) * T{0x1p-62};
    if (kind == 0) item = std::min(std::round(item), odd[word % 2]);
    if (kind == 1 && word % 997 == 0) item = odd[random() % std::size(odd)];
    if (has_nans && (word >> 16) % nan_in == 0) item = limits::quiet_NaN();
  }
}

template <std::floating_point T>
bool alike(T a, T b) {
  return a == b ? std::signbit(a) == std::signbit(b) : std::isnan(a) && std::isnan(b);
}
template <class T>
bool alike(wf::indexed<T> a, wf::indexed<T> b) {
  return a.index == b.index && alike(a.value, b.value);
}
template <class T>
bool alike(wf::extremes<T> a, wf::extremes<T> b) {
  return alike(a.min, b.min) && alike(a.max, b.max);
}

/// The fold's own scalar steps, in the order of the definition.
template <class Fold, class ItemAt>
auto expected(const Fold& fold, int64_t count, const ItemAt& item_at) {
  if (count == 0) return fold.finish_empty().value;
  const auto lift = [&](int64_t k) { return fold.lift(item_at(k), k); };
  return fold.finish(serial_fold(0, count, lift, [&](auto a, auto b) { return fold.combine(a, b); })).value;
}

template <class T, class Op>
void check_layouts(const Op& op, bool has_nans = false) {
  const auto fold = wf::detail::bind<T>(wf::detail::none{}, op);
  std::mt19937_64 random(std::hash<std::string_view>{}(typeid(fold).name()));
  for (int trial = 0; trial < 400; ++trial) {
    const layout places(random);
    const fenced<T> memory(places.reach);
    fill(memory.items, random, has_nans);
    const T* const origin = memory.items.data() + places.origin;
    const numbers items = places.offsets(true);
    const numbers lines = places.offsets(false);
    std::vector<typename decltype(fold)::result> results(lines.size());
    wf::reduce_axes(wf::cpu{1 + (trial % 3)}, wf::strided(origin, places.shape, places.strides), places.axes, results,
                    op);
    for (size_t line = 0; line < lines.size(); ++line) {
      ASSERT_TRUE(alike(results[line],
                        expected(fold, std::ssize(items), [&](int64_t k) { return origin[lines[line] + items[k]]; })))
          << typeid(Op).name() << ", line " << line << " of the shape " << testing::PrintToString(places.shape)
          << ", strides " << testing::PrintToString(places.strides) << ", axes " << testing::PrintToString(places.axes);
    }
  }
}

template <class T>
struct Lanes : testing::Test {};
using floats = testing::Types<float, double>;
TYPED_TEST_SUITE(Lanes, floats);

TYPED_TEST(Lanes, EveryReducerOnEveryLayout) {
  const auto check = [](auto... ops) { (check_layouts<TypeParam>(ops), ...); };
  check(wf::sum{}, wf::mean{}, wf::prod{}, wf::min{}, wf::max{}, wf::minmax{}, wf::argmin{}, wf::argmax{}, wf::var{},
        wf::norm{}, wf::logsumexp{});
  if constexpr (std::is_same_v<TypeParam, double>) check(wf::skew{}, wf::skip_nan(wf::kurtosis{}));
}

TYPED_TEST(Lanes, NansAreSkippedOnEveryLayout) {
  const auto check = [](auto... ops) { (check_layouts<TypeParam>(wf::skip_nan(ops), true), ...); };
  check(wf::mean{}, wf::prod{}, wf::max{}, wf::argmin{}, wf::stddev{.ddof = 1}, wf::norm{}, wf::logsumexp{});
}

TYPED_TEST(Lanes, NoNanPassesForAnAbsentItem) {
  std::vector<TypeParam> items(300, 1);
  const std::vector<uint8_t> keep(300, 1);
  memset(&items[77], 0xff, sizeof(TypeParam));
  EXPECT_TRUE(std::isnan(wf::reduce(wf::cpu{}, wf::masked(items, keep), wf::mean{})));
}

TYPED_TEST(Lanes, TransposesOfEverySize) {
  const auto fold = wf::detail::bind<TypeParam>(wf::detail::none{}, wf::sum{});
  std::mt19937_64 random(1);
  for (const int64_t rows : {3, 64, 192, 1001, 2048, 8192}) {
    for (const int64_t columns : {9, 130, 1100}) {
      const fenced<TypeParam> memory(rows * columns);
      fill(memory.items, random, false);
      const TypeParam* const items = memory.items.data();
      const auto total =
          expected(fold, rows * columns, [&](int64_t k) { return items[(k % rows * columns) + (k / rows)]; });
      for (const int threads : {1, 3})
        EXPECT_TRUE(
            alike(wf::reduce(wf::cpu{threads}, wf::strided(items, {columns, rows}, {1, columns}), wf::sum{}), total));
    }
  }
}

TYPED_TEST(Lanes, IndicesCountFromTheStartOfTheWholeInput) {
  constexpr int64_t rows = 5000;
  constexpr int64_t columns = 24;
  constexpr int64_t cut = 3333;
  std::mt19937_64 random(4);
  std::vector<TypeParam> items(rows * columns);
  for (TypeParam& item : items) item = static_cast<TypeParam>(random() % 100'000);
  items[4000] = items[(4000 * columns) + 5] = 100'000;
  const std::span<const TypeParam> all(items);

  wf::partial<TypeParam, wf::argmax> left;
  wf::partial<TypeParam, wf::argmax> right({}, cut);
  left.add(wf::cpu{}, all.first(cut)).merge(right.add(wf::cpu{}, all.subspan(cut)));
  EXPECT_EQ(left.result().index, 4000);

  wf::partial<TypeParam, wf::argmax> top;
  wf::partial<TypeParam, wf::argmax> bottom({}, cut);
  top.add(wf::cpu{}, wf::strided(all.data(), {cut, columns}), 0);
  top.merge(bottom.add(wf::cpu{}, wf::strided(&all[cut * columns], {rows - cut, columns}), 0));
  std::vector<wf::indexed<TypeParam>> found(columns);
  top.result_into(wf::cpu{}, found);
  for (int64_t k = 0; k < columns; ++k) EXPECT_EQ(all[(found[k].index * columns) + k], found[k].value);
  EXPECT_EQ(found[5].index, 4000);
}

TYPED_TEST(Lanes, IndicesOfGroupsArePositionsInTheInput) {
  constexpr int rows = 3000;
  constexpr int groups = 7;
  std::vector<int> index(rows);
  for (int row = 0; row < rows; ++row) index[row] = row % groups;
  const wf::groups plan(wf::cpu{}, index, groups);
  for (const int64_t columns : {1, 24}) {
    std::vector<TypeParam> items(rows * columns);
    std::iota(items.begin(), items.end(), TypeParam{0});
    const auto check = [&](const auto& input, const auto&... grouping) {
      std::vector<wf::indexed<TypeParam>> found(groups * columns);
      wf::reduce_by_index(wf::cpu{}, input, grouping..., found, wf::argmax{});
      for (int64_t row = rows - groups; row < rows; ++row) EXPECT_EQ(found[index[row] * columns].index, row);
    };
    check(wf::strided(items.data(), {rows, columns}), plan);
    check(wf::strided(items.data(), {rows, columns}), index, groups);
    if (columns > 1) continue;
    check(items, plan);
    check(items, index, groups);
  }
}

template <class Half>
void check_halves() {
  std::mt19937_64 random(2);
  for (const int64_t count : {47, 48, 64, 1001, 32768, 32769, 200'003}) {
    const fenced<Half> memory(count);
    for (Half& item : memory.items) item.bits = static_cast<uint16_t>(random() & 0xbfff);
    const auto check = [&](auto op) {
      const auto fold = wf::detail::bind<Half>(wf::detail::none{}, op);
      EXPECT_TRUE(alike(wf::reduce(wf::cpu{}, memory.items, op),
                        expected(fold, count, [&](int64_t k) { return memory.items[k]; })));
    };
    check(wf::sum{});
    check(wf::mean{});
    check(wf::var{});
  }
}

TEST(Lanes16, HalvesWidenExactly) {
  check_halves<wf::float16>();
  check_halves<wf::bfloat16>();
}

TEST(Dealing, GroupsOfEverySizeOnAnyNumberOfThreads) {
  const auto fold = wf::detail::bind<float>(wf::detail::none{}, wf::sum{});
  std::mt19937_64 random(3);
  std::vector<float> items(400'000);
  for (float& item : items) item = static_cast<float>(static_cast<int64_t>(random())) * 0x1p-62F;
  for (const int groups : {1, 7, 300, 20'000, 500'000}) {
    std::vector<int> index(items.size());
    std::vector<std::vector<float>> members(groups);
    for (size_t i = 0; i < items.size(); ++i) {
      index[i] = static_cast<int>((random() % (groups + 1)) >> (random() % 4 * 3)) - (i % 50 == 0 ? 1 : 0);
      index[i] = index[i] == groups ? -5 : index[i];
      if (index[i] >= 0) members[index[i]].push_back(items[i]);
    }
    for (const int threads : {1, 2, 7}) {
      std::vector<float> sums(groups);
      wf::reduce_by_index(wf::cpu{threads}, items, index, groups, sums, wf::sum{});
      for (int group = 0; group < groups; ++group) {
        const std::vector<float>& own = members[group];
        ASSERT_TRUE(alike(sums[group], expected(fold, std::ssize(own), [&](int64_t k) { return own[k]; })))
            << group << " of " << groups << " on " << threads;
      }
    }
  }
}

TEST(EarlyStops, AnyAndAllReadLittlePastTheItemThatDecides) {
  for (const int threads : {1, 4}) {
    int64_t reads = 0;
    const auto is_ten = wf::transform(wf::iota(int64_t{1} << 32), [&](int64_t i) {
      __atomic_fetch_add(&reads, 1, __ATOMIC_RELAXED);
      return i == 10;
    });
    EXPECT_TRUE(wf::reduce(wf::cpu{threads}, is_ten, wf::any{}));
    EXPECT_FALSE(wf::reduce(wf::cpu{threads}, is_ten, wf::all{}));
    EXPECT_LT(reads, int64_t{1} << 30);
  }
}

}  // namespace
