// Where GPU work runs, and where its scratch memory comes from.
#pragma once

#include <type_traits>

#include <warpfold/gpu/platform/cuda_launcher.hpp>
#include <warpfold/gpu/platform/launch_context.hpp>

namespace warpfold {

/// Pass this in place of a back end to measure a call. The call launches nothing, and sets `*bytes` to the size of the
/// `scratch` that it needs on the GPU. For `reduce_into`, that size also serves the same call with fewer items.
struct measure {
  size_t* bytes;
};

namespace detail {

template <class Where>
class ordered;

template <class Resource>
concept allocates_stream_first = requires(Resource& resource, cudaStream_t stream, void* memory, size_t bytes) {
  memory = resource.allocate(stream, bytes, bytes);
  resource.deallocate(stream, memory, bytes, bytes);
};

template <class Resource>
concept allocates_async = requires(Resource& resource, cudaStream_t stream, void* memory, size_t bytes) {
  memory = resource.allocate_async(bytes, bytes, stream);
  resource.deallocate_async(memory, bytes, bytes, stream);
};

/// The stream that a null handle means. It is passed as a default argument so that it follows the compiler flags of the
/// caller's file. A function's body could not, because the linker shares one copy among all files.
struct default_stream {
  cudaStream_t handle;
};

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define WARPFOLD_DEFAULT_STREAM \
  ::warpfold::detail::default_stream { cudaStreamPerThread }
#else
#define WARPFOLD_DEFAULT_STREAM \
  ::warpfold::detail::default_stream { cudaStreamLegacy }
#endif

}  // namespace detail

/// Runs a call on the GPU that owns `stream`, in that stream's order.
///
/// Scratch comes from the library's pool, or from `resource`: a `warpfold::scratch`, or a stream-ordered memory
/// resource with CCCL's or RMM's interface, or a pointer to one. An lvalue resource is borrowed, and an rvalue is kept.
template <class Resource = library_pool>
class gpu {
  using resource_type = std::remove_pointer_t<std::remove_reference_t<Resource>>;
  static_assert(detail::one_of<std::remove_const_t<resource_type>, library_pool, scratch> ||
                    detail::allocates_stream_first<resource_type> || detail::allocates_async<resource_type>,
                "warpfold: a memory resource must be stream-ordered, with allocate(stream, bytes, alignment) or "
                "allocate_async(bytes, alignment, stream), and the matching deallocate");

 public:
  // NOLINTNEXTLINE(*-explicit-*): so that `gpu<> where = {}` works.
  gpu(cudaStream_t stream = nullptr, detail::default_stream zero = WARPFOLD_DEFAULT_STREAM)
    requires detail::same<Resource, library_pool>
      : gpu(stream, library_pool{}, zero) {}

  gpu(cudaStream_t stream, Resource resource, detail::default_stream zero = WARPFOLD_DEFAULT_STREAM)
      : stream_(stream == nullptr ? zero.handle : stream), held_{std::forward<Resource>(resource)} {}

  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  [[nodiscard]] resource_type& resource() const {
    if constexpr (std::is_pointer_v<std::remove_reference_t<Resource>>) return *held_.resource;
    else return held_.resource;
  }

  /// Gives this back end for a call that starts once `events` have ended. They are events, futures, or ranges of them.
  template <class... Events>
  [[nodiscard]] detail::ordered<gpu> after(const Events&... events) const& {
    return detail::ordered<gpu>(*this, events...);
  }
  template <class... Events>
  [[nodiscard]] detail::ordered<gpu> after(const Events&... events) && {
    return detail::ordered<gpu>(std::move(*this), events...);
  }

 private:
  struct holder {
    Resource resource;
  };
  cudaStream_t stream_;
  mutable holder held_;
};

template <class Resource>
gpu(cudaStream_t, Resource&&) -> gpu<Resource>;

namespace detail {

/// Scratch from the caller's memory resource.
template <class Resource, class Launch>
  requires allocates_stream_first<Resource> || allocates_async<Resource>
void lend(const cuda_launcher& call, Resource& source, scratch_request request, const Launch& launch) {
  const size_t bytes = request.bytes;
  const auto refusal = [&](const char* reason) {
    return out_of_memory(call.name(),
                         "the memory resource could not give " + std::to_string(bytes) + " bytes: " + reason);
  };
  void* memory = nullptr;
  try {
    if constexpr (allocates_stream_first<Resource>)
      memory = source.allocate(call.stream(), bytes, workspace::alignment);
    else memory = source.allocate_async(bytes, workspace::alignment, call.stream());
  } catch (const std::exception& failure) {
    throw refusal(failure.what());
  }
  if (memory == nullptr) throw refusal("it returned null");

  const on_exit give_back([&] {
    if constexpr (allocates_stream_first<Resource>)
      source.deallocate(call.stream(), memory, bytes, workspace::alignment);
    else source.deallocate_async(memory, bytes, workspace::alignment, call.stream());
  });
  call(memory, "the resource's memory");
  launch_on_dirty(call, memory, request, launch);
}

template <class Source>
using cuda_context = launch_context<cuda_launcher, Source>;

template <class Resource>
auto context_of(const char* name, const gpu<Resource>& where) {
  return cuda_context<std::remove_reference_t<decltype(where.resource())>>(name, where.resource(), where.stream());
}

inline measuring_context context_of(const char* name, const measure& where) { return {name, where.bytes}; }

}  // namespace detail
}  // namespace warpfold
