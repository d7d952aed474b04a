// Kernel arguments whose types exist only in generated source: their bytes, laid out as the compiler will lay them out.
// The source asserts each one's size.
#pragma once

#include <string>
#include <vector>

#include <warpfold/core/meta.hpp>

namespace warpfold::detail::runtime {

struct image {
  std::string bytes;
  size_t alignment = 1;
  std::string type{};  // Only while source is being written.

  /// A struct with no members.
  static image empty() { return {std::string(1, '\0')}; }

  template <class T>
  static image of(const T& value) {
    return {{reinterpret_cast<const char*>(&value), sizeof(T)}, alignof(T)};
  }

  /// A struct of these.
  template <class... Members>
  static image holding(const Members&... members) {
    image all;
    (all.append(members), ...);
    all.pad_to(all.alignment);
    return all;
  }

  /// A warpfold::tuple of those from `first` on.
  static image tuple_of(const std::vector<image>& members, size_t first = 0) {
    return first + 1 == members.size() ? holding(members[first])
                                       : holding(members[first], tuple_of(members, first + 1));
  }

 private:
  void pad_to(size_t multiple) { bytes.resize((bytes.size() + multiple - 1) / multiple * multiple); }

  template <class T>
  void append(const T& member) {
    if constexpr (same<T, image>) {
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
