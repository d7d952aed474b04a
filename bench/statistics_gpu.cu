// Exact sums beside CUB's inexact ones, and statistics beside the time to read their bytes. The CPU back end, which the
// tests hold to MPFR and to a model, gives the expected bits.
#include <cmath>

#include <warpfold/warpfold.hpp>

#include "cub_peer.cuh"
#include "limits.cuh"

namespace bench {
namespace {

namespace wf = warpfold;

constexpr int gib = 1 << 30;
constexpr int repeats = 10;

/// Spreads the items over `exponents` binary exponents, and makes one in `nan_period` NaN.
template <class T>
__global__ void disturb(T* items, int count, int exponents, int nan_period) {
  for (int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x); i < count;
       i += static_cast<int>(gridDim.x * blockDim.x)) {
    const std::uint64_t word = scramble(~i);
    items[i] = nan_period > 0 && (word >> 32) % nan_period == 0
                   ? NAN
                   : ldexp(items[i], static_cast<int>(word % exponents) - (exponents / 2));
  }
}

/// Checks one call's `results`, and gives it. `run(where, items, out)` makes it.
template <class Result, class T, class Run>
call checked(const std::string& name, const std::shared_ptr<T>& items, int count, int results, const Run& run) {
  const auto out = device_array<Result>(results);
  const call ours = [=] { run(wf::gpu{}, items.get(), out.get()); };
  ours();
  std::vector<Result> expected(results);
  run(wf::cpu{}, to_host(items.get(), count).data(), expected.data());
  require(to_host(out.get(), results) == expected, name);
  return ours;
}

template <class T, class Op>
call checked_reduce(const std::string& name, const std::shared_ptr<T>& items, Op op) {
  constexpr int count = gib / sizeof(T);
  return checked<wf::result_t<Op, T>>(name, items, count, 1, [op](auto where, const T* first, auto* out) {
    wf::reduce_into(where, wf::range(first, gib / sizeof(T)), out, op);
  });
}

template <class T>
void exact_sums(const std::string& name, int exponents, void (*cub_peer::*entry)(const T*, int, T*)) {
  if (!chosen(name, name + ".narrow", name + ".wide")) return;
  constexpr int count = gib / sizeof(T);
  const auto items = random_array<T>(count);
  const auto out = device_array<T>(1);
  const auto peer = [&](const cub_peer& cub) -> call {
    return [&, cub] { (cub.*entry)(items.get(), count, out.get()); };
  };
  series both(device_name());
  for (const std::string range : {".narrow", ".wide"}) {
    if (range == ".wide") disturb<<<1024, 256>>>(items.get(), count, exponents, 0);
    if (!chosen(name + range, name)) continue;
    both.add(name + range,
             medians({checked_reduce(name, items, wf::exact_sum{}), peer(toolkit_cub()), peer(newest_cub())},
                     device_time, repeats));
  }
  both.report_worst(name);
}

void statistics() {
  if (!may_choose("fused.") && !may_choose("norm") && !may_choose("rows.") && !may_choose("skip_nan.")) return;
  const double rate = read_bytes_per_microsecond();
  const auto items = random_array<float>(gib / 4);
  const auto beside_limit = [&](const std::string& name, const call& ours, double bytes) {
    report(name, {medians({ours}, device_time, repeats)[0], bytes / rate}, device_name());
  };
  const auto whole = [&](const std::string& name, auto op) {
    if (chosen(name)) beside_limit(name, checked_reduce(name, items, op), gib);
  };
  const auto rows = [&](const std::string& name, int length, auto op) {
    if (!chosen(name)) return;
    constexpr int count = 1 << 27;
    const auto run = [=](auto where, const float* first, float* out) {
      wf::reduce_axes(where, wf::strided(first, {count / length, length}), {1}, out, op);
    };
    beside_limit(name, checked<float>(name, items, count, count / length, run),
                 4.0 * (count + (static_cast<double>(count) / length)));
  };

  const auto five = wf::fuse(wf::count{}, wf::min{}, wf::max{}, wf::mean{}, wf::var{});
  whole("fused.stats", five);
  whole("norm", wf::norm{});
  rows("rows.logsumexp", 32768, wf::logsumexp{});
  rows("rows.var", 4096, wf::var{});
  disturb<<<1024, 256>>>(items.get(), gib / 4, 1, 10);
  whole("skip_nan.sum", wf::skip_nan(wf::sum{}));
  whole("skip_nan.stats", wf::skip_nan(five));
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  return run([] {
    exact_sums("exact.f32", 200, &cub_peer::sum_float);
    exact_sums("exact.f64", 2000, &cub_peer::sum_double);
    statistics();
  });
}
