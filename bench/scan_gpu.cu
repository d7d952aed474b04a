// Scans on the GPU, beside the faster of two versions of CUB, or the time to copy their bytes.
#include <warpfold/warpfold.hpp>

#include "cub_peer.cuh"
#include "limits.cuh"
#include "segments.hpp"

namespace bench {
namespace {

namespace wf = warpfold;

constexpr int gib = 1 << 30;
constexpr int repeats = 10;

/// `serial_op` is `op` for the oracle.
template <class T, class Op, class SerialOp>
std::vector<double> flat_times(const std::string& name, int count, Op op, SerialOp serial_op,
                               void (*cub_peer::*entry)(const T*, int, T*)) {
  const auto items = random_array<T>(count);
  const auto out = device_array<T>(count);
  const call ours = [&] { wf::inclusive_scan(wf::gpu{}, wf::range(items.get(), count), out.get(), op); };
  ours();
  const auto host = to_host(items.get(), count);
  require(to_host(out.get(), count) == serial_scan(0, count, [&](std::int64_t i) { return host[i]; }, serial_op), name);
  const auto peer = [&](const cub_peer& cub) -> call {
    return [&, cub] { (cub.*entry)(items.get(), count, out.get()); };
  };
  return medians({ours, peer(toolkit_cub()), peer(newest_cub())}, device_time, count < (1 << 22) ? 500 : repeats);
}

void flat() {
  for (const auto& [name, count] : {std::pair{"scan.1m", 1 << 20}, {"scan.1gib", gib / 4}}) {
    if (chosen(name))
      report(name, flat_times(name, count, wf::sum{}, std::plus<>{}, &cub_peer::scan_float), device_name());
  }

  series types(device_name());
  const auto wrapping = [](unsigned a, unsigned b) { return static_cast<int>(a + b); };
  if (chosen("scan.i32", "scan.types"))
    types.add("scan.i32", flat_times("scan.i32", gib / 4, wf::plus{}, wrapping, &cub_peer::scan_int));
  if (chosen("scan.f64", "scan.types"))
    types.add("scan.f64", flat_times("scan.f64", gib / 8, wf::sum{}, std::plus<>{}, &cub_peer::scan_double));
  if (chosen("scan.affine", "scan.types"))
    types.add("scan.affine", flat_times("scan.affine", gib / 8, compose{}, compose{}, &cub_peer::scan_maps));
  types.report_worst("scan.types");
}

class pieces {
 public:
  void segments() {
    series all(device_);
    for (const auto& [name, length_of] : twelve_distributions(count)) {
      if (!chosen("scan.segments." + name, "scan.segments")) continue;
      add_segments(all, "scan.segments." + name, wf::range(items_.get(), count), 1, length_of);
    }
    all.report_worst("scan.segments");
  }

  void rows() {
    series all(device_);
    for (const int features : {3, 64, 256}) {
      const std::string name = "scan.rows." + std::to_string(features);
      if (!chosen(name, "scan.rows")) continue;
      add_segments(all, name, wf::strided(items_.get(), {count / features, features}), features, power_law);
    }
    all.report_worst("scan.rows");
  }

  void axes() {
    series all(device_);
    for (const int columns : {3, 32, 100, 1024, 1025, 8193, 1 << 16, (1 << 20) - 1, 1 << 24}) {
      const int rows = count / columns;
      for (const int axis : {0, 1}) {
        const call ours = [&] {
          wf::inclusive_scan_axis(wf::gpu{}, wf::strided(items_.get(), {rows, columns}), axis, out_.get(), wf::sum{});
        };
        const std::string name = "scan.rows_of_" + std::to_string(columns) + ".axis_" + std::to_string(axis);
        if (!chosen(name, "scan.axes")) continue;
        if (axis == 0) verify(name, ours, {0, rows}, columns);
        else verify(name, ours, offsets_for(rows * columns, constant(columns)), 1);
        all.add(name, beside_limit(ours, 2.0 * rows * columns));
      }
    }
    all.report_worst("scan.axes");
  }

  void keys() {
    series all(device_);
    for (const int length : {1, 4, 100, 1000, 2000, 4000, 10'000, 1 << 24}) {
      const std::string name = "scan.by_key.runs_of_" + std::to_string(length);
      if (!chosen(name, "scan.by_key")) continue;
      const auto keys = to_device(keys_in_runs(count, length));
      const call ours = [&] {
        wf::inclusive_scan_by_key(wf::gpu{}, wf::range(keys.get(), count), wf::range(items_.get(), count), out_.get(),
                                  wf::sum{});
      };
      verify(name, ours, offsets_for(count, constant(length)), 1);
      const auto peer = [&](const cub_peer& cub) -> call {
        return [&, cub] { cub.scan_by_key(keys.get(), items_.get(), count, out_.get()); };
      };
      all.add(name, medians({ours, peer(toolkit_cub()), peer(newest_cub())}, device_time, repeats, 7));
    }
    all.report_worst("scan.by_key");
  }

 private:
  static constexpr int count = 1 << 27;

  template <class Input>
  void add_segments(series& all, const std::string& name, const Input& input, int features, const lengths& length_of) {
    const auto offsets = offsets_for(count / features, length_of);
    const auto copy = to_device(offsets);
    const call ours = [&] {
      wf::segmented_inclusive_scan(wf::gpu{}, input, wf::range(copy.get(), offsets.size()), out_.get(), wf::sum{});
    };
    verify(name, ours, offsets, features);
    all.add(name, beside_limit(ours, (2.0 * offsets.back() * features) + static_cast<double>(offsets.size())));
  }

  void verify(const std::string& name, const call& ours, const std::vector<int>& offsets, int features) {
    check(cudaMemset(out_.get(), 0xff, count * sizeof(float)));
    ours();
    require(running_sums_are_right(to_host(out_.get(), count), offsets, features, host_), name);
  }

  /// The limit is for this many 4-byte words.
  [[nodiscard]] std::vector<double> beside_limit(const call& ours, double words) const {
    return {medians({ours}, device_time, repeats, 7)[0], words * 4 / rate_};
  }

  std::string device_ = device_name();
  double rate_ = copied_bytes_per_microsecond();
  std::shared_ptr<float> items_ = random_array<float>(count);
  std::shared_ptr<float> out_ = device_array<float>(count);
  std::vector<float> host_ = to_host(items_.get(), count);
};

}  // namespace
}  // namespace bench

int main() {
  return bench::run([] {
    if (!bench::may_choose("scan.")) return;
    bench::flat();
    bench::pieces all;
    all.segments();
    all.rows();
    all.axes();
    all.keys();
  });
}
