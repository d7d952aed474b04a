// The C library's launchers. The templates' own plans call them, with arguments that stand for generated types.
//
// A call goes through its plan twice. First a `listing_launcher` notes the kernels and the scratch that it needs, so
// that all are compiled before anything is written. Then a `jit_launcher` starts them.
#pragma once

#include <memory_resource>

#include <warpfold/gpu/axes/plan.hpp>
#include <warpfold/gpu/platform/launch_context.hpp>
#include <warpfold/gpu/rolling/plan.hpp>
#include <warpfold/gpu/scan/plan.hpp>

#include "device.hpp"
#include "program.hpp"

namespace warpfold::detail::runtime {

/// An argument of a generated type. Plans see only its length.
struct generated : known_length {
  const argument_bytes* bytes;
  launch_values values;
};

/// As a `segment_job`, of which plans read the input's length, the lines and the facts.
template <class Lines>
struct generated_job {
  static constexpr bool is_table = same<Lines, many_lines>;
  using state = none;

  generated input;  // Its bytes are those of the whole job.
  Lines lines;
  const program& source;
  const job_facts& facts;

  /// The program's second job, over an array in scratch.
  template <class SecondLines>
  [[nodiscard]] generated_job<SecondLines> over(const void* memory, int64_t length,
                                                const SecondLines& its_lines) const {
    return {{{length}, &source.second_job, {input.values.call, memory, length}},
            its_lines,
            source,
            source.facts.second_job};
  }

  friend job_facts facts_of(const generated_job& job) { return job.facts; }
  friend rolling_facts rolling_facts_of(const generated_job& job) { return job.source.facts.rolling; }
  friend row_facts row_facts_of(const generated_job& job) { return job.source.facts.rows; }
  friend generated_job<one_line> job_over_totals(const generated_job& job, int64_t count, const slot<none>* totals) {
    return job.over(totals, count, one_line{});
  }
};

/// As one of the jobs of fold/rows.hpp.
struct generated_rows {
  generated input;  // Its bytes are those of the whole job.
  axis_lines lines;
  row_facts facts;

  friend row_facts row_facts_of(const generated_rows& job) { return job.facts; }
};

bool arrays_lie_in_runs(const generated_rows& job, int run);

struct generated_bundles : generated_job<many_lines> {
  static constexpr int bundle_lines = 0;  // Only the facts know.
};

inline job_facts facts_of(const generated_bundles& job) { return job.facts; }

void add_arrays_of(const generated_job<many_lines>& job, bundle_fit& fit);

inline generated_bundles bundled(const generated_job<many_lines>& job, const many_lines& lines) {
  return {{{{job.input.size()}, &job.source.bundled_job, job.input.values},
           lines,
           job.source,
           job.source.facts.bundled_job}};
}

}  // namespace warpfold::detail::runtime

template <class Lines>
inline constexpr bool warpfold::detail::may_bundle<warpfold::detail::runtime::generated_job<Lines>> =
    same<Lines, many_lines>;
template <class Lines>
inline constexpr bool warpfold::detail::may_scan_columns<warpfold::detail::runtime::generated_job<Lines>> =
    same<Lines, many_lines>;
template <class Lines>
inline constexpr bool warpfold::detail::may_read_tiles<warpfold::detail::runtime::generated_job<Lines>> =
    same<Lines, one_line>;
template <class Lines>
inline constexpr bool warpfold::detail::may_roll_in_registers<warpfold::detail::runtime::generated_job<Lines>> =
    same<Lines, one_line>;
template <class Lines>
inline constexpr bool warpfold::detail::may_walk_forward<warpfold::detail::runtime::generated_job<Lines>> = true;
template <>
inline constexpr bool warpfold::detail::may_hold_lines<warpfold::detail::runtime::generated_rows> = true;
template <>
inline constexpr bool warpfold::detail::may_read_tiles<warpfold::detail::runtime::generated_bundles> = false;

namespace warpfold::detail::runtime {

/// The generated part of an argument, or null.
template <class T>
const generated* generated_in(const T& argument) {
  if constexpr (same<T, generated>) return &argument;
  else if constexpr (instance_of<T, generated_job> || one_of<T, generated_bundles, generated_rows>)
    return &argument.input;
  else if constexpr (instance_of<T, keyed>) return &argument.keys;
  else return nullptr;
}

/// The names of the other types that are a kernel's template arguments.
template <class T>
inline constexpr const char* type_name = same<T, even_segments>    ? "even_segments"
                                         : same<T, in_tiles>       ? "in_tiles"
                                         : same<T, in_vectors>     ? "in_vectors"
                                         : same<T, in_warps>       ? "in_warps"
                                         : same<T, in_items>       ? "in_items"
                                         : same<T, group_segments> ? "group_segments"
                                         : same<T, position_list>  ? "position_list"
                                         : same<T, own_position>   ? "own_position"
                                         : same<T, digit_scan>     ? "digit_scan"
                                         : same<T, none>           ? "none"
                                                                   : nullptr;

/// A call's kernels, in the order of their launches.
struct kernel_list {
  static constexpr int capacity = 24;  // A sort of four passes, and its fold, take 16.

  std::array<kernel_instance, capacity> kernels;
  std::array<module*, capacity> modules;
  int count = 0;
  size_t scratch_bytes = 0;
};

/// It is its own launch context.
class listing_launcher {
 public:
  listing_launcher(const char* name, kernel_list& list, target gpu, bool measures = false)
      : name_(name), list_(list), gpu_(gpu), measures_(measures) {}

  [[nodiscard]] const char* name() const { return name_; }
  [[nodiscard]] bool measures() const { return measures_; }
  /// No choice of kernel or of scratch depends on it.
  [[nodiscard]] static int multiprocessors() { return 1; }
  [[nodiscard]] bool has_clusters(const auto&... /*kernel*/) const { return gpu_.is_hopper_or_later(); }
  static void clear(void* /*memory*/, size_t /*bytes*/) {}

  template <class Launch>
  void run(size_t bytes, const Launch& launch, size_t /*zeroed*/ = 0) const {
    list_.scratch_bytes = greater(list_.scratch_bytes, with_alignment_slack(bytes));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): plans add to the address, but never follow it.
    launch(*this, workspace{.memory = reinterpret_cast<char*>(bytes == 0 ? 0 : workspace::alignment)});
  }

  template <class Kernel, class... Arguments>
  void launch(Kernel /*kernel*/, grid /*shape*/, const Arguments&... arguments) const {
    kernel_instance& kernel = list_.kernels.at(list_.count++) = {Kernel::name, Kernel::header};
    int types = 0;
    const auto note = [&](const generated* given, const char* name) {
      kernel.uses_program |= given != nullptr;
      if (given != nullptr || name != nullptr)
        kernel.types.at(types++) = given != nullptr ? given->bytes->type.c_str() : name;
    };
    (note(generated_in(arguments), type_name<Arguments>), ...);
  }

 private:
  const char* name_;
  kernel_list& list_;
  target gpu_;
  bool measures_;
};

/// It is its own launch context.
class jit_launcher : public driver_stream {
 public:
  jit_launcher(const char* name, const on_device& device)
      : driver_stream(name, device.stream()), gpu_{device.architecture()} {
    check(WARPFOLD_DRIVER(cuCtxGetId, nullptr, &context_), "querying the context");
  }

  [[nodiscard]] target gpu() const { return gpu_; }
  [[nodiscard]] static bool measures() { return false; }
  [[nodiscard]] bool has_clusters(const auto&... /*kernel*/) const { return gpu_.is_hopper_or_later(); }

  /// Calls `plan(context)` twice, as above. `given` is the caller's scratch, or has no pointer.
  template <class Plan>
  void start(const program& code, scratch given, const Plan& plan) {
    kernel_list list;
    plan(listing_launcher(name(), list, gpu_));
    code.find_modules(name(), std::span(list.kernels).first(list.count), list.modules.data());
    for (int i = 0; i < list.count; ++i) functions_.at(i) = list.modules.at(i)->function(*this, context_);
    next_ = 0;
    given_ = given;
    plan(*this);
  }

  template <class Launch>
  void run(size_t bytes, const Launch& launch, size_t zeroed = 0) const {
    const auto with = [&](const workspace& scratch) { launch(*this, scratch); };
    if (bytes == 0) with({});
    else if (given_.pointer != nullptr) lend(*this, given_, {bytes, zeroed}, with);
    else lend(*this, library_pool{}, {bytes, zeroed}, with);
  }

  template <class Kernel, class... Arguments>
  void launch(Kernel /*kernel*/, grid shape, const Arguments&... arguments) const {
    check_grid(shape.blocks);
    std::array<char, 2048> room;
    std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
    const auto bytes_of = [&](const generated* given, const void* plain) -> const void* {
      if (given == nullptr) return plain;
      void* const bytes = memory.allocate(given->bytes->size(), given->bytes->alignment());
      given->bytes->write(static_cast<char*>(bytes), given->values);
      return bytes;
    };
    const void* list[] = {bytes_of(generated_in(arguments), static_cast<const void*>(&arguments))...};
    start_kernel(functions_.at(next_++), shape, &list[0]);
  }

  /// In a graph, a kernel can overlap its neighbours, and a memset cannot.
  void clear(void* memory, size_t bytes) const {  // NOLINT(*-shadowing-base-method): plans know the launcher's type.
    constexpr size_t most_bytes = 1 << 16;
    if (!capturing() || !overlaps() || bytes > most_bytes || bytes % sizeof(uint64_t) != 0)
      return driver_stream::clear(memory, bytes);
    module& code = module::of(name(), {no_types(), "warpfold/gpu/platform/clear_kernel.hpp", "clear_kernel<>", gpu_});
    const auto count = static_cast<int>(bytes / sizeof(uint64_t));
    const void* list[] = {static_cast<const void*>(&memory), &count};
    start_kernel(code.function(*this, context_), {1, clear_threads}, &list[0]);
  }

 private:
  /// Older GPUs lack the instruction by which a kernel waits for the one before it.
  [[nodiscard]] bool overlaps() const { return gpu_.is_hopper_or_later(); }

  void start_kernel(void* function, grid shape, const void** arguments) const {
    const cu::launch_attribute attributes[] = {{cu::overlap_attribute, {1}},
                                               {cu::cluster_attribute, {shape.cluster, 1, 1}}};
    const cu::launch_config config{{static_cast<unsigned>(shape.blocks), 1, 1},
                                   {static_cast<unsigned>(shape.threads), 1, 1},
                                   0,
                                   stream(),
                                   attributes,
                                   shape.cluster > 1 ? 2U : overlaps() ? 1U : 0U};
    check(WARPFOLD_DRIVER(cuLaunchKernelEx, &config, function, arguments, nullptr), "launching a kernel");
  }

  target gpu_;
  unsigned long long context_ = 0;
  std::array<void*, kernel_list::capacity> functions_{};
  mutable int next_ = 0;
  scratch given_;
};

}  // namespace warpfold::detail::runtime
