#include "types.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {

const scalar_facts& facts_about(wf_scalar scalar) {
  static constexpr scalar_facts all[] = {
      {"bool", "bool", 1, 1},
      {"int8", "signed char", 1, 1},
      {"int16", "short", 2, 2},
      {"int32", "int32_t", 4, 4},
      {"int64", "int64_t", 8, 8},
      {"uint8", "uint8_t", 1, 1},
      {"uint16", "uint16_t", 2, 2},
      {"uint32", "uint32_t", 4, 4},
      {"uint64", "uint64_t", 8, 8},
      {"float16", "float16", 2, 2},
      {"bfloat16", "bfloat16", 2, 2},
      {"float32", "float", 4, 4},
      {"float64", "double", 8, 8},
      {"complex64", "complex<float>", 8, 4},
      {"complex128", "complex<double>", 16, 8},
  };
  return all[scalar - WF_BOOL];
}

std::string to_text(const scalars& fields) {
  std::string text;
  for (const wf_scalar field : fields) text += (text.empty() ? "" : ", ") + std::string(facts_about(field).name);
  return fields.size() == 1 ? text : "(" + text + ")";
}

type::type(const scalars& list) : is_struct(list.size() > 1) {
  const auto pad_to = [&](int multiple) { bytes = static_cast<int>(divide_up(bytes, multiple)) * multiple; };
  for (const wf_scalar field : list) {
    pad_to(facts_about(field).alignment);
    fields.push_back({field, static_cast<size_t>(bytes)});
    bytes += bytes_of(field);
  }
  pad_to(alignment());
}

type::type(const char* call, const wf_type& given, const char* role) {
  if (given.field_count == 0) {
    *this = type(checked_scalar(call, given.scalar));
    return;
  }
  const auto refuse = [&](const std::string& reason) { throw invalid_type(call, std::string(role) + " " + reason); };
  constexpr size_t most_bytes = 1 << 16;
  if (given.bytes > most_bytes) refuse("is a struct of " + std::to_string(given.bytes) + " bytes; the limit is 65536");
  is_struct = true;
  bytes = static_cast<int>(given.bytes);
  std::vector<bool> used(given.bytes);
  for (const wf_field& field : checked_list(call, given.fields, given.field_count, most_fields, "fields")) {
    const scalar_facts& facts = facts_about(checked_scalar(call, field.scalar));
    const std::string place = std::string("has a ") + facts.name + " at byte " + std::to_string(field.offset);
    if (field.offset > given.bytes || field.offset + facts.bytes > given.bytes)
      refuse(place + ", which ends past its " + std::to_string(given.bytes) + " bytes");
    if (field.offset % facts.alignment != 0 || given.bytes % facts.alignment != 0)
      refuse(place + " of " + std::to_string(given.bytes) + ", which is not aligned; lay it out as C does");
    for (size_t byte = field.offset; byte < field.offset + facts.bytes; ++byte) {
      if (used[byte]) refuse(place + ", which overlaps another field");
      used[byte] = true;
    }
    fields.push_back(field);
  }
}

scalars type::field_types() const {
  scalars list;
  for (const wf_field& field : fields) list.push_back(field.scalar);
  return list;
}

int type::alignment() const {
  int most = 1;
  for (const wf_field& field : fields) most = greater(most, facts_about(field.scalar).alignment);
  return most;
}

wf_type type::described() const {
  if (!is_struct) return {scalar(), nullptr, 0, static_cast<size_t>(bytes)};
  return {WF_DEFAULT_TYPE, fields.data(), static_cast<int>(fields.size()), static_cast<size_t>(bytes)};
}

bool type::operator==(const type& other) const {
  const auto alike = [](const wf_field& a, const wf_field& b) { return a.scalar == b.scalar && a.offset == b.offset; };
  return is_struct == other.is_struct && bytes == other.bytes && std::ranges::equal(fields, other.fields, alike);
}

}  // namespace warpfold::detail::runtime
