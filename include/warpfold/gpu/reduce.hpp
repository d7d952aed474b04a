// reduce on the GPU: the host's side.
#pragma once

#include <warpfold/gpu/reduce_kernel.hpp>
#include <warpfold/gpu/scratch.hpp>
#include <warpfold/host/buffers.hpp>

namespace warpfold::detail {

template <class View, class Fold>
constexpr bool fits_gpu() {
  constexpr bool fits =
      greater(sizeof(present_t<typename View::item>),
              greater(sizeof(typename Fold::present_state), sizeof(typename Fold::result))) <= largest_device_value;
  static_assert(
      fits,
      "warpfold: on the GPU an item, accumulator or result must fit in 1 KiB (1024 bytes); the CPU has no such limit");
  return fits;
}

template <class Fold, view View>
void measure_reduce(const char* name, const measure& where, const View& input) {
  using state = typename Fold::state;
  if (where.bytes == nullptr) throw invalid_argument(name, "warpfold::measure was given a null pointer for the size");
  *where.bytes = with_alignment_slack(reduce_scratch_bytes<reduce_shape_t<View, state>, state>(input.size()));
}

template <class Shape, class Source, view View, class Out, class Fold>
void launch_reduce(const gpu_call& call, Source& source, const View& input, const Out& out, const Fold& fold) {
  if (input.size() > most_device_items) {
    throw invalid_argument(call.name(),
                           "the input holds " + std::to_string(input.size()) + " items; the GPU takes up to 2^46");
  }
  check_buffers(call.name(), input, call);
  check_init(call.name(), fold.init, call);
  check_output(call.name(), out, call);

  const reduce_plan plan = plan_reduce<Shape>(input.size());
  with_scratch(call, source, reduce_scratch_bytes<Shape, typename Fold::state>(input.size()),
               [&](const workspace& scratch) {
                 call.launch<reduce_kernel<Shape, View, Out, Fold>>(plan.blocks, Shape::threads, input, out, fold, plan,
                                                                    scratch);
               });
}

template <class Resource, view View, class Out, class Fold>
void gpu_reduce_into(const char* name, const gpu<Resource>& where, const View& input, const Out& out,
                     const Fold& fold) {
  if constexpr (fits_gpu<View, Fold>()) {
    const gpu_call call(name, where.stream());
    launch_reduce<reduce_shape_t<View, typename Fold::state>>(call, where.resource(), input, out, fold);
  }
}

/// The kernel writes straight to pinned host memory, which saves a copy.
template <class Resource, view View, class Fold>
maybe<typename Fold::result> gpu_reduce(const char* name, const gpu<Resource>& where, const View& input,
                                        const Fold& fold) {
  using result = typename Fold::result;
  if constexpr (fits_gpu<View, Fold>()) {
    const gpu_call call(name, where.stream());
    if (call.capturing())
      throw invalid_argument(name, "the stream is being captured, so it cannot be waited for; use reduce_into");

    pool& source = pool::of(call);
    auto* const box = static_cast<typename mailbox_output<result>::contents*>(source.take_mailbox(call));
    const on_exit give_back([&] { source.return_mailbox(box); });
    box->delivered = 0;
    launch_reduce<reduce_shape_t<View, typename Fold::state>>(call, where.resource(), input,
                                                              mailbox_output<result>{box}, fold);
    call.wait_for(box->delivered);
    if (box->delivered != 0) return maybe<result>(box->result.get());
  }
  return {};
}

}  // namespace warpfold::detail
