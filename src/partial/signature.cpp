// The text that names a plan's items and folds in a stored partial.
#include "fingerprint.hpp"
#include "partial.hpp"

namespace warpfold::detail::runtime {
namespace {

std::string listed(const scalars& fields) {
  std::string text;
  for (const wf_scalar field : fields) text += (text.empty() ? "" : ",") + std::string(facts_about(field).name);
  return text;
}

/// What tells one of the caller's operators from another, after a space; or nothing.
std::string custom_name(const fold_part& part, const uint64_t* constants, int version) {
  if (!part.steps.steps.empty()) {
    return version == 1 ? " " + std::to_string(version_1_fingerprint(part, constants))
                        : " #" + std::to_string(fingerprint(part, constants));
  }
  if (part.name.empty()) return "";
  std::string letters = part.source;
  std::erase_if(letters, [](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); });
  const bool has_hash = version > 1 && !letters.empty();
  return " " + part.name + (has_hash ? " #" + std::to_string(checksum(letters.data(), letters.size())) : "");
}

std::string part_text(const fold_part& part, const uint64_t* constants, int version) {
  if (part.kind == WF_CUSTOM)
    return "custom<" + listed(part.accumulator.field_types()) + ">" + custom_name(part, constants, version);
  if (part.row().arity == 0 || part.is_exact()) return part.row().name;
  const std::string ddof = part.row().has(WF_TAKES_DDOF) ? "," + std::to_string(part.ddof) : "";
  return reducer_table()[part.kind == WF_PROD && version == 1 ? WF_MULTIPLIES : part.kind].name +
         ("<" + listed({part.result.scalar()}) + ddof + ">");
}

}  // namespace

std::string signature_of(const plan& code, const uint64_t* constants, int version) {
  std::string text = listed(code.input.fields);
  for (const fold_part& part : code.folds) {
    text += &part == code.folds.data() ? ":" : ";";
    text += std::string(code.each ? "each " : "") + (part.skip_nan ? "skip_nan " : "") +
            part_text(part, constants, version);
  }
  return text;
}

}  // namespace warpfold::detail::runtime
