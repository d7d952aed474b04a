// Reduces a year of flights on each back end, and shows the results, their bits and the rates.
#include <bit>
#include <chrono>
#include <numeric>

#include "flights.hpp"
#include "places.hpp"

namespace {

struct miles_per_hour {
  WARPFOLD_HOST_DEVICE float operator()(float miles, float minutes) const { return miles / minutes * 60; }
};

struct summary {
  wf::tuple<float, float> miles;
  float speed;
  wf::tuple<std::int64_t, float, float, float, wf::indexed<float>> delays;

  bool operator==(const summary& other) const {
    return std::ranges::equal(floats(), other.floats(), same_bits) && wf::get<0>(delays) == wf::get<0>(other.delays) &&
           wf::get<4>(delays).index == wf::get<4>(other.delays).index;
  }

  [[nodiscard]] std::vector<float> floats() const {
    const auto [count, mean, spread, least, greatest] = delays;
    return {wf::get<0>(miles), wf::get<1>(miles), speed, mean, spread, least, greatest.value};
  }
};

/// Missing values are NaN.
template <class Where>
summary summarise(Where where, const flights_table& flights) {
  const auto miles = copy_to(where, flights.numbers("distance"));
  const auto minutes = copy_to(where, flights.numbers("air_time"));
  const auto delays = copy_to(where, flights.numbers("dep_delay"));
  const auto statistics = wf::fuse(wf::count{}, wf::mean{}, wf::stddev{.ddof = 1}, wf::min{}, wf::argmax{});
  return {
      .miles = {wf::reduce(where, miles, wf::sum{}), wf::reduce(where, miles, wf::exact_sum{})},
      .speed = wf::reduce(where, wf::transform(wf::zip(miles, minutes), miles_per_hour{}), wf::skip_nan(wf::mean{})),
      .delays = wf::reduce(where, delays, wf::skip_nan(statistics)),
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
  const auto [distance, exact_distance] = first.miles;
  const auto [departed, delay, spread, earliest, worst] = first.delays;
  if (departed == 0) throw std::runtime_error("no flight in the table has a dep_delay");
  std::printf("\nnycflights13 (CC0; US Bureau of Transportation Statistics): %zu flights from New York in 2013\n\n",
              miles.size());
  std::printf("  total distance  %.0f miles in float32 (exact_sum: %.0f; a plain float32 loop: %.0f)\n", distance,
              exact_distance, std::accumulate(miles.begin(), miles.end(), 0.0F));
  std::printf("  mean speed      %.2f mph\n", first.speed);
  std::printf("  departure delay, in one pass over the %ld flights that have one:\n", departed);
  std::printf("    mean %.4f minutes, standard deviation %.4f, least %.0f, greatest %.0f (%s to %s)\n\n", delay, spread,
              earliest, worst.value, std::string(flights.text("origin")[worst.index]).c_str(),
              std::string(flights.text("dest")[worst.index]).c_str());

  std::printf("%-24s %13s %12s %15s %13s %13s\n", "", "distance bits", "delay bits", "deviation bits", "one column",
              "400 copies");
  bool agree = true;
  in_each_place([&](const char* name, auto where) {
    const summary found = summarise(where, flights);
    agree = agree && found == first;
    std::printf("%-24s %13x %12x %15x %8.1f GB/s %8.1f GB/s\n", name, std::bit_cast<unsigned>(wf::get<0>(found.miles)),
                std::bit_cast<unsigned>(wf::get<1>(found.delays)), std::bit_cast<unsigned>(wf::get<2>(found.delays)),
                gigabytes_per_second(where, miles), gigabytes_per_second(where, repeated));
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
