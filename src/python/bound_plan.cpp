#include "bound_plan.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "arguments.hpp"

namespace warpfold::python {

namespace {

/// Less scratch than this comes from the library's own pool, which needs no allocation and no clearing.
constexpr size_t least_borrowed_bytes = size_t{256} << 10;
/// A call on fewer items than this seldom needs that much, and is too short to spare the time to measure it.
constexpr int64_t least_measured_items = 1 << 13;

template <class T>
T field(nb::handle record, const char* name) {
  return nb::cast<T>(record.attr(name));
}

bool is_captured(wf_where where, void* stream) {
  where.stream = stream;
  bool capturing = false;
  check(wf_stream_is_capturing(&where, &capturing));
  return capturing;
}

}  // namespace

int64_t bound_plan::term::of(std::span<const int64_t> numbers) const {
  int64_t product = factors.empty() ? 0 : 1;
  for (const int place : factors) product *= numbers[place];
  return product + constant;
}

bound_plan::term bound_plan::term_from(nb::handle given) {
  return {at<std::vector<int>>(given, 0), at<int64_t>(given, 1)};
}

std::vector<bound_plan::term> bound_plan::terms_from(nb::handle given) {
  std::vector<term> terms;
  for (const nb::handle each : given) terms.push_back(term_from(each));
  return terms;
}

std::optional<bound_plan::maker> bound_plan::maker_from(nb::handle given) {
  if (given.is_none()) return std::nullopt;
  return maker{at<decltype(maker::way)>(given, 0), nb::borrow(item(given, 1))};
}

bound_plan::bound_plan(nb::handle binding)
    : binding_(nb::borrow(binding)),
      plan_(plan_in(binding.attr("plan"))),
      axes_(field<std::optional<std::vector<int64_t>>>(binding, "axes")),
      constants_(field<std::vector<uint64_t>>(binding, "constants")),
      init_(address_in(binding.attr("init"))),
      init_array_(field<int>(binding, "init_array")),
      groups_(term_from(binding.attr("groups"))),
      window_(window_from(binding.attr("window"))),
      epsilon_(field<double>(binding, "epsilon")),
      lessers_(terms_from(binding.attr("lessers"))),
      greaters_(terms_from(binding.attr("greaters"))),
      like_(field<int>(binding, "like")),
      checks_(field<bool>(binding, "checks")),
      waits_(field<bool>(binding, "waits")),
      is_reachable_(field<bool>(binding, "is_reachable")),
      returns_out_(field<bool>(binding, "returns_out")),
      scratch_(maker_from(binding.attr("scratch"))),
      borrows_only_in_graphs_(field<bool>(binding, "borrows_only_in_graphs")),
      admits_(binding.attr("admits")),
      finish_(binding.attr("finish")) {
  for (const nb::handle each : binding.attr("inputs"))
    inputs_.push_back({at<int>(each, 0), terms_from(item(each, 1)), terms_from(item(each, 2)), at<int64_t>(each, 3)});
  for (const nb::handle each : binding.attr("outputs"))
    outputs_.push_back({at<int>(each, 0), maker_from(item(each, 1)), terms_from(item(each, 2)), at<int64_t>(each, 3),
                        nb::borrow(item(each, 4))});
  for (const nb::handle each : binding.attr("empties")) empties_.push_back(address_in(each));
  if (axes_) axes_->reserve(1);  // No axes are not a null pointer, which means all.
}

/// One run of a bound plan. Its stream follows those of its arrays, and they then follow it, as in `_core/call.py`.
class bound_plan::execution {
 public:
  execution(const bound_plan& call, const call_key& key, int threads)
      : call_(call),
        key_(key),
        like_(key.arrays()[call.like_]),
        where_(place(like_.device, key.stream != nullptr ? key.stream : like_.stream, threads, call.checks_)) {
    where_.reachable = call.is_reachable_;
    where_.discards = std::ranges::all_of(call.outputs_, [](const output& each) { return each.array < 0; });
    for (const plain_array& array : key.arrays()) {
      if (where_.gpu && array.stream != where_.stream && std::ranges::find(others_, array.stream) == others_.end())
        others_.push_back(array.stream);
    }
  }

  /// Whether all that Python checked when it bound the call holds for these arrays too.
  [[nodiscard]] bool is_plain() const {
    const auto extent = [&](const term& wanted) { return value_of(wanted); };
    if (!std::ranges::equal(call_.lessers_, call_.greaters_, std::less_equal{}, extent, extent)) return false;
    if (!call_.admits_.is_none()) {
      nb::list borrowed;
      for (const plain_array& each : key_.arrays()) borrowed.append(nb::handle(each.borrowed));
      if (!nb::cast<bool>(call_.admits_(borrowed))) return false;
    }
    for (const output& each : call_.outputs_) {
      if (each.array < 0) continue;
      const plain_array& out = key_.arrays()[each.array];
      if (!out.is_writable || !out.is_packed() || !std::ranges::equal(out.extents(), each.shape, {}, {}, extent))
        return false;
    }
    if (!call_.waits_ && others_.empty()) return true;
    const auto captured = [&](void* stream) { return is_captured(where_, stream); };
    return !captured(where_.stream) && std::ranges::none_of(others_, captured);
  }

  nb::object run() {
    // A library may fill what it allocates, on its own stream. So all is allocated before ours follows that.
    std::pmr::vector<nb::object> made(&memory_);
    std::pmr::vector<wf_output> outputs(&memory_);
    for (const output& each : call_.outputs_) outputs.push_back(array_for(each, made));
    const wf_arguments arguments = arguments_with(outputs);
    const nb::object scratch = borrowed_scratch(arguments);

    ++plans_run;
    const wf_status status = unlocked([&] { return launch(arguments); });
    // Ctrl-C may be raised after a scan in place has finished, so `out` counts as written whatever the status.
    for (const output& each : call_.outputs_) {
      if (each.written.is_none()) continue;
      const nb::error_scope pending;
      each.written(nb::handle(key_.arrays()[each.array].object));
    }
    check(status);
    return finished(made);
  }

 private:
  [[nodiscard]] int64_t value_of(const term& wanted) const { return wanted.of(key_.numbers()); }

  const int64_t* values_of(const std::vector<term>& terms) {
    auto* const values =
        static_cast<int64_t*>(memory_.allocate((terms.size() + 1) * sizeof(int64_t), alignof(int64_t)));
    std::ranges::transform(terms, values, [&](const term& each) { return value_of(each); });
    return values;
  }

  static std::pair<nb::object, void*> make(const maker& by, std::span<const int64_t> shape) {
    if (by.way == maker::numpy) return make_numpy(by.what, shape);
    if (by.way == maker::torch) return torch->make(by.what, shape);
    const nb::object pair = by.what(as_tuple(shape));
    return {nb::borrow(item(pair, 0)), as_pointer(at<std::uintptr_t>(pair, 1))};
  }

  wf_output array_for(const output& wanted, std::pmr::vector<nb::object>& made) {
    const std::span<const int64_t> extents(values_of(wanted.shape), wanted.shape.size());
    wf_output result{nullptr, 1};
    for (const int64_t extent : extents)
      result.length = static_cast<int64_t>(static_cast<uint64_t>(result.length) * extent);
    if (wanted.array >= 0) result.data = key_.arrays()[wanted.array].address;
    if (!wanted.made_by) return result;
    auto [array, address] = make(*wanted.made_by, extents);
    // NumPy's result of no axes is a scalar, but there is no value to take yet.
    is_scalar_ = is_scalar_ || (wanted.made_by->way == maker::numpy && extents.empty());
    made.push_back(std::move(array));
    return {address, result.length};
  }

  wf_arguments arguments_with(const std::pmr::vector<wf_output>& outputs) {
    auto* const inputs =
        static_cast<wf_array*>(memory_.allocate(call_.inputs_.size() * sizeof(wf_array), alignof(wf_array)));
    std::ranges::transform(call_.inputs_, inputs, [&](const input& each) {
      const char* const address = each.array < 0 ? nullptr : key_.arrays()[each.array].address;
      return wf_array{address,     0,      values_of(each.shape), values_of(each.strides), count_of(each.shape),
                      each.offset, nullptr};
    });
    return {inputs,
            count_of(call_.inputs_),
            outputs.data(),
            count_of(outputs),
            call_.axes_ ? call_.axes_->data() : nullptr,
            call_.axes_ ? count_of(*call_.axes_) : 0,
            call_.constants_.data(),
            count_of(call_.constants_),
            call_.init_array_ < 0 ? call_.init_ : key_.arrays()[call_.init_array_].address,
            call_.empties_.data(),
            value_of(call_.groups_),
            call_.window_,
            call_.epsilon_};
  }

  nb::object borrowed_scratch(const wf_arguments& arguments) {
    if (!call_.scratch_) return {};
    const auto is_large = [](const plain_array& each) {
      return std::reduce(each.extents().begin(), each.extents().end(), int64_t{1}, std::multiplies{}) >=
             least_measured_items;
    };
    const bool is_small = arguments.groups < least_measured_items && std::ranges::none_of(key_.arrays(), is_large);
    if (is_small && call_.borrows_only_in_graphs_) return {};
    const bool in_graph = is_captured(where_, where_.stream);
    if (!in_graph && (is_small || call_.borrows_only_in_graphs_)) return {};
    size_t bytes = 0;
    check_unlocked([&] { return wf_plan_measure(call_.plan_, &where_, &arguments, &bytes); });
    if (bytes == 0 || (bytes < least_borrowed_bytes && !in_graph)) return {};
    const auto extent = static_cast<int64_t>(bytes);
    auto [array, address] = make(*call_.scratch_, {&extent, 1});
    where_.scratch = address;
    where_.scratch_bytes = bytes;
    return array;
  }

  [[nodiscard]] wf_status clear_gaps(const wf_arguments& arguments) const {
    for (size_t number = 0; number < call_.outputs_.size(); ++number) {
      const wf_output& array = arguments.outputs[number];
      const auto bytes = static_cast<size_t>(array.length * call_.outputs_[number].cleared_item_bytes);
      if (bytes == 0) continue;
      if (!where_.gpu) memset(array.data, 0, bytes);
      else if (const wf_status status = wf_device_clear(&where_, array.data, bytes); status != WF_OK) return status;
    }
    return WF_OK;
  }

  /// Runs without the GIL. The streams are ordered afterwards even if the run fails, since it may have queued work.
  [[nodiscard]] wf_status launch(const wf_arguments& arguments) const {
    wf_status status = WF_OK;
    const auto note = [&](wf_status next) { status = status == WF_OK ? next : status; };
    for (void* const other : others_) note(wf_stream_follow(&where_, other));
    if (status == WF_OK) status = clear_gaps(arguments);
    if (status == WF_OK) status = wf_plan_run(call_.plan_, &where_, &arguments);
    if (call_.waits_) {
      note(wf_stream_wait(&where_));
      return status;
    }
    for (void* const other : others_) {
      wf_where later = where_;
      later.stream = other;
      note(wf_stream_follow(&later, where_.stream));
    }
    return status;
  }

  [[nodiscard]] nb::object finished(std::pmr::vector<nb::object>& made) const {
    if (call_.returns_out_) made.push_back(nb::borrow(key_.out));
    for (nb::object& array : made) {
      if (is_scalar_) array = nb::object(array[nb::tuple()]);
    }
    if (call_.finish_.is_none()) return made.front();
    nb::list arrays;
    for (const nb::object& array : made) arrays.append(array);
    return call_.finish_(nb::handle(like_.borrowed), arrays);
  }

  const bound_plan& call_;
  const call_key& key_;
  const plain_array& like_;
  wf_where where_;
  std::vector<void*> others_;
  bool is_scalar_ = false;
  std::array<char, 1024> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
};

nb::object bound_plan::run(const call_key& key, int threads) const {
  execution once(*this, key, threads);
  return once.is_plain() ? once.run() : nb::object();
}

}  // namespace warpfold::python
