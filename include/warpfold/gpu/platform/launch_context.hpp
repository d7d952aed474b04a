// A launch context gives a plan its scratch and its launcher. So the same host code can either run a call on the GPU,
// or only measure the call's scratch.
//
// A launch context has:
//   name()                         the call's name, for messages
//   measures()                     whether it only measures, and then keeps the most scratch of all its runs
//   check(arguments...)            refuses memory that the GPU cannot use
//   run(bytes, launch, zeroed)     calls `launch(launcher, workspace)` with `bytes` of scratch, of which the header
//                                  and the next `zeroed` bytes are zero. Unless `bytes` is 0, the last kernel must
//                                  release the workspace.
#pragma once

#include <warpfold/gpu/platform/scratch.hpp>
#include <warpfold/host/buffers.hpp>

namespace warpfold::detail {

template <class Launcher, class Source>
class launch_context {
 public:
  /// `more` goes to the launcher's constructor.
  template <class... More>
  launch_context(const char* name, Source& source, const More&... more) : launcher_(name, more...), source_(source) {}

  [[nodiscard]] const char* name() const { return launcher_.name(); }
  [[nodiscard]] static bool measures() { return false; }
  [[nodiscard]] const Launcher& launcher() const { return launcher_; }

  template <class... Arguments>
  void check(const named<Arguments>&... arguments) const {
    check_buffers(name(), launcher_, arguments...);
  }

  template <class Launch>
  void run(size_t bytes, const Launch& launch, size_t zeroed = 0) const {
    if (bytes == 0) return launch(launcher_, workspace{});
    lend(launcher_, source_, scratch_request{bytes, zeroed},
         [&](const workspace& scratch) { launch(launcher_, scratch); });
  }

 private:
  Launcher launcher_;
  Source& source_;
};

class measuring_context {
 public:
  measuring_context(const char* name, size_t* bytes) : name_(name), bytes_(bytes) {
    if (bytes == nullptr) throw invalid_argument(name, "warpfold::measure was given a null pointer for the size");
    *bytes = 0;
  }

  [[nodiscard]] const char* name() const { return name_; }
  [[nodiscard]] static bool measures() { return true; }

  template <class... Arguments>
  void check(const named<Arguments>&... /*arguments*/) const {}

  template <class Launch>
  void run(size_t bytes, const Launch& /*launch*/, size_t /*zeroed*/ = 0) const {
    *bytes_ = greater(*bytes_, with_alignment_slack(bytes));
  }

 private:
  const char* name_;
  size_t* bytes_;
};

}  // namespace warpfold::detail
