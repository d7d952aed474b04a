#include "toolkit.hpp"

#include <cstdlib>
#include <vector>

#include "driver.hpp"

namespace warpfold::detail::runtime {
namespace {

constexpr int newest_major = 13, oldest_major = 12;
constexpr int oldest_version = 12040;
constexpr int oldest_architecture = 75;

std::string as_text(int version) { return formatted("%d.%d", version / 1000, version % 1000 / 10); }

void* opened(const std::string& name, int major) {
  const std::string file = "lib" + name + ".so." + std::to_string(major);
  void* const handle = dlopen(file.c_str(), RTLD_LAZY);
  return handle != nullptr ? handle : dlopen(("/usr/local/cuda/lib64/" + file).c_str(), RTLD_LAZY);
}

[[noreturn]] void throw_missing(const char* call, const std::string& name, int major) {
  throw no_device(call,
                  formatted("lib%s.so.%d was not found; install the CUDA %d toolkit and put its libraries on the "
                            "loader's path, or for Python pip install 'warpfold[%s]'",
                            name.c_str(), major, major, major == newest_major ? "cuda" : "cuda12"),
                  cu::no_driver);
}

int chosen_major(const char* call) {
  int driver = 0;  // With no driver, code can still be compiled ahead.
  if (dlopen("libcuda.so.1", RTLD_NOW) != nullptr) WARPFOLD_DRIVER(cuDriverGetVersion, &driver);
  if (driver != 0 && driver < oldest_major * 1000)
    throw no_device(call, "the driver is for CUDA " + as_text(driver) + "; update it to one for CUDA 12 or later",
                    cu::no_driver);
  const char* const wanted = std::getenv("WARPFOLD_CUDA_MAJOR");  // NOLINT(concurrency-mt-unsafe)
  const bool wants_oldest = wanted != nullptr && wanted == std::to_string(oldest_major);
  const int most = wants_oldest ? oldest_major : driver == 0 ? newest_major : lesser(newest_major, driver / 1000);
  for (int major = most; major >= oldest_major; --major) {
    if (opened("nvrtc", major) != nullptr) return major;
  }
  throw_missing(call, "nvrtc", most);
}

}  // namespace

toolkit_library::toolkit_library(const char* call, const std::string& name) : call_(call), name_(name) {
  static const int major = chosen_major(call);
  handle_ = opened(name, major);  // NOLINT(*-prefer-member-initializer)
  if (handle_ == nullptr) throw_missing(call, name, major);
  if (version() < oldest_version)
    throw no_device(call, name + " is older than " + as_text(oldest_version) + "; install a later one", cu::no_driver);
}

std::string toolkit_library::fetch(const std::string& function, void* handle) const {
  size_t size = 0;
  (*this)((function + "Size").c_str(), handle, &size);
  std::string text(size, '\0');
  if (size > 0) (*this)(function.c_str(), handle, text.data());
  return text;
}

int toolkit_library::version() const {
  int major = 0;
  int minor = 0;
  attempt((name_ + "Version").c_str(), &major, &minor);  // The first nvJitLink had no such function.
  return (1000 * major) + (10 * minor);
}

int toolkit_library::nearest_architecture(int architecture) const {
  if (architecture < oldest_architecture) {
    throw no_device(
        call_, formatted("the GPU is sm_%d, but must be sm_%d (Turing) or later", architecture, oldest_architecture),
        cu::no_device);
  }
  int count = 0;
  (*this)("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> known(count);
  (*this)("nvrtcGetSupportedArchs", known.data());
  int nearest = oldest_architecture;
  for (const int each : known) nearest = each <= architecture ? greater(nearest, each) : nearest;
  return nearest;
}

}  // namespace warpfold::detail::runtime
