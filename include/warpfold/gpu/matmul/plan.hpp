// Plans and launches matrix products.
#pragma once

#include <warpfold/gpu/matmul/arguments.hpp>
#include <warpfold/gpu/platform/limits.hpp>

namespace warpfold::detail {

class product_launch {
 public:
  product_launch(const product_layout& shape, int item_bytes)
      : item_bytes_(item_bytes), number_bytes_(greater(item_bytes, 4)) {
    plan_.shape = shape;
    const int64_t each = shape.rows.lines * shape.columns.lines;
    if (shape.depth <= 8 || (shape.depth <= 64 && each <= 256)) plan_short();
    else if (shape.rows.lines <= product_layout::thin_lines) plan_thin();
    else plan_tiles();
  }

  [[nodiscard]] size_t scratch_bytes() const {
    return is_cut() ? workspace::header_bytes + (plan_.pieces.value() * plan_.shape.results() * number_bytes_) : 0;
  }

  template <class Launcher, class Arrays>
  void launch(const Launcher& launcher, const Arrays& arrays, const workspace& scratch) const {
    constexpr int threads = product_tuning::threads;
    const grid by_results{divide_up(plan_.shape.results(), threads), threads};
    const grid by_tiles{tiles() * plan_.pieces.value(), threads};
    product_plan plan = plan_;
    plan.scratch = scratch;
    if (route_ == route::by_results) launcher.launch(kernels::short_products{}, by_results, arrays, plan);
    else if (route_ == route::thin) launcher.launch(kernels::thin_products{}, by_tiles, arrays, plan);
    else launcher.launch(kernels::tile_products{}, by_tiles, arrays, plan);
    if (is_cut()) launcher.launch(kernels::join_products{}, by_results, arrays, plan);
  }

 private:
  enum class route : uint8_t { by_results, thin, tiles };

  [[nodiscard]] bool is_cut() const { return plan_.pieces.value() > 1; }
  [[nodiscard]] int64_t tiles() const {
    return plan_.shape.batches * plan_.row_tiles.value() * plan_.column_tiles.value();
  }

  void tile(route chosen, int rows, int columns) {
    route_ = chosen;
    plan_.row_tiles = divisor(divide_up(plan_.shape.rows.lines, rows));
    plan_.column_tiles = divisor(divide_up(plan_.shape.columns.lines, columns));
  }

  /// Halves the pieces, down to `least` items, until there are `wanted` blocks.
  void cut(int64_t least, int wanted) {
    const auto pieces = [&] { return divide_up(plan_.shape.depth, plan_.piece_items); };
    while (plan_.piece_items > least && tiles() * pieces() < wanted) plan_.piece_items /= 2;
    plan_.pieces = divisor(pieces());
  }

  void start_pieces(int64_t step) {
    plan_.piece_items = step << lesser(bits_below(divide_up(plan_.shape.depth, step)), product_tuning::levels);
  }

  void plan_short() {
    tile(route::by_results, 1, 1);
    plan_.piece_items = plan_.shape.depth;
  }

  void plan_tiles() {
    const product_tile_shape shape(number_bytes_);
    tile(route::tiles, shape.rows(), product_tile_shape::columns);
    start_pieces(shape.depth);
    // Short pieces spend much on their totals, and so are only for a GPU that would be idle.
    cut(512, product_tuning::wanted_blocks);
    cut(64, product_tuning::wanted_blocks / 8);
  }

  void plan_thin() {
    using shape = thin_product_shape;
    const operand_layout& columns = plan_.shape.columns;
    const int run = shape(item_bytes_).run;
    // A warp's lanes lie along the lines as far as memory does, and where there are too few columns for them.
    const int useful = columns.item_stride == 1 ? bits_below(divide_up(plan_.shape.depth, shape::warps * run)) : 0;
    const int spare = 5 - bits_below(divide_up(columns.lines, shape::columns_each));
    plan_.log_lanes = lesser(greater(greater(useful, spare), shape::least_log_lanes), 5);
    tile(route::thin, shape::rows, shape::columns_each << (5 - plan_.log_lanes));
    const int64_t step = int64_t{shape::warps} * run << plan_.log_lanes;
    start_pieces(step);
    cut(4 * step, product_tuning::wanted_blocks);
  }

  product_plan plan_;
  int item_bytes_, number_bytes_;
  route route_ = route::tiles;
};

template <class Context, class Arrays>
void gpu_matmul(const Context& context, const Arrays& arrays, const product_layout& shape, int item_bytes) {
  if (shape.results() == 0) return;
  check_device_items(context.name(), shape.results(), divide_up(shape.depth, 4096));
  check_device_extent(context.name(), shape.depth, int64_t{1} << 40, "items in a line");
  const product_launch plan(shape, item_bytes);
  context.run(
      plan.scratch_bytes(),
      [&](const auto& launcher, const workspace& scratch) { plan.launch(launcher, arrays, scratch); },
      workspace::any_header);
}

}  // namespace warpfold::detail
