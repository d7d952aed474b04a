// reduce on the GPU: the host's side.
#pragma once

#include <warpfold/gpu/platform/launch_context.hpp>
#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/reduce/exact_kernel.hpp>
#include <warpfold/gpu/reduce/kernel.hpp>

namespace warpfold::detail {

template <class Context, view View, class Out, class Fold>
void run_reduce(const Context& context, const View& input, const Out& out, const Fold& fold) {
  using shape = whole_input_shape_t<View, Fold>;
  const reduce_plan plan = plan_reduce(shape{}, input.size(), shape::max_blocks);
  context.run(reduce_scratch_bytes(shape{}, input.size(), sizeof(slot<typename Fold::state>)),
              [&](const auto& call, const workspace& scratch) {
                call.template launch<reduce_kernel<shape, View, Out, Fold>>(plan.blocks, shape::threads, input, out,
                                                                            fold, plan, scratch);
              });
}

template <class Context, view View, class Out, sums_floats_exactly Fold>
void run_reduce(const Context& context, const View& input, const Out& out, const Fold& fold) {
  using shape = exact_shape_t<View, Fold>;
  context.run(workspace::header_bytes, [&](const auto& call, const workspace& scratch) {
    const exact_plan plan = plan_exact(shape{}, input.size(), call.multiprocessors());
    call.template launch<exact_kernel<shape, View, Out, Fold>>(plan.blocks, shape::threads, input, out, fold,
                                                               plan.chunk_items, scratch);
  });
}

template <class Context, view View, class Out, class Fold>
void gpu_reduce_into(const Context& context, const View& input, const Out& out, const Fold& fold) {
  check_device_items(context.name(), input.size());
  context.check(named{input, "the input"}, named{fold.init, "the init"}, named{written(out, 1), "the output"});
  run_reduce(context, input, out, fold);
}

/// The kernel writes straight to pinned host memory, which saves a copy.
template <class Source, view View, class Fold>
maybe<typename Fold::result> gpu_reduce(const launch_context<Source>& context, const View& input, const Fold& fold) {
  using result = typename Fold::result;
  const cuda_launcher& call = context.call();
  if (call.capturing())
    throw invalid_argument(
        call.name(),
        "the stream is being captured, so it cannot be waited for; use reduce_into, or call this outside the capture");

  pool& source = pool::of(call);
  auto* const box = static_cast<typename mailbox_output<result>::contents*>(source.take_mailbox(call));
  const on_exit give_back([&] { source.return_mailbox(box); });
  box->delivered = 0;
  gpu_reduce_into(context, input, mailbox_output<result>{box}, fold);
  call.wait_for(box->delivered);
  return box->delivered != 0 ? maybe<result>(box->result.get()) : maybe<result>();
}

}  // namespace warpfold::detail
