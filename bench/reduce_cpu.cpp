// reduce on the CPU, beside libstdc++'s parallel algorithm on oneTBB. Both sides are built with the same flags.
#include <execution>
#include <numeric>
#include <random>
#include <thread>

#include <warpfold/warpfold.hpp>

#include "../tests/support/oracle.hpp"
#include "harness.hpp"

namespace {

namespace wf = warpfold;

/// Gives the other side's idle threads time to stop spinning, which would otherwise take cores from this one.
double settled_wall_time(const bench::call& work, int repeats) {
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  work();
  return bench::wall_time(work, repeats);
}

void sum_case(const std::string& name, std::int64_t count, int repeats) {
  std::vector<float> items(count);
  std::mt19937 random(1);
  std::ranges::generate(items, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });

  volatile float total = 0;
  const bench::call ours = [&] { total = wf::reduce(wf::cpu{}, items, wf::sum{}); };
  const bench::call peer = [&] { total = std::reduce(std::execution::par_unseq, items.begin(), items.end(), 0.0F); };
  ours();
  bench::require(total == serial_fold<float>(items.data(), count, std::plus<>{}), name);
  bench::report(name, bench::medians({ours, peer}, settled_wall_time, repeats),
                "CPU, " + std::to_string(std::thread::hardware_concurrency()) + " threads");
}

}  // namespace

int main() {
  return bench::run([] {
    sum_case("cpu.sum.dram", std::int64_t{1} << 27, 3);
    sum_case("cpu.sum.cache", std::int64_t{1} << 18, 1000);
  });
}
