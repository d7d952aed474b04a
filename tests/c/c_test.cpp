// The C library beside the templates. The Python tests cover more of it; these are for what Python does not reach.
#include <complex>

#include "in_c.hpp"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

INSTANTIATE_TEST_SUITE_P(Cpu, InC, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Gpu, InC, testing::Values(true));

TEST_P(InC, KnownKindsHaveTheTemplatesTypesAndBits) {
  expect_as_in_cpp<signed char>(WF_INT8, {.kind = WF_PLUS}, wf::plus{});
  expect_as_in_cpp<uint16_t>(WF_UINT16, {.kind = WF_BIT_XOR}, wf::bit_xor{});
  expect_as_in_cpp<uint32_t>(WF_UINT32, {.kind = WF_SUM}, wf::sum{});
  expect_as_in_cpp<wf::bfloat16>(WF_BFLOAT16, {.kind = WF_MAXIMUM}, wf::maximum{});
  expect_as_in_cpp<float>(WF_FLOAT32, {.kind = WF_SUM, .accumulator = {WF_FLOAT16}},
                          wf::accumulate_as<wf::float16>(wf::sum{}));
  expect_as_in_cpp<double>(WF_FLOAT64, {.kind = WF_LOGICAL_AND}, wf::logical_and{});
  expect_as_in_cpp<std::complex<float>>(WF_COMPLEX64, {.kind = WF_MEAN}, wf::mean{});
  expect_as_in_cpp<int>(WF_INT32, {.kind = WF_STDDEV, .ddof = 1}, wf::stddev{1});
  expect_as_in_cpp<double>(WF_FLOAT64, {.kind = WF_LOGSUMEXP, .accumulator = {WF_FLOAT32}},
                           wf::accumulate_as<float>(wf::logsumexp{}));
  expect_as_in_cpp<wf::float16>(WF_FLOAT16, {.kind = WF_EXACT_SUM}, wf::exact_sum{});
  expect_as_in_cpp<short>(WF_INT16, {.kind = WF_LAST}, wf::last{});
  expect_as_in_cpp<float>(WF_FLOAT32, {.kind = WF_KURTOSIS}, wf::kurtosis{});
}

TEST_P(InC, RollingWindowsOfPairsAreAsInCpp) {
  const auto x = noisy<float>(5000);
  const auto y = noisy<short>(5000);
  const wf_view parts[] = {array_of(WF_FLOAT32), array_of(WF_INT16)};
  const wf_view pairs{.kind = WF_ZIP, .parts = parts, .part_count = 2};
  const wf_fold fold{.kind = WF_COVARIANCE, .ddof = -1};
  const wf_spec spec{.algorithm = WF_ROLLING, .input = &pairs, .folds = &fold};
  std::vector<double> expected(5000);
  for (const int64_t length : {9, 1500}) {
    wf::rolling_reduce(wf::cpu{}, wf::zip(x, y), length, expected, wf::covariance{.ddof = -1});
    EXPECT_EQ(results<double>(spec, {input(x), input(y)}, 5000, {.window = {length}}), expected);
  }
  EXPECT_THAT([&] { results<double>(spec, {input(x), input(y)}, 5000); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("the window is 0 items long")));
}

TEST_P(InC, NormsAndReverseScansAreAsInCpp) {
  const auto x = noisy<float>(5000);
  const auto weights = noisy<float>(5000, 1);
  const wf_view parts[] = {array_of(WF_FLOAT32), array_of(WF_FLOAT32)};
  const wf_view pairs{.kind = WF_ZIP, .parts = parts, .part_count = 2};
  std::vector<float> expected(5000);
  wf::log_softmax(wf::cpu{}, x, -1, expected);
  EXPECT_EQ(results<float>({.algorithm = WF_LOG_SOFTMAX, .input = parts}, {input(x)}, 5000), expected);
  wf::rms_norm(wf::cpu{}, x, weights, expected, 0.25);
  EXPECT_EQ(
      results<float>({.algorithm = WF_RMS_NORM, .input = &pairs}, {input(x), input(weights)}, 5000, {.epsilon = 0.25}),
      expected);
  const wf_fold fold{.kind = WF_SUM};
  wf::reverse_inclusive_scan(wf::cpu{}, x, expected, wf::sum{});
  EXPECT_EQ(results<float>({.algorithm = WF_SCAN, .input = parts, .folds = &fold, .reverse = true}, {input(x)}, 5000),
            expected);
}

TEST_P(InC, MatrixProductsAreAsInCpp) {
  const auto x = noisy<float>(40 * 900);
  const int64_t shape[] = {40, 900};
  const int64_t transposed[] = {900, 40};
  const int64_t strides[] = {1, 900};
  const wf_array left{.data = placed(x), .shape = shape, .rank = 2};
  const wf_array right{.data = left.data, .shape = transposed, .strides = strides, .rank = 2};
  const wf_view floats = array_of(WF_FLOAT32);
  const wf_view doubles = array_of(WF_FLOAT64);
  std::vector<float> expected(1600);
  wf::matmul(wf::cpu{}, wf::strided(x, shape), wf::strided(x, transposed, strides), expected);
  EXPECT_EQ(results<float>({.algorithm = WF_MATMUL, .input = &floats, .guide = &floats}, {left, right}, 1600),
            expected);
  EXPECT_THAT([&] { plan_for({.algorithm = WF_MATMUL, .input = &floats, .guide = &doubles}); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("of one float or half type")));
}

TEST_P(InC, ExtremesOfOnlyNansAreNan) {
  const wf_view floats = array_of(WF_FLOAT32);
  const wf_view index = array_of(WF_INT32);
  const wf_fold fold{.kind = WF_MIN, .skip_nan = true};
  EXPECT_THAT(results<float>({WF_REDUCE_BY_INDEX, false, &floats, &index, nullptr, &fold},
                             {input<float>({not_a_number, 3, not_a_number}), input<int>({0, 1, 0})}, 3, {.groups = 3}),
              ElementsAre(testing::IsNan(), 3, inf));
}

TEST_P(InC, AnExactSumTellsWhetherItSaturates) {
  const wf_view view = array_of(WF_INT64);
  const wf_fold fold{.kind = WF_EXACT_SUM, .finds_overflow = true};
  const auto items = input<int64_t>({INT64_MAX, 1, -2, INT64_MIN, INT64_MIN + 2, -1});
  EXPECT_THAT(results<char>({WF_SCAN, false, &view, nullptr, nullptr, &fold}, {items}, 6),
              ElementsAre(0, 1, 0, 0, 0, 1));
}

int compose_pairs(const void* left, const void* right, void* out, int64_t count, void* strays) {
  for (int64_t i = 0; i < count; ++i) {
    const affine f = static_cast<const affine*>(left)[i];
    const affine g = static_cast<const affine*>(right)[i];
    if ((f.a & g.a & 1U) == 0) __atomic_fetch_add(static_cast<int*>(strays), 1, __ATOMIC_RELAXED);
    static_cast<affine*>(out)[i] = compose{}(f, g);
  }
  return 0;
}

constexpr const char* compose_source = R"(
  struct affine { unsigned a, b; };
  void then(const affine* f, const affine* g, affine* out) { *out = {g->a * f->a, g->a * f->b + g->b}; })";
constexpr wf_field affine_fields[] = {{WF_UINT32, 0}, {WF_UINT32, 4}};
constexpr wf_view affine_array{.type = {.fields = affine_fields, .field_count = 2, .bytes = sizeof(affine)}};

TEST_P(InC, AnOwnOperatorServesEveryAlgorithmAndSeesOnlyRealItems) {
  constexpr int count = 70'001;
  auto maps = noisy_maps(count);
  const auto validity = noisy<unsigned char>((count / 8) + 2);
  const auto mask = wf::bitmap(validity, 5, count);
  for (int i = 0; i < count; ++i) maps[i].a &= mask[i] ? ~0U : ~1U;
  const auto masked = wf::masked(maps, mask);
  const affine init{3, 4};
  const std::vector<int> offsets = {0, 0, 3, 200, 60'000, count};
  const auto keys = generated(count, [](int64_t i) { return static_cast<float>(i * i >> 24); });

  int strays = 0;
  const wf_fold fold{
      .has_init = true, .source = compose_source, .name = "then", .pairs = compose_pairs, .context = &strays};
  const wf_view parts[] = {affine_array, {.kind = WF_BITMAP}};
  const wf_view view{.kind = WF_MASKED, .parts = parts, .part_count = 2};
  const wf_array items = input(maps);
  const wf_array bits{.data = placed(validity), .length = count, .offset = 5};
  const auto found = [&](wf_algorithm algorithm, wf_scalar guide_type, const wf_array& guide, int64_t length) {
    const wf_view list = array_of(guide_type);
    std::vector inputs = {items, bits, guide};
    inputs.resize(guide.data == nullptr ? 2 : 3);
    return results<affine>({algorithm, algorithm == WF_SCAN_BY_KEY, &view, &list, nullptr, &fold}, inputs, length,
                           {.init = &init});
  };

  EXPECT_THAT(found(WF_REDUCE, {}, {}, 1), ElementsAre(wf::reduce(wf::cpu{}, masked, init, compose{})));
  std::vector<affine> expected(5);
  wf::segmented_reduce(wf::cpu{}, masked, offsets, expected, init, compose{});
  EXPECT_EQ(found(WF_SEGMENTED_REDUCE, WF_INT32, input(offsets), 5), expected);
  expected.resize(count);
  wf::inclusive_scan(wf::cpu{}, masked, expected, init, compose{});
  EXPECT_EQ(found(WF_SCAN, {}, {}, count), expected);
  wf::exclusive_scan_by_key(wf::cpu{}, keys, masked, expected, init, compose{});
  EXPECT_EQ(found(WF_SCAN_BY_KEY, WF_FLOAT32, input(keys), count), expected);
  EXPECT_EQ(strays, 0);
}

TEST_P(InC, AFunctionOfStepsHasTheBitsOfTheSameCodeInCpp) {
  const auto items = noisy<float>(9001);
  const wf_step steps[] = {{WF_ARGUMENT, WF_FLOAT32, {0}},    {WF_CONSTANT, WF_FLOAT32, {1}},
                           {WF_MULTIPLY, WF_FLOAT32, {0, 1}}, {WF_EXP, WF_FLOAT32, {2}},
                           {WF_ADD, WF_FLOAT32, {3, 1}},      {WF_LOG, WF_FLOAT32, {4}}};
  const int last = 5;
  const wf_view array = array_of(WF_FLOAT32);
  const wf_view view{.kind = WF_TRANSFORM, .parts = &array, .part_count = 1, .function = {steps, 6, &last, 1}};
  const wf_fold fold{.kind = WF_SUM, .init_on_device = true};
  const uint64_t constants[] = {0, bits(3.0F)};
  const wf_arguments rest{.constants = constants, .constant_count = 2, .init = placed(std::vector{0.5F})};
  const auto mapped = wf::transform(items, [](float x) { return wf::log(wf::exp(x * 3) + 3); });
  EXPECT_THAT(results<float>({.input = &view, .folds = &fold}, {input(items)}, 1, rest),
              ElementsAre(wf::reduce(wf::cpu{}, mapped, 0.5F, wf::sum{})));
}

TEST_P(InC, EachFoldSeesItsOwnPartAndItsOwnMask) {
  constexpr int count = 9001;
  const auto x = noisy<float>(count);
  const auto y = noisy<int>(count);
  const auto keep = generated(count, [](int64_t i) { return static_cast<uint8_t>(i % 3); });
  const wf_view masked[] = {array_of(WF_INT32), array_of(WF_UINT8)};
  const wf_view parts[] = {array_of(WF_FLOAT32), {.kind = WF_MASKED, .parts = masked, .part_count = 2}};
  const wf_view view{.kind = WF_ZIP, .parts = parts, .part_count = 2};
  const wf_fold folds[] = {{.kind = WF_VAR}, {.kind = WF_MAX}};
  struct both {
    float spread;
    int most;
  };
  const wf_field fields[] = {{WF_FLOAT32, 0}, {WF_INT32, 4}};
  const wf_type out{.fields = fields, .field_count = 2, .bytes = sizeof(both)};
  wf_spec spec{.input = &view, .folds = folds, .fold_count = 2, .outputs = &out, .output_count = 1, .each = true};
  for (const wf_algorithm algorithm : {WF_REDUCE, WF_SCAN}) {
    spec.algorithm = algorithm;
    const both found = results<both>(spec, {input(x), input(y), input(keep)}, algorithm == WF_SCAN ? count : 1).back();
    EXPECT_EQ(found.spread, wf::reduce(wf::cpu{}, x, wf::var{}));
    EXPECT_EQ(found.most, wf::reduce(wf::cpu{}, wf::masked(y, keep), wf::max{}));
  }
}

TEST_P(InC, AGatherOfRowsPicksWholeRows) {
  const wf_view parts[] = {array_of(WF_INT32), array_of(WF_INT32)};
  const wf_view view{.kind = WF_GATHER_ROWS, .parts = parts, .part_count = 2};
  const wf_fold fold{.kind = WF_MAX};
  const int64_t shape[] = {3, 2};
  const wf_array table{.data = placed(std::vector{1, 60, 3, 40, 5, 20}), .shape = shape, .rank = 2};
  const int64_t down[] = {0};
  const wf_spec spec{.input = &view, .folds = &fold};
  EXPECT_THAT(results<int>(spec, {table, input(std::vector{2, 1, 1})}, 2, {.axes = down, .axis_count = 1}),
              ElementsAre(5, 40));
}

TEST_P(InC, KeysTakeAComparison) {
  constexpr int count = 70'001;
  const auto x = noisy<float>(count);
  const auto keys = generated(count, [](int64_t i) { return static_cast<int>(i + (i / 1000 * 5) + (i / 7)); });
  const wf_step steps[] = {{WF_ARGUMENT, WF_INT32, {0}},
                           {WF_ARGUMENT, WF_INT32, {1}},
                           {WF_CONSTANT, WF_INT32, {0}},
                           {WF_SUBTRACT, WF_INT32, {1, 0}},
                           {WF_IS_AT_MOST, WF_BOOL, {3, 2}}};
  const int last = 4;
  const uint64_t gap = 2;
  const wf_view values = array_of(WF_FLOAT32);
  const wf_view guide = array_of(WF_INT32);
  const wf_fold sum{.kind = WF_SUM};
  std::vector<float> expected(count);
  wf::inclusive_scan_by_key(wf::cpu{}, wf::compare_by(keys, [](int a, int b) { return b - a <= 2; }), x, expected,
                            wf::sum{});
  const wf_spec spec{
      .algorithm = WF_SCAN_BY_KEY, .input = &values, .guide = &guide, .folds = &sum, .equal = {steps, 5, &last, 1}};
  EXPECT_EQ(results<float>(spec, {input(x), input(keys)}, count, {.constants = &gap, .constant_count = 1}), expected);
}

TEST_P(InC, CountsAreReadWhereTheWorkRuns) {
  const auto counted = [&]<class T>(const std::vector<T>& items, int count) {
    wf_array array = input(items);
    array.count = placed(std::vector{count});
    return array;
  };
  const wf_view all = array_of(WF_INT32);
  const wf_view some{.type = {.scalar = WF_INT32}, .count_type = WF_INT32};
  const wf_fold plus{.kind = WF_PLUS};
  const std::vector x = {1, 2, 3, 4, 5};
  const std::vector ones(300'000, 1);
  for (const int count : {0, 3, 200'001})
    EXPECT_THAT(results<int>({.input = &some, .folds = &plus}, {counted(ones, count)}, 1), ElementsAre(count));
  EXPECT_THAT(results<int>({WF_SCAN, false, &some, nullptr, nullptr, &plus}, {counted(x, 3)}, 5),
              ElementsAre(1, 3, 6, 0, 0));
  const std::vector offsets = {0, 2, 5, -7};
  EXPECT_THAT(
      results<int>({WF_SEGMENTED_REDUCE, false, &all, &some, nullptr, &plus}, {input(x), counted(offsets, 3)}, 3),
      ElementsAre(3, 12, 0));
  EXPECT_THAT(
      results<int>({WF_SEGMENTED_REDUCE, false, &all, &some, nullptr, &plus}, {input(x), counted(offsets, 0)}, 3),
      ElementsAre(0, 0, 0));
  const std::vector keys = {7, 7, 8, 8, 8};
  EXPECT_THAT(results<int>({WF_SCAN_BY_KEY, false, &all, &some, nullptr, &plus}, {input(x), counted(keys, 4)}, 5),
              ElementsAre(1, 3, 3, 7, 0));
  const auto too_many = [&] { return results<int>({.input = &some, .folds = &plus}, {counted(x, 6)}, 1); };
  if (place.gpu) EXPECT_THAT(too_many(), ElementsAre(15));
  else EXPECT_THAT(too_many, testing::ThrowsMessage<std::runtime_error>(HasSubstr("the count is 6")));
}

void expect_status(wf_status found, wf_status expected, const char* text) {
  EXPECT_EQ(found, expected) << text;
  EXPECT_THAT(wf_error_message(), HasSubstr(text));
}

void expect_refused(const wf_view& view, const wf_fold& fold, wf_status expected, const char* text) {
  const wf_spec spec{.input = &view, .folds = &fold};
  wf_plan* made = nullptr;
  expect_status(wf_plan_create(&spec, &made), expected, text);
  EXPECT_EQ(made, nullptr);
}

TEST(Descriptions, AreCheckedBeforeAnythingRuns) {
  const wf_view floats = array_of(WF_FLOAT32);
  const wf_fold sum{.kind = WF_SUM};
  expect_refused({}, sum, WF_INVALID_TYPE, "0 is not a wf_scalar");
  expect_refused(floats, {}, WF_INVALID_ARGUMENT, "has no code");
  expect_refused(floats, {.kind = WF_BIT_OR}, WF_INVALID_TYPE, "bit_or is not for items of float32");
  expect_refused(floats, {.kind = WF_DOT}, WF_INVALID_TYPE, "a zip of two");
  expect_refused(floats, {.kind = WF_VAR, .has_init = true}, WF_INVALID_TYPE, "takes no init");
  expect_refused(affine_array, sum, WF_INVALID_TYPE, "structs of (uint32, uint32)");
  expect_refused({.kind = WF_ZIP, .part_count = 2}, sum, WF_INVALID_ARGUMENT, "null pointer");
  expect_refused({.type = {.scalar = WF_INT8}, .count_type = WF_FLOAT32}, sum, WF_INVALID_TYPE,
                 "is not a count's type");
  const wf_view cycle{.kind = WF_ZIP, .parts = &cycle, .part_count = 1};
  expect_refused(cycle, sum, WF_INVALID_ARGUMENT, "nests more than 32");

  for (const auto& [offset, text] : {std::pair{2U, "not aligned"}, {0U, "overlaps"}, {8U, "ends past"}}) {
    const wf_field fields[] = {{WF_INT32, 0}, {WF_INT32, offset}};
    expect_refused({.type = {.fields = fields, .field_count = 2, .bytes = 8}}, sum, WF_INVALID_TYPE, text);
  }
  const std::pair<wf_step, const char*> bad_steps[] = {{{WF_ADD, WF_FLOAT32, {0, 1}}, "not an earlier one"},
                                                       {{WF_NOT, WF_FLOAT32, {0}}, "cannot make float32 of float32"},
                                                       {{WF_ARGUMENT, WF_FLOAT32, {2}}, "reads field 2"},
                                                       {{WF_CONVERT, WF_INT32, {0}}, "the operator gives int32"}};
  for (const auto& [bad, text] : bad_steps) {
    const wf_step steps[] = {{WF_ARGUMENT, WF_FLOAT32, {0}}, bad};
    const int last = 1;
    expect_refused(floats, {.function = {steps, 2, &last, 1}}, WF_INVALID_TYPE, text);
  }
  expect_status(wf_plan_create(nullptr, nullptr), WF_INVALID_ARGUMENT, "null pointer");
}

TEST(Runs, RefuseBadArgumentsAndPassOnAnOperatorsFailure) {
  const wf_view ints = array_of(WF_INT32);
  const wf_fold fold{.pairs = [](const void*, const void*, void*, int64_t, void*) { return 42; }};
  const plan_pointer plan = plan_for({.input = &ints, .folds = &fold});
  int items[3] = {1, 2, 3};
  int out = 7;
  const auto run = [&](const wf_array& array, const wf_output& output, wf_where where = {}, int count = 1) {
    const wf_arguments arguments{&array, count, &output, 1};
    return wf_plan_run(plan.get(), &where, &arguments);
  };
  expect_status(run({items, 3}, {&out, 1}), WF_INTERRUPTED, "the operator returned 42");
  expect_status(run({items, 3}, {&out, 1}, {}, 0), WF_INVALID_ARGUMENT, "takes 1 input arrays, but 0 came");
  expect_status(run({items, -1}, {&out, 1}), WF_INVALID_ARGUMENT, "negative");
  expect_status(run({nullptr, 3}, {&out, 1}), WF_INVALID_ARGUMENT, "the input is a null pointer");
  expect_status(run({items, 3}, {nullptr, 1}), WF_INVALID_ARGUMENT, "the output is a null pointer");
  expect_status(run({items, 3}, {&out, 2}), WF_INVALID_ARGUMENT, "holds 2 items, but the call gives 1");
  expect_status(run({reinterpret_cast<char*>(items) + 1, 2}, {&out, 1}), WF_INVALID_ARGUMENT, "1 bytes past");
  expect_status(run({items, 3}, {&out, 1}, {.threads = -1}), WF_INVALID_ARGUMENT, "-1 threads");
  if (wf_device_count() == 0) expect_status(run({items, 3}, {&out, 1}, {.gpu = true}), WF_NO_DEVICE, "no usable GPU");
  EXPECT_EQ(out, 7);
}

TEST_P(InC, GroupsAreAsInCppAndTheIndexMayHaveACount) {
  const auto items = noisy<double>(9000);
  const auto index = generated(9000, [](int64_t i) { return static_cast<short>((i * i % 701) - 1); });
  const wf_view values = array_of(WF_FLOAT64);
  const wf_view numbers{.type = {WF_INT16}, .count_type = WF_INT32};
  wf_array counted = input(index);
  counted.count = placed(std::vector{8000});
  const wf_fold fold{.kind = WF_VAR};
  std::vector<double> expected(700);
  wf::reduce_by_index(wf::cpu{}, wf::range(items.data(), 8000), wf::range(index.data(), 8000), 700, expected,
                      wf::var{});
  const auto as_expected = testing::Pointwise(testing::NanSensitiveDoubleNear(0), expected);
  EXPECT_THAT(results<double>({.algorithm = WF_REDUCE_BY_INDEX, .input = &values, .guide = &numbers, .folds = &fold},
                              {input(items), counted}, 700, {.groups = 700}),
              as_expected);

  const wf_output lists[] = {{placed(std::vector<int64_t>(9000, -1)), 9000}, {placed(std::vector<int64_t>(701)), 701}};
  const wf_arguments grouping{.inputs = &counted, .input_count = 1, .outputs = lists, .output_count = 2, .groups = 700};
  require(wf_plan_run(plan_for({.algorithm = WF_GROUP, .input = &numbers}).get(), &place, &grouping));
  const wf_view list = array_of(WF_INT64);
  EXPECT_THAT(results<double>(
                  {.algorithm = WF_REDUCE_BY_INDEX, .input = &values, .guide = &list, .ends = &list, .folds = &fold},
                  {input(items), {lists[0].data, 9000}, {lists[1].data, 701}}, 700),
              as_expected);
}

}  // namespace
