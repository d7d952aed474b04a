// NVRTC, and for LTO-IR nvJitLink. Both are loaded when they are first needed.
#pragma once

#include <span>

#include "module.hpp"

namespace warpfold::detail::runtime {

/// The kernel headers, which the build embeds, and a digest of them all.
extern const std::span<const char* const> header_names, header_texts;
extern const char* const header_digest;

class compilation {
 public:
  compilation(const char* call, const module_source& source);

  /// All that the code depends on.
  [[nodiscard]] std::string key() const;
  [[nodiscard]] compiled_code run() const;

 private:
  [[nodiscard]] std::string link(const std::string& own_ir, const std::string& kernel) const;

  const char* call_;
  const module_source& source_;
  bool as_ptx_ = false;  // It was asked for, or NVRTC does not know the GPU.
  std::string text_;
  std::vector<std::string> options_, link_options_;
};

}  // namespace warpfold::detail::runtime
