// Thrust's systems and execution policies, as back ends for futures.
#pragma once

#include <thrust/iterator/detail/any_system_tag.h>
#include <thrust/iterator/iterator_traits.h>
// For `try_unwrap_contiguous_iterator`, without which a vector's iterators escape the checks that pointers get.
#if __has_include(<thrust/type_traits/unwrap_contiguous_iterator.h>)
#include <thrust/type_traits/unwrap_contiguous_iterator.h>
#else
#include <thrust/type_traits/is_contiguous_iterator.h>
#endif

#include <warpfold/async.hpp>

namespace warpfold::detail {

#if THRUST_DEVICE_SYSTEM == THRUST_DEVICE_SYSTEM_CUDA
template <class System>
concept thrust_cuda = std::is_convertible_v<System, THRUST_NS_QUALIFIER::device_system_tag>;
#else
template <class System>
concept thrust_cuda = false;
#endif

/// `thrust::seq`, and the C++, OpenMP and TBB systems, all derive from this.
template <class Derived>
void as_sequential(const THRUST_NS_QUALIFIER::system::detail::sequential::execution_policy<Derived>&);

template <class System>
concept thrust_cpu = requires(const System& system) { detail::as_sequential(system); };

template <class Iterator>
  requires requires { typename THRUST_NS_QUALIFIER::iterator_system<Iterator>::type; } && (!std::is_pointer_v<Iterator>)
inline constexpr memory_system system_of<Iterator> = [] {
  using system = typename THRUST_NS_QUALIFIER::iterator_system<Iterator>::type;
  if constexpr (same<system, THRUST_NS_QUALIFIER::any_system_tag>) {
    return THRUST_DEVICE_SYSTEM == THRUST_DEVICE_SYSTEM_CUDA ? memory_system::any : memory_system::host;
  } else if constexpr (thrust_cuda<system>) {
    return memory_system::device;
  } else {
    return thrust_cpu<system> || !from_thrust<Iterator> ? memory_system::host : memory_system::unknown;
  }
}();

template <thrust_cpu Policy>
struct foreign_policy<Policy> {
  static cpu backend_of(const Policy& /*policy*/) {
    return std::is_convertible_v<Policy, THRUST_NS_QUALIFIER::host_system_tag> ? cpu{} : cpu{1};
  }
};

#if WARPFOLD_HAS_GPU
/// The allocator of a Thrust policy, as a memory resource for one piece of work.
///
/// Thrust's allocators need not be stream-ordered, so their memory stays on loan until the work has ended. An allocator
/// whose `stream()` is the call's stream, as with RMM's, gets its memory back at once.
template <class Policy>
class policy_memory {
  using allocator = std::remove_reference_t<decltype(declval<Policy&>().get_allocator())>;
  using unit = typename allocator::value_type;

 public:
  policy_memory(const Policy& policy, cudaStream_t stream) : loan_(counted_ptr<loan>::make(policy, stream)) {}

  void* allocate(cudaStream_t /*stream*/, size_t bytes, size_t alignment) {
    const size_t units = (bytes + alignment + sizeof(unit) - 2) / sizeof(unit);
    loan_->blocks.reserve(loan_->blocks.size() + 1);
    const block& added = loan_->blocks.emplace_back(block{loan_->policy.get_allocator().allocate(units), units});
    char* start = nullptr;
    if constexpr (std::is_pointer_v<decltype(added.start)>) start = reinterpret_cast<char*>(added.start);
    else start = reinterpret_cast<char*>(added.start.get());
    return start + ((0 - reinterpret_cast<std::uintptr_t>(start)) % alignment);
  }

  void deallocate(cudaStream_t /*stream*/, void* /*memory*/, size_t /*bytes*/, size_t /*alignment*/) {
    if constexpr (requires(allocator& source) { cudaStream_t(source.stream()); }) {
      if (cudaStream_t(loan_->policy.get_allocator().stream()) == loan_->stream) loan_->repay_last();
    }
  }

  /// Hands over the memory on loan. The new owner must wait for the work before dropping it.
  counted_ptr<void> take_loan() {
    loan_->taken = true;
    return loan_->blocks.empty() ? nullptr : loan_;
  }

 private:
  struct block {
    decltype(declval<allocator&>().allocate(1)) start;
    size_t units;
  };

  struct loan {
    Policy policy;
    cudaStream_t stream;
    std::vector<block> blocks;
    bool taken = false;

    loan(const Policy& source, cudaStream_t on) : policy(source), stream(on) {}
    loan(const loan&) = delete;
    loan& operator=(const loan&) = delete;
    ~loan() {
      if (!taken && !blocks.empty()) cudaStreamSynchronize(stream);  // The call failed partway.
      try {
        while (!blocks.empty()) repay_last();
      } catch (...) {  // NOLINT(bugprone-empty-catch): Thrust's own allocators throw here after a device fault.
      }
    }

    void repay_last() {
      const block last = blocks.back();
      blocks.pop_back();
      policy.get_allocator().deallocate(last.start, last.units);
    }
  };

  counted_ptr<loan> loan_;
};

template <thrust_cuda Policy>
  requires(!thrust_cpu<Policy>)
struct foreign_policy<Policy> {
  static auto backend_of(Policy policy) {
    cudaStream_t stream = get_stream(policy);  // Thrust's customisation point.
    if constexpr (requires { policy.get_allocator(); }) return gpu{stream, policy_memory<Policy>(policy, stream)};
    else return gpu<>{stream};
  }
};
#endif

}  // namespace warpfold::detail
