// How a kernel hands one result straight to a waiting host thread.
#pragma once

#include <warpfold/gpu/platform/simt.hpp>
#include <warpfold/gpu/reduce/arguments.hpp>

namespace warpfold::detail {

/// The output of `reduce`, in host memory. It tells the host whether there was a result, and never uses the result
/// type's own assignment.
template <class Result>
struct mailbox_output {
  mailbox<Result>* box;

  WARPFOLD_HOST_DEVICE mailbox_output operator*() const { return *this; }
  // NOLINTNEXTLINE(*-unconventional-assign-operator,*-assignment-signature): it is a proxy.
  WARPFOLD_DEVICE void operator=(const Result& result) const {
    box->result = slot<Result>::of(result);
    simt::signal_host(&box->delivered, 1);
  }
};

}  // namespace warpfold::detail
