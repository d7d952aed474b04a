// Lends a launch its scratch, from whichever source the caller chose, and gives it back in stream order.
#pragma once

#include <warpfold/gpu/platform/pool.hpp>

namespace warpfold {

/// The library's own bounded pool of scratch memory.
struct library_pool {};

/// The caller's device memory, used as scratch. It may be dirty and have any alignment, and serves one call at a time.
struct scratch {
  void* pointer = nullptr;
  size_t bytes = 0;
};

}  // namespace warpfold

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
  size_t zeroed;  // Bytes to zero after the header, which is zero too; or `workspace::any_header`.
};

/// The size that a `warpfold::scratch` needs in order to hold `bytes`, however it is aligned.
inline size_t with_alignment_slack(size_t bytes) { return bytes == 0 ? 0 : bytes + workspace::alignment - 1; }

template <class Launcher, class Launch>
void launch_on_dirty(const Launcher& call, void* memory, scratch_request request, const Launch& launch) {
  if (request.zeroed != workspace::any_header) call.clear(memory, workspace::header_bytes + request.zeroed);
  launch(workspace{.memory = static_cast<char*>(memory)});
}

template <class Launcher, class Launch, class Api = typename Launcher::api>
void lend(const Launcher& call, const library_pool& /*source*/, scratch_request request, const Launch& launch) {
  const size_t bytes = request.bytes;
  void* memory = nullptr;
  if (call.capturing()) {
    // The graph owns this allocation, so its replays share nothing with the pool.
    call.check(Api::allocate(memory, bytes, call.stream()), "allocating scratch");
  } else {
    pool<Api>& source = pool_of(call);
    if (auto* const cell = source.take_cell(call, bytes)) {
      bool launched = false;
      const on_exit give_back([&] { source.return_cell(call, *cell, launched); });
      if (request.zeroed > 0 && request.zeroed != workspace::any_header)
        call.clear(cell->memory + workspace::header_bytes, request.zeroed);
      launch(workspace{.memory = cell->memory, .finished = cell->finished, .ticket = cell->issued + 1});
      launched = true;
      return;
    }
    memory = source.allocate(call, bytes);
  }
  const on_exit give_back([&] {
    const ignore_other_captures relaxed;
    Api::release(memory, call.stream());
  });
  launch_on_dirty(call, memory, request, launch);
}

template <class Launcher, class Launch>
void lend(const Launcher& call, const scratch& source, scratch_request request, const Launch& launch) {
  const size_t bytes = request.bytes;
  const size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(source.pointer)) % workspace::alignment;
  if (source.pointer == nullptr || source.bytes < skipped + bytes) {
    throw invalid_argument(call.name(), "the scratch holds " +
                                            std::to_string(source.pointer == nullptr ? 0 : source.bytes) +
                                            " bytes; pass " + std::to_string(with_alignment_slack(bytes)) +
                                            ", which is what measuring the call gives");
  }
  call(source.pointer, "the scratch");
  launch_on_dirty(call, static_cast<char*>(source.pointer) + skipped, request, launch);
}

}  // namespace warpfold::detail
