// Keeps a thread's rounding mode and flush-to-zero setting out of results. Any library in a process can change them.
#pragma once

#include <cfenv>
#include <cstdint>

namespace warpfold::detail {

/// While this object lives, the thread rounds to nearest, keeps subnormals and traps nothing. The destructor restores
/// the thread's own mode.
class default_float_mode {
 public:
  default_float_mode() : differs_(!is_default()) {
    if (!differs_) return;
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~default_float_mode() {
    if (differs_) std::fesetenv(&saved_);
  }
  default_float_mode(const default_float_mode&) = delete;
  default_float_mode& operator=(const default_float_mode&) = delete;

  /// Returns `value`, and forces it to be computed by this point. Compilers do not know about float modes, and could
  /// otherwise move its last operations past the destructor.
  template <class T>
  [[nodiscard]] T computed(T value) const {
    asm volatile("" : : "r"(__builtin_addressof(value)) : "memory");
    return value;
  }

 private:
  /// Reads the control register, since <cfenv> does not report flush-to-zero, and takes a hundred times as long.
  static bool is_default() {
#ifdef __x86_64__
    std::uint32_t control = 0;
    asm volatile("stmxcsr %0" : "=m"(control) : : "memory");
    return (control & ~0x3fU) == 0x1f80;  // The lowest bits only record exceptions.
#elif defined(__aarch64__)
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control) : : "memory");
    return control == 0;
#else
    return false;
#endif
  }

  bool differs_;
  std::fenv_t saved_{};
};

}  // namespace warpfold::detail
