// The library's own memory: scratch that lets a warm call be a single launch, and mailboxes for results.
#pragma once

#include <vector>

#include <warpfold/gpu/platform/slot.hpp>
#include <warpfold/gpu/platform/stream.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/host/driver.hpp>
#include <warpfold/host/mutex.hpp>

namespace warpfold::detail {

/// Gives the one `T` of the call's CUDA context. Each context has its own, so that a device reset leaves no stale
/// pointer in use. No `T` is ever freed, because CUDA may be gone by the time static objects are destroyed.
template <class T, class Api>
T& per_cuda_context(const gpu_stream<Api>& call) {
  struct entry {
    unsigned long long context;
    entry* older;
    T value;
  };
  static auto* const get_context_id = driver_function<int(void*, unsigned long long*)>("cuCtxGetId");
  unsigned long long context = 0;
  call.check(get_context_id(nullptr, &context), "querying the context");

  thread_local entry* recent = nullptr;
  if (recent != nullptr && recent->context == context) return recent->value;
  static mutex list_mutex;
  static entry* newest = nullptr;
  const mutex_lock lock(list_mutex);
  for (recent = newest; recent != nullptr; recent = recent->older) {
    if (recent->context == context) return recent->value;
  }
  recent = newest = new entry{context, newest, T(call)};
  return recent->value;
}

/// Lends scratch in cells. A cell is scratch whose counters the last kernel left at zero. It can serve the same stream
/// again at once, in stream order. It can serve another stream once that kernel has written its ticket, the number of
/// that use of the cell, to host memory. So no call records an event, waits, or touches a stream that may have been
/// destroyed.
///
/// The first few streams, which are all that most programs have, keep their cells permanently. Their kernels then need
/// not write a ticket, and their cells can grow.
template <class Api>
class pool {
 public:
  static constexpr size_t cell_bytes = size_t{256} << 10;
  static constexpr size_t most_kept_bytes = size_t{16} << 20;
  static constexpr int kept_cells = 4;
  static constexpr int most_cells = 32;
  static constexpr size_t mailbox_bytes = largest_device_value + 16;

  struct cell {
    char* memory = nullptr;
    size_t bytes = 0;
    volatile uint64_t* finished = nullptr;  // Receives the tickets. Null in a kept cell.
    uint64_t issued = 1;  // Ticket 1 stands for the zeroing, so that a new cell is not idle before its first kernel.
    unsigned long long stream_id = 0;
    bool taken = false;
  };

  explicit pool(const gpu_stream<Api>& call) {
    const ignore_other_captures relaxed;
    call.check(Api::create(memory_, call.device(), uint64_t{64} << 20), "creating a memory pool");
  }

  /// A cell of `bytes` or more that the call's stream may use next, or null if there is none.
  cell* take_cell(const gpu_stream<Api>& call, size_t bytes) {
    if (bytes > most_kept_bytes) return nullptr;
    unsigned long long stream_id = 0;  // Unlike a stream's handle, its ID is never reused.
    call.check(Api::id_of(call.stream(), stream_id), "querying the stream");

    const mutex_lock lock(mutex_);
    cell* found = find_cell([&](const cell& c) { return c.stream_id == stream_id; });
    if (found == nullptr)
      found = find_cell([](const cell& c) { return c.finished != nullptr && *c.finished == c.issued; });
    if (found == nullptr && cell_count_ < most_cells) found = add_cell(call, stream_id);
    if (found == nullptr || (found->finished != nullptr && bytes > cell_bytes)) return nullptr;
    if (bytes > found->bytes) resize(call, *found, 2 * floor_power_of_two(static_cast<int64_t>(bytes) - 1));
    found->stream_id = stream_id;
    found->taken = true;
    return found;
  }

  void return_cell(const gpu_stream<Api>& call, cell& used, bool launched) {
    // A call that failed between two launches may have left work in the stream, and counters that are not zero. Its
    // ticket is never written, so the cell stays with this stream until a later call succeeds.
    if (!launched) Api::clear(used.memory, workspace::header_bytes, call.stream());
    const mutex_lock lock(mutex_);
    ++used.issued;
    used.taken = false;
  }

  /// Allocates stream-ordered memory, for requests that no cell can serve. Free it with `Api::release`.
  void* allocate(const gpu_stream<Api>& call, size_t bytes) {
    const ignore_other_captures relaxed;
    void* memory = nullptr;
    call.check(Api::allocate(memory, bytes, memory_, call.stream()), "allocating scratch");
    return memory;
  }

  /// A mailbox is pinned host memory for one result. The pool has as many as the most threads that ever waited at once.
  void* take_mailbox(const gpu_stream<Api>& call) {
    const mutex_lock lock(mutex_);
    if (mailboxes_.empty()) {
      mailboxes_.reserve(++mailbox_count_);  // So that returning one cannot fail.
      return allocate_pinned(call, mailbox_bytes);
    }
    void* const mailbox = mailboxes_.back();
    mailboxes_.pop_back();
    return mailbox;
  }

  void return_mailbox(void* mailbox) {
    const mutex_lock lock(mutex_);
    mailboxes_.push_back(mailbox);
  }

 private:
  static void* allocate_pinned(const gpu_stream<Api>& call, size_t bytes) {
    const ignore_other_captures relaxed;
    void* memory = nullptr;
    call.check(Api::allocate_pinned(memory, bytes), "allocating pinned memory");
    return memset(memory, 0, bytes);
  }

  template <class Fits>
  cell* find_cell(const Fits& fits) {
    for (int i = 0; i < cell_count_; ++i) {
      if (!cells_[i].taken && fits(cells_[i])) return &cells_[i];
    }
    return nullptr;
  }

  void resize(const gpu_stream<Api>& call, cell& target, size_t bytes) {
    void* const memory = allocate(call, bytes);
    call.clear(memory, workspace::header_bytes);
    const ignore_other_captures relaxed;
    if (target.memory != nullptr) Api::release(target.memory, call.stream());
    target.memory = static_cast<char*>(memory);
    target.bytes = bytes;
  }

  cell* add_cell(const gpu_stream<Api>& call, unsigned long long stream_id) {
    cell& added = cells_[cell_count_];
    if (cell_count_ >= kept_cells) {
      if (tickets_ == nullptr) tickets_ = static_cast<uint64_t*>(allocate_pinned(call, most_cells * sizeof(uint64_t)));
      added.finished = tickets_ + cell_count_;
    }
    resize(call, added, cell_bytes);
    added.stream_id = stream_id;
    ++cell_count_;
    return &added;
  }

  typename Api::memory_pool memory_{};
  mutex mutex_;
  cell cells_[most_cells];
  int cell_count_ = 0;
  uint64_t* tickets_ = nullptr;
  std::vector<void*> mailboxes_;
  size_t mailbox_count_ = 0;
};

/// The call must not be under capture.
template <class Api>
pool<Api>& pool_of(const gpu_stream<Api>& call) {
  return per_cuda_context<pool<Api>>(call);
}

}  // namespace warpfold::detail
