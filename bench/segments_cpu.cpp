// Segments on the CPU, beside the best of four OpenMP loops over them. Both sides are built with the same flags.
#include <omp.h>

#include <warpfold/warpfold.hpp>

#include "segments.hpp"

namespace {

namespace wf = warpfold;

template <bool Vectorised>
void loop_over_segments(const std::vector<float>& items, const std::vector<int>& offsets, std::vector<float>& sums,
                        omp_sched_t schedule) {
  omp_set_schedule(schedule, 0);
#pragma omp parallel for schedule(runtime)
  for (std::size_t segment = 0; segment < sums.size(); ++segment) {
    float total = 0;
    if constexpr (Vectorised) {
#pragma omp simd reduction(+ : total)
      for (int i = offsets[segment]; i < offsets[segment + 1]; ++i) total += items[i];
    } else {
      for (int i = offsets[segment]; i < offsets[segment + 1]; ++i) total += items[i];
    }
    sums[segment] = total;
  }
}

void compare() {
  if (!bench::may_choose("cpu.segments")) return;
  constexpr int count = 1 << 26;
  std::vector<float> items(count);
  std::mt19937 random(1);
  std::ranges::generate(items, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });

  bench::series all("CPU, " + std::to_string(omp_get_max_threads()) + " threads");
  const auto add = [&](const std::string& name, const bench::lengths& length_of) {
    if (!bench::chosen(name, "cpu.segments")) return;
    const auto offsets = bench::offsets_for(count, length_of);
    std::vector<float> sums(offsets.size() - 1);
    std::vector<bench::call> contenders = {[&] { wf::segmented_reduce(wf::cpu{}, items, offsets, sums, wf::sum{}); }};
    contenders[0]();
    bench::require(
        bench::sums_are_right(sums, offsets, 1, [&](std::int64_t i, std::int64_t /*feature*/) { return items[i]; }),
        name);
    for (const omp_sched_t schedule : {omp_sched_static, omp_sched_guided}) {
      contenders.emplace_back([&, schedule] { loop_over_segments<false>(items, offsets, sums, schedule); });
      contenders.emplace_back([&, schedule] { loop_over_segments<true>(items, offsets, sums, schedule); });
    }
    all.add(name, bench::medians(contenders, bench::wall_time, 1, 9));
  };
  add("cpu.segments.mean_16", bench::uniform(16));
  add("cpu.segments.mean_4096", bench::uniform(4096));
  add("cpu.segments.one_giant", bench::one_giant(count));
  add("cpu.segments.one_segment", bench::constant(count));
  all.report_worst("cpu.segments");
}

}  // namespace

int main() { return bench::run(compare); }
