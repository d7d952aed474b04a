// Kernel arguments whose types exist only in generated source: their bytes, laid out as the compiler will lay them out.
// The source asserts each one's size.
#pragma once

#include <string>
#include <vector>

#include <warpfold/core/meta.hpp>

namespace warpfold::detail::runtime {

struct argument_bytes {
  std::string bytes;
  size_t alignment = 1;
  std::string type{};  // Only while source is being written.

  /// A struct with no members.
  static argument_bytes empty() { return {std::string(1, '\0')}; }

  template <class T>
  static argument_bytes of(const T& value) {
    return {{reinterpret_cast<const char*>(&value), sizeof(T)}, alignof(T)};
  }

  /// A struct of these.
  template <class... Members>
  static argument_bytes holding(const Members&... members) {
    argument_bytes all;
    (all.append(members), ...);
    all.pad_to(all.alignment);
    return all;
  }

  /// A warpfold::tuple of those from `first` on.
  static argument_bytes tuple_of(const std::vector<argument_bytes>& members, size_t first = 0) {
    return first + 1 == members.size() ? holding(members[first])
                                       : holding(members[first], tuple_of(members, first + 1));
  }

 private:
  void pad_to(size_t multiple) { bytes.resize((bytes.size() + multiple - 1) / multiple * multiple); }

  template <class T>
  void append(const T& member) {
    if constexpr (same<T, argument_bytes>) {
      pad_to(member.alignment);
      bytes += member.bytes;
      alignment = greater(alignment, member.alignment);
    } else {
      pad_to(alignof(T));
      bytes.append(reinterpret_cast<const char*>(&member), sizeof(T));
      alignment = greater(alignment, alignof(T));
    }
  }
};

}  // namespace warpfold::detail::runtime
