// What every Thrust-shaped call shares: its back end, its wait, its exceptions, and Thrust's rules for functors.
#pragma once

#include <thrust/functional.h>
#include <thrust/pair.h>
#ifdef __CUDACC__
#include <thrust/system/cuda/error.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/system/detail/bad_alloc.h>
#include <thrust/system_error.h>
#endif

#include <warpfold/compat/shared.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail::like_thrust {

template <class Iterator>
using value_t = std::remove_cv_t<std::iter_value_t<Iterator>>;

/// Gives `Function` a result type that the host can see, even if it is a `__device__` lambda.
template <class Result, class Function>
struct giving {
  mutable Function function;

  template <class... Operands>
  WARPFOLD_HOST_DEVICE Result operator()(const Operands&... operands) const {
    return static_cast<Result>(function(operands...));
  }
};

/// `function`, whose result is taken to be an `Otherwise` if the host cannot see its type.
template <class Otherwise, class Function>
auto visible(Function function) {
  if constexpr (hides_return_type<Function>) return giving<Otherwise, Function>{function};
  else return function;
}

}  // namespace warpfold::detail::like_thrust
WARPFOLD_END_SHARED_CODE

namespace warpfold::detail::like_thrust {

/// `op`, with the accumulator type of `op(first, item)`; or `First` if the host cannot see that type.
template <class First, class Op>
auto from(Op op) {
  if constexpr (hides_return_type<Op>) return accumulate_as<First>(op);
  else return op;
}

/// An iterator that stands for the systems of all these.
template <class First, class... Rest>
auto deciding_iterator() {
  if constexpr (sizeof...(Rest) == 0) {
    return type_is<First>{};
  } else {
    using enum memory_system;
    using other = typename decltype(deciding_iterator<Rest...>())::type;
    static_assert(system_of<First> == system_of<other> || system_of<First> == any || system_of<other> == any,
                  "warpfold: some of these iterators are on the host and others on the device; pass iterators of one "
                  "system, or a policy if it can reach both");
    return type_is<choose_t<system_of<First> == any, other, First>>{};
  }
}

/// `Steps{}(where, arguments...)` as one of Thrust's algorithms. It takes an optional policy, and then arguments of
/// which the first `Iterators` are iterators.
template <class Steps, size_t Iterators, bool PerThread>
class algorithm {
 public:
  template <class First, class... Rest>
  auto operator()(First&& first, Rest... rest) const {  // NOLINT(*-missing-std-forward)
    if constexpr (iterator_like<First>) {
      const auto where = backend_for<std::decay_t<First>, Rest...>(std::make_index_sequence<Iterators>{});
      return run(where, std::decay_t<First>(first), rest...);
    } else {
      static_assert(runnable<First>,
                    "warpfold: the first argument must be an iterator, one of Thrust's policies, "
                    "warpfold::cpu or warpfold::gpu");
      return run(first, rest...);
    }
  }

 private:
  template <class... Arguments, size_t... I>
  static auto backend_for(std::index_sequence<I...> /*each*/) {
    using iterator = decltype(deciding_iterator<std::tuple_element_t<I, std::tuple<Arguments...>>...>());
    return chosen_backend<PerThread, typename iterator::type, none>();
  }

  template <class Policy, class... Arguments>
  static auto run(Policy& policy, Arguments... arguments) {
#ifdef __CUDACC__
    try {
      return run_and_wait(policy, arguments...);
    } catch (const cuda_error& failure) {
      throw THRUST_NS_QUALIFIER::system_error(failure.code(), THRUST_NS_QUALIFIER::cuda_category(), failure.what());
    } catch (const out_of_memory& failure) {
      throw THRUST_NS_QUALIFIER::system::detail::bad_alloc(failure.what());
    }
#else
    return run_and_wait(policy, arguments...);
#endif
  }

  template <class Policy, class... Arguments>
  static auto run_and_wait(Policy& policy, Arguments... arguments) {
    const auto& where = detail::backend_of(policy);
    if constexpr (std::is_void_v<decltype(Steps{}(where, arguments...))>) {
      Steps{}(where, arguments...);
      wait(policy, where);
    } else {
      auto result = Steps{}(where, arguments...);
      if constexpr (!requires { Steps::waits; }) wait(policy, where);
      return result;
    }
  }

  template <class Policy, class Where>
  static void wait([[maybe_unused]] Policy& policy, [[maybe_unused]] const Where& where) {
#if WARPFOLD_HAS_GPU
    if constexpr (!is_cpu<Where>) {
      // Thrust's customisation point, by which `par_nosync` says no.
      if constexpr (requires(plain_t<Policy> own) { must_perform_optional_stream_synchronization(own); }) {
        if (plain_t<Policy> own = policy; !must_perform_optional_stream_synchronization(own)) return;
      }
      wait_for_stream(cuda_launcher("thrust", where.stream()));
    }
#endif
  }
};

}  // namespace warpfold::detail::like_thrust
