// The interpreter's loops: one for each kind of step and each type that it takes. A function may contain a step only if
// its loop exists here.
#include <warpfold/cpu/leaves/halves.hpp>
#include <warpfold/cpu/leaves/lane_rows.hpp>
#include <warpfold/cpu/leaves/vectors.hpp>

#include "plan/function.hpp"

namespace warpfold::detail::runtime {
namespace {

/// Compilers vectorise loops over bytes, but not over bools.
template <class T>
using stored_t = choose_t<same<T, bool>, uint8_t, T>;

template <class T>
T load(const void* array, int k) {
  if constexpr (same<T, bool>) return static_cast<const uint8_t*>(array)[k] != 0;
  else return static_cast<const T*>(array)[k];
}

template <class Step, class Result, class A, class B = none, class C = none>
void loop(int count, const void* a, [[maybe_unused]] const void* b, [[maybe_unused]] const void* c, void* out) {
  const auto run = [=](auto /*width*/) {
    auto* const results = static_cast<stored_t<Result>*>(out);
#pragma omp simd
    for (int k = 0; k < count; ++k) {
      if constexpr (same<B, none>) {
        results[k] = Step{}(load<A>(a, k));
      } else if constexpr (same<C, none>) {
        results[k] = Step{}(load<A>(a, k), load<B>(b, k));
      } else {
        const B first = load<B>(b, k);
        const C second = load<C>(c, k);
        results[k] = Step{}(load<A>(a, k), first, second);
      }
    }
  };
  // A second copy for wide vectors is worth its compile time only for the usual types.
  constexpr bool usual = ordered_number<Result> && ordered_number<A> &&
                         greater(sizeof(Result), sizeof(choose_t<same<B, none>, A, B>)) >= 4;
  if constexpr (usual) with_widest_vectors(run);
  else run(0);
}

template <class Step, class... Operands>
step_loop* loop_giving(wf_scalar result) {
  if constexpr (requires(Operands... operands) { Step{}(operands...); }) {
    using gives = decltype(Step{}(declval<Operands>()...));
    return result == scalar_of<gives> ? loop<Step, gives, Operands...> : nullptr;
  } else {
    return nullptr;
  }
}

template <class Step>
step_loop* unary(wf_scalar result, wf_scalar operand) {
  return with_scalar(operand, [&]<class T>(type_is<T> /*operand*/) { return loop_giving<Step, T>(result); });
}

template <class Step>
step_loop* binary(wf_scalar result, wf_scalar operand) {
  return with_scalar(operand, [&]<class T>(type_is<T> /*operand*/) { return loop_giving<Step, T, T>(result); });
}

step_loop* selection(wf_scalar result, wf_scalar operand) {
  if (result != operand) return nullptr;
  return with_scalar(operand, []<class T>(type_is<T> /*operand*/) -> step_loop* {
    using word = choose_t<complex_number<T>, T, bits_t<T>>;
    return loop<step::select, word, bool, word, word>;
  });
}

template <half Half>
void widening(int count, const void* a, const void* /*b*/, const void* /*c*/, void* out) {
  widen_halves(static_cast<const Half*>(a), count, static_cast<float*>(out));
}

template <half Half>
void narrowing(int count, const void* a, const void* /*b*/, const void* /*c*/, void* out) {
  narrow_floats(static_cast<const float*>(a), count, static_cast<Half*>(out));
}

template <floating T>
void exponentials(int count, const void* a, const void* /*b*/, const void* /*c*/, void* out) {
  step_row<row_step::exp, T>({static_cast<const T*>(a)}, count, 0, 0, 1, static_cast<T*>(out));
}

step_loop* exponential(wf_scalar result, wf_scalar operand) {
  return result != operand      ? nullptr
         : result == WF_FLOAT32 ? exponentials<float>
         : result == WF_FLOAT64 ? exponentials<double>
                                : nullptr;
}

step_loop* conversion(wf_scalar result, wf_scalar operand) {
  if (result == WF_FLOAT16 && operand == WF_FLOAT32) return narrowing<float16>;
  if (result == WF_BFLOAT16 && operand == WF_FLOAT32) return narrowing<bfloat16>;
  if (result == WF_FLOAT32 && operand == WF_FLOAT16) return widening<float16>;
  if (result == WF_FLOAT32 && operand == WF_BFLOAT16) return widening<bfloat16>;
  return with_scalar(result,
                     [&]<class To>(type_is<To> /*result*/) { return unary<step::convert<To>>(result, operand); });
}

}  // namespace

const opcode_facts& facts_about(wf_opcode opcode) {
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define WARPFOLD_STEP(name, operands, kind) \
  {                                         \
    #name, operands, kind<step::name>       \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  // In the order of wf_opcode.
  static constexpr opcode_facts all[] = {
      {"argument", 0, nullptr},
      {"constant", 0, nullptr},
      {"convert", 1, conversion},
      {"select", 3, selection},
      WARPFOLD_STEP(add, 2, binary),
      WARPFOLD_STEP(subtract, 2, binary),
      WARPFOLD_STEP(multiply, 2, binary),
      WARPFOLD_STEP(divide, 2, binary),
      WARPFOLD_STEP(floor_divide, 2, binary),
      WARPFOLD_STEP(remainder, 2, binary),
      WARPFOLD_STEP(lesser, 2, binary),
      WARPFOLD_STEP(greater, 2, binary),
      WARPFOLD_STEP(negate, 1, unary),
      WARPFOLD_STEP(absolute, 1, unary),
      WARPFOLD_STEP(floor, 1, unary),
      WARPFOLD_STEP(sqrt, 1, unary),
      {"exp", 1, exponential},
      WARPFOLD_STEP(log, 1, unary),
      WARPFOLD_STEP(is_less, 2, binary),
      WARPFOLD_STEP(is_at_most, 2, binary),
      WARPFOLD_STEP(is_equal, 2, binary),
      WARPFOLD_STEP(and_bits, 2, binary),
      WARPFOLD_STEP(or_bits, 2, binary),
      WARPFOLD_STEP(xor_bits, 2, binary),
      WARPFOLD_STEP(not_bits, 1, unary),
      WARPFOLD_STEP(shift_left, 2, binary),
      WARPFOLD_STEP(shift_right, 2, binary),
      WARPFOLD_STEP(real_part, 1, unary),
      WARPFOLD_STEP(imaginary_part, 1, unary),
      WARPFOLD_STEP(make_complex, 2, binary),
  };
#undef WARPFOLD_STEP
  static_assert(std::size(all) == WF_COMPLEX + 1);
  return all[opcode];
}

}  // namespace warpfold::detail::runtime
