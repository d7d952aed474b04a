// The back end under test. Shared test files are compiled once for each: the CPU, the emulator and the GPU.
#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include <warpfold/warpfold.hpp>

namespace wf = warpfold;
using std::int64_t, std::uint32_t, std::uint64_t;

/// Where tests can afford more than they can under the host's sanitizers.
#ifdef __CUDACC__
inline constexpr bool on_real_device = true;
#else
inline constexpr bool on_real_device = false;
#endif

#if WARPFOLD_HAS_GPU
inline wf::gpu<> where() { return {}; }

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error("CUDA error " + std::to_string(status));
}

inline std::shared_ptr<void> allocate(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

inline void copy_bytes(void* to, const void* from, size_t bytes) {
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
}
#else
inline wf::cpu where() { return wf::cpu{3}; }

inline std::shared_ptr<void> allocate(size_t bytes) { return {std::malloc(bytes), std::free}; }

inline void copy_bytes(void* to, const void* from, size_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}
#endif

/// A copy of some items in the back end's memory, with no room to spare, so that sanitizers see any overrun.
template <class T>
class buffer {
 public:
  explicit buffer(std::span<const T> items) : memory_(allocate(items.size_bytes())), size_(items.size()) {
    copy_bytes(data(), items.data(), items.size_bytes());
  }
  buffer(std::initializer_list<T> items) : buffer(std::span(items.begin(), items.size())) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] T* begin() const { return data(); }
  [[nodiscard]] T* end() const { return data() + size_; }
  [[nodiscard]] size_t size() const { return size_; }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> items(size_);
    copy_bytes(items.data(), data(), size_ * sizeof(T));
    return items;
  }

  [[nodiscard]] T read(size_t i) const {
    T item{};
    copy_bytes(&item, data() + i, sizeof(T));
    return item;
  }

  void write(size_t i, const T& item) const { copy_bytes(data() + i, &item, sizeof(T)); }

 private:
  std::shared_ptr<void> memory_;
  size_t size_;
};

template <class T>
buffer<T> copy_of(const std::vector<T>& items) {
  return buffer<T>(std::span(items));
}

/// `reduce` of a copy of `items`.
template <class T, class... Fold>
auto reduced(const std::vector<T>& items, const Fold&... fold) {
  return wf::reduce(where(), copy_of(items), fold...);
}

/// Expects `call` to throw an `Error` whose message holds `text`.
template <class Error = wf::invalid_argument, class Call>
void expect_refusal(const Call& call, const std::string& text) {
  try {
    static_cast<void>(call());
    ADD_FAILURE() << "nothing was thrown; expected: " << text;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::AllOf(testing::StartsWith("warpfold::"), testing::HasSubstr(text)));
  }
}
