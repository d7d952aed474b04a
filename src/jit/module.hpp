// One kernel, from its source to a handle that the driver can launch.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "driver.hpp"
#include "facts.hpp"

namespace warpfold::detail::runtime {

/// The types of a program, as source.
struct type_source {
  std::vector<std::string> headers;
  std::vector<std::string> callers_sources, lto_irs;
  std::string definitions;  // In namespace `runtime`. They define `facts`.
};

/// For kernels that need none of a program's types.
inline const type_source& no_types() {
  static const type_source none{.definitions = "constexpr program_facts facts{};\n"};
  return none;
}

struct target {
  int architecture;  // Such as 90.
  bool as_ptx = false;

  [[nodiscard]] bool is_hopper_or_later() const { return architecture >= 90; }
};

/// What NVRTC is asked for: the facts about `types`, and one kernel or none.
struct module_source {
  const type_source& types;
  std::string header, kernel;  // The kernel as a C++ expression.
  target gpu;
};

struct compiled_code {
  std::string code;    // A cubin, or PTX.
  std::string kernel;  // Its mangled name.
  program_facts facts{};
};

class module {
 public:
  /// From the first of memory, disk and the compiler that has it. It lasts as long as the process.
  static module& of(const char* call, const module_source& source);

  [[nodiscard]] const compiled_code& compiled() const { return compiled_; }

  /// What to launch in the current context, whose id is `context`. The first call loads the code.
  void* function(const driver_stream& on, unsigned long long context);

 private:
  std::mutex mutex_;
  bool is_compiled_ = false;
  compiled_code compiled_;
  std::atomic<bool> is_loaded_ = false;
  void* kernel_ = nullptr;  // Serves any context.
  // Bound to the first context that launched it, where a launch is then a tenth quicker.
  void* function_ = nullptr;
  unsigned long long context_ = 0;
};

struct cache_counts {
  static inline std::atomic<int64_t> compiled = 0, read = 0;
};

}  // namespace warpfold::detail::runtime
