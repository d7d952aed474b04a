// The starred rows of table.txt, through the templates. It compiles in PARTS parts, of which this is number PART.
#include <complex>
#include <filesystem>
#include <fstream>

#include "support/shapes.hpp"

#ifndef PARTS
#define PARTS 1
#define PART 0
#endif

namespace {

constexpr int64_t count = 60'000;
constexpr int groups = 40;

uint64_t word(uint64_t x) {
  for (int round = 0; round < 3; ++round) x = ((x ^ (x >> 29)) + 1) * 0xd1342543de82ef95ULL;
  return x ^ (x >> 32);
}

/// Bools are held as `bool`, which a vector of them is not.
template <class T>
buffer<T> items(int64_t first, bool near_one) {
  const auto real = [&](int64_t i) {
    return std::ldexp(static_cast<double>(static_cast<int64_t>(word(i))),
                      static_cast<int>(word(i) % 8) - (near_one ? 74 : 66));
  };
  const auto made = std::make_unique<T[]>(count);
  for (int64_t i = first; i < first + count; ++i) {
    T& item = made[i - first];
    if constexpr (std::is_same_v<T, bool>) item = word(i) % 16 == 0;
    else if constexpr (std::is_integral_v<T>) item = static_cast<T>(word(i) | uint64_t{near_one});
    else if constexpr (requires { item.imag(); }) item = T(std::complex(real(i) + near_one, real(i + count)));
    else if constexpr (sizeof(T) == 2) item = T(static_cast<float>(real(i) + near_one));
    else item = static_cast<T>(real(i) + near_one);
  }
  return buffer<T>(std::span<const T>(made.get(), count));
}

/// Of each field in turn, widened to 64 bits.
template <class Result>
std::string digest(const std::vector<Result>& results) {
  std::vector<uint64_t> words;
  const auto append = [&](const auto& field_of) {
    for (const Result& each : results) {
      const auto field = field_of(each);
      if constexpr (std::is_integral_v<decltype(field)>) words.push_back(static_cast<int64_t>(field));
      else if constexpr (std::is_floating_point_v<decltype(field)>)
        words.push_back(bits(double{std::isnan(field) ? not_a_number : field}));
      else words.insert(words.end(), {bits(double{field.real()}), bits(double{field.imag()})});
    }
  };
  if constexpr (requires { results[0].index; }) {
    append([](const Result& each) { return each.value; });
    append([](const Result& each) { return each.index; });
  } else if constexpr (requires { results[0].min; }) {
    append([](const Result& each) { return each.min; });
    append([](const Result& each) { return each.max; });
  } else {
    append([](const Result& each) { return each; });
  }
  char text[9];
  std::snprintf(text, sizeof(text), "%08x", wf::detail::checksum(words.data(), 8 * words.size()));
  return text;
}

std::vector<std::string> row_of(const std::string& name) {
  std::ifstream table(std::filesystem::path(__FILE__).replace_filename("table.txt"));
  for (std::string line; std::getline(table, line);) {
    std::istringstream fields(line);
    const std::vector<std::string> row(std::istream_iterator<std::string>(fields), {});
    if (row.size() == 10 && row[0] + " " + row[1] == name) return {row.begin() + 2, row.end() - 1};
  }
  throw std::runtime_error("there is no starred row for " + name);
}

template <class Input, class Op>
void expect_answers(const std::string& name, const Input& x, const Op& op) {
  SCOPED_TRACE(name);
  using result = wf::result_t<Op, wf::item_t<Input>>;
  const auto out = output_for<std::conditional_t<std::is_same_v<result, bool>, char, result>>(count);
  const auto row = row_of(name);
  const auto expect = [&](int column, int64_t results) {
    auto found = out.read();
    found.resize(results);
    EXPECT_EQ(digest(found), row[column]) << "column " << column;
  };
  std::vector<int> offsets = {0};
  for (int64_t k = 0, power = 1; k < 27; ++k, power *= 3) {
    if (power >> k != offsets.back()) offsets.push_back(static_cast<int>(power >> k));
  }
  offsets.push_back(count);
  const auto bounds = copy_of(offsets);
  const auto keys =
      copy_of(generated(count, [&](int64_t i) { return std::ranges::upper_bound(offsets, i) - offsets.begin(); }));
  const auto index =
      copy_of(generated(count, [](int64_t i) { return static_cast<int>(word((4 * count) + i) % (groups + 1)) - 1; }));
  const auto table = wf::strided(x, {count / 3, 3});
  const int64_t segments = std::ssize(offsets) - 1;

  wf::reduce_into(where(), x, out.data(), op);
  expect(0, 1);
  wf::segmented_reduce(where(), x, bounds, out.data(), op);
  expect(1, segments);
  wf::reduce_by_key(where(), keys, x, output_for<int64_t>(count), out, output_for<int>(1), op);
  expect(1, segments);
  wf::reduce_by_index(where(), x, index, groups, out.data(), op);
  expect(3, groups);
#ifndef WARPFOLD_TUNING_ROW  // No other kernel reads that table.
  wf::reduce_axes(where(), table, {0}, out.data(), op);
  expect(2, 3);
  wf::inclusive_scan(where(), x, out, op);
  expect(4, count);
  wf::segmented_inclusive_scan(where(), x, bounds, out, op);
  expect(5, count);
  wf::inclusive_scan_by_key(where(), keys, x, out, op);
  expect(5, count);
  wf::inclusive_scan_axis(where(), table, 0, out, op);
  expect(6, count);
#endif
}

template <int Line, class T, class Op>
void expect_row(const std::string& name, const Op& op) {
  if constexpr (Line % PARTS == PART) {
    const auto x = items<T>(0, name.starts_with("prod"));
    const auto y = items<T>(2 * count, false);
    if constexpr (std::is_same_v<Op, wf::dot> || std::is_same_v<Op, wf::exact_dot> || wf::detail::takes_pairs<Op>)
      expect_answers(name, wf::zip(x, y), op);
    else expect_answers(name, x, op);
  }
}

#define NAMED(suite, part) TEST(suite, Part##part)
#define TEST_OF_PART(suite, part) NAMED(suite, part)

TEST_OF_PART(Answers, PART) {
  expect_row<__LINE__, float>("sum float32", wf::sum{});
  expect_row<__LINE__, wf::bfloat16>("sum bfloat16", wf::sum{});
  expect_row<__LINE__, int8_t>("sum int8", wf::sum{});
  expect_row<__LINE__, std::complex<float>>("prod complex64", wf::prod{});
  expect_row<__LINE__, wf::float16>("min float16", wf::min{});
  expect_row<__LINE__, uint64_t>("max uint64", wf::max{});
  expect_row<__LINE__, bool>("any bool", wf::any{});
  expect_row<__LINE__, uint8_t>("all uint8", wf::all{});
  expect_row<__LINE__, int16_t>("argmin int16", wf::argmin{});
  expect_row<__LINE__, double>("argmax float64", wf::argmax{});
  expect_row<__LINE__, uint32_t>("minmax uint32", wf::minmax{});
  expect_row<__LINE__, uint16_t>("count uint16", wf::count{});
  expect_row<__LINE__, std::complex<double>>("mean complex128", wf::mean{});
  expect_row<__LINE__, float>("var float32", wf::var{});
  expect_row<__LINE__, int32_t>("std int32", wf::stddev{});
  expect_row<__LINE__, float>("norm float32", wf::norm{});
  expect_row<__LINE__, double>("logsumexp float64", wf::logsumexp{});
  expect_row<__LINE__, double>("dot float64", wf::dot{});
  expect_row<__LINE__, float>("exact_sum float32", wf::exact_sum{});
  expect_row<__LINE__, float>("exact_dot float32", wf::exact_dot{});
  expect_row<__LINE__, int64_t>("prod int64", wf::prod{});
  expect_row<__LINE__, int16_t>("first int16", wf::first{});
  expect_row<__LINE__, float>("last float32", wf::last{});
  expect_row<__LINE__, float>("weighted_mean float32", wf::weighted_mean{});
  expect_row<__LINE__, float>("covariance float32", wf::covariance{});
  expect_row<__LINE__, double>("correlation float64", wf::correlation{});
  expect_row<__LINE__, float>("skew float32", wf::skew{});
  expect_row<__LINE__, double>("kurtosis float64", wf::kurtosis{});
  expect_row<__LINE__, float>("linear_recurrence float32", wf::linear_recurrence{});
  expect_row<__LINE__, double>("reverse_linear_recurrence float64", wf::reverse_linear_recurrence{});
}

}  // namespace
