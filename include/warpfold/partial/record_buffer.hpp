// Carries the records of a partial between the GPU and the host.
#pragma once

#include <warpfold/gpu/platform/scratch.hpp>
#include <warpfold/partial/bytes.hpp>

namespace warpfold::detail {

/// Waits for the call's stream.
template <class Api>
void wait_for_stream(const gpu_stream<Api>& call) {
  if (call.capturing())
    throw invalid_argument(call.name(),
                           "the stream is being captured, so it cannot be waited for; call this outside the capture");
  const ignore_other_captures relaxed;
  call.check(Api::wait(call.stream()), "waiting for the stream");
}

/// Copies in stream order, and waits for the copy.
template <class Api>
void copy_and_wait(const gpu_stream<Api>& call, void* to, const void* from, size_t bytes) {
  const ignore_other_captures relaxed;
  if (bytes > 0 && !call.capturing()) call.check(Api::copy(to, from, bytes, call.stream()), "copying");
  wait_for_stream(call);
}

/// Device memory from the library's pool, allocated and freed in the order of the call's stream.
template <class Api>
class record_buffer {
 public:
  record_buffer(const gpu_stream<Api>& call, int64_t words) : call_(call), size_(words) {
    if (call.capturing()) wait_for_stream(call);
    words_ = static_cast<uint32_t*>(pool_of(call).allocate(call, 4 * greater<size_t>(size_, 1)));
  }
  record_buffer(const gpu_stream<Api>& call, const record_list& records) : record_buffer(call, std::ssize(records)) {
    copy_and_wait(call, words_, records.data(), 4 * size_);
  }
  ~record_buffer() {
    const ignore_other_captures relaxed;
    Api::release(words_, call_.stream());
  }
  record_buffer(const record_buffer&) = delete;
  record_buffer& operator=(const record_buffer&) = delete;

  [[nodiscard]] uint32_t* words() const { return words_; }

  [[nodiscard]] record_list read() const {
    record_list records(size_);
    copy_and_wait(call_, records.data(), words_, 4 * size_);
    return records;
  }

 private:
  const gpu_stream<Api>& call_;
  size_t size_;
  uint32_t* words_ = nullptr;
};

}  // namespace warpfold::detail
