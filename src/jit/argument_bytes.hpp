// A kernel's argument whose type exists only in generated source. This lays it out once, as the compiler will, and
// notes where each member's value comes from. A launch then only copies the values into place.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// What a launch's arguments are filled from.
struct launch_values {
  const bound_call& call;
  /// Memory that the launch itself has come by, and its length: a second job's totals or order, or a check's mailbox.
  const void* memory = nullptr;
  int64_t length = 0;
};

class argument_bytes {
 public:
  struct member;

  std::string type;  // In C++.

  /// A struct with no members.
  static argument_bytes empty() { return {1, 1}; }

  /// The value that `get(values)` gives.
  template <class Get>
  static argument_bytes of(Get get) {
    using value = decltype(get(declval<const launch_values&>()));
    return {sizeof(value), alignof(value), [get](char* to, const launch_values& from) {
              const value given = get(from);
              memcpy(to, static_cast<const void*>(&given), sizeof(value));
            }};
  }

  /// The value of type `stored` that lies at `locate(values)`.
  template <class Locate>
  static argument_bytes at(const runtime::type& stored, Locate locate) {
    const auto bytes = static_cast<size_t>(stored.bytes);
    return {bytes, static_cast<size_t>(stored.alignment()),
            [=](char* to, const launch_values& from) { memcpy(to, locate(from), bytes); }};
  }

  /// A struct of these members. One with no name is a base class.
  static argument_bytes holding(const std::vector<member>& members);
  /// An array of at least one element.
  static argument_bytes array_of(const std::vector<argument_bytes>& elements);
  /// A warpfold::tuple of the fields from `first` on.
  static argument_bytes tuple_of(const std::vector<argument_bytes>& fields, size_t first = 0);

  argument_bytes() = default;

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t alignment() const { return alignment_; }

  /// Source that compiles only if `type` has this size, and each of its members this offset.
  [[nodiscard]] std::string assertions() const;

  void write(char* to, const launch_values& from) const {
    memset(to, 0, size_);
    for (const value_slot& each : values_) each.write(to + each.offset, from);
  }

 private:
  using writer = std::function<void(char* to, const launch_values& from)>;

  struct value_slot {
    size_t offset;
    writer write;
  };

  struct named_offset {
    size_t offset;
    std::string path;  // Such as "input.base.data".
  };

  argument_bytes(size_t size, size_t alignment) : size_(size), alignment_(alignment) {}
  argument_bytes(size_t size, size_t alignment, writer write)
      : size_(size), alignment_(alignment), values_{{0, std::move(write)}} {}

  size_t size_ = 0, alignment_ = 1;
  std::vector<value_slot> values_;
  std::vector<named_offset> members_;
};

struct argument_bytes::member {
  std::string name;
  argument_bytes bytes;
};

}  // namespace warpfold::detail::runtime
