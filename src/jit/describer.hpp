// A call's views, folds and outputs as the templates' own types.
#pragma once

#include "argument_bytes.hpp"
#include "module.hpp"
#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// Every run needs the argument bytes. Only the first with some `variant` needs their types, and the source that
/// defines them.
class describer {
 public:
  /// `source` is null if no types are wanted.
  describer(const bound_call& call, module_source* source) : call_(call), source_(source) {}

  /// What the types so far depend on, beside the plan.
  [[nodiscard]] const std::string& variant() const { return variant_; }

  argument_bytes view(const bound_view& given, const numbering& order = {});
  /// The zip of the ends and the begins.
  argument_bytes bounds();
  /// With their comparison.
  argument_bytes keys();
  /// The plan's, for items of the type `view`.
  argument_bytes fold();
  /// For the outputs from `first` up to `end`. `result` is the results' type, if they are one scalar or one struct.
  argument_bytes output(int first, int end, const type* result);

  /// Gives `made` the type `name<arguments...>`.
  template <class... Arguments>
  argument_bytes typed(argument_bytes made, const char* name, const Arguments&... arguments) const {
    if (source_ != nullptr) {
      std::string list;
      ((list += (list.empty() ? "" : ", ") + spelled(arguments)), ...);
      made.type = list.empty() ? name : name + ("<" + list + ">");
    }
    return made;
  }

 private:
  static std::string spelled(const char* text) { return text; }
  static std::string spelled(const std::string& text) { return text; }
  static std::string spelled(const argument_bytes& made) { return made.type; }
  static std::string spelled(const std::vector<argument_bytes>& list);
  static std::string spelled(const type& given);
  static std::string spelled(const scalars& fields);

  argument_bytes range_of(const bound_view& terminal);
  argument_bytes terminal(const bound_view& given, const numbering& order);
  argument_bytes functor(const function& code, const type* accumulator, int left_fields);
  argument_bytes foreign_operator(const fold_part& part);
  argument_bytes reducer(const fold_part& part, wf_scalar item);
  argument_bytes part(int number);

  const bound_call& call_;
  module_source* source_;
  std::string variant_;
  int functors_ = 0;
};

}  // namespace warpfold::detail::runtime
