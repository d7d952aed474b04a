// Lists the memory that a call's arguments name, so that a back end can check it before anything runs.
#pragma once

#include <warpfold/fold/fold.hpp>
#include <warpfold/fold/views.hpp>
#include <warpfold/host/errors.hpp>

namespace warpfold::detail {

/// Checks what holds on every back end, then calls `check(address, role)`.
template <class T, class Check>
void check_buffer(const char* call, const T* address, const char* role, const Check& check) {
  if (address == nullptr) throw invalid_argument(call, std::string(role) + " is a null pointer");
  if (const auto excess = reinterpret_cast<std::uintptr_t>(address) % alignof(T); excess != 0) {
    throw invalid_argument(call, std::string(role) + " starts " + std::to_string(excess) +
                                     " bytes past an address aligned for its type; copy it to a multiple of " +
                                     std::to_string(alignof(T)));
  }
  check(address, role);
}

template <view View, class Check>
void check_buffers(const char* call, const View& input, const Check& check) {
  if constexpr (instance_of<View, span_view>) {
    if (input.size() > 0) check_buffer(call, input.data, "the input", check);
  } else if constexpr (instance_of<View, prefix_view>) {
    check_buffer(call, input.wanted, "the count", check);
    check_buffers(call, input.base, check);
  } else if constexpr (instance_of<View, transform_view>) {
    check_buffers(call, input.base, check);
  } else if constexpr (instance_of<View, zip_view>) {
    detail::spread([&](const auto&... bases) { (check_buffers(call, bases, check), ...); }, input.bases);
  } else if constexpr (instance_of<View, gather_view>) {
    check_buffers(call, input.values, check);
    check_buffers(call, input.indices, check);
  }
}

template <class Init, class Check>
void check_init(const char* call, const Init& init, const Check& check) {
  if constexpr (instance_of<Init, device_value>) check_buffer(call, init.pointer, "the init", check);
}

template <class Out, class Check>
void check_output(const char* call, const Out& out, const Check& check) {
  if constexpr (std::is_pointer_v<Out>) check_buffer(call, out, "the output", check);
}

}  // namespace warpfold::detail
