// The text that names a plan's items and folds in a stored partial.
#include <cmath>

#include "../cpu/interpreter.hpp"
#include "partial.hpp"

namespace warpfold::detail::runtime {
namespace {

std::string listed(const scalars& fields) {
  std::string text;
  for (const wf_scalar field : fields) text += (text.empty() ? "" : ",") + std::string(facts_about(field).name);
  return text;
}

/// A hash of what a function of steps gives for some fixed operands. Unlike its steps, that is the same however it is
/// written or traced.
std::string fingerprint(const fold_part& part, const uint64_t* constants) {
  constexpr int count = 512;
  scalars operands = part.accumulator.field_types();
  operands.resize(2 * operands.size());
  std::copy_n(operands.begin(), operands.size() / 2, operands.begin() + (std::ssize(operands) / 2));

  std::vector<double> probes(count * operands.size());
  column_list columns;
  for (int field = 0; field < std::ssize(operands); ++field) {
    for (int k = 0; k < count; ++k)
      probes[(field * count) + k] =
          std::ldexp((((7 * k) + (13 * field)) % 23) - 5, k < 32 ? (k % 4) - 2 : ((k - 32) / 2) - 120);
    columns.push_back({reinterpret_cast<char*>(&probes[field * count]), sizeof(double)});
  }
  interpreter narrowing(conversion(scalars(operands.size(), WF_FLOAT64), operands));
  interpreter joining(part.steps, constants);
  interpreter widening(conversion(part.steps.result_types(), scalars(operands.size() / 2, WF_COMPLEX128)));
  std::vector<double> results;
  for (const column& field :
       widening.results(count, count, joining.results(count, count, narrowing.results(count, count, columns)))) {
    for (const double value : std::span(reinterpret_cast<const double*>(field.data), 2 * count))
      results.push_back(std::isnan(value) ? detail::bit_cast<double>(~uint64_t{0}) : value);
  }
  return std::to_string(checksum(results.data(), results.size() * sizeof(double)));
}

std::string part_text(const fold_part& part, const uint64_t* constants) {
  if (part.kind == WF_CUSTOM) {
    const std::string name = part.steps.steps.empty() ? part.name : fingerprint(part, constants);
    return "custom<" + listed(part.accumulator.field_types()) + ">" + (name.empty() ? "" : " " + name);
  }
  if (part.kind == WF_COUNT || part.is_exact()) return name_of(part.kind);
  const std::string ddof = part.kind == WF_VAR || part.kind == WF_STDDEV ? "," + std::to_string(part.ddof) : "";
  return name_of(part.kind) + ("<" + listed({part.result.scalar()}) + ddof + ">");
}

}  // namespace

std::string signature_of(const plan& code, const uint64_t* constants) {
  std::string text = listed(code.input.fields);
  for (const fold_part& part : code.folds) {
    text += &part == code.folds.data() ? ":" : ";";
    text += std::string(code.each ? "each " : "") + (part.skip_nan ? "skip_nan " : "") + part_text(part, constants);
  }
  return text;
}

}  // namespace warpfold::detail::runtime
