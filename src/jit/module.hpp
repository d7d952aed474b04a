// The kernels that one route of one plan launches, from their source to their launch.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "facts.hpp"

namespace warpfold::detail::runtime {

enum class kernel_role : uint8_t {
  reduce,
  segments,
  queue,
  keys,
  transposed,
  scan_segments,
  scan_tiles,
  scan_keys,
  count_digits,
  deal,
  group_offsets,
  positions,
  scatter,
  scattered_results
};
inline constexpr int kernel_roles = 14;

/// Empty for the roles that a module lacks.
using kernel_names = std::array<std::string, kernel_roles>;

struct module_source {
  std::string includes;
  std::vector<std::string> callers_sources, lto_irs;
  std::string definitions;  // In namespace `runtime`. They end with `facts`.
  kernel_names kernels;     // As C++ expressions.

  void include(const std::string& header) { includes += "#include <" + header + ">\n"; }

  /// `arguments` are names from the source.
  void add_kernel(kernel_role role, const std::string& name, const char* header,
                  std::initializer_list<const char*> arguments) {
    include(std::string("warpfold/gpu/") + header + ".hpp");
    std::string list;
    for (const char* argument : arguments)
      list += (list.empty() ? "" : ", ") + std::string("warpfold::detail::runtime::") + argument;
    kernels[static_cast<int>(role)] = "warpfold::detail::" + name + "_kernel<" + list + ">";
  }
};

struct compiled_code {
  std::string code;  // A cubin, or PTX.
  kernel_names kernels;
  module_facts facts{};
};

class module {
 public:
  /// From the first of memory, disk and the compiler that has it. It lasts as long as the process.
  static module& of(const char* call, const module_source& source, int architecture, bool as_ptx);

  [[nodiscard]] const compiled_code& compiled() const { return compiled_; }

  /// Must come before a launch, with some context current.
  void load(const char* call);

  void launch(const char* call, kernel_role role, cudaLaunchConfig_t config, void** arguments) const;

 private:
  std::mutex mutex_;
  int architecture_ = 0;
  compiled_code compiled_;
  std::atomic<bool> loaded_ = false;
  std::array<void*, kernel_roles> kernels_{};
};

/// A plan's modules, by all else that they depend on, so that a run need not write any source.
class module_table {
 public:
  template <class Make>
  module& find(const std::string& variant, const Make& make) {
    {
      const std::shared_lock lock(mutex_);
      if (const auto known = found_.find(variant); known != found_.end()) return *known->second;
    }
    module& made = make();
    const std::scoped_lock lock(mutex_);
    found_[variant] = &made;
    return made;
  }

 private:
  std::shared_mutex mutex_;
  std::map<std::string, module*> found_;
};

struct cache_counts {
  static inline std::atomic<int64_t> compiled = 0, read = 0;
};

}  // namespace warpfold::detail::runtime
