// What tests can do to the emulated machine, and learn from it, that real CUDA does not offer.
#pragma once

#include <cstddef>

namespace emulator {

/// Since the process began.
struct statistics {
  int launches = 0, memsets = 0, allocations = 0, waits = 0;
  std::size_t live_bytes = 0, peak_bytes = 0;
};

statistics counted();
void forget_peak();

/// The allocation after the next `successes` fails. A negative number turns that off.
void fail_allocation_after(int successes);

/// From now on, asking after any event gives an error, as after a kernel has faulted.
void raise_fault();

/// There are two at first.
void set_device_count(int count);

}  // namespace emulator
