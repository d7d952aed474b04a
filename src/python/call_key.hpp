// The key under which a call is cached: all that Python's preparation of it depends on.
//
// Options and what a traced function reads go in by value. Of an array, only its kind, type, rank and device go in, and
// which of its extents are 1 or equal an earlier one. So calls that differ only in their lengths share a key.
#pragma once

#include <array>
#include <string_view>

#include "array_kinds.hpp"

namespace warpfold::python {

/// What one of a function's parameters is for.
enum class role : char {
  value = 'v',   // It is read when the call is prepared.
  arrays = 'a',  // Its arrays are read or written when the call runs.
  size = 'n',    // As `arrays`, but a positive integer counts as an extent.
  stream = 's',
  out = 'o',  // As `arrays`, and the call may return it.
};

/// Python's answers about the objects that this file does not know. `_core/keys.py` describes them.
struct key_rules {
  nb::object outliner_for, parts_of, outline_of, stream_handle;
  nb::object code_type;  // The stable ABI has no name for it.
};

class call_key {
 public:
  static constexpr int most_arrays = 16;

  call_key(const key_rules& rules, std::string_view roles, nb::handle operands, uint64_t function);
  ~call_key() = default;
  call_key(const call_key&) = delete;
  call_key& operator=(const call_key&) = delete;

  /// If not, some argument is of a kind that could change unseen, and the call is not cached.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(words_.data()), word_count_ * sizeof(uint64_t)};
  }
  /// Adds every extent and stride, for a call whose preparation depends on them.
  void add_numbers();

  /// The objects that are in the key by their address, which a cached call must keep alive.
  [[nodiscard]] std::span<PyObject* const> identities() const { return std::span(identities_).first(identity_count_); }
  [[nodiscard]] std::span<const plain_array> arrays() const { return std::span(arrays_).first(array_count_); }
  /// Each array's extents and strides, and the sizes, in the order in which they were met.
  [[nodiscard]] std::span<const int64_t> numbers() const { return std::span(numbers_).first(number_count_); }

  int size_place = -1;     // Of the integer with the role `size`, among the numbers.
  void* stream = nullptr;  // The one that the caller named.
  nb::handle out;

 private:
  bool add(nb::handle object, role part, int depth);
  bool add_other(nb::handle object, role part, int depth);
  bool add_items(nb::handle items, role part, int depth);
  bool add_word(uint64_t word);
  bool add_bytes(const char* first, size_t count);
  bool add_identity(nb::handle object);
  bool add_extent(int64_t extent);
  bool add_numpy(nb::handle array, role part, int depth);
  bool add_tensor(nb::handle given, role part);
  bool add_outlined(nb::handle array, nb::handle outline, role part, int depth);
  plain_array* next_array(nb::handle object);
  bool keep_array(plain_array& array, role part);
  bool hold(nb::handle object);

  /// References that last as long as the key.
  struct references {
    std::array<PyObject*, 96> objects;
    size_t count = 0;
    ~references() {
      for (PyObject* const each : std::span(objects).first(count)) Py_DECREF(each);
    }
  };

  // These are filled only as far as their counts, since a call has no time to clear them.
  std::array<uint64_t, 256> words_;
  references held_;
  std::array<PyObject*, 96> identities_;
  std::array<plain_array, most_arrays> arrays_;
  std::array<int64_t, 256> numbers_;
  std::array<int64_t, 128> extents_;
  size_t word_count_ = 0, identity_count_ = 0, array_count_ = 0, number_count_ = 0, extent_count_ = 0;
  const key_rules& rules_;
  bool has_tensors_ = false;
  bool is_whole_ = false;
};

}  // namespace warpfold::python
