#include "disk_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>

namespace warpfold::detail::runtime {
namespace {

namespace fs = std::filesystem;

/// FNV-1a. Entries hold their keys, so a collision costs only a compile.
std::string checksum(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return std::to_string(hash);
}

/// The reverse of `joined`. Gives no parts if `text` is malformed.
std::vector<std::string> parts_in(std::string_view text) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    uint64_t length = 0;
    if (text.size() < sizeof(length)) return {};
    memcpy(&length, text.data(), sizeof(length));
    text.remove_prefix(sizeof(length));
    if (length > text.size()) return {};
    parts.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return parts;
}

std::string_view setting(const char* name) {
  const char* const value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) {
    const uint64_t length = part.size();
    text.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(part);
  }
  return text;
}

disk_cache::disk_cache() {
  const std::string_view limit = setting("WARPFOLD_CACHE_BYTES");
  std::from_chars(limit.begin(), limit.end(), most_bytes_);
  fs::path root = setting("WARPFOLD_CACHE_DIR");
  if (root.empty() && !setting("XDG_CACHE_HOME").empty()) root = fs::path(setting("XDG_CACHE_HOME")) / "warpfold";
  if (root.empty() && !setting("HOME").empty()) root = fs::path(setting("HOME")) / ".cache/warpfold";
  if (root.empty() || most_bytes_ == 0) return;

  // Code that is read from this folder is executed, so no other user may be able to write to it.
  const fs::path own = root / ("kernels-" + std::to_string(geteuid()));
  std::error_code ignored;
  fs::create_directories(root, ignored);
  mkdir(own.c_str(), S_IRWXU);
  struct stat found{};
  if (lstat(own.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
      (found.st_mode & (S_IRWXG | S_IRWXO)) == 0)
    folder_ = own;
}

fs::path disk_cache::file_for(const std::string& key) const { return folder_ / checksum(key); }

std::vector<std::string> disk_cache::read(const std::string& key) const {
  if (folder_.empty()) return {};
  const fs::path file = file_for(key);
  std::error_code failed;
  const uintmax_t bytes = fs::file_size(file, failed);
  if (failed || bytes > most_bytes_) return {};
  std::string text(bytes, '\0');
  std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text));

  const std::vector<std::string> sealed = parts_in(text);
  if (sealed.size() != 3 || sealed[0] != key || sealed[2] != checksum(sealed[1])) return {};
  fs::last_write_time(file, fs::file_time_type::clock::now(), failed);
  return parts_in(sealed[1]);
}

void disk_cache::write(const std::string& key, const std::vector<std::string>& parts) const {
  if (folder_.empty()) return;
  const std::string body = joined(parts);
  const std::string text = joined({key, body, checksum(body)});
  std::string draft = folder_ / "draft-XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const bool whole = ::write(file, text.data(), text.size()) == std::ssize(text);
  if (close(file) != 0 || !whole || rename(draft.c_str(), file_for(key).c_str()) != 0) unlink(draft.c_str());
  evict();
}

/// Removes the least recently used files first. In time, that also removes drafts that killed processes left behind.
void disk_cache::evict() const {
  struct entry {
    fs::file_time_type used;
    uintmax_t bytes;
    fs::path file;
  };
  std::vector<entry> entries;
  std::error_code failed;
  for (fs::directory_iterator each(folder_, failed); !failed && each != fs::directory_iterator();
       each.increment(failed)) {
    std::error_code gone;
    const entry found{each->last_write_time(gone), each->file_size(gone), each->path()};
    if (!gone) entries.push_back(found);
  }
  std::ranges::sort(entries, std::ranges::greater{}, &entry::used);
  uintmax_t kept = 0;
  for (const entry& each : entries) {
    kept += each.bytes;
    if (kept > most_bytes_) fs::remove(each.file, failed);
  }
}

}  // namespace warpfold::detail::runtime
