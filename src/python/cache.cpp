// The one cache of bound plans, and the way into it for each of Python's functions.
#include <nanobind/stl/string.h>

#include <algorithm>
#include <list>
#include <memory>
#include <unordered_map>

#include "bound_plan.hpp"

namespace warpfold::python {

namespace {

/// The least recently used call goes first. Only the GIL guards it, so no Python code may run while it changes.
class call_cache {
 public:
  static constexpr size_t capacity = 2048;

  struct entry {
    std::string key;
    std::vector<nb::object> identities;
    std::optional<bound_plan> call;  // With none, the call is under this key with its numbers added.
  };

  /// Shared, since another thread may evict it while it runs.
  std::shared_ptr<const entry> find(std::string_view key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return *found->second;
  }

  void add(const call_key& key, nb::handle binding) {
    const auto made = std::make_shared<entry>(entry{std::string(key.text()), {}, std::nullopt});
    for (PyObject* const each : key.identities()) made->identities.push_back(nb::borrow(each));
    if (binding.is_valid()) made->call.emplace(binding);
    if (places_.contains(made->key)) return;
    entries_.push_front(made);
    places_.emplace(made->key, entries_.begin());
    if (entries_.size() <= capacity) return;
    const std::shared_ptr<const entry> oldest = std::move(entries_.back());  // Its objects are freed last.
    places_.erase(oldest->key);
    entries_.pop_back();
  }

  [[nodiscard]] size_t size() const { return entries_.size(); }

 private:
  std::list<std::shared_ptr<const entry>> entries_;
  std::unordered_map<std::string_view, decltype(entries_)::iterator> places_;
};

// Never destroyed, since Python may be gone by then.
// NOLINTBEGIN(bugprone-throwing-static-initialization)
call_cache& cache = *new call_cache;
key_rules& rules = *new key_rules;
// NOLINTEND(bugprone-throwing-static-initialization)

nb::object description_of(const call_key& key) {
  if (!key.is_whole()) return nb::none();
  nb::list arrays;
  nb::list numbers;
  for (const plain_array& each : key.arrays())
    arrays.append(nb::make_tuple(nb::handle(each.object), each.shape - key.numbers().data()));
  for (const int64_t number : key.numbers()) numbers.append(number);
  return nb::make_tuple(nb::bytes(key.text().data(), key.text().size()), arrays, numbers, key.size_place);
}

class cached_function {
 public:
  explicit cached_function(std::string roles) : roles_(std::move(roles)) {}

  [[nodiscard]] nb::object run(nb::handle operands, int threads) const {
    call_key key(rules, roles_, operands, number_);
    auto found = key.is_whole() ? cache.find(key.text()) : nullptr;
    if (found && !found->call) {
      key.add_numbers();
      found = key.is_whole() ? cache.find(key.text()) : nullptr;
    }
    nb::object made = found && found->call ? found->call->run(key, threads) : nb::object();
    return made.is_valid() ? made : nb::not_implemented();
  }

  [[nodiscard]] nb::object describe(nb::handle operands) const {
    return description_of({rules, roles_, operands, number_});
  }

  /// Another thread, or the traced function itself, may have changed an argument since `described` was taken.
  void store(nb::handle operands, nb::handle described, nb::handle binding, bool for_any_length) const {
    call_key key(rules, roles_, operands, number_);
    const nb::object again = description_of(key);
    if (again.is_none() || !nb::object(again[0]).equal(described[0]) || !nb::object(again[2]).equal(described[2]))
      return;
    if (!for_any_length) {
      cache.add(key, {});
      key.add_numbers();
    }
    if (key.is_whole()) cache.add(key, binding);
  }

 private:
  static inline uint64_t made_ = 0;
  std::string roles_;
  uint64_t number_ = made_++;
};

bool are_plain_tensors(const nb::args& objects) {
  // NOLINTNEXTLINE(modernize-use-ranges): the iterator of nb::args is too simple for ranges.
  return torch != nullptr && torch->is_eager() && std::all_of(objects.begin(), objects.end(), [](nb::handle each) {
           int64_t numbers[2 * most_axes];
           plain_array array{};
           array.shape = numbers;
           try {
             return each.is_none() || (torch->is_tensor(each) && torch->read(each, array));
           } catch (nb::python_error& failure) {
             if (!failure.matches(PyExc_RuntimeError)) throw;
             return false;  // It has no storage.
           }
         });
}

}  // namespace

void define_cache(nb::module_& module) {
  // Importing NumPy may release the GIL, which must not happen while a static is being set up.
  make_numpy(numpy_array_type()(0).attr("dtype"), {});

  nb::class_<cached_function>(module, "CachedFunction")
      .def(nb::init<std::string>())
      .def("run", &cached_function::run)
      .def("describe", &cached_function::describe)
      .def("store", &cached_function::store);
  module.def("set_key_rules",
             [](nb::object outliner_for, nb::object parts_of, nb::object outline_of, nb::object stream_handle) {
               rules = {std::move(outliner_for), std::move(parts_of), std::move(outline_of), std::move(stream_handle),
                        nb::module_::import_("types").attr("CodeType")};
             });
  module.def("use_torch", [](nb::handle module_of_torch) {
    if (torch == nullptr) torch = new torch_library(module_of_torch);
  });
  module.def("are_plain_tensors", are_plain_tensors);
  module.def("cached_calls", [] { return cache.size(); });
}

}  // namespace warpfold::python
