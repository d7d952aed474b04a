// Each algorithm over 256 MiB of items of 1 to 64 bytes, beside the time to read or copy its bytes.
#include <warpfold/warpfold.hpp>

#include "limits.cuh"
#include "segments.hpp"

namespace bench {
namespace {

namespace wf = warpfold;

template <int N>
struct alignas(N % 4 == 0 ? 16 : 4) floats {
  float each[N];

  __host__ __device__ friend floats operator+(floats a, const floats& b) {
    for (int k = 0; k < N; ++k) a.each[k] += b.each[k];
    return a;
  }
};

constexpr int bytes = 1 << 28;

struct rates {
  double read = read_bytes_per_microsecond();
  double copy = copied_bytes_per_microsecond();
};

/// Sums items of type T, made of numbers of type Part, into results of the same type.
template <class T, class Part, class Op>
class cases {
 public:
  cases(const rates& limits, Op op) : limits_(limits), op_(op) {}

  void run() {
    for (const int skew : {0, 1}) {
      const std::string name = skew == 0 ? "" : ".misaligned";
      reduction("reduce" + name, 1, {}, [&](auto where, const T* items, const int* /*offsets*/, T* out) {
        wf::reduce_into(where, wf::range(items + skew, count), out, op_);
      });
      scan("scan" + name, count + skew, {}, [&](auto where, const T* items, const int* /*offsets*/, T* out) {
        wf::inclusive_scan(where, wf::range(items + skew, count), out + skew, op_);
      });
    }
    for (const auto& [name, length_of] : {std::pair<std::string, lengths>{"mean_4", uniform(4)},
                                          {"mean_64", uniform(64)},
                                          {"mean_512", uniform(512)},
                                          {"mean_4096", uniform(4096)},
                                          {"power_law", power_law}}) {
      const auto bounds = offsets_for(count, length_of);
      const auto size = std::ssize(bounds);
      reduction("segments." + name, size - 1, bounds, [&](auto where, const T* items, const int* offsets, T* out) {
        wf::segmented_reduce(where, wf::range(items, count), wf::range(offsets, size), out, op_);
      });
      scan("scan.segments." + name, count, bounds, [&](auto where, const T* items, const int* offsets, T* out) {
        wf::segmented_inclusive_scan(where, wf::range(items, count), wf::range(offsets, size), out, op_);
      });
    }
    for (const int columns : {64, 4096}) {
      for (const int axis : {0, 1}) {
        reduction("rows_of_" + std::to_string(columns) + ".axis_" + std::to_string(axis),
                  axis == 0 ? columns : count / columns, {},
                  [&](auto where, const T* items, const int* /*offsets*/, T* out) {
                    wf::reduce_axes(where, wf::strided(items, {count / columns, columns}), {axis}, out, op_);
                  });
      }
    }
  }

 private:
  static constexpr int count = bytes / sizeof(T) / 4096 * 4096;

  template <class Work>
  void reduction(const std::string& name, std::int64_t results, const std::vector<int>& offsets, const Work& work) {
    compare(name, results, offsets, work, limits_.read);
  }
  template <class Work>
  void scan(const std::string& name, std::int64_t results, const std::vector<int>& offsets, const Work& work) {
    compare(name, results, offsets, work, limits_.copy);
  }

  /// The CPU gives the answer.
  template <class Work>
  void compare(const std::string& kind, std::int64_t results, const std::vector<int>& offsets, const Work& work,
               double rate) {
    const std::string name = "widths." + std::to_string(sizeof(T)) + "." + kind;
    if (!chosen(name)) return;
    const auto copy = to_device(offsets);
    const call ours = [&] { work(wf::gpu{}, reinterpret_cast<const T*>(items_.get()), copy.get(), out_.get()); };
    std::memset(expected_.data(), 0xff, results * sizeof(T));
    check(cudaMemset(out_.get(), 0xff, results * sizeof(T)));
    work(wf::cpu{}, host_.data(), offsets.data(), expected_.data());
    ours();
    check(cudaMemcpy(found_.data(), out_.get(), results * sizeof(T), cudaMemcpyDeviceToHost));
    require(std::memcmp(found_.data(), expected_.data(), results * sizeof(T)) == 0, name);
    const auto moved = static_cast<double>(((count + results) * sizeof(T)) + (offsets.size() * sizeof(int)));
    report(name, {medians({ours}, device_time, 10, 5)[0], moved / rate}, device_);
  }

  rates limits_;
  Op op_;
  std::string device_ = device_name();
  std::shared_ptr<Part> items_ = random_array<Part>((count + 1) * sizeof(T) / sizeof(Part));
  std::shared_ptr<T> out_ = device_array<T>(count + 1);
  std::vector<T> host_ = to_host(reinterpret_cast<const T*>(items_.get()), count + 1);
  std::vector<T> expected_ = std::vector<T>(count + 1), found_ = expected_;
};

template <class T, class Part = T>
void sweep(const rates& limits) {
  if (!may_choose("widths." + std::to_string(sizeof(T)) + ".")) return;
  if constexpr (std::is_same_v<T, Part>) cases<T, Part, wf::plus>(limits, {}).run();
  else cases<T, Part, decltype(wf::or_else(wf::plus{}, T{}))>(limits, wf::or_else(wf::plus{}, T{})).run();
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  return run([] {
    if (!may_choose("widths.")) return;
    const rates limits;
    sweep<std::int8_t>(limits);
    sweep<__half>(limits);
    sweep<float>(limits);
    sweep<double>(limits);
    sweep<floats<3>, float>(limits);
    sweep<floats<4>, float>(limits);
    sweep<floats<16>, float>(limits);
  });
}
