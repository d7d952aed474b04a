// The exceptions. Each message names the call, what arrived and what would work.
#pragma once

#include <stdexcept>
#include <string>

namespace warpfold {

/// The base of everything the library throws.
class error : public std::runtime_error {
 public:
  error(const char* call, const std::string& message)
      : std::runtime_error(std::string("warpfold::") + call + ": " + message) {}
};

/// The arguments cannot work. Nothing was written.
class invalid_argument : public error {
 public:
  using error::error;
};

/// Scratch memory could not be had. Nothing was written.
class out_of_memory : public error {
 public:
  using error::error;
};

/// CUDA failed, perhaps because of earlier work that was not ours.
class cuda_error : public error {
 public:
  cuda_error(const char* call, const std::string& message, int code) : error(call, message), code_(code) {}

  /// The `cudaError_t`.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

/// There is no GPU, or no driver for it.
class no_device : public cuda_error {
 public:
  using cuda_error::cuda_error;
};

}  // namespace warpfold
