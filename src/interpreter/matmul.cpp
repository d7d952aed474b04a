#include "matmul.hpp"

#include <warpfold/cpu/matmul/matmul.hpp>

namespace warpfold::detail::runtime {

void multiply_matrices(const bound_call& call, const cpu& where) {
  const product_layout& shape = call.products.value();
  with_scalar(call.code.input.fields[0], [&]<class Item>(type_is<Item> /*item*/) {
    if constexpr (floating<promoted_t<Item>>) {
      if (call.code.outputs[0].scalar() == scalar_of<Item>) cpu_matmul(where, call.operands<Item, Item>(), shape);
      else cpu_matmul(where, call.operands<Item, promoted_t<Item>>(), shape);
    }
    return true;
  });
}

}  // namespace warpfold::detail::runtime
