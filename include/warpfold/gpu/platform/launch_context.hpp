// Lets one piece of host code serve both a call on the GPU and the measuring of its scratch.
//
// A launch context has:
//   name()
//   check(arguments...)            refuses memory that the GPU cannot use
//   run(bytes, launch, zeroed)     calls `launch(call, workspace)` with that much scratch, of which the header and the
//                                  next `zeroed` bytes are zero. If any was asked for, the last kernel must release it.
#pragma once

#include <warpfold/gpu/platform/scratch.hpp>
#include <warpfold/host/buffers.hpp>

namespace warpfold::detail {

template <class Source>
class launch_context {
 public:
  launch_context(const char* name, cudaStream_t stream, Source& source) : call_(name, stream), source_(source) {}

  [[nodiscard]] const char* name() const { return call_.name(); }
  [[nodiscard]] const cuda_launcher& call() const { return call_; }

  template <class... Arguments>
  void check(const named<Arguments>&... arguments) const {
    check_buffers(name(), call_, arguments...);
  }

  template <class Launch>
  void run(size_t bytes, const Launch& launch, size_t zeroed = 0) const {
    if (bytes == 0) return launch(call_, workspace{});
    lend(call_, source_, {.bytes = bytes, .zeroed = zeroed}, [&](const workspace& scratch) { launch(call_, scratch); });
  }

 private:
  cuda_launcher call_;
  Source& source_;
};

class measuring_context {
 public:
  measuring_context(const char* name, size_t* bytes) : name_(name), bytes_(bytes) {
    if (bytes == nullptr) throw invalid_argument(name, "warpfold::measure was given a null pointer for the size");
    *bytes = 0;
  }

  [[nodiscard]] const char* name() const { return name_; }

  template <class... Arguments>
  void check(const named<Arguments>&... /*arguments*/) const {}

  template <class Launch>
  void run(size_t bytes, const Launch& /*launch*/, size_t /*zeroed*/ = 0) const {
    *bytes_ = with_alignment_slack(bytes);
  }

 private:
  const char* name_;
  size_t* bytes_;
};

template <class Resource>
auto context_of(const char* name, const gpu<Resource>& where) {
  return launch_context<std::remove_reference_t<decltype(where.resource())>>(name, where.stream(), where.resource());
}

inline measuring_context context_of(const char* name, const measure& where) { return {name, where.bytes}; }

}  // namespace warpfold::detail
