// Times warpfold beside its peers, and reports a case as one line of JSON.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

/// The shell-style patterns, with spaces between them, that choose which cases run.
inline std::vector<std::string> patterns() {
  const char* const given = std::getenv("WARPFOLD_BENCH_CASES");
  std::istringstream words(given == nullptr ? "*" : given);
  return {std::istream_iterator<std::string>(words), {}};
}

/// Whether any of `names` is chosen. A case asks with its own name and those of the rows that summarise it.
template <class... Names>
bool chosen(const Names&... names) {
  return std::ranges::any_of(patterns(), [&](const std::string& pattern) {
    return ((fnmatch(pattern.c_str(), std::string(names).c_str(), 0) == 0) || ...);
  });
}

/// False if no name that starts with `prefix` can be chosen, so that what those cases share need not be set up.
inline bool may_choose(const std::string& prefix) {
  return std::ranges::any_of(patterns(), [&](const std::string& pattern) {
    const std::string literal = pattern.substr(0, pattern.find_first_of("*?["));
    return literal.starts_with(prefix) || prefix.starts_with(literal);
  });
}

using call = std::function<void()>;

/// Microseconds for each of `repeats` back-to-back calls.
using stopwatch = std::function<double(const call&, int repeats)>;

inline double wall_time(const call& work, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / repeats;
}

/// Each contender's median over `rounds` batches. They take turns, so that drift in the machine affects all alike.
inline std::vector<double> medians(const std::vector<call>& contenders, const stopwatch& time, int repeats,
                                   int rounds = 15) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      contenders[i]();  // Each batch starts with caches as its own calls leave them.
      samples[i].push_back(time(contenders[i], repeats));
    }
  }
  std::vector<double> middle;
  for (auto& times : samples) {
    std::ranges::sort(times);
    middle.push_back(times[times.size() / 2]);
  }
  return middle;
}

/// `times` holds warpfold's, then the peers', of which the fastest counts.
inline void report(const std::string& name, const std::vector<double>& times, const std::string& device) {
  const double against = *std::min_element(times.begin() + 1, times.end());
  std::printf(R"({"case": "%s", "ratio": %.3f, "warpfold_us": %.2f, "against_us": %.2f, "device": "%s"})"
              "\n",
              name.c_str(), against / times[0], times[0], against, device.c_str());
  std::fflush(stdout);
}

/// Related cases, each reported by itself, and then together if that row is chosen.
class series {
 public:
  explicit series(std::string device) : device_(std::move(device)) {}

  /// `times` is as for `report`.
  void add(const std::string& name, const std::vector<double>& times) {
    report(name, times, device_);
    cases_.push_back({times[0], *std::min_element(times.begin() + 1, times.end())});
  }

  void report_worst(const std::string& name) const {
    if (!chosen(name)) return;
    report(name, std::ranges::min(cases_, {}, [](const auto& times) { return times[1] / times[0]; }), device_);
  }

  void report_geometric_mean(const std::string& name) const {
    if (!chosen(name)) return;
    std::vector<double> means = {1, 1};
    for (const auto& times : cases_) {
      for (const int side : {0, 1}) means[side] *= std::pow(times[side], 1.0 / static_cast<double>(cases_.size()));
    }
    report(name, means, device_);
  }

 private:
  std::string device_;
  std::vector<std::vector<double>> cases_;
};

inline void require(bool holds, const std::string& name) {
  if (!holds) throw std::runtime_error(name + ": wrong result");
}

/// Runs a benchmark program's body, and turns a failure into its exit status.
inline int run(const call& body) {
  try {
    body();
    return 0;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}

}  // namespace bench
