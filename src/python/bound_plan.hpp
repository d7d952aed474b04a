// A call that Python has prepared once, and that runs again on any arrays with the same key. `_core/binding.py` makes
// it, and explains its parts.
#pragma once

#include <optional>
#include <vector>

#include "call_key.hpp"

namespace warpfold::python {

class bound_plan {
 public:
  explicit bound_plan(nb::handle binding);

  /// Gives no object if these arrays need Python after all. Nothing has then been written.
  [[nodiscard]] nb::object run(const call_key& key, int threads) const;

 private:
  /// The product of some of a key's numbers, plus a constant; or with none, the constant.
  struct term {
    std::vector<int> factors;
    int64_t constant;

    [[nodiscard]] int64_t of(std::span<const int64_t> numbers) const;
  };

  struct input {
    int array;  // -1 for an iota.
    std::vector<term> shape, strides;
    int64_t offset;
  };

  /// How to make an array: `_core/binding.py` names the ways.
  struct maker {
    enum : uint8_t { numpy, torch, python } way;
    nb::object what;  // NumPy's dtype, an empty tensor, or a function of the shape.
  };

  struct output {
    int array;  // -1 for a new one, or for none.
    std::optional<maker> made_by;
    std::vector<term> shape;
    int64_t cleared_item_bytes;  // If not 0, a new one starts as zeros.
    nb::object written;          // None, or what to tell that the caller's array has changed.
  };

  class execution;

  static term term_from(nb::handle given);
  static std::vector<term> terms_from(nb::handle given);
  static std::optional<maker> maker_from(nb::handle given);

  nb::object binding_;  // Keeps the plan and the bytes below alive.
  const wf_plan* plan_;
  std::vector<input> inputs_;
  std::vector<output> outputs_;
  std::optional<std::vector<int64_t>> axes_;
  std::vector<uint64_t> constants_;
  const void* init_;
  int init_array_;
  std::vector<const void*> empties_;
  term groups_;
  wf_window window_;
  double epsilon_;
  std::vector<term> lessers_, greaters_;
  int like_;
  bool checks_, waits_, is_reachable_, returns_out_;
  std::optional<maker> scratch_;
  bool borrows_only_in_graphs_;
  nb::object admits_, finish_;
};

}  // namespace warpfold::python
