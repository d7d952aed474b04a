// Segments, axes and keys on the GPU, beside the faster of two versions of CUB, or the time to read their bytes.
#include <warpfold/compat/cub.cuh>

#include "cub_peer.cuh"
#include "limits.cuh"
#include "segments.hpp"

namespace bench {
namespace {

namespace wf = warpfold;

constexpr int count = 1 << 27;

class cases {
 public:
  void segments() {
    series by_limit(device_);
    series by_peer(device_);
    series begin_end(device_);
    series cub_shaped(device_);
    for (const auto& [name, length_of] : twelve_distributions(count)) {
      const bool for_limit = chosen("segments." + name, "segments.worst");
      const bool for_peer = chosen("segments.peer." + name, "segments.worst_peer", "segments.geomean");
      const bool for_cub_shaped =
          chosen("segments.cub_shaped." + name, "segments.cub_shaped.worst", "segments.cub_shaped.geomean");
      const bool for_begin_end = chosen("segments.begin_end." + name, "segments.begin_end");
      if (!for_limit && !for_peer && !for_cub_shaped && !for_begin_end) continue;
      const auto offsets = offsets_for(count, length_of);
      const auto segments = static_cast<int>(offsets.size()) - 1;
      const auto begins = to_device(offsets);
      const auto ends = to_device({offsets.begin() + 1, offsets.end()});
      const auto input = wf::range(items_.get(), count);
      const call ours = [&] {
        wf::segmented_reduce(wf::gpu{}, input, wf::range(begins.get(), segments + 1), out_.get(), wf::sum{});
      };
      const call apart = [&] {
        wf::segmented_reduce(wf::gpu{}, input,
                             wf::segments(wf::range(begins.get(), segments), wf::range(ends.get(), segments)),
                             out_.get(), wf::sum{});
      };
      const double time = for_limit || for_peer ? checked_time(name, ours, offsets, 1, 1, 0) : 0;
      if (for_limit) by_limit.add("segments." + name, {time, limit(count + (2.0 * segments))});
      const auto peer = [&](const cub_peer& cub) -> call {
        return [&, cub] { cub.segment_sums(items_.get(), segments, begins.get(), out_.get()); };
      };
      std::vector<double> times;
      if (for_peer || for_cub_shaped) {
        times = medians({peer(toolkit_cub()), peer(newest_cub())}, device_time,
                        segments > 1 << 20 || segments < 100 ? 1 : repeats, 5);
      }
      times.insert(times.begin(), time);
      if (for_peer) by_peer.add("segments.peer." + name, times);
      const call with_no_length = [&] {
        check(wf::cub::DeviceSegmentedReduce::Sum(items_.get(), out_.get(), segments, begins.get(), begins.get() + 1));
      };
      if (for_cub_shaped) {
        times[0] = checked_time(name, with_no_length, offsets, 1, 1, 0);
        cub_shaped.add("segments.cub_shaped." + name, times);
      }
      if (for_begin_end) {
        begin_end.add("segments.begin_end." + name,
                      {checked_time(name, apart, offsets, 1, 1, 0), limit(count + (3.0 * segments))});
      }
    }
    by_limit.report_worst("segments.worst");
    by_peer.report_worst("segments.worst_peer");
    by_peer.report_geometric_mean("segments.geomean");
    begin_end.report_worst("segments.begin_end");
    cub_shaped.report_worst("segments.cub_shaped.worst");
    cub_shaped.report_geometric_mean("segments.cub_shaped.geomean");
  }

  void rows() {
    series all(device_);
    for (const int features : {3, 64, 256}) {
      const std::string name = "segments.rows." + std::to_string(features);
      if (!chosen(name, "segments.rows")) continue;
      const int rows = count / features;
      const auto offsets = offsets_for(rows, power_law);
      const auto copy = to_device(offsets);
      const call ours = [&] {
        wf::segmented_reduce(wf::gpu{}, wf::strided(items_.get(), {rows, features}),
                             wf::range(copy.get(), offsets.size()), out_.get(), wf::sum{});
      };
      all.add(name, {checked_time(name, ours, offsets, features, features, 1),
                     limit((rows * features) + (static_cast<double>(offsets.size()) * (features + 1)))});
    }
    all.report_worst("segments.rows");
  }

  void axes() {
    series all(device_);
    for (const int columns : {3, 32, 100, 1024, 1 << 16, (1 << 20) - 1, 1 << 24}) {
      const int rows = count / columns;
      for (const int axis : {0, 1}) {
        const call ours = [&] {
          wf::reduce_axes(wf::gpu{}, wf::strided(items_.get(), {rows, columns}), {axis}, out_.get(), wf::sum{});
        };
        const std::string name = "axes.rows_of_" + std::to_string(columns) + ".axis_" + std::to_string(axis);
        if (!chosen(name, "axes.worst")) continue;
        const double time = axis == 0 ? checked_time(name, ours, {0, rows}, columns, columns, 1)
                                      : checked_time(name, ours, {0, columns}, rows, 1, columns);
        all.add(name, {time, limit((rows * columns) + (axis == 0 ? columns : rows))});
      }
    }
    all.report_worst("axes.worst");
  }

  void transposed() {
    series all(device_);
    for (const int rows : {8192, 10'007}) {
      const int columns = rows == 8192 ? 16'384 : 13'411;
      const call ours = [&] {
        wf::reduce_axes(wf::gpu{}, wf::strided(items_.get(), {columns, rows}, {1, columns}), {0, 1}, out_.get(),
                        wf::sum{});
      };
      const std::string name = "axes.transposed." + std::to_string(rows);
      if (!chosen(name, "axes.transposed")) continue;
      std::vector<float> in_order(static_cast<std::size_t>(rows) * columns);
#pragma omp parallel for
      for (int i = 0; i < rows * columns; ++i) in_order[i] = host_[(i % rows * columns) + (i / rows)];
      ours();
      require(to_host(out_.get(), 1)[0] == serial_fold<float>(in_order.data(), std::ssize(in_order), std::plus<>{}),
              name);
      all.add(name, {medians({ours}, device_time, repeats, 7)[0], limit(rows * columns)});
    }
    all.report_worst("axes.transposed");
  }

  void keys(const std::string& group, std::initializer_list<int> run_lengths) {
    series all(device_);
    const auto firsts = device_array<int>(count);
    const auto runs = device_array<int>(1);
    for (const int length : run_lengths) {
      const std::string name = "by_key.runs_of_" + std::to_string(length);
      if (!chosen(name, group)) continue;
      const auto numbers = keys_in_runs(count, length);
      const auto keys = to_device(numbers);
      const auto offsets = offsets_for(count, constant(length));
      const call ours = [&] {
        wf::reduce_by_key(wf::gpu{}, wf::range(keys.get(), count), wf::range(items_.get(), count), firsts.get(),
                          out_.get(), runs.get(), wf::sum{});
      };
      verify(name, ours, offsets, 1, 1, 0);
      require(to_host(runs.get(), 1)[0] == numbers.back() + 1 &&
                  to_host(firsts.get() + numbers.back(), 1)[0] == numbers.back(),
              name);
      const auto peer = [&](const cub_peer& cub) -> call {
        return [&, cub] { cub.sums_by_key(keys.get(), items_.get(), count, firsts.get(), out_.get(), runs.get()); };
      };
      all.add(name, medians({ours, peer(toolkit_cub()), peer(newest_cub())}, device_time, repeats, 7));
    }
    all.report_worst(group);
  }

 private:
  static constexpr int repeats = 10;

  /// For this many 4-byte words.
  [[nodiscard]] double limit(double words) const { return words * 4 / rate_; }

  void verify(const std::string& name, const call& ours, const std::vector<int>& offsets, std::int64_t features,
              std::int64_t row_stride, std::int64_t feature_stride) {
    check(cudaMemset(out_.get(), 0xff, count * sizeof(float)));
    ours();
    const auto item = [&](std::int64_t row, std::int64_t feature) {
      return host_[(row * row_stride) + (feature * feature_stride)];
    };
    require(sums_are_right(to_host(out_.get(), (std::ssize(offsets) - 1) * features), offsets, features, item), name);
  }

  double checked_time(const std::string& name, const call& ours, const std::vector<int>& offsets, std::int64_t features,
                      std::int64_t row_stride, std::int64_t feature_stride) {
    verify(name, ours, offsets, features, row_stride, feature_stride);
    return medians({ours}, device_time, repeats, 7)[0];
  }

  std::string device_ = device_name();
  double rate_ = read_bytes_per_microsecond();
  std::shared_ptr<float> items_ = random_array<float>(count);
  std::shared_ptr<float> out_ = device_array<float>(count);
  std::vector<float> host_ = to_host(items_.get(), count);
};

}  // namespace
}  // namespace bench

int main() {
  return bench::run([] {
    if (!bench::may_choose("segments.") && !bench::may_choose("axes.") && !bench::may_choose("by_key.")) return;
    bench::cases all;
    all.segments();
    all.rows();
    all.axes();
    all.transposed();
    all.keys("by_key.short", {1, 4});
    all.keys("by_key.long", {100, 10'000, 1 << 24});
  });
}
