// Lists the memory that a call's arguments name, so that a back end can check it before anything runs.
#pragma once

#include <warpfold/host/errors.hpp>
#include <warpfold/host/iterators.hpp>
#include <warpfold/views/columns.hpp>
#include <warpfold/views/views.hpp>

namespace warpfold::detail {

template <class Argument>
inline constexpr bool is_reversed_array = false;
template <std::contiguous_iterator Iterator, class Item, class Difference>
inline constexpr bool is_reversed_array<iterator_view<std::reverse_iterator<Iterator>, Item, Difference>> = true;

/// A reversed array's items, in memory order.
template <class View>
auto unreversed(const View& array) {
  return span_view<const typename View::item>{{array.size()}, std::to_address(array.first.base()) - array.size()};
}

/// Calls `visit(address, count, role)` for each array behind `input`: a view, an init, or a result of `written`.
template <class Argument, class Visit>
void for_each_buffer(const Argument& input, const char* role, const Visit& visit) {
  if constexpr (instance_of<Argument, span_view>) {
    // An array of unknown length cannot be checked: it may be empty, or start before its first segment.
    if (input.size() > 0 && input.size() != unknown_length) visit(input.data, input.size(), role);
  } else if constexpr (is_reversed_array<Argument>) {
    if (input.size() != unknown_length) detail::for_each_buffer(detail::unreversed(input), role, visit);
  } else if constexpr (instance_of<Argument, device_value>) {
    visit(input.pointer, 1, role);
  } else if constexpr (instance_of<Argument, zip_view>) {
    detail::spread([&](const auto&... bases) { (detail::for_each_buffer(bases, role, visit), ...); }, input.bases);
  } else if constexpr (instance_of<Argument, gather_view>) {
    detail::for_each_buffer(input.values, role, visit);
    detail::for_each_buffer(input.indices, role, visit);
  } else if constexpr (view<Argument> && requires { input.base; }) {
    if constexpr (instance_of<Argument, prefix_view>) visit(input.wanted, 1, "the count");
    detail::for_each_buffer(input.base, role, visit);
  }
}

/// An argument, and its name in error messages.
template <class T>
struct named {
  const T& argument;
  const char* role;
};

template <class T>
named(const T&, const char*) -> named<T>;

/// The memory of `count` results, if the host can know it.
template <class Out>
auto written(const Out& out, int64_t count) {
  if constexpr (std::is_pointer_v<Out>) return span_view<std::remove_pointer_t<Out>>{{count}, out};
  else if constexpr (instance_of<Out, columns>)
    return detail::spread([count](auto*... arrays) { return detail::zipped(detail::written(arrays, count)...); },
                          out.arrays);
  else if constexpr (requires { out.memory_behind(count); }) return out.memory_behind(count);
  else if constexpr (instance_of<Out, std::reverse_iterator>)
    return iterator_view<Out, std::iter_value_t<Out>, std::iter_difference_t<Out>>{{count}, out};
  else return none{};
}

inline void check_address(const char* call, const void* address, size_t alignment, const char* role) {
  if (address == nullptr) throw invalid_argument(call, formatted("%s is a null pointer", role));
  if (const auto excess = reinterpret_cast<std::uintptr_t>(address) % alignment; excess != 0) {
    throw invalid_argument(
        call, formatted("%s starts %zu bytes past an address aligned for its type; copy it to a multiple of %zu", role,
                        excess, alignment));
  }
}

/// Checks that each array is non-null and aligned, then calls the back end's own check, `reachable(address, role)`.
template <class Reachable, class... Arguments>
void check_buffers(const char* call, const Reachable& reachable, const named<Arguments>&... arguments) {
  [[maybe_unused]] const auto check = [&]<class T>(const T* address, int64_t /*count*/, const char* role) {
    check_address(call, address, alignof(T), role);
    reachable(address, role);
  };
  (detail::for_each_buffer(arguments.argument, arguments.role, check), ...);
}

/// Refuses an output that shares memory with any of `others`.
template <class Out, class... Others>
void check_apart(const char* call, const named<Out>& output, const named<Others>&... others) {
  const auto number = [](const void* address) { return reinterpret_cast<std::uintptr_t>(address); };
  detail::for_each_buffer(output.argument, output.role, [&](const auto* out, int64_t results, const char* /*role*/) {
    const auto check = [&](const auto* address, int64_t count, const char* role) {
      if (number(out) >= number(address) + (count * sizeof(*address)) ||
          number(address) >= number(out) + (results * sizeof(*out)))
        return;
      throw invalid_argument(call, std::string(output.role) + " overlaps " + role + "; give it memory of its own");
    };
    (detail::for_each_buffer(others.argument, others.role, check), ...);
  });
}

}  // namespace warpfold::detail
