// Plans and launches a flat reduce.
#pragma once

#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/reduce/arguments.hpp>

namespace warpfold::detail {

/// The scratch that suffices for `count` items or fewer.
inline size_t reduce_scratch_bytes(const flat_facts& shape, int64_t count) {
  if (plan_reduce(shape, count, shape.max_blocks).blocks == 1) return 0;
  const int64_t blocks = lesser<int64_t>(divide_up(count, shape.warps * shape.least_share), shape.max_blocks);
  return workspace::header_bytes + (blocks * shape.state_bytes);
}

template <class Context, class View, class Out, class Fold>
void launch_reduce(const Context& context, const flat_facts& shape, const View& input, const Out& out,
                   const Fold& fold) {
  const reduce_plan plan = plan_reduce(shape, input.size(), shape.max_blocks);
  context.run(reduce_scratch_bytes(shape, input.size()), [&](const auto& launcher, const workspace& scratch) {
    launcher.launch(kernels::reduce{}, {plan.blocks, shape.threads}, input, out, fold, plan, scratch);
  });
}

/// Replaces `launch_reduce` when `shape.is_exact`.
template <class Context, class View, class Out, class Fold>
void launch_exact(const Context& context, const flat_facts& shape, const View& input, const Out& out,
                  const Fold& fold) {
  context.run(workspace::header_bytes, [&](const auto& launcher, const workspace& scratch) {
    const int64_t rounds = divide_up(greater<int64_t>(input.size(), 1), shape.warps * shape.tile_items);
    const int64_t blocks =
        lesser<int64_t>(rounds, lesser(launcher.multiprocessors() * shape.blocks_each, shape.max_blocks));
    // Chunks are short enough for each warp to get several.
    const auto tiles = static_cast<int>(lesser<int64_t>(floor_power_of_two(rounds / blocks / 8), shape.chunk_tiles));
    launcher.launch(kernels::exact{}, {blocks, shape.threads}, input, out, fold, tiles * shape.tile_items, scratch);
  });
}

}  // namespace warpfold::detail
