// Keeps compiled code on disk for later processes. No failure here costs more than a compile.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpfold::detail::runtime {

/// Joins `parts`, each after its length, so that no two lists give the same text.
std::string joined(const std::vector<std::string>& parts);

/// An entry is a file that holds its whole key, its parts and a checksum. It is written under another name and then
/// renamed, so a racing process sees either a whole entry or none.
class disk_cache {
 public:
  /// Reads the environment, and makes the folder.
  disk_cache();

  /// Gives the entry's parts, or none if there is no intact entry.
  [[nodiscard]] std::vector<std::string> read(const std::string& key) const;
  void write(const std::string& key, const std::vector<std::string>& parts) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(const std::string& key) const;
  void evict() const;

  std::filesystem::path folder_;  // Empty if there is no folder that only this user can access.
  uintmax_t most_bytes_ = uintmax_t{256} << 20;
};

}  // namespace warpfold::detail::runtime
