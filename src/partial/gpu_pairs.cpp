// Lets the host join the states of an operator that has code only for the GPU. Each pair of states is sent to the GPU
// as a row to reduce.
#include <warpfold/partial/record_buffer.hpp>

#include "jit/device.hpp"
#include "partial.hpp"
#include "plan/back_ends.hpp"

namespace warpfold::detail::runtime {
namespace {

void join_on_gpu(const fold_part& part, int device_number, const char* left, const char* right, void* out,
                 int64_t count) {
  const wf_where where{.gpu = true, .device = device_number < 0 ? wf_current_device() : device_number};
  const on_device device("partial", where);
  const driver_stream call("partial", device.stream());

  const size_t bytes = part.accumulator.bytes;
  record_list pairs(divide_up(2 * count * part.accumulator.bytes, 4));
  for (int64_t k = 0; k < 2 * count; ++k)
    memcpy(reinterpret_cast<char*>(pairs.data()) + (k * bytes), (k % 2 == 0 ? left : right) + (k / 2 * bytes), bytes);
  const record_buffer operands(call, pairs);
  const record_buffer results(call, std::ssize(pairs));

  const wf_view view{.type = part.accumulator.described()};
  const wf_fold fold{.source = part.lto_ir.empty() ? part.source.c_str() : nullptr,
                     .lto_ir = part.lto_ir.data(),
                     .lto_ir_bytes = part.lto_ir.size(),
                     .name = part.name.c_str()};
  const plan code({.input = &view, .folds = &fold});
  const int64_t shape[] = {count, 2};
  const int64_t axis = 1;
  const wf_array input{.data = operands.words(), .shape = shape, .rank = 2};
  const wf_output output{results.words(), count};
  run_on_gpu({code, {&input, 1, &output, 1, &axis, 1}}, where);
  copy_and_wait(call, out, results.words(), count * bytes);
}

}  // namespace

plan with_pairs_on(int device, plan code) {
  for (fold_part& part : code.folds) {
    if (part.name.empty() || part.pairs) continue;
    part.pairs = [own = part, device](const void* left, const void* right, void* out, int64_t count) {
      join_on_gpu(own, device, static_cast<const char*>(left), static_cast<const char*>(right), out, count);
      return 0;
    };
  }
  return code;
}

}  // namespace warpfold::detail::runtime
