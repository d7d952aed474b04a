// Weighted sampling: search the running totals of the weights for a random point below their sum.
//
// That needs totals that never fall, and that a zero never moves. Parallel scans seldom promise either, since
// neighbouring totals are rounded along different routes; then the search can land on an item of weight zero. These do
// promise both.
#include <algorithm>
#include <random>

#include "places.hpp"

namespace {

/// Turns a number in [0, 1) into the first item whose running total lies above that share of the sum.
struct draw {
  const float* totals;
  int count;

  WARPFOLD_HOST_DEVICE int operator()(double share) const {
    const double point = share * totals[count - 1];
    int low = 0;
    for (int high = count - 1; low < high;) {
      const int middle = low + ((high - low) / 2);
      if (totals[middle] > point) high = middle;
      else low = middle + 1;
    }
    return low;
  }
};

struct is_zero {
  WARPFOLD_HOST_DEVICE bool operator()(float weight) const { return weight == 0; }
};

bool compare_places() {
  constexpr int count = 1 << 24;
  std::mt19937 random(1);
  std::vector<float> weights(count);
  std::ranges::generate(weights, [&] { return std::max(std::uniform_real_distribution<float>(-1, 1)(random), 0.0F); });
  std::vector<double> shares(1 << 20);
  std::ranges::generate(shares, [&] { return static_cast<double>(random()) * 0x1p-32; });
  std::printf("%zu draws from %d weights, half of them zero\n\n", shares.size(), count);

  std::int64_t first = -1;
  bool agree = true;
  in_each_place([&](const char* name, auto where) {
    const auto items = copy_to(where, weights);
    const auto points = copy_to(where, shares);
    const auto totals = copy_to(where, std::vector<float>(count));
    wf::inclusive_scan(where, items, totals, wf::sum{});

    const auto drawn = wf::transform(points, draw{totals.begin(), count});
    const auto zeros = wf::reduce(where, wf::transform(wf::gather(items, drawn), is_zero{}), wf::sum{});
    const std::int64_t checksum = wf::reduce(where, drawn, wf::sum{});
    std::printf("%-24s drew %ld items of weight zero; the items' numbers sum to %ld\n", name, static_cast<long>(zeros),
                checksum);
    if (first < 0) first = checksum;
    agree = agree && checksum == first && zeros == 0;
  });
  return agree;
}

}  // namespace

int main() { return run_example(compare_places); }
