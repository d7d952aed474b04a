// A call's views, folds and outputs as the templates' own types.
#pragma once

#include "argument_bytes.hpp"
#include "module.hpp"
#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// Every run needs the images. Only the first with some `variant` needs their types, and the source that defines them.
class describer {
 public:
  /// `source` is null if no types are wanted.
  describer(const bound_call& call, module_source* source) : call_(call), source_(source) {}

  /// What the types so far depend on, beside the plan.
  [[nodiscard]] const std::string& variant() const { return variant_; }

  image view(const bound_view& given, const numbering& order = {});
  /// The zip of the ends and the begins.
  image bounds();
  /// With their comparison.
  image keys();
  /// The plan's, for items of the type `view`.
  image fold();
  /// For the outputs from `first` up to `end`. `result` is the results' type, if they are one scalar or one struct.
  image output(int first, int end, const type* result);

  /// Gives `made` the type `name<arguments...>`.
  template <class... Arguments>
  image typed(image made, const char* name, const Arguments&... arguments) const {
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
  static std::string spelled(const image& made) { return made.type; }
  static std::string spelled(const std::vector<image>& list);
  static std::string spelled(const type& given);
  static std::string spelled(const scalars& fields);

  image stretch_of(const bound_view& terminal);
  image terminal(const bound_view& given, const numbering& order);
  image functor(const function& code, const type* accumulator, int left_fields);
  image foreign_operator(const fold_part& part);
  image reducer(const fold_part& part, wf_scalar item);
  image part(int number);

  const bound_call& call_;
  module_source* source_;
  std::string variant_;
  int functors_ = 0;
};

}  // namespace warpfold::detail::runtime
