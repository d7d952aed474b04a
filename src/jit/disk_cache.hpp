// Compiled code between processes. Nothing that goes wrong here costs more than a compile.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpfold::detail::runtime {

/// Each part after its length, so that no two lists give one text.
std::string joined(const std::vector<std::string>& parts);

/// An entry is a file that holds its whole key, its parts and a checksum. It is written under another name and then
/// renamed, so racing processes see all of one or none.
class disk_cache {
 public:
  /// Reads the environment, and makes the folder.
  disk_cache();

  /// Empty if there is no sound entry.
  [[nodiscard]] std::vector<std::string> read(const std::string& key) const;
  void write(const std::string& key, const std::vector<std::string>& parts) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(const std::string& key) const;
  void evict() const;

  std::filesystem::path folder_;  // Empty if there is none that is the user's alone.
  uintmax_t most_bytes_ = uintmax_t{256} << 20;
};

}  // namespace warpfold::detail::runtime
