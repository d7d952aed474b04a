// Sums and running sums of 1 to 2^32 floats, beside the faster of two versions of CUB.
#include <warpfold/warpfold.hpp>

#include "cub_peer.cuh"

namespace bench {
namespace {

namespace wf = warpfold;

/// Powers of two, and between each two a size that ends in a ragged tile. The largest leaves room for a scan's output.
std::vector<std::int64_t> sizes() {
  std::size_t unused = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&unused, &total));
  std::vector<std::int64_t> all = {1, 2};
  for (std::int64_t size = 4; size <= (std::int64_t{1} << 32) && size * 9 < static_cast<std::int64_t>(unused);
       size *= 2)
    all.insert(all.end(), {(size * 5 / 8) | 1, size});
  return all;
}

bool chosen_size(const std::string& row, std::int64_t count) { return chosen(row + "." + std::to_string(count), row); }

void sweep() {
  if (!may_choose("sizes.")) return;
  auto counts = sizes();
  std::erase_if(
      counts, [](std::int64_t count) { return !chosen_size("sizes.sum", count) && !chosen_size("sizes.scan", count); });
  if (counts.empty()) return;
  const auto items = random_array<float>(counts.back());
  const auto out = device_array<float>(counts.back());
  const std::string device = device_name();
  series sums(device);
  series scans(device);
  wf::partial<float, wf::sum> so_far;
  std::vector<float> expected;
  for (const std::int64_t count : counts) {
    const std::int64_t done = expected.empty() ? 0 : counts[expected.size() - 1];
    const auto rest =
        wf::transform(wf::iota(count - done), [done](std::int64_t i) { return random_item<float>(done + i); });
    expected.push_back(so_far.add(wf::cpu{}, rest).result());

    const auto input = wf::range(items.get(), count);
    const auto times = [&](const call& ours, auto entry, auto entry_for_many) {
      const auto peer = [&](const cub_peer& cub) -> call {
        if (count >> 31 != 0) return [&, cub] { (cub.*entry_for_many)(items.get(), count, out.get()); };
        return [&, cub] { (cub.*entry)(items.get(), static_cast<int>(count), out.get()); };
      };
      const auto repeats = static_cast<int>(std::clamp<std::int64_t>((1 << 30) / count, 1, 200));
      return medians({ours, peer(toolkit_cub()), peer(newest_cub())}, device_time, repeats, 5);
    };
    const std::string size = std::to_string(count);

    if (chosen_size("sizes.sum", count)) {
      const call sum = [&] { wf::reduce_into(wf::gpu{}, input, out.get(), wf::sum{}); };
      sum();
      require(to_host(out.get(), 1)[0] == expected.back(), "sizes.sum." + size);
      sums.add("sizes.sum." + size, times(sum, &cub_peer::sum_float, &cub_peer::sum_many));
    }

    if (!chosen_size("sizes.scan", count)) continue;
    const call scan = [&] { wf::inclusive_scan(wf::gpu{}, input, out.get(), wf::sum{}); };
    scan();
    for (std::size_t k = 0; k < expected.size(); ++k)
      require(to_host(out.get() + counts[k] - 1, 1)[0] == expected[k], "sizes.scan." + size);
    scans.add("sizes.scan." + size, times(scan, &cub_peer::scan_float, &cub_peer::scan_many));
  }
  sums.report_worst("sizes.sum");
  scans.report_worst("sizes.scan");
}

}  // namespace
}  // namespace bench

int main() { return bench::run(bench::sweep); }
