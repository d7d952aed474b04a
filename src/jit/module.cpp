#include "module.hpp"

#include <warpfold/gpu/platform/cuda_launcher.hpp>

#include "compiler.hpp"
#include "disk_cache.hpp"
#include "plan/plan.hpp"

namespace warpfold::detail::runtime {
namespace {

std::vector<std::string> parts_of(const compiled_code& compiled) {
  std::vector<std::string> parts(compiled.kernels.begin(), compiled.kernels.end());
  parts.emplace_back(reinterpret_cast<const char*>(&compiled.facts), sizeof(module_facts));
  parts.push_back(compiled.code);
  return parts;
}

compiled_code found_or_compiled(const compilation& job, const std::string& key) {
  const disk_cache disk;
  compiled_code compiled;
  if (std::vector<std::string> parts = disk.read(key); parts.size() == kernel_roles + 2) {
    std::move(parts.begin(), parts.begin() + kernel_roles, compiled.kernels.begin());
    parts[kernel_roles].copy(reinterpret_cast<char*>(&compiled.facts), sizeof(module_facts));
    compiled.code = std::move(parts.back());
    ++cache_counts::read;
    return compiled;
  }
  compiled = job.run();
  ++cache_counts::compiled;
  disk.write(key, parts_of(compiled));
  return compiled;
}

/// A kernel that a thread launches again and again is bound to its context, which makes the launch a tenth quicker.
void* in_this_context(void* kernel) {
  struct binding {
    void* kernel;
    unsigned long long context;
    void* function;
  };
  thread_local binding last{};
  unsigned long long context = 0;
  if (WARPFOLD_DRIVER(cuCtxGetId, nullptr, &context) != cudaSuccess) return kernel;
  if (last.kernel != kernel || last.context != context) {
    last = {kernel, context, nullptr};
    return kernel;
  }
  if (last.function == nullptr && WARPFOLD_DRIVER(cuKernelGetFunction, &last.function, kernel) != cudaSuccess)
    return kernel;
  return last.function;
}

}  // namespace

std::shared_ptr<module_table> make_module_table() { return std::make_shared<module_table>(); }

module& module::of(const char* call, const module_source& source, int architecture, bool as_ptx) {
  // Never destroyed, since kernels may still be running when the process exits.
  static auto& all = *new std::map<std::string, module>;
  static std::mutex all_mutex;
  const compilation job(call, source, architecture, as_ptx);
  const std::string key = job.key();
  module& found = [&]() -> module& {
    const std::scoped_lock lock(all_mutex);
    return all[key];
  }();
  const std::scoped_lock lock(found.mutex_);
  if (found.compiled_.code.empty()) {
    found.compiled_ = found_or_compiled(job, key);
    found.architecture_ = architecture;
  }
  return found;
}

void module::load(const char* call) {
  if (loaded_) return;
  const std::scoped_lock lock(mutex_);
  if (loaded_) return;
  const auto check = [call](cudaError_t status) {
    if (status != cudaSuccess) throw_cuda_error(call, status, "loading a kernel");
  };
  const ignore_other_captures relaxed;
  void* library = nullptr;
  check(
      WARPFOLD_DRIVER(cuLibraryLoadData, &library, compiled_.code.data(), nullptr, nullptr, 0U, nullptr, nullptr, 0U));
  for (int role = 0; role < kernel_roles; ++role) {
    if (const std::string& name = compiled_.kernels[role]; !name.empty())
      check(WARPFOLD_DRIVER(cuLibraryGetKernel, &kernels_[role], library, name.c_str()));
  }
  loaded_ = true;
}

void module::launch(const char* call, kernel_role role, cudaLaunchConfig_t config, void** arguments) const {
  if (architecture_ < 90) config.numAttrs = 0;
  void* const kernel = in_this_context(kernels_[static_cast<int>(role)]);
  const cudaError_t status = WARPFOLD_DRIVER(cuLaunchKernelEx, &config, kernel, arguments, nullptr);
  if (status != cudaSuccess) throw_cuda_error(call, status, "launching a kernel");
}

}  // namespace warpfold::detail::runtime
