// reduce and scan on the CPU, beside libstdc++'s parallel algorithms on oneTBB. Both sides are built with the same
// flags.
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

std::vector<float> random_floats(std::int64_t count) {
  std::vector<float> items(count);
  std::mt19937 random(1);
  std::ranges::generate(items, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return items;
}

void compare(const std::string& name, const bench::call& ours, const bench::call& peer, int repeats) {
  bench::report(name, bench::medians({ours, peer}, settled_wall_time, repeats),
                "CPU, " + std::to_string(std::thread::hardware_concurrency()) + " threads");
}

void sum_case(const std::string& name, std::int64_t count, int repeats) {
  if (!bench::chosen(name)) return;
  const auto items = random_floats(count);

  volatile float total = 0;
  const bench::call ours = [&] { total = wf::reduce(wf::cpu{}, items, wf::sum{}); };
  const bench::call peer = [&] { total = std::reduce(std::execution::par_unseq, items.begin(), items.end(), 0.0F); };
  ours();
  bench::require(total == serial_fold<float>(items.data(), count, std::plus<>{}), name);
  compare(name, ours, peer, repeats);
}

void exact_case(const std::string& name, std::int64_t count) {
  if (!bench::chosen(name)) return;
  // Multiples of 2^-62, so that their true sum is that of integers.
  std::vector<double> items(count);
  std::mt19937_64 random(1);
  __int128_t expected = 0;
  for (double& item : items) {
    const auto whole = static_cast<double>(static_cast<std::int64_t>(random()) >> 1);
    expected += static_cast<std::int64_t>(whole);
    item = whole * 0x1p-62;
  }
  volatile double total = 0;
  const bench::call ours = [&] { total = wf::reduce(wf::cpu{}, items, wf::exact_sum{}); };
  const bench::call peer = [&] { total = std::reduce(std::execution::par_unseq, items.begin(), items.end(), 0.0); };
  ours();
  bench::require(total == static_cast<double>(expected) * 0x1p-62, name);
  compare(name, ours, peer, 3);
}

void scan_case(const std::string& name, std::int64_t count) {
  if (!bench::chosen(name)) return;
  const auto items = random_floats(count);
  std::vector<float> sums(count);
  const bench::call ours = [&] { wf::inclusive_scan(wf::cpu{}, items, sums, wf::sum{}); };
  const bench::call peer = [&] {
    std::inclusive_scan(std::execution::par_unseq, items.begin(), items.end(), sums.begin());
  };
  ours();
  bench::require(sums == serial_scan(0, count, [&](std::int64_t i) { return items[i]; }, std::plus<>{}), name);
  compare(name, ours, peer, 1);
}

/// On one thread, beside the sum of the same matrix as it lies.
void transposed_case(std::int64_t rows, std::int64_t columns) {
  if (!bench::chosen("cpu.transposed")) return;
  const auto items = random_floats(rows * columns);
  const auto transposed = wf::strided(items.data(), {columns, rows}, {1, columns});
  volatile float total = 0;
  const bench::call ours = [&] { total = wf::reduce(wf::cpu{1}, transposed, wf::sum{}); };
  const bench::call peer = [&] { total = wf::reduce(wf::cpu{1}, items, wf::sum{}); };
  ours();
  const auto item_at = [&](std::int64_t i) { return items[(i % rows * columns) + (i / rows)]; };
  bench::require(total == serial_fold(0, rows * columns, item_at, std::plus<>{}), "cpu.transposed.cpp");
  bench::report("cpu.transposed.cpp", bench::medians({ours, peer}, settled_wall_time, 1), "CPU, 1 thread");
}

}  // namespace

int main() {
  return bench::run([] {
    sum_case("cpu.sum.dram", std::int64_t{1} << 27, 3);
    sum_case("cpu.sum.cache", std::int64_t{1} << 18, 1000);
    exact_case("cpu.exact", std::int64_t{1} << 26);
    scan_case("cpu.scan", std::int64_t{1} << 27);
    transposed_case(8192, 4096);
  });
}
