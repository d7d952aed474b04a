// Partials in C have the very bytes of those in C++.
#include <complex>

#include "in_c.hpp"

namespace {

using partial_pointer = std::unique_ptr<wf_partial, void (*)(wf_partial*)>;

partial_pointer partial_for(const plan_pointer& plan, int64_t start) {
  wf_partial* made = nullptr;
  require(wf_partial_create(plan.get(), nullptr, start, &made));
  return {made, wf_partial_destroy};
}

std::vector<std::byte> saved(const partial_pointer& partial) {
  size_t size = 0;
  require(wf_partial_save(partial.get(), nullptr, &size));
  std::vector<std::byte> bytes(size);
  require(wf_partial_save(partial.get(), bytes.data(), &size));
  return bytes;
}

class PartialInC : public InC {
 protected:
  template <class Input, class Op>
  void expect_same_bytes(const wf_spec& spec, const std::vector<wf_array>& arrays, const Input& items, const Op& op) {
    const plan_pointer plan = plan_for(spec);
    const partial_pointer partial = partial_for(plan, 77);
    const wf_arguments arguments{arrays.data(), static_cast<int>(arrays.size())};
    require(wf_partial_add(partial.get(), plan.get(), &place, &arguments));
    EXPECT_EQ(saved(partial), wf::partial_for(items, op, 77).add(wf::cpu{}, items).to_bytes()) << spec.folds->kind;
  }

  template <class T, class Op>
  void expect_same_bytes(wf_scalar scalar, const wf_fold& fold, const Op& op) {
    const auto items = generated(5000, [wide = noisy<double>(5000)](int64_t i) { return T(std::fmod(wide[i], 100)); });
    const wf_view view = array_of(scalar);
    expect_same_bytes({.input = &view, .folds = &fold}, {input(items)}, items, op);
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, PartialInC, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Gpu, PartialInC, testing::Values(true));

TEST_P(PartialInC, EachReducerHasTheTemplatesBytes) {
  expect_same_bytes<signed char>(WF_INT8, {.kind = WF_SUM}, wf::sum{});
  expect_same_bytes<wf::float16>(WF_FLOAT16, {.kind = WF_MAX}, wf::max{});
  expect_same_bytes<float>(WF_FLOAT32, {.kind = WF_PROD}, wf::prod{});
  expect_same_bytes<std::complex<double>>(WF_COMPLEX128, {.kind = WF_PROD}, wf::prod{});
  expect_same_bytes<short>(WF_INT16, {.kind = WF_ANY}, wf::any{});
  expect_same_bytes<short>(WF_INT16, {.kind = WF_ARGMIN}, wf::argmin{});
  expect_same_bytes<double>(WF_FLOAT64, {.kind = WF_MINMAX}, wf::minmax{});
  expect_same_bytes<std::complex<float>>(WF_COMPLEX64, {.kind = WF_MEAN}, wf::mean{});
  expect_same_bytes<float>(WF_FLOAT32, {.kind = WF_COUNT, .skip_nan = true}, wf::skip_nan(wf::count{}));
  expect_same_bytes<float>(WF_FLOAT32, {.kind = WF_STDDEV, .ddof = 1}, wf::stddev{1});
  expect_same_bytes<float>(WF_FLOAT32, {.kind = WF_NORM}, wf::norm{});
  expect_same_bytes<double>(WF_FLOAT64, {.kind = WF_LOGSUMEXP}, wf::logsumexp{});
  expect_same_bytes<wf::bfloat16>(WF_BFLOAT16, {.kind = WF_EXACT_SUM}, wf::exact_sum{});
  expect_same_bytes<int>(WF_INT32, {.kind = WF_EXACT_SUM}, wf::exact_sum{});
}

TEST_P(PartialInC, ZipsHaveTheTemplatesBytes) {
  const auto a = noisy<float>(3000);
  const auto b = noisy<short>(3000);
  const wf_view parts[] = {array_of(WF_FLOAT32), array_of(WF_INT16)};
  const wf_view zip{.kind = WF_ZIP, .parts = parts, .part_count = 2};
  const wf_fold folds[] = {{.kind = WF_EXACT_DOT}, {.kind = WF_DOT}, {.kind = WF_SUM}, {.kind = WF_ARGMAX}};
  expect_same_bytes({.input = &zip, .folds = folds}, {input(a), input(b)}, wf::zip(a, b), wf::exact_dot{});
  expect_same_bytes({.input = &zip, .folds = folds + 1}, {input(a), input(b)}, wf::zip(a, b), wf::dot{});
  expect_same_bytes({.input = &zip, .folds = folds + 2, .fold_count = 2, .each = true}, {input(a), input(b)},
                    wf::zip(a, b), wf::each(wf::sum{}, wf::argmax{}));
}

TEST_P(PartialInC, LoadsMergesAndRefuses) {
  const auto items = noisy<float>(3000);
  const wf_view view = array_of(WF_FLOAT32);
  const wf_fold fold{.kind = WF_SUM};
  const plan_pointer plan = plan_for({.input = &view, .folds = &fold});
  auto bytes = wf::partial<float, wf::sum>({}, 1001).add(wf::cpu{}, std::span(items).subspan(1001)).to_bytes();
  wf_partial* loaded = nullptr;
  EXPECT_EQ(wf_partial_load(plan.get(), nullptr, bytes.data(), bytes.size() - 1, &loaded), WF_INVALID_ARGUMENT);
  EXPECT_THAT(wf_error_message(), testing::HasSubstr("truncated"));
  require(wf_partial_load(plan.get(), nullptr, bytes.data(), bytes.size(), &loaded));
  const partial_pointer right(loaded, wf_partial_destroy);

  float total = 0;
  const wf_output out{&total, 1};
  const wf_arguments wanted{.outputs = &out, .output_count = 1};
  EXPECT_EQ(wf_partial_result(right.get(), plan.get(), &wanted), WF_INVALID_ARGUMENT);
  EXPECT_THAT(wf_error_message(), testing::HasSubstr("from 0 up to 1001 are missing"));
  require(wf_partial_shard_result(right.get(), plan.get(), &wanted));
  EXPECT_EQ(total, (wf::partial<float, wf::sum>::from_bytes(bytes).result(wf::shard_only)));

  const partial_pointer left = partial_for(plan, 0);
  EXPECT_EQ(wf_partial_merge(right.get(), left.get()), WF_INVALID_ARGUMENT);
  const wf_array first{.data = items.data(), .length = 1001};
  const wf_arguments chunk{&first, 1};
  require(place.gpu ? wf_partial_add_streamed(left.get(), plan.get(), &place, &chunk, nullptr)
                    : wf_partial_add(left.get(), plan.get(), &place, &chunk));
  require(wf_partial_merge(right.get(), left.get()));

  require(wf_partial_result(right.get(), plan.get(), &wanted));
  EXPECT_EQ(total, wf::reduce(wf::cpu{}, items, wf::sum{}));
  size_t room = 3;
  EXPECT_EQ(wf_partial_save(right.get(), bytes.data(), &room), WF_INVALID_ARGUMENT);
  EXPECT_EQ(room, saved(right).size());
}

}  // namespace
