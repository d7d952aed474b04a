// Per-carrier figures from a year of flights: the rows are sorted by carrier, and reduced by key through a gather.
#include <numeric>

#include "flights.hpp"
#include "places.hpp"

namespace {

struct totals {
  int flights, arrivals;
  float miles, delay;

  bool operator==(const totals& other) const {
    return flights == other.flights && arrivals == other.arrivals && same_bits(miles, other.miles) &&
           same_bits(delay, other.delay);
  }
  WARPFOLD_HOST_DEVICE friend totals operator+(totals a, totals b) {
    return {a.flights + b.flights, a.arrivals + b.arrivals, a.miles + b.miles, a.delay + b.delay};
  }
};

/// A flight that never arrived has a delay of NaN.
struct totals_of_flight {
  WARPFOLD_HOST_DEVICE totals operator()(float miles, float delay) const {
    return delay == delay ? totals{1, 1, miles, delay} : totals{1, 0, miles, 0};
  }
};

struct figures {
  std::vector<int> carriers;
  std::vector<totals> sums;

  bool operator==(const figures&) const = default;
};

template <class Where>
figures by_carrier(Where where, const flights_table& flights, const std::vector<int>& codes,
                   const std::vector<int>& sorted) {
  const auto carriers = copy_to(where, codes);
  const auto order = copy_to(where, sorted);
  const auto miles = copy_to(where, flights.numbers("distance"));
  const auto delays = copy_to(where, flights.numbers("arr_delay"));
  const auto out_carriers = copy_to(where, std::vector<int>(codes.size()));
  const auto out = copy_to(where, std::vector<totals>(codes.size()));
  const auto count = copy_to(where, std::vector<int>(1));

  const auto each_flight = wf::transform(wf::zip(miles, delays), totals_of_flight{});
  wf::reduce_by_key(where, wf::gather(carriers, order), wf::gather(each_flight, order), out_carriers, out, count,
                    wf::sum{});

  figures found{to_host(where, out_carriers), to_host(where, out)};
  found.carriers.resize(to_host(where, count)[0]);
  found.sums.resize(found.carriers.size());
  return found;
}

bool compare_places(const flights_table& flights) {
  std::vector<int> codes;  // Two letters each.
  for (const std::string_view name : flights.text("carrier")) {
    if (name.size() != 2) throw std::runtime_error("the carrier '" + std::string(name) + "' is not two letters");
    codes.push_back((name[0] * 256) + name[1]);
  }
  std::vector<int> sorted(codes.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {}, [&](int row) { return std::pair(codes[row], row); });

  const figures first = by_carrier(wf::cpu{}, flights, codes, sorted);
  std::puts(
      "nycflights13 (CC0; US Bureau of Transportation Statistics)\n\ncarrier  flights       miles  mean arrival delay");
  for (size_t i = 0; i < first.carriers.size(); ++i) {
    const totals& sum = first.sums[i];
    std::printf("%c%c      %8d %11.0f %11.2f minutes\n", first.carriers[i] / 256, first.carriers[i] % 256, sum.flights,
                sum.miles, sum.delay / static_cast<float>(sum.arrivals));
  }
  bool agree = true;
  in_each_place([&](const char* name, auto where) {
    const bool same = by_carrier(where, flights, codes, sorted) == first;
    std::printf("%-24s %s\n", name, same ? "the same" : "different");
    agree = agree && same;
  });
  return agree;
}

}  // namespace

int main(int count, char** arguments) {
  return run_example([&] {
    if (count != 2) throw std::runtime_error("usage: carriers FLIGHTS.csv");
    return compare_places(flights_table(arguments[1]));
  });
}
