// An exponential moving average, y[i] = (1 - rate) y[i - 1] + rate x[i], in parallel. Each sample is an affine map of
// the average before it, and maps compose, so the recurrence is a scan. Composition does not commute.
//
// The reducer is float arithmetic of our own, so it needs warpfold::strict_fp to round alike everywhere.
#include <algorithm>
#include <cmath>
#include <random>

#include "places.hpp"

namespace {

constexpr float rate = 1.0F / 64;

/// y -> scale y + shift.
struct affine {
  float scale, shift;
};

struct moving_average {
  /// The first sample starts the average.
  WARPFOLD_HOST_DEVICE static affine lift(float sample, std::int64_t index) {
    return index == 0 ? affine{0, sample} : affine{1 - rate, rate * sample};
  }
  WARPFOLD_HOST_DEVICE static affine combine(affine first, affine then) {
    return {then.scale * first.scale, (then.scale * first.shift) + then.shift};
  }
  WARPFOLD_HOST_DEVICE static float finish(affine all) { return all.shift; }
};

bool compare_places() {
  std::mt19937 random(1);
  std::vector<float> samples(1 << 22);
  for (size_t i = 0; i < samples.size(); ++i)
    samples[i] = static_cast<float>(std::sin(static_cast<double>(i) / 1e4) + std::normal_distribution()(random));
  std::printf("Moving average of %zu noisy samples\n\n", samples.size());

  std::vector<float> first;
  bool agree = true;
  in_each_place([&](const char* name, auto where) {
    const auto signal = copy_to(where, samples);
    wf::inclusive_scan(where, signal, signal, moving_average{});
    const std::vector<float> averages = to_host(where, signal);

    double serial = samples[0];
    double worst = 0;
    for (size_t i = 1; i < samples.size(); ++i) {
      serial += rate * (samples[i] - serial);
      worst = std::max(worst, std::abs(averages[i] - serial));
    }
    std::printf("%-24s ends at %a, and is within %.1e of a serial loop in double\n", name, averages.back(), worst);
    if (first.empty()) first = averages;
    agree = agree && averages == first && worst < 1e-5;
  });
  return agree;
}

}  // namespace

int main() { return run_example(compare_places); }
