// A plan on the GPU, for one arrangement of its arrays: the generated source, the layout of each kernel argument, and
// the kernels that have been compiled so far. Nothing in it depends on a length, a stride or an address.
#pragma once

#include <array>
#include <shared_mutex>

#include "describer.hpp"

namespace warpfold::detail::runtime {

/// One instance of a kernel template. All its texts outlive it, and are compared by address.
struct kernel_instance {
  const char* name;
  const char* header;
  std::array<const char*, 4> types{};  // Its template arguments, and then nulls.
  bool uses_program = false;           // Otherwise every program shares it.

  bool operator==(const kernel_instance&) const = default;
};

/// What a check looks through: the indices of a gather, or else the call's own index or its segments.
struct check_subject {
  const bound_view* gather = nullptr;
};

class program {
 public:
  /// Each is made at its first use, and lasts as long as the call's plan.
  static const program& of(const bound_call& call, target gpu);
  /// A flat reduce that finds the first bad index or segment, and writes it to the mailbox `launch_values::memory`.
  /// `number` tells a plan's checks apart.
  static const program& of_check(const bound_call& call, target gpu, check_subject subject, int number);

  program(const bound_call& call, target gpu);
  program(const bound_call& call, target gpu, check_subject subject);

  /// Gives each kernel's module. Those that no cache has are compiled side by side.
  void find_modules(const char* call, std::span<const kernel_instance> wanted, module** found) const;

  [[nodiscard]] target gpu() const { return gpu_; }

  program_facts facts{};
  // The arguments. Each algorithm has only some.
  argument_bytes view, out, fold;
  argument_bytes job, second_job, bundled_job;
  argument_bytes guide;  // The segments, the keys or the index.
  argument_bytes out_keys, out_count;

 private:
  void describe_job(const bound_call& call, describer& writing);
  void describe_segments(describer& writing);
  void describe_rows(const bound_call& call, describer& writing);
  void describe_by_index(const bound_call& call, describer& writing);
  void describe_bundles(describer& writing, const argument_bytes& items, const job_facts& of_job, const char* type);
  void learn_flat_facts(const char* call, bool may_be_exact);
  void learn_facts(const char* call, const std::string& expression, const kernel_instance* likely = nullptr);
  [[nodiscard]] module& compile(const char* call, const kernel_instance& kernel) const;

  target gpu_;
  type_source source_;
  mutable std::shared_mutex mutex_;
  mutable std::vector<std::pair<kernel_instance, module*>> modules_;
};

/// The lines of a call whose input is a table.
many_lines column_tiles_of(const bound_call& call, const job_facts& facts);

}  // namespace warpfold::detail::runtime
