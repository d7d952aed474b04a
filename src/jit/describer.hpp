// Describes a call's views, folds and outputs as the templates' own types, each with its layout.
#pragma once

#include "argument_bytes.hpp"
#include "module.hpp"

namespace warpfold::detail::runtime {

/// Names one of a call's views, in a way that serves every call of the plan.
struct view_path {
  enum class root : uint8_t { input, guide, ends };
  root start;
  std::vector<int> parts{};  // NOLINT(*-redundant-member-init): g++ warns without.

  [[nodiscard]] view_path part(int number) const {
    view_path longer = *this;
    longer.parts.push_back(number);
    return longer;
  }

  [[nodiscard]] const bound_view& in(const bound_call& call) const {
    const bound_view* view = start == root::input ? &call.input : start == root::guide ? &*call.guide : &*call.ends;
    for (const int number : parts) view = &view->parts[number];
    return *view;
  }
};

/// All that the types of a call's views depend on, beside its plan: which of its arrays are packed, and how the input's
/// items are numbered.
std::string variant_of(const bound_call& call);

/// For a call that goes by lines: the map along them of one of its input's terminals.
enum class line_map : uint8_t { linear, shared, constant };
line_map line_map_of(const bound_call& call, const bound_view& terminal);

/// Whether it is typed as a `repeated_array`, so that the narrow arrays beside it can be read in bundles.
bool repeats_beside_halves(const bound_call& call, const bound_view& terminal);

/// What it gives serves every call of the plan that has the same `variant_of`.
class describer {
 public:
  describer(const bound_call& call, type_source& source) : call_(call), source_(source) {}

  /// With `is_numbered`, its items are numbered as `call.order` says; otherwise in row-major order.
  argument_bytes view(const view_path& path, bool is_numbered = false);
  /// The zip of the ends and the begins.
  argument_bytes bounds();
  /// With their comparison.
  argument_bytes keys();
  /// The plan's, for items of the type that is defined as `view`.
  argument_bytes fold();
  /// The plan's fold of that number, for its own terms.
  argument_bytes fold_of_term(int number);
  argument_bytes functor(const function& code, const type* accumulator = nullptr, int left_fields = 0);
  /// For the outputs from `first` up to `end`. `result` is the results' type, if they are one scalar or one struct.
  argument_bytes output(int first, int end, const type* result);

  /// Gives `made` the type `name<arguments...>`.
  template <class... Arguments>
  static argument_bytes typed(argument_bytes made, const char* name, const Arguments&... arguments) {
    std::string list;
    ((list += (list.empty() ? "" : ", ") + spelled(arguments)), ...);
    made.type = list.empty() ? name : name + ("<" + list + ">");
    return made;
  }

  /// Adds `name` to the source as an alias of the type, with the checks of its layout.
  argument_bytes define(const std::string& name, argument_bytes made) {
    source_.definitions += "using " + name + " = " + std::exchange(made.type, name) + ";\n";
    source_.definitions += made.assertions();
    return made;
  }

 private:
  static std::string spelled(const char* text) { return text; }
  static std::string spelled(const argument_bytes& made) { return made.type; }
  static std::string spelled(const std::vector<argument_bytes>& list);
  static std::string spelled(const type& given);
  static std::string spelled(const scalars& fields);

  argument_bytes range_of(const view_path& path);
  argument_bytes terminal(const view_path& path, bool is_numbered);
  argument_bytes foreign_operator(const fold_part& part);
  argument_bytes reducer(const fold_part& part, wf_scalar item);
  [[nodiscard]] bool skips_nan_together() const;
  argument_bytes part(int number);
  [[nodiscard]] argument_bytes init_type() const;

  const bound_call& call_;
  type_source& source_;
  int functors_ = 0;
};

/// A member whose value is `get(call)`.
template <class Get>
argument_bytes from_call(Get get) {
  return argument_bytes::of([get](const launch_values& values) { return get(values.call); });
}

}  // namespace warpfold::detail::runtime
