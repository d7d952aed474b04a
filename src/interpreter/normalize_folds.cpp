// Softmax and the norms: the templates' own worker, over a call's arrays.
#include <warpfold/cpu/rows/normalize.hpp>

#include "line_access.hpp"
#include "rows.hpp"

namespace warpfold::detail::runtime {
namespace {

template <floating T>
class numbers_access {
 public:
  explicit numbers_access(const bound_call& call) : lines_(call, normalized_batch) {
    for (const wf_scalar field : call.code.input.fields) converting_.emplace_back(conversion({field}, {scalar_of<T>}));
    fields_.resize(converting_.size());
  }

  row_numbers<T> read(const row_unit& unit, int64_t row, int count, bool all) {
    const item_batch& items = lines_.read(unit, row, count);
    const auto numbers = [&](size_t field) -> const T* {
      if (field >= (all ? fields_.size() : 1)) return nullptr;
      fields_[field].assign(1, items.fields[field]);
      return reinterpret_cast<const T*>(converting_[field].results(count, normalized_batch, fields_[field])[0].data);
    };
    return {{numbers(0), numbers(1), numbers(2)}, items.present};
  }

  void write(std::span<const row_unit> units, item_range rows, const T* results) {
    results_.assign(1, {reinterpret_cast<char*>(const_cast<T*>(results)), sizeof(T)});
    lines_.write(units, rows, results_);
  }

  void flush() { lines_.flush(); }

 private:
  line_access lines_;
  std::vector<interpreter> converting_;
  std::vector<column_list> fields_;
  column_list results_;
};

template <normalizer Kind, floating T>
void normalize_in(const bound_call& call, const cpu& where, const segment_bounds& segments) {
  using steps = normalizing<Kind, T>;
  cpu_rows(call.code.call, where, segments, call.along_axis,
           [&] { return normalize_worker<steps, numbers_access<T>>(steps{call.arguments.epsilon}, call); });
}

template <floating T>
constexpr std::array each_kind = {normalize_in<normalizer::softmax, T>, normalize_in<normalizer::log_softmax, T>,
                                  normalize_in<normalizer::rms_norm, T>, normalize_in<normalizer::layer_norm, T>};

}  // namespace

void normalize_lines(const bound_call& call, const cpu& where, const segment_bounds& segments) {
  const auto& kinds = call.code.item_results()[0] == WF_FLOAT32 ? each_kind<float> : each_kind<double>;
  kinds.at(call.code.algorithm - WF_SOFTMAX)(call, where, segments);
}

}  // namespace warpfold::detail::runtime
