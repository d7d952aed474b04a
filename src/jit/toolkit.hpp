// Chooses and loads NVRTC and nvJitLink, from CUDA 12 or 13.
#pragma once

#include <dlfcn.h>

#include <string>

#include "plan/types.hpp"

namespace warpfold::detail::runtime {

class toolkit_library {
 public:
  /// `name` is "nvrtc" or "nvJitLink". Both come from one major version: the newest that has an NVRTC here, and whose
  /// code the driver can load.
  toolkit_library(const char* call, const std::string& name);

  /// Calls a function whose parameters have just the types of the arguments, and gives its status.
  template <class... Parameters>
  int attempt(const char* function, Parameters... arguments) const {
    auto* const found = reinterpret_cast<int (*)(Parameters...)>(dlsym(handle_, function));
    return found == nullptr ? -1 : found(arguments...);
  }

  template <class... Parameters>
  void operator()(const char* function, Parameters... arguments) const {
    if (const int status = attempt(function, arguments...); status != 0)
      throw compile_error(call_, std::string(function) + " failed with status " + std::to_string(status));
  }

  /// From a function that fills a buffer, and its twin that gives the size.
  [[nodiscard]] std::string fetch(const std::string& function, void* handle) const;

  /// As CUDA numbers its versions: 12040 for 12.4.
  [[nodiscard]] int version() const;

  /// Of NVRTC: `architecture` if it knows that, or else the newest earlier one, whose PTX the driver can translate.
  [[nodiscard]] int nearest_architecture(int architecture) const;

 private:
  const char* call_;
  std::string name_;
  void* handle_;  // Never closed.
};

}  // namespace warpfold::detail::runtime
