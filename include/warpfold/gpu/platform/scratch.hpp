// Lends a launch its scratch, from whichever source the caller chose, and gives it back in stream order.
#pragma once

#include <warpfold/gpu/platform/pool.hpp>
#include <warpfold/gpu/platform/where.hpp>

namespace warpfold::detail {

/// Runs `action` when the scope ends, however it does.
template <class Action>
class on_exit {
 public:
  explicit on_exit(Action action) : action_(std::move(action)) {}
  ~on_exit() { action_(); }
  on_exit(const on_exit&) = delete;
  on_exit& operator=(const on_exit&) = delete;

 private:
  Action action_;
};

struct scratch_request {
  size_t bytes;
  size_t zeroed;  // After the header, which always is.
};

/// The size of a `warpfold::scratch` that holds `bytes` wherever it starts.
inline size_t with_alignment_slack(size_t bytes) { return bytes == 0 ? 0 : bytes + workspace::alignment - 1; }

template <class Launch>
void launch_on_dirty(const cuda_launcher& call, void* memory, scratch_request request, const Launch& launch) {
  call.check(cudaMemsetAsync(memory, 0, workspace::header_bytes + request.zeroed, call.stream()), "clearing scratch");
  launch(workspace{.memory = static_cast<char*>(memory)});
}

template <class Launch>
void lend(const cuda_launcher& call, const library_pool& /*source*/, scratch_request request, const Launch& launch) {
  const size_t bytes = request.bytes;
  void* memory = nullptr;
  if (call.capturing()) {
    // The graph owns this allocation, so its replays share nothing with the pool.
    call.check(cudaMallocAsync(&memory, bytes, call.stream()), "allocating scratch");
  } else {
    pool& source = pool::of(call);
    if (pool::cell* const cell = source.take_cell(call, bytes)) {
      bool launched = false;
      const on_exit give_back([&] { source.return_cell(call, *cell, launched); });
      if (request.zeroed > 0)
        call.check(cudaMemsetAsync(cell->memory + workspace::header_bytes, 0, request.zeroed, call.stream()),
                   "clearing scratch");
      launch(workspace{.memory = cell->memory, .finished = cell->finished, .ticket = cell->issued + 1});
      launched = true;
      return;
    }
    memory = source.allocate(call, bytes);
  }
  const on_exit give_back([&] {
    const ignore_other_captures relaxed;
    cudaFreeAsync(memory, call.stream());
  });
  launch_on_dirty(call, memory, request, launch);
}

template <class Launch>
void lend(const cuda_launcher& call, const scratch& source, scratch_request request, const Launch& launch) {
  const size_t bytes = request.bytes;
  const size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(source.pointer)) % workspace::alignment;
  if (source.pointer == nullptr || source.bytes < skipped + bytes) {
    throw invalid_argument(call.name(), "the scratch holds " +
                                            std::to_string(source.pointer == nullptr ? 0 : source.bytes) +
                                            " bytes; pass " + std::to_string(with_alignment_slack(bytes)) +
                                            ", as warpfold::measure gives");
  }
  call(source.pointer, "the scratch");
  launch_on_dirty(call, static_cast<char*>(source.pointer) + skipped, request, launch);
}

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

}  // namespace warpfold::detail
