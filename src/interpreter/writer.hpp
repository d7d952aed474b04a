// Converts batches of results to the output types, and writes them to the caller's arrays.
#pragma once

#include "interpreter.hpp"
#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// Writes the outputs numbered from `first` up to `end`. Each thread needs its own writer.
class writer {
 public:
  writer(const plan& code, const wf_arguments& given, int first, int end, scalars results, int capacity)
      : capacity_(capacity), results_(std::move(results)) {
    for (int i = first; i < end; ++i) list_fields(outputs_, code.outputs[i], static_cast<char*>(given.outputs[i].data));
    types_ = std::span(code.outputs).subspan(first, end - first);
  }

  /// Where results can be made in place of `write`, if they are one array of the output's own type. Otherwise null.
  [[nodiscard]] char* place_for(places to) const {
    const bool is_plain = to.list == nullptr && to.stride == 1 && outputs_.size() == 1 && results_.size() == 1 &&
                          !types_[0].is_struct && types_[0].scalar() == results_[0];
    return is_plain ? outputs_[0].from(to.first).data : nullptr;
  }

  void write(const column_list& results, places to, int count) {
    if (to.list != nullptr && is_even(to.list, count)) to = {to.list[0], count > 1 ? to.list[1] - to.list[0] : 1};
    if (to.list == nullptr) {
      targets_ = outputs_;
      for (column& each : targets_)
        each = {each.data == nullptr ? nullptr : each.from(to.first).data, each.stride * to.stride};
      return converting().run(count, results, targets_);
    }
    const column_list& converted = converting().results(count, capacity_, results);
    for (size_t field = 0; field < outputs_.size(); ++field) {
      const column& values = converted[field];
      if (outputs_[field].data != nullptr)
        scatter_column(count, static_cast<int>(values.stride), values.data, outputs_[field], to.list);
    }
  }

 private:
  static bool is_even(const int64_t* list, int count) {
    for (int k = 2; k < count; ++k) {
      if (list[k] - list[k - 1] != list[1] - list[0]) return false;
    }
    return true;
  }

  interpreter& converting() {
    if (!converting_) {
      scalars fields;
      for (const type& output : types_) {
        for (const wf_field& field : output.fields) fields.push_back(field.scalar);
      }
      converting_.emplace(conversion(results_, fields));
    }
    return *converting_;
  }

  int capacity_;
  scalars results_;
  std::span<const type> types_;
  column_list outputs_, targets_;
  std::optional<interpreter> converting_;
};

}  // namespace warpfold::detail::runtime
