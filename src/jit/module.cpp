#include "module.hpp"

#include <map>

#include "compiler.hpp"
#include "disk_cache.hpp"

namespace warpfold::detail::runtime {

namespace {

compiled_code found_or_compiled(const compilation& job, const std::string& key) {
  const disk_cache disk;
  compiled_code compiled;
  auto* const facts = reinterpret_cast<char*>(&compiled.facts);
  if (std::vector<std::string> parts = disk.read(key); parts.size() == 3) {
    compiled.kernel = std::move(parts[0]);
    parts[1].copy(facts, sizeof(program_facts));
    compiled.code = std::move(parts[2]);
    ++cache_counts::read;
    return compiled;
  }
  compiled = job.run();
  ++cache_counts::compiled;
  disk.write(key, {compiled.kernel, {facts, sizeof(program_facts)}, compiled.code});
  return compiled;
}

}  // namespace

module& module::of(const char* call, const module_source& source) {
  // Never destroyed, since kernels may still be running when the process exits.
  static auto& all = *new std::map<std::string, module>;
  static std::mutex all_mutex;
  const compilation job(call, source);
  const std::string key = job.key();
  module& found = [&]() -> module& {
    const std::scoped_lock lock(all_mutex);
    return all[key];
  }();
  const std::scoped_lock lock(found.mutex_);
  if (!found.is_compiled_) found.compiled_ = found_or_compiled(job, key);
  found.is_compiled_ = true;
  return found;
}

void* module::function(const driver_stream& on, unsigned long long context) {
  if (!is_loaded_) {
    const std::scoped_lock lock(mutex_);
    const ignore_other_captures relaxed;
    constexpr const char* doing = "loading a kernel";
    if (kernel_ == nullptr) {
      void* library = nullptr;
      on.check(WARPFOLD_DRIVER(cuLibraryLoadData, &library, compiled_.code.data(), nullptr, nullptr, 0U, nullptr,
                               nullptr, 0U),
               doing);
      on.check(WARPFOLD_DRIVER(cuLibraryGetKernel, &kernel_, library, compiled_.kernel.c_str()), doing);
    }
    if (!is_loaded_) {
      on.check(WARPFOLD_DRIVER(cuKernelGetFunction, &function_, kernel_), doing);
      context_ = context;
      is_loaded_ = true;
    }
  }
  return context == context_ ? function_ : kernel_;
}

}  // namespace warpfold::detail::runtime
