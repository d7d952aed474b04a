// Reduces a year of flights on each back end, and shows the results, their bits and the rates.
#include <bit>
#include <chrono>
#include <numeric>

#include "flights.hpp"
#include "places.hpp"

namespace {

struct is_known {
  WARPFOLD_HOST_DEVICE bool operator()(float value) const { return value == value; }
};

struct zero_if_missing {
  WARPFOLD_HOST_DEVICE float operator()(float value) const { return is_known{}(value) ? value : 0; }
};

struct miles_per_hour {
  WARPFOLD_HOST_DEVICE float operator()(float miles, float minutes) const {
    return zero_if_missing{}(miles / minutes * 60);
  }
};

struct summary {
  float miles, speeds;
  std::int64_t flown;
  wf::indexed<float> worst_delay;

  bool operator==(const summary&) const = default;
};

template <class Where>
summary summarise(Where where, const flights_table& flights) {
  const auto miles = copy_to(where, flights.numbers("distance"));
  const auto minutes = copy_to(where, flights.numbers("air_time"));
  const auto delays = copy_to(where, flights.numbers("dep_delay"));
  return {
      .miles = wf::reduce(where, miles, wf::sum{}),
      .speeds = wf::reduce(where, wf::transform(wf::zip(miles, minutes), miles_per_hour{}), wf::sum{}),
      .flown = wf::reduce(where, wf::transform(minutes, is_known{}), wf::sum{}),
      .worst_delay = wf::reduce(where, wf::transform(delays, zero_if_missing{}), wf::argmax{}),
  };
}

/// The median over calls that each wait for their result.
template <class Where>
double gigabytes_per_second(Where where, const std::vector<float>& values) {
  const auto input = copy_to(where, values);
  std::vector<double> seconds(9);
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    [[maybe_unused]] const volatile float total = wf::reduce(where, input, wf::sum{});
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  return static_cast<double>(values.size() * sizeof(float)) / seconds[seconds.size() / 2] / 1e9;
}

bool demonstrate(const flights_table& flights) {
  const std::vector<float> miles = flights.numbers("distance");
  std::vector<float> repeated;
  for (int copy = 0; copy < 400; ++copy) repeated.insert(repeated.end(), miles.begin(), miles.end());

  const summary first = summarise(wf::cpu{}, flights);
  const std::int64_t worst = first.worst_delay.index;
  std::printf("\nnycflights13 (CC0; US Bureau of Transportation Statistics): %zu flights from New York in 2013\n\n",
              miles.size());
  std::printf("  total distance  %.0f miles in float32 (exact: %.0f; a plain float32 loop: %.0f)\n", first.miles,
              std::accumulate(miles.begin(), miles.end(), 0.0), std::accumulate(miles.begin(), miles.end(), 0.0F));
  std::printf("  mean speed      %.2f mph, over the %ld flights with a known air time\n",
              first.speeds / static_cast<float>(first.flown), first.flown);
  std::printf("  worst delay     %.0f minutes, %s to %s\n\n", first.worst_delay.value,
              std::string(flights.text("origin")[worst]).c_str(), std::string(flights.text("dest")[worst]).c_str());

  std::printf("%-24s %13s %12s %10s %13s %13s\n", "", "distance bits", "speeds bits", "worst row", "one column",
              "400 copies");
  bool agree = true;
  in_each_place([&](const char* name, auto where) {
    const summary found = summarise(where, flights);
    agree = agree && found == first;
    std::printf("%-24s %13x %12x %10ld %8.1f GB/s %8.1f GB/s\n", name, std::bit_cast<unsigned>(found.miles),
                std::bit_cast<unsigned>(found.speeds), found.worst_delay.index, gigabytes_per_second(where, miles),
                gigabytes_per_second(where, repeated));
  });
  return agree;
}

}  // namespace

int main(int count, char** arguments) {
  return run_example([&] {
    if (count != 2) throw std::runtime_error("usage: demo FLIGHTS.csv");
    return demonstrate(flights_table(arguments[1]));
  });
}
