#include "argument_bytes.hpp"

namespace warpfold::detail::runtime {

argument_bytes argument_bytes::holding(const std::vector<member>& members) {
  argument_bytes all;
  const auto pad_to = [&](size_t multiple) { all.size_ = (all.size_ + multiple - 1) / multiple * multiple; };
  for (const auto& [name, part] : members) {
    pad_to(part.alignment_);
    if (!name.empty()) all.members_.push_back({all.size_, name});
    for (const auto& [offset, path] : part.members_)
      all.members_.push_back({all.size_ + offset, (name + (name.empty() || path[0] == '[' ? "" : ".")).append(path)});
    for (const auto& [offset, write] : part.values_) all.values_.push_back({all.size_ + offset, write});
    all.size_ += part.size_;
    all.alignment_ = greater(all.alignment_, part.alignment_);
  }
  pad_to(all.alignment_);
  return all;
}

argument_bytes argument_bytes::array_of(const std::vector<argument_bytes>& elements) {
  std::vector<member> members;
  members.reserve(elements.size());
  for (const argument_bytes& each : elements) members.push_back({"[" + std::to_string(members.size()) + "]", each});
  return holding(members);
}

argument_bytes argument_bytes::tuple_of(const std::vector<argument_bytes>& fields, size_t first) {
  if (first + 1 == fields.size()) return holding({{"head", fields[first]}});
  return holding({{"head", fields[first]}, {"tail", tuple_of(fields, first + 1)}});
}

std::string argument_bytes::assertions() const {
  std::string text = "static_assert(sizeof(" + type + ") == " + std::to_string(size_) + ");\n";
  for (const auto& [offset, path] : members_)
    text += "static_assert(WARPFOLD_OFFSET(" + type + ", " + path + ") == " + std::to_string(offset) + ");\n";
  return text;
}

}  // namespace warpfold::detail::runtime
