// What the interfaces in the shape of CUB and of Thrust both need.
#pragma once

#include <vector>

#include <warpfold/cccl.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail::compat {

/// Finds the first item that no other precedes by `less`, or that precedes no other.
template <extreme Wanted, class T, class Less>
struct first_extreme {
  mutable Less less;

  WARPFOLD_HOST_DEVICE indexed<T> lift(const T& item, int64_t index) const { return {item, index}; }
  WARPFOLD_HOST_DEVICE indexed<T> combine(const indexed<T>& left, const indexed<T>& right) const {
    if constexpr (Wanted == extreme::least) return less(right.value, left.value) ? right : left;
    else return less(left.value, right.value) ? right : left;
  }
  WARPFOLD_HOST_DEVICE indexed<T> finish(const indexed<T>& best) const { return best; }
};

}  // namespace warpfold::detail::compat
WARPFOLD_END_SHARED_CODE

namespace warpfold::detail::compat {

#if WARPFOLD_HAS_GPU
/// Allocates from the device's current pool, for memory whose size a size query could not foresee.
struct current_pool {
  static void* allocate(cudaStream_t stream, size_t bytes, size_t /*alignment*/) {
    const ignore_other_captures relaxed;
    void* memory = nullptr;
    if (const cudaError_t status = cudaMallocAsync(&memory, bytes, stream); status != cudaSuccess)
      throw_cuda_error<cuda_api>("scan_by_key", status, "allocating a copy of the keys");
    return memory;
  }

  static void deallocate(cudaStream_t stream, void* memory, size_t /*bytes*/, size_t /*alignment*/) {
    const ignore_other_captures relaxed;
    cudaFreeAsync(memory, stream);
  }
};

/// Whether the caller gave this resource.
template <class Resource>
bool is_given(const Resource& /*resource*/) {
  return true;
}

template <class Where, class Key, class Use>
  requires(!is_cpu<Where>)
void with_copy(const Where& where, span_view<const Key> keys, const Use& use) {
  const cuda_launcher call("scan_by_key", where.stream());
  check_buffers(call.name(), call, named{keys, "the keys"});
  const size_t bytes = keys.size() * sizeof(Key);
  const scratch_request request{.bytes = workspace::header_bytes + bytes, .zeroed = 0};
  const auto copy_and_use = [&](const workspace& memory) {
    Key* const copy = memory.array<Key>();
    call.check(cudaMemcpyAsync(copy, keys.data, bytes, cudaMemcpyDefault, call.stream()), "copying the keys");
    use(span_view<const Key>{{keys.size()}, copy});
  };
  if constexpr (!one_of<plain_t<decltype(where.resource())>, library_pool, scratch>) {
    if (is_given(where.resource())) return lend(call, where.resource(), request, copy_and_use);
  }
  current_pool fallback;
  lend(call, fallback, request, copy_and_use);
}
#endif

template <class Key, class Use>
void with_copy(const cpu& where, span_view<const Key> keys, const Use& use) {
  check_for_cpu("scan_by_key", where, named{keys, "the keys"});
  struct cell {  // A vector of bools would have no pointer to them.
    Key key;
  };
  std::vector<cell> copy;
  copy.reserve(keys.size());
  for (int64_t k = 0; k < keys.size(); ++k) copy.push_back({keys.data[k]});
  use(span_view<const Key>{{keys.size()}, &copy.front().key});
}

/// Calls `use(keys)` for a scan by key. CUB and Thrust let its output be the keys' own array, which then needs a copy.
template <class Where, view Keys, class Out, class Use>
void with_keys_apart(const Where& where, const Keys& given, Out out, const Use& use) {
  const auto keys = as_view(given);
  if constexpr (!is_measure<Where> && instance_of<plain_t<decltype(keys)>, span_view> &&
                std::is_pointer_v<decltype(detail::unwrapped(out))>) {
    if (keys.size() > 0 && static_cast<const volatile void*>(keys.data) == detail::unwrapped(out))
      return compat::with_copy(where, keys, use);
  }
  use(keys);
}

}  // namespace warpfold::detail::compat
