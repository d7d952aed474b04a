// Expresses CUB's scans as warpfold calls: their accumulator types, `FutureValue`, and outputs that overwrite the keys.
#pragma once

#include <warpfold/compat/cub/call.cuh>

namespace warpfold::detail {
namespace compat {

/// A `FutureValue` as an init. A `FutureValue` hides its iterator, so it is read through its conversion operator.
template <class Future>
struct future_init {
  using value_type = typename Future::value_type;

  struct reader {
    mutable Future future;
    WARPFOLD_HOST_DEVICE value_type operator*() const { return future.operator value_type(); }
  };
  reader pointer;
};

template <class Init>
auto as_init(const Init& init) {
  if constexpr (instance_of<Init, cub::FutureValue>) return future_init<Init>{{init}};
  else return init;
}

template <class In, class Init, class Op>
auto from_init(Op op) {
  using value = typename init_value<decltype(compat::as_init(declval<Init>()))>::type;
  return accumulate_as<accumulator_t<Op, value, value_t<In>>>(op);
}

template <class In>
auto sum_over() {
  return accumulate_as<accumulator_t<cuda::std::plus<>, value_t<In>, value_t<In>>>(plus{});
}

/// Allocates from the device's current pool, for memory whose size the size query could not foresee.
struct current_pool {
  static void* allocate(cudaStream_t stream, size_t bytes, size_t /*alignment*/) {
    const ignore_other_captures relaxed;
    void* memory = nullptr;
    if (const cudaError_t status = cudaMallocAsync(&memory, bytes, stream); status != cudaSuccess)
      throw_cuda_error<cuda_api>("cub", status, "allocating a copy of the keys");
    return memory;
  }

  static void deallocate(cudaStream_t stream, void* memory, size_t /*bytes*/, size_t /*alignment*/) {
    const ignore_other_captures relaxed;
    cudaFreeAsync(memory, stream);
  }
};

/// As `run`, but calls `body(where, keys)`. CUB lets the output be the keys' own array, which then needs a copy.
template <class Resource, class Keys, class Out, class Count, class Body>
cudaError_t run_by_key(stream_argument stream, Resource& source, Keys first, Out out, Count length, const Body& body) {
  return compat::run(stream, source, [&]<class Where>(const Where& where) {
    const auto given = compat::items(first, length);
    const auto keys = as_view(given);
    using key = typename plain_t<decltype(keys)>::item;
    if constexpr (!is_measure<Where> && instance_of<plain_t<decltype(keys)>, span_view> &&
                  std::is_pointer_v<decltype(detail::unwrapped(out))>) {
      if (keys.size() > 0 && static_cast<const volatile void*>(keys.data) == detail::unwrapped(out)) {
        const cuda_launcher call("cub", where.stream());
        check_buffers(call.name(), call, named{keys, "the keys"});
        const size_t bytes = keys.size() * sizeof(key);
        const scratch_request request{.bytes = workspace::header_bytes + bytes, .zeroed = 0};
        const auto with_copy = [&](const workspace& memory) {
          key* const copy = memory.array<key>();
          call.check(cudaMemcpyAsync(copy, keys.data, bytes, cudaMemcpyDefault, call.stream()), "copying the keys");
          body(where, span_view<const key>{{keys.size()}, copy});
        };
        current_pool fallback;
        if constexpr (one_of<plain_t<decltype(where.resource())>, library_pool, scratch>)
          return lend(call, fallback, request, with_copy);
        else return lend(call, where.resource(), request, with_copy);
      }
    }
    body(where, keys);
  });
}

}  // namespace compat

template <class Future>
inline constexpr bool read_late<compat::future_init<Future>> = true;

}  // namespace warpfold::detail
