// How a kernel hands one result straight to a waiting host thread.
#pragma once

#include <warpfold/gpu/platform/simt.hpp>
#include <warpfold/gpu/reduce/arguments.hpp>

namespace warpfold::detail {

/// An output in host memory for `reduce`, which must learn whether there was a result, and may not assign to it.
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
