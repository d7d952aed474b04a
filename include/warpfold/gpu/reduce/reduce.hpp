// A flat reduce from C++: it checks the arguments, and joins the plan to the kernels.
#pragma once

#include <warpfold/gpu/platform/where.hpp>
#include <warpfold/gpu/reduce/exact_kernel.hpp>
#include <warpfold/gpu/reduce/kernel.hpp>
#include <warpfold/gpu/reduce/mailbox.hpp>
#include <warpfold/gpu/reduce/plan.hpp>

namespace warpfold::detail {

template <class Context, view View, class Out, class Fold>
void run_reduce(const Context& context, const View& input, const Out& out, const Fold& fold) {
  constexpr flat_facts shape = flat_facts_for<View, Fold>();
  if constexpr (shape.is_exact != 0) launch_exact(context, shape, input, out, fold);
  else launch_reduce(context, shape, input, out, fold);
}

template <class Context, view View, class Out, class Fold>
void gpu_reduce_into(const Context& context, const View& input, const Out& out, const Fold& fold) {
  check_device_items(context.name(), input.size());
  context.check(named{input, "the input"}, named{fold.init, "the init"}, named{written(out, 1), "the output"});
  run_reduce(context, input, out, fold);
}

/// The kernel writes straight to pinned host memory, which saves a copy.
template <class Source, view View, class Fold>
maybe<typename Fold::result> gpu_reduce(const cuda_context<Source>& context, const View& input, const Fold& fold) {
  using result = typename Fold::result;
  const cuda_launcher& call = context.launcher();
  if (call.capturing())
    throw invalid_argument(
        call.name(),
        "the stream is being captured, so it cannot be waited for; use reduce_into, or call this outside the capture");

  auto& source = pool_of(call);
  auto* const box = static_cast<mailbox<result>*>(source.take_mailbox(call));
  const on_exit give_back([&] { source.return_mailbox(box); });
  box->delivered = 0;
  gpu_reduce_into(context, input, mailbox_output<result>{box}, fold);
  call.wait_for(box->delivered);
  return box->delivered != 0 ? maybe<result>(box->result.get()) : maybe<result>();
}

}  // namespace warpfold::detail
