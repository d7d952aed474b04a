// Runs a function over columns, a step at a time, so that each step is one vector loop.
#pragma once

#include "columns.hpp"
#include "plan/function.hpp"

namespace warpfold::detail::runtime {

/// Each thread needs its own interpreter.
class interpreter {
 public:
  explicit interpreter(function code, const uint64_t* constants = nullptr)
      : code_(std::move(code)), constants_(constants) {}

  [[nodiscard]] const function& code() const { return code_; }

  /// Computes the function for `count` items. An output with null data is skipped. An output may overlap an input, if
  /// each result lies at or before its own item.
  void run(int count, const column_list& inputs, const column_list& outputs);

  /// Like `run`, but returns the results as contiguous columns. They are valid until the next call, and may point into
  /// the inputs.
  const column_list& results(int count, int capacity, const column_list& inputs);

 private:
  /// The number of items that go through the steps together: enough to make a step's overhead small, and few enough
  /// that all steps' values stay in the first-level cache.
  static constexpr int strip = 512;

  struct instruction {
    step_loop* loop;
    int bytes;
    char* own;
    const char* value;
    bool is_uniform;  // Whether all items have the same value, which is then computed once.
  };

  void prepare();
  void run_strip(int first, int count, const column_list& inputs, const column_list& outputs);

  function code_;
  const uint64_t* constants_;
  std::vector<instruction> instructions_;
  buffer<> registers_;
  std::vector<buffer<>> storage_;
  column_list results_, wanted_;
};

}  // namespace warpfold::detail::runtime
