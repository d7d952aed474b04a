// C structs from nested tuples.
#pragma once

#include <memory_resource>
#include <span>

#include "native.hpp"

namespace warpfold::python {

/// Holds the C structs of one call. They point into the tuples too, which the caller keeps.
class arena {
 public:
  /// `convert` of each item of a tuple. Null for None.
  template <class T, class Convert>
  std::span<const T> list(nb::handle items, const Convert& convert) {
    if (items.is_none()) return {};
    const auto given = nb::cast<nb::tuple>(items);
    T* const first = static_cast<T*>(memory_.allocate((given.size() + 1) * sizeof(T), alignof(T)));
    for (size_t i = 0; i < given.size(); ++i) first[i] = convert(given[i]);
    return {first, given.size()};
  }

  template <class T>
  std::span<const T> numbers(nb::handle items) {
    return list<T>(items, [](nb::handle item) { return nb::cast<T>(item); });
  }

 private:
  char first_[2048];
  std::pmr::monotonic_buffer_resource memory_{first_, sizeof(first_)};
};

template <class T>
T at(nb::handle items, size_t place) {
  const auto given = nb::cast<nb::tuple>(items);
  if (place >= given.size()) throw nb::index_error();
  if constexpr (std::is_enum_v<T>) return static_cast<T>(nb::cast<int>(given[place]));
  else if constexpr (std::is_same_v<T, nb::handle>) return given[place];
  else return nb::cast<T>(given[place]);
}

inline nb::handle item(nb::handle items, size_t place) { return at<nb::handle>(items, place); }

int count_of(const auto& list) { return static_cast<int>(list.size()); }

/// From None, bytes, or an address.
inline const char* address_in(nb::handle given) {
  if (given.is_none()) return nullptr;
  return nb::isinstance<nb::bytes>(given) ? nb::borrow<nb::bytes>(given).c_str()
                                          : static_cast<char*>(as_pointer(nb::cast<std::uintptr_t>(given)));
}

inline wf_window window_from(nb::handle given) {
  return {at<int64_t>(given, 0), at<int64_t>(given, 1), at<bool>(given, 2)};
}

inline wf_arguments arguments_from(arena& held, nb::handle given) {
  const auto inputs = held.list<wf_array>(item(given, 0), [&](nb::handle array) {
    const auto shape = held.numbers<int64_t>(item(array, 1));
    return wf_array{
        address_in(item(array, 0)), 0,      shape.data(), held.numbers<int64_t>(item(array, 2)).data(), count_of(shape),
        at<int64_t>(array, 3),      nullptr};
  });
  const auto outputs = held.list<wf_output>(item(given, 1), [](nb::handle output) {
    return wf_output{as_pointer(at<std::uintptr_t>(output, 0)), at<int64_t>(output, 1)};
  });
  const auto axes = held.numbers<int64_t>(item(given, 2));
  const auto constants = held.numbers<uint64_t>(item(given, 3));
  return {inputs.data(),
          count_of(inputs),
          outputs.data(),
          count_of(outputs),
          axes.data(),
          count_of(axes),
          constants.data(),
          count_of(constants),
          address_in(item(given, 4)),
          held.list<const void*>(item(given, 5), address_in).data(),
          at<int64_t>(given, 6),
          window_from(item(given, 7)),
          at<double>(given, 8)};
}

/// Checks the status of `use(arguments)`, which runs without the GIL.
template <class Use>
void with_arguments(nb::handle given, const Use& use) {
  arena held;
  const wf_arguments arguments = arguments_from(held, given);
  check_unlocked([&] { return use(&arguments); });
}

}  // namespace warpfold::python
