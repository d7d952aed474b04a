// The stored form of a partial, which docs/format.md describes.
#pragma once

#include <warpfold/partial/shard.hpp>

namespace warpfold::detail {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "warpfold: only little-endian machines are supported");

/// The CRC-32 of zlib and PNG.
inline uint32_t checksum(const void* first, size_t count) {
  static const std::vector<uint32_t> table = [] {
    std::vector<uint32_t> made(256);
    for (uint32_t byte = 0; byte < 256; ++byte) {
      made[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) made[byte] = (made[byte] >> 1) ^ (made[byte] % 2 == 1 ? 0xedb88320U : 0);
    }
    return made;
  }();
  uint32_t sum = ~0U;
  for (size_t i = 0; i < count; ++i) sum = table[(sum ^ static_cast<const uint8_t*>(first)[i]) & 0xffU] ^ (sum >> 8);
  return ~sum;
}

struct shard_header {
  static constexpr uint32_t newest = 2;
  char magic[8] = {'w', 'a', 'r', 'p', 'f', 'o', 'l', 'd'};
  uint32_t version = 0;
  grouping rule = grouping::tree;
  int8_t axis = 0;
  uint16_t rank = 0;
  uint64_t bytes = 0;
  int64_t start = 0, end = 0;
  uint32_t record_words = 0, signature_bytes = 0;
};
static_assert(sizeof(shard_header) == 48);

/// A piece's records: one for each line.
using record_list = std::vector<uint32_t>;

/// The records of each of `count` pieces, which lie one after another in `all`.
inline std::vector<record_list> in_pieces(const record_list& all, int count) {
  std::vector<record_list> pieces;
  for (auto first = all.begin(); std::ssize(pieces) < count; first += std::ssize(all) / count)
    pieces.emplace_back(first, first + (std::ssize(all) / count));
  return pieces;
}

inline size_t stored_size(const shard_facts& facts, int64_t pieces, int64_t record_words) {
  return sizeof(shard_header) + (8 * facts.kept.size()) + facts.signature.size() +
         (4 * pieces * facts.lines() * record_words) + 4;
}

/// Serialises a shard. `records_of(totals)` gives a record_list.
template <class Totals, class Records>
std::vector<std::byte> stored(const shard<Totals>& items, int record_words, const Records& records_of) {
  const shard_header header{.version = items.version,
                            .rule = items.rule,
                            .axis = static_cast<int8_t>(items.axis),
                            .rank = static_cast<uint16_t>(items.kept.size()),
                            .bytes = stored_size(items, std::ssize(items.pieces), record_words),
                            .start = items.start,
                            .end = items.end,
                            .record_words = static_cast<uint32_t>(record_words),
                            .signature_bytes = static_cast<uint32_t>(items.signature.size())};
  std::vector<std::byte> bytes(header.bytes);
  size_t size = 0;
  const auto append = [&](const void* first, size_t count) {
    if (count > 0) memcpy(&bytes[size], first, count);
    size += count;
  };
  append(&header, sizeof(header));
  append(items.kept.begin(), size_t{8} * header.rank);
  append(items.signature.data(), items.signature.size());
  for (const auto& piece : items.pieces) {
    const record_list& records = records_of(*piece);
    append(records.data(), 4 * records.size());
  }
  const uint32_t sum = checksum(bytes.data(), size);
  append(&sum, sizeof(sum));
  return bytes;
}

/// Parses a stored partial. The constructor checks all that can be checked without knowing the fold, and allocates no
/// more than the bytes really hold.
class stored_shard {
 public:
  stored_shard(const char* call, const void* first, size_t size) : call_(call), next_(static_cast<const char*>(first)) {
    read_header(size);
    if (header_.rule > grouping::unplaced || header_.start < 0 || header_.end < header_.start ||
        header_.end > shard_facts::last_end || (header_.rule == grouping::unplaced && header_.start != 0))
      refuse("its range is not possible");
    if (header_.rank >= dimensions::capacity || header_.axis < shard_facts::not_known || header_.axis > header_.rank ||
        (header_.axis < 0 && header_.rank > 0) ||
        (header_.axis == shard_facts::not_known && header_.end > header_.start))
      refuse("its axes are not possible");
    const size_t lists = sizeof(header_) + (size_t{8} * header_.rank) + header_.signature_bytes + 4;
    if (lists > size) refuse("its signature does not fit");

    facts_ = {"", header_.rule, header_.start, header_.end, header_.axis};
    for (int axis = 0; axis < header_.rank; ++axis) facts_.kept.push_back(take<int64_t>());
    check_shape(call, facts_.kept);
    facts_.signature.assign(std::exchange(next_, next_ + header_.signature_bytes), header_.signature_bytes);
    for (const char letter : facts_.signature) {
      if (letter < ' ' || letter > '~') refuse("its signature is not text");
    }
    if (__uint128_t{4} * facts_.cut().count * facts_.lines() * header_.record_words != size - lists)
      refuse("its states do not fill it");
  }

  [[nodiscard]] const shard_facts& facts() const { return facts_; }

  /// Reads the shard, or throws if its fold is not `wanted`. `totals_of(records)` takes a record_list.
  template <class Totals, class FromRecords>
  shard<Totals> read(const fold_identity& wanted, const FromRecords& totals_of) {
    const bool migrates = header_.version == 1 && facts_.signature == wanted.version_1_signature;
    const bool is_placed_sum = wanted.rule == grouping::unplaced && facts_.rule == grouping::any;
    shard<Totals> items{wanted.at(call_, present_if(is_placed_sum, int64_t{0}))};
    if (!migrates) items.check_same_fold(call_, facts_.signature);

    std::vector<char> is_stored(wanted.record_words, 1);
    const std::vector<int> lacking = migrates ? wanted.exponents : std::vector<int>();
    for (const int word : lacking) is_stored[word] = is_stored[word + 1] = 0;
    if (facts_.rule != items.rule || header_.record_words != is_stored.size() - (2 * lacking.size()))
      throw invalid_argument(call_, "the bytes are of an operator with another state, or other operator_traits");

    items.start = facts_.start;
    items.end = facts_.end;
    items.axis = facts_.axis;
    items.kept = facts_.kept;
    for (int piece = facts_.cut().count; piece > 0; --piece) {
      record_list records(facts_.lines() * wanted.record_words);
      for (size_t word = 0; word < records.size(); ++word)
        records[word] = is_stored[word % is_stored.size()] != 0 ? take<uint32_t>() : 0;
      items.pieces.push_back(counted_ptr<const Totals>::make(totals_of(std::move(records))));
    }
    return items;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw invalid_argument(call_, "the stored partial is damaged: " + reason);
  }

  template <class T>
  T take() {
    return from_bytes<T>(std::exchange(next_, next_ + sizeof(T)));
  }

  void read_header(size_t size) {
    const char* const first = next_;
    const auto truncated = [&](const std::string& of) {
      return invalid_argument(call_,
                              "the stored partial is truncated: there are " + std::to_string(size) + " bytes" + of);
    };
    if (size > 0 && memcmp(first, header_.magic, lesser(size, sizeof(header_.magic))) != 0)
      throw invalid_argument(call_,
                             "the bytes are not a stored partial, or are damaged: they do not begin with \"warpfold\"");
    if (const uint32_t version = size < 12 ? 0 : from_bytes<uint32_t>(first + 8); version > shard_header::newest) {
      throw invalid_argument(call_, "the stored partial is of version " + std::to_string(version) +
                                        ", which is newer than this library's " + std::to_string(shard_header::newest) +
                                        "; upgrade warpfold");
    }
    if (size < sizeof(header_) + 4) throw truncated("");
    header_ = take<shard_header>();
    if (size < header_.bytes) throw truncated(" of " + std::to_string(header_.bytes));
    if (size > header_.bytes) refuse(std::to_string(size - header_.bytes) + " bytes follow its end");
    if (checksum(first, size - 4) != from_bytes<uint32_t>(first + size - 4)) refuse("its checksum is wrong");
    if (header_.version == 0) refuse("there is no version 0");
  }

  const char* call_;
  const char* next_;
  shard_header header_;
  shard_facts facts_;
};

}  // namespace warpfold::detail
