// reduce on the GPU, beside the faster of two versions of CUB.
#include <cmath>
#include <functional>

#include <warpfold/warpfold.hpp>

#include "../tests/support/oracle.hpp"
#include "cub_peer.cuh"

namespace bench {
namespace {

namespace wf = warpfold;

constexpr int gib = 1 << 30;

/// Checks warpfold's result, then times it beside `peer_call(peer)` for each CUB.
template <class T, class Result, class Op, class PeerCall>
void compare(const std::string& name, const T* items, int count, Op op, const Result& expected,
             const PeerCall& peer_call) {
  const auto out = device_array<Result>(1);
  const call ours = [&] { wf::reduce_into(wf::gpu{}, wf::range(items, count), out.get(), op); };
  ours();
  require(to_host(out.get(), 1)[0] == expected, name);

  const cub_peer toolkit = toolkit_cub();
  const cub_peer newest = newest_cub();
  const std::vector<call> contenders = {ours, [&] { peer_call(toolkit, out.get()); },
                                        [&] { peer_call(newest, out.get()); }};
  report(name, medians(contenders, device_time, count < (1 << 22) ? 500 : 20), device_name());
}

__global__ void empty_kernel() {}

void float_sums() {
  if (!may_choose("sum.")) return;
  const auto items = random_array<float>((gib / 4) + 1);
  const auto host = to_host(items.get(), (gib / 4) + 1);
  const auto sum = [&](const std::string& name, int first, int count) {
    if (!chosen(name)) return;
    const float* const start = items.get() + first;
    compare(name, start, count, wf::sum{}, serial_fold<float>(&host[first], count, std::plus<>{}),
            [&](const cub_peer& cub, float* out) { cub.sum_float(start, count, out); });
  };
  sum("sum.1k", 0, 1000);
  sum("sum.64k", 0, 1 << 16);
  sum("sum.1m", 0, 1'000'003);
  sum("sum.16m", 0, 1 << 24);
  sum("sum.1gib", 0, gib / 4);
  sum("sum.misaligned", 1, gib / 4);

  if (!chosen("sum.wait")) return;
  const auto waited = [&] { return wf::reduce(wf::gpu{}, wf::range(items.get(), 1 << 16), wf::sum{}); };
  require(waited() == serial_fold<float>(host.data(), 1 << 16, std::plus<>{}), "sum.wait");
  const call empty_and_wait = [] {
    empty_kernel<<<1, 1>>>();
    check(cudaStreamSynchronize(nullptr));
  };
  report("sum.wait", medians({waited, empty_and_wait}, wall_time, 500), device_name());
}

/// Each sum is the next one's init.
void chain_of_futures() {
  if (!chosen("async.chain")) return;
  constexpr int count = 1 << 16;
  constexpr int links = 100;
  const auto items = random_array<float>(count);
  const auto input = wf::range(items.get(), count);
  const auto total = device_array<float>(1);
  const auto with_futures = [&] {
    auto chain = wf::async::reduce(wf::gpu{}, input, wf::sum{});
    for (int link = 1; link < links; ++link) chain = wf::async::reduce(wf::gpu{}, input, chain, wf::sum{});
    return chain.get();
  };
  const call without = [&] {
    wf::reduce_into(wf::gpu{}, input, total.get(), wf::sum{});
    for (int link = 1; link < links; ++link)
      wf::reduce_into(wf::gpu{}, input, total.get(), wf::device_value(total.get()), wf::sum{});
    check(cudaStreamSynchronize(nullptr));
  };

  const auto each = serial_fold<float>(to_host(items.get(), count).data(), count, std::plus<>{});
  float expected = each;
  for (int link = 1; link < links; ++link) expected += each;
  without();
  require(with_futures() == expected && to_host(total.get(), 1)[0] == expected, "async.chain");
  report("async.chain", medians({with_futures, without}, wall_time, 20), device_name());
}

/// 8 GiB of pinned memory, beside a plain copy of it to the device.
void streamed_sum() {
  if (!chosen("stream.host")) return;
  constexpr std::int64_t count = std::int64_t{2} * gib;
  const auto items = random_array<float>(count);
  float* host = nullptr;
  check(cudaMallocHost(&host, count * sizeof(float)));
  const std::shared_ptr<float> pinned(host, cudaFreeHost);
  check(cudaMemcpy(host, items.get(), count * sizeof(float), cudaMemcpyDeviceToHost));
  const auto ours = [&] { return wf::reduce_streamed(wf::gpu{}, wf::range(host, count), wf::sum{}); };
  const call copy = [&] { check(cudaMemcpy(items.get(), host, count * sizeof(float), cudaMemcpyHostToDevice)); };
  require(ours() == serial_fold<float>(host, count, std::plus<>{}), "stream.host");
  report("stream.host", medians({ours, copy}, wall_time, 1, 5), device_name());
}

template <class T, class Result, class Op, class SerialOp>
void fold_case(const std::string& name, int count, Op op, SerialOp serial_op,
               void (*cub_peer::*entry)(const T*, int, Result*)) {
  if (!chosen(name)) return;
  const auto items = random_array<T>(count);
  compare(name, items.get(), count, op, serial_fold<Result>(to_host(items.get(), count).data(), count, serial_op),
          [&](const cub_peer& cub, Result* out) { (cub.*entry)(items.get(), count, out); });
}

template <class T>
void argmax_case(const std::string& name, void (*cub_peer::*entry)(const T*, int, T*, std::int64_t*)) {
  if (!chosen(name)) return;
  constexpr int count = gib / sizeof(T);
  const auto items = random_array<T>(count);
  const auto host = to_host(items.get(), count);
  const auto best = std::ranges::max_element(host);
  compare(
      name, items.get(), count, wf::argmax{}, wf::indexed<T>{*best, best - host.begin()},
      [&](const cub_peer& cub, wf::indexed<T>* out) { (cub.*entry)(items.get(), count, &out->value, &out->index); });
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  return run([] {
    float_sums();
    chain_of_futures();
    streamed_sum();
    fold_case("sum.f16", gib / 4, wf::sum{}, std::plus<>{}, &cub_peer::sum_half);
    fold_case("sum.i8", gib, wf::sum{}, std::plus<>{}, &cub_peer::sum_int8);
    fold_case("reduce.affine", gib / 8, compose{}, compose{}, &cub_peer::compose_maps);
    argmax_case("argmax.f32", &cub_peer::argmax_float);
    argmax_case("argmax.i8", &cub_peer::argmax_int8);
  });
}
