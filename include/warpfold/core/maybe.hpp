// A value that may be absent, for host and device.
#pragma once

#include <warpfold/core/tuple.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// A bool that fills a `Word`. Next to padding, the GPU's compiler would copy a plain one byte by byte.
template <class Word>
class wide_bool {
 public:
  // NOLINTBEGIN(*-explicit-*)
  WARPFOLD_HOST_DEVICE wide_bool(bool value) : word_(value ? 1 : 0) {}
  WARPFOLD_HOST_DEVICE operator bool() const { return word_ != 0; }
  // NOLINTEND(*-explicit-*)

 private:
  Word word_;
};

/// Holds a T or nothing, and is trivially copyable if T is. It constructs and destroys its T, and never assigns to it.
template <class T, bool Trivial = trivially_copyable<T>>
struct maybe {
  union {
    // With a narrower type, the GPU's compiler would take the value apart byte by byte.
    bits_t<char[alignof(T)]> nothing = 0;
    T value;
  };
  wide_bool<bits_t<char[lesser<size_t>(alignof(T), 4)]>> present = false;

  WARPFOLD_HOST_DEVICE maybe() {}  // NOLINT(*-use-equals-default): T may have no default constructor.
  WARPFOLD_HOST_DEVICE explicit maybe(const T& given) : value(given), present(true) {}

  WARPFOLD_HOST_DEVICE void set(T given) {
    ::new (static_cast<void*>(&value)) T(std::move(given));
    present = true;
  }
};

template <class T>
struct maybe<T, false> {
  union {
    char nothing = 0;
    T value;
  };
  bool present = false;

  WARPFOLD_HOST_DEVICE maybe() {}  // NOLINT(*-use-equals-default): the union has no default of its own.
  WARPFOLD_HOST_DEVICE explicit maybe(T given) : value(std::move(given)), present(true) {}
  WARPFOLD_HOST_DEVICE maybe(const maybe& other) {
    if (other.present) set(other.value);
  }
  WARPFOLD_HOST_DEVICE maybe(maybe&& other) {  // NOLINT(*-noexcept-move-*): T's own may throw.
    if (other.present) set(std::move(other.value));
  }
  WARPFOLD_HOST_DEVICE maybe& operator=(maybe other) {
    clear();
    if (other.present) set(std::move(other.value));
    return *this;
  }
  WARPFOLD_HOST_DEVICE ~maybe() { clear(); }

  WARPFOLD_HOST_DEVICE void set(T given) {
    clear();
    ::new (static_cast<void*>(&value)) T(std::move(given));
    present = true;
  }

 private:
  WARPFOLD_HOST_DEVICE void clear() {
    if (present) value.~T();
    present = false;
  }
};

/// A copy of the T whose bytes are at `bytes`.
template <class T>
WARPFOLD_HOST_DEVICE T from_bytes(const void* bytes) {
  union unconstructed {
    T value;
    WARPFOLD_HOST_DEVICE unconstructed() {}   // NOLINT(*-use-equals-default,*-member-init)
    WARPFOLD_HOST_DEVICE ~unconstructed() {}  // NOLINT(*-use-equals-default)
  } storage;
  memcpy(static_cast<void*>(&storage.value), bytes, sizeof(T));
  return storage.value;
}

/// Holds `value` if `present`. A trivially copyable value is stored either way, which avoids a branch.
template <class T>
WARPFOLD_HOST_DEVICE maybe<T> present_if(bool present, const T& value) {
  if constexpr (!trivially_copyable<T>) {
    if (!present) return {};
  }
  maybe<T> held(value);
  held.present = present;
  return held;
}

template <class T>
struct unwrap : type_is<T> {};
template <class T, bool Trivial>
struct unwrap<maybe<T, Trivial>> : type_is<T> {};
/// The type of an item when it is present: `Item` without its `maybe`.
template <class Item>
using present_t = typename unwrap<Item>::type;

/// The item of a zip of masked inputs. It is absent if any field is, but keeps the separate `fields` for `each`.
template <class... Items>
struct partly_absent : maybe<tuple<present_t<Items>...>> {
  tuple<Items...> fields;
};
template <class... Items>
struct unwrap<partly_absent<Items...>> : type_is<tuple<present_t<Items>...>> {};

template <class Item>
concept may_be_absent = !same<Item, present_t<Item>>;

template <class Item>
WARPFOLD_HOST_DEVICE bool is_present(const Item& item) {
  if constexpr (may_be_absent<Item>) return item.present;
  else return true;
}

template <class Item>
WARPFOLD_HOST_DEVICE const present_t<Item>& value_of(const Item& item) {
  if constexpr (may_be_absent<Item>) return item.value;
  else return item;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
