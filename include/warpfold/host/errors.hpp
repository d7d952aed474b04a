// The exceptions. Each message names the call, what arrived and what would work.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <stdexcept>
#include <string>

namespace warpfold {

namespace detail {

/// Formats the short messages that any call may give. Concatenating strings instead would add a twentieth to the time
/// of every compile.
// NOLINTNEXTLINE(*-variadic-functions)
__attribute__((format(printf, 1, 2), noinline)) inline std::string formatted(const char* format, ...) {
  char text[1024];
  std::va_list values;
  va_start(values, format);
  std::vsnprintf(text, sizeof(text), format, values);
  va_end(values);
  return text;
}

}  // namespace detail

/// The base of everything the library throws.
class error : public std::runtime_error {
 public:
  error(const char* call, const std::string& message)
      : std::runtime_error(detail::formatted("warpfold::%s: ", call).append(message)) {}
};

/// The arguments cannot work. Nothing was written.
class invalid_argument : public error {
 public:
  using error::error;
};

/// Scratch memory could not be allocated. Nothing was written.
class out_of_memory : public error {
 public:
  using error::error;
};

/// CUDA failed, perhaps because of earlier work that was not warpfold's.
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
