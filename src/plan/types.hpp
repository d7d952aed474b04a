// Types as they are described at run time, and the way from such a description to a C++ type.
#pragma once

#include <warpfold/warpfold.h>

#include <span>
#include <string>
#include <vector>

#include <warpfold/host/errors.hpp>

#include "steps.hpp"

namespace warpfold::detail::runtime {

class invalid_type : public error {
 public:
  using error::error;
};

class compile_error : public error {
 public:
  using error::error;
};

class interrupted : public error {
 public:
  using error::error;
};

template <class... Types>
struct type_list {};

/// In the order of wf_scalar.
using scalar_types = type_list<bool, signed char, short, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
                               float16, bfloat16, float, double, complex<float>, complex<double>>;

template <class T>
inline constexpr wf_scalar scalar_of = []<class... Types>(type_list<Types...> /*all*/) {
  int place = 0;
  return ((++place, same<T, Types>) || ...) ? static_cast<wf_scalar>(place) : WF_DEFAULT_TYPE;
}(scalar_types{});

/// Gives `use(type_is<T>{})`, for the T that `scalar` names.
template <class Use>
auto with_scalar(wf_scalar scalar, const Use& use) {
  return [&]<class... Types>(type_list<Types...> /*all*/) {
    decltype(use(type_is<bool>{})) result{};
    static_cast<void>(((scalar == scalar_of<Types> && (result = use(type_is<Types>{}), true)) || ...));
    return result;
  }(scalar_types{});
}

struct scalar_facts {
  const char* name;
  const char* in_cpp;
  int bytes, alignment;
};

const scalar_facts& facts_about(wf_scalar scalar);

inline int bytes_of(wf_scalar scalar) { return facts_about(scalar).bytes; }
inline bool is_integer(wf_scalar scalar) { return scalar <= WF_UINT64; }
inline bool is_complex(wf_scalar scalar) { return scalar >= WF_COMPLEX64; }
inline wf_scalar promoted(wf_scalar scalar) {
  return scalar == WF_FLOAT16 || scalar == WF_BFLOAT16 ? WF_FLOAT32 : scalar;
}
inline wf_scalar real_part_of(wf_scalar complex) { return complex == WF_COMPLEX64 ? WF_FLOAT32 : WF_FLOAT64; }
inline bool converts(wf_scalar from, wf_scalar to) { return !is_complex(from) || is_complex(to); }

/// The types of a value's fields, without their offsets.
using scalars = std::vector<wf_scalar>;

std::string to_text(const scalars& fields);

/// A scalar, or a struct.
struct type {
  static constexpr int most_fields = 256;
  std::vector<wf_field> fields;
  int bytes = 0;
  bool is_struct = false;

  type() = default;
  explicit type(wf_scalar scalar) : fields{{scalar, 0}}, bytes(bytes_of(scalar)) {}
  /// One field gives a scalar. Several give the struct that C would lay out.
  explicit type(const scalars& list);
  /// `role` names the type in error messages.
  type(const char* call, const wf_type& given, const char* role);

  [[nodiscard]] wf_scalar scalar() const { return fields[0].scalar; }
  [[nodiscard]] scalars field_types() const;
  [[nodiscard]] int alignment() const;
  /// The result points into this object.
  [[nodiscard]] wf_type described() const;
  bool operator==(const type& other) const;
};

inline bool is_given(const wf_type& given) { return given.scalar != WF_DEFAULT_TYPE || given.field_count != 0; }

/// Checks one of the caller's lists, which may hold up to `most` items, and gives it as a span.
template <class T>
std::span<const T> checked_list(const char* call, const T* first, int count, int most, const char* things) {
  if (count < 0 || count > most) {
    throw invalid_argument(
        call, "there are " + std::to_string(count) + " " + things + "; the limit is " + std::to_string(most));
  }
  if (count > 0 && first == nullptr) throw invalid_argument(call, std::string("the ") + things + " are a null pointer");
  return {first, static_cast<size_t>(count)};
}

/// Checks an enum from C. C lets an enum hold any int, which C++ must not read as the enum, so this reads its bytes.
template <class Enum>
Enum checked_enum(const char* call, const Enum& given, Enum first, Enum last, const char* name) {
  int value = 0;
  memcpy(&value, &given, sizeof(value));
  if (value < first || value > last) throw invalid_type(call, std::to_string(value) + " is not a " + name);
  return given;
}

inline wf_scalar checked_scalar(const char* call, const wf_scalar& given) {
  return checked_enum(call, given, WF_BOOL, WF_COMPLEX128, "wf_scalar that names a type");
}

}  // namespace warpfold::detail::runtime
