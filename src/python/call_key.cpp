#include "call_key.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

#include "arguments.hpp"

namespace warpfold::python {

namespace {

/// Each kind of part starts with its own word, so that no two calls spell one key.
enum tag : uint8_t {
  none,
  no,
  yes,
  integer,
  real,
  string,
  bytes,
  tuple,
  list,
  size,
  identity,
  numpy,
  small_array,
  tensor,
  outlined,
  repeat,
  parts
};

constexpr int deepest = 16;
constexpr Py_ssize_t longest_list = 32;
constexpr size_t longest_bytes = 256;

/// The objects that `parts_of` has called constant, so that it is not asked again. Only the GIL guards it.
class constant_set {
 public:
  [[nodiscard]] bool has(nb::handle object) const { return objects_.contains(object.ptr()); }

  void add(nb::handle object) {
    if (objects_.size() >= 1024) {
      for (PyObject* const each : std::exchange(objects_, {})) Py_DECREF(each);
    }
    if (objects_.insert(object.ptr()).second) object.inc_ref();
  }

 private:
  std::unordered_set<PyObject*> objects_;
} constants;

/// For each type that has been met, the function that outlines its arrays, or None.
nb::object outliner_for(nb::handle type, const key_rules& rules) {
  static auto& known = *new std::unordered_map<PyObject*, std::pair<nb::object, nb::object>>;
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second.second;
  nb::object outliner = rules.outliner_for(type);
  if (known.size() >= 256) static_cast<void>(std::exchange(known, {}));
  known.try_emplace(type.ptr(), nb::borrow(type), outliner);
  return outliner;
}

}  // namespace

// NOLINTNEXTLINE(*-member-init)
call_key::call_key(const key_rules& rules, std::string_view roles, nb::handle operands, uint64_t function)
    : rules_(rules) {
  if (!PyTuple_CheckExact(operands.ptr()) || nb::borrow<nb::tuple>(operands).size() != roles.size())
    throw nb::type_error("warpfold: a cached function got the wrong number of arguments");
  add_word(function);
  try {
    for (size_t place = 0; place < roles.size(); ++place) {
      const nb::handle given = PyTuple_GetItem(operands.ptr(), static_cast<Py_ssize_t>(place));
      const auto part = static_cast<role>(roles[place]);
      if (part == role::out) out = given;
      if (part == role::stream && !given.is_none()) {
        stream = as_pointer(nb::cast<std::uintptr_t>(rules.stream_handle(given)));
        if (!add_word(yes)) return;
      } else if (!add(given, part, 0)) {
        return;
      }
    }
    is_whole_ = !has_tensors_ || torch->is_eager();
  } catch (nb::python_error& failure) {
    if (!failure.matches(PyExc_Exception)) throw;  // Preparing the call will raise the others in their proper place.
  } catch (const nb::cast_error&) {                // NOLINT(bugprone-empty-catch): as above.
  }
}

void call_key::add_numbers() {
  for (const int64_t number : numbers()) is_whole_ = is_whole_ && add_word(number);
}

bool call_key::add_word(uint64_t word) {
  if (word_count_ == words_.size()) return false;
  words_[word_count_++] = word;
  return true;
}

bool call_key::add_bytes(const char* first, size_t count) {
  if (!add_word(count)) return false;
  for (size_t done = 0; done < count; done += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, first + done, std::min(sizeof(word), count - done));
    if (!add_word(word)) return false;
  }
  return true;
}

bool call_key::hold(nb::handle object) {
  if (held_.count == held_.objects.size()) return false;
  held_.objects[held_.count++] = object.inc_ref().ptr();
  return true;
}

bool call_key::add_identity(nb::handle object) {
  if (!hold(object)) return false;
  identities_[identity_count_++] = object.ptr();
  return add_word(identity) && add_word(reinterpret_cast<std::uintptr_t>(object.ptr()));
}

/// Empty arrays have errors and warnings of their own, and are left to Python.
bool call_key::add_extent(int64_t extent) {
  if (extent <= 0 || extent_count_ == extents_.size()) return false;
  extents_[extent_count_++] = extent;
  return add_word(extent == 1 ? -1 : std::ranges::find(extents_, extent) - extents_.begin());
}

bool call_key::add_items(nb::handle items, role part, int depth) {
  const Py_ssize_t count = PyTuple_Size(items.ptr());
  bool is_whole = count <= longest_list && add_word(count);
  for (Py_ssize_t k = 0; is_whole && k < count; ++k)
    is_whole = add(PyTuple_GetItem(items.ptr(), k), part == role::size ? role::arrays : part, depth + 1);
  return is_whole;
}

bool call_key::add(nb::handle object, role part, int depth) {
  PyObject* const given = object.ptr();
  if (given == Py_None) return add_word(none);
  if (PyBool_Check(given)) return add_word(given == Py_True ? yes : no);
  if (PyLong_CheckExact(given)) {
    int overflows = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(given, &overflows);
    if (overflows != 0) return add_identity(object);
    if (part != role::size) return add_word(integer) && add_word(value);
    if (number_count_ == numbers_.size() || value > int64_t{1} << 46) return false;
    size_place = static_cast<int>(number_count_);
    numbers_[number_count_++] = value;
    return add_word(size) && add_extent(value);
  }
  if (PyUnicode_CheckExact(given)) {
    if (PyUnicode_GetLength(given) > 64) return add_identity(object);
    Py_ssize_t count = 0;
    const char* const text = PyUnicode_AsUTF8AndSize(given, &count);
    if (text == nullptr) throw nb::python_error();
    return add_word(string) && add_bytes(text, count);
  }
  if (object.type().is(numpy_array_type())) return add_numpy(object, part, depth);
  if (torch != nullptr && torch->is_tensor(object)) return add_tensor(object, part);
  if (PyFloat_CheckExact(given)) return add_word(real) && add_word(std::bit_cast<uint64_t>(PyFloat_AsDouble(given)));
  if (depth > deepest) return false;
  if (PyTuple_CheckExact(given)) return add_word(tuple) && add_items(object, part, depth);
  return add_other(object, part, depth);
}

bool call_key::add_other(nb::handle object, role part, int depth) {
  PyObject* const given = object.ptr();
  if (object.type().is(rules_.code_type) || constants.has(object)) return add_identity(object);
  if (PyBytes_CheckExact(given)) {
    const auto count = static_cast<size_t>(PyBytes_Size(given));
    return count > longest_bytes ? add_identity(object) : add_word(bytes) && add_bytes(PyBytes_AsString(given), count);
  }
  if (PyList_CheckExact(given)) {
    if (PyList_Size(given) > longest_list) return false;
    const nb::object copy = checked(PyList_AsTuple(given));  // Python code that runs meanwhile may change the list.
    return hold(copy) && add_word(list) && add(copy, part, depth);
  }

  if (const nb::object outliner = outliner_for(object.type(), rules_); !outliner.is_none())
    return add_outlined(object, outliner(object), part, depth);
  const nb::object found = rules_.parts_of(object);
  if (found.ptr() == Py_True) {
    constants.add(object);
    return add_identity(object);
  }
  if (!found.is_none()) {
    // Only a list's arrays keep their role. A view's function, for one, is read while the call is prepared.
    return hold(found) && add_word(parts) && add_identity(object.type()) &&
           add(found, PyList_CheckExact(found.ptr()) ? part : role::value, depth);
  }
  return add_outlined(object, rules_.outline_of(object), part, depth);
}

plain_array* call_key::next_array(nb::handle object) {
  if (array_count_ == arrays_.size() || number_count_ + (size_t{2} * most_axes) > numbers_.size()) return nullptr;
  plain_array& array = arrays_[array_count_];
  array.object = object.ptr();
  array.borrowed = Py_None;
  array.shape = &numbers_[number_count_];
  return &array;
}

/// An array that a call uses twice is listed once. A value, such as an init, can be listed only if it is on a GPU,
/// where no preparation reads it.
bool call_key::keep_array(plain_array& array, role part) {
  if (part == role::value && array.device < 0) return false;
  const auto earlier = std::ranges::find(arrays(), array.object, &plain_array::object);
  if (part != role::value && earlier != arrays().end()) return add_word(repeat) && add_word(earlier - arrays().begin());
  ++array_count_;
  number_count_ += size_t{2} * array.rank;
  return add_word(array.device) && add_word(array.rank) &&
         std::ranges::all_of(array.extents(), [&](int64_t extent) { return add_extent(extent); });
}

bool call_key::add_numpy(nb::handle array, role part, int depth) {
  static const nb::handle dtype_name = interned("dtype");
  plain_array* const into = next_array(array);
  if (into == nullptr || !add_word(numpy) || !add_other(array.attr(dtype_name), role::value, depth + 1) ||
      !read_numpy(array, *into))
    return false;
  if (part != role::value) return keep_array(*into, part);

  static const nb::handle bytes_name = interned("nbytes");
  const auto count = nb::cast<size_t>(array.attr(bytes_name));
  return count <= longest_bytes && into->is_packed() && add_word(small_array) &&
         add_bytes(reinterpret_cast<const char*>(into->shape), into->rank * sizeof(int64_t)) &&
         add_bytes(into->address, count);
}

bool call_key::add_tensor(nb::handle given, role part) {
  has_tensors_ = true;
  plain_array* const into = next_array(given);
  static const nb::handle dtype_name = interned("dtype");
  return into != nullptr && !torch->wants_gradient(given) && torch->read(given, *into) && add_word(tensor) &&
         add_identity(given.attr(dtype_name)) && keep_array(*into, part);
}

bool call_key::add_outlined(nb::handle array, nb::handle outline, role part, int depth) {
  if (outline.is_none() || !hold(outline) || !add_word(outlined) || !add_identity(array.type()) ||
      !add(item(outline, 7), role::value, depth + 1))
    return false;
  plain_array* const into = next_array(array);
  if (into == nullptr || !read_outline(outline, *into)) return false;
  into->borrowed = item(outline, 8).ptr();
  return keep_array(*into, part);
}

}  // namespace warpfold::python
