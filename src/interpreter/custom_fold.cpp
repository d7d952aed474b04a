// A caller's own operator as an array_fold: a function of steps, or one that takes arrays of pairs.
#include "array_fold.hpp"

namespace warpfold::detail::runtime {
namespace {

class custom_fold final : public array_fold {
 public:
  custom_fold(const char* call, const fold_part& part, const scalars& items, const uint64_t* constants)
      : array_fold(part.accumulator.bytes, false),
        call_(call),
        part_(part),
        lifting_(conversion(items, part.accumulator.field_types())),
        steps_(part.steps, constants) {}

  void lift(const column_list& items, const pieces& cut, char* states) override {
    outputs_.clear();
    list_fields(outputs_, part_.accumulator, states);
    lifting_.run(cut.items, items, outputs_);
  }

  void join(int count, const char* left, int left_step, const char* right, int right_step, char* out) override {
    if (part_.pairs)
      return call_pairs(count, {const_cast<char*>(left), left_step * state_bytes},
                        {const_cast<char*>(right), right_step * state_bytes}, out);
    inputs_.clear();
    outputs_.clear();
    list_fields(inputs_, part_.accumulator, left, left_step);
    list_fields(inputs_, part_.accumulator, right, right_step);
    list_fields(outputs_, part_.accumulator, out);
    steps_.run(count, inputs_, outputs_);
  }

  void finish(int count, const char* states, char* results) override {
    memcpy(results, states, count * static_cast<size_t>(state_bytes));
  }

 private:
  /// Copies the operands first, so that the caller's function gets arrays that are contiguous and do not overlap.
  void call_pairs(int count, column left, column right, char* out) {
    const int64_t each = capacity * state_bytes;
    if (!operands_) operands_.emplace(2 * each);
    char* const first = operands_->get();
    copy_column(count, state_bytes, left, {first, state_bytes});
    copy_column(count, state_bytes, right, {first + each, state_bytes});
    if (const int status = part_.pairs(first, first + each, out, count); status != 0)
      throw interrupted(call_, "the operator returned " + std::to_string(status));
  }

  const char* call_;
  const fold_part& part_;
  interpreter lifting_, steps_;
  column_list inputs_, outputs_;
  std::optional<buffer<>> operands_;
};

}  // namespace

fold_pointer make_custom(const char* call, const fold_part& part, const scalars& items, const uint64_t* constants) {
  if (part.steps.steps.empty() && !part.pairs)
    throw invalid_argument(
        call, "this operator has code only for the GPU; for the CPU give it a function, or one over pairs");
  return std::make_unique<custom_fold>(call, part, items, constants);
}

}  // namespace warpfold::detail::runtime
