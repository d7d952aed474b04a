// Runs a function over columns, a step at a time, so that each step is one vector loop.
#pragma once

#include "columns.hpp"
#include "plan/function.hpp"

namespace warpfold::detail::runtime {

/// For one thread.
class interpreter {
 public:
  explicit interpreter(function code, const uint64_t* constants = nullptr)
      : code_(std::move(code)), constants_(constants) {}

  [[nodiscard]] const function& code() const { return code_; }

  /// An output with no data is skipped. One may lie over an input, at or before the item that it is for.
  void run(int count, const column_list& inputs, const column_list& outputs);

  /// The results, contiguous. They last until the next call, and may be the inputs' own memory.
  const column_list& results(int count, int capacity, const column_list& inputs);

 private:
  /// So many items that a step's overhead is small, and so few that all steps' values stay in the first-level cache.
  static constexpr int strip = 512;

  struct instruction {
    step_loop* loop;
    int bytes;
    char* own;
    const char* value;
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
