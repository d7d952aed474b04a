// The C interface: pointers are checked on the way in, and exceptions become statuses on the way out.
#include <algorithm>

#include <warpfold/host/float_mode.hpp>
#include <warpfold/partial/record_buffer.hpp>

#include "jit/device.hpp"
#include "jit/module.hpp"
#include "partial/partial.hpp"
#include "plan/back_ends.hpp"

namespace wf = warpfold;
namespace rt = warpfold::detail::runtime;

struct wf_plan {
  rt::plan checked;
  std::vector<wf_type> outputs, accumulators;

  explicit wf_plan(const wf_spec& spec) : checked(spec) {
    for (const rt::type& each : checked.outputs) outputs.push_back(each.described());
    for (const rt::fold_part& each : checked.folds) accumulators.push_back(each.accumulator.described());
  }
};

struct wf_partial : rt::partial {
  using rt::partial::partial;
};

namespace {

thread_local char message[8192];

wf_partial_facts described(const wf::detail::shard_facts& facts) {
  thread_local std::string signature;
  signature = facts.signature;
  wf_partial_facts made{facts.start, facts.end, facts.axis, facts.kept.size(), {}, signature.c_str()};
  std::ranges::copy(facts.kept, made.shape);
  return made;
}

template <class T>
T or_default(const T* given) {
  return given == nullptr ? T{} : *given;
}

/// Runs `body` if none of the `needed` pointers is null.
template <class Body>
wf_status guarded(const char* call, std::initializer_list<const void*> needed, const Body& body) noexcept {
  const auto failed = [](wf_status status, const char* text) {
    snprintf(message, sizeof(message), "%s", text);
    return status;
  };
  const wf::detail::default_float_mode mode;
  try {
    for (const void* pointer : needed) {
      if (pointer == nullptr) throw wf::invalid_argument(call, "an argument is a null pointer");
    }
    body();
    return WF_OK;
  } catch (const wf::invalid_argument& failure) {
    return failed(WF_INVALID_ARGUMENT, failure.what());
  } catch (const rt::invalid_type& failure) {
    return failed(WF_INVALID_TYPE, failure.what());
  } catch (const wf::out_of_memory& failure) {
    return failed(WF_OUT_OF_MEMORY, failure.what());
  } catch (const wf::no_device& failure) {
    return failed(WF_NO_DEVICE, failure.what());
  } catch (const wf::cuda_error& failure) {
    return failed(WF_CUDA_ERROR, failure.what());
  } catch (const rt::compile_error& failure) {
    return failed(WF_COMPILE_ERROR, failure.what());
  } catch (const rt::interrupted& failure) {
    return failed(WF_INTERRUPTED, failure.what());
  } catch (const std::bad_alloc&) {
    return failed(WF_OUT_OF_MEMORY, "warpfold: the host is out of memory");
  } catch (const std::length_error&) {
    return failed(WF_OUT_OF_MEMORY, "warpfold: the call needs more memory than a host can have");
  } catch (const std::exception& failure) {
    return failed(WF_INTERNAL_ERROR, failure.what());
  } catch (...) {
    return failed(WF_INTERNAL_ERROR, "warpfold: one of the caller's functions threw");
  }
}

/// Calls `body(device)` with the device's context current.
template <class Body>
wf_status guarded_on(const char* call, const wf_where* where, std::initializer_list<const void*> needed,
                     const Body& body) {
  const wf_status status = guarded(call, needed, [] {});
  return status != WF_OK ? status : guarded(call, {where}, [&] {
    const rt::on_device device(call, *where);
    const wf::detail::ignore_other_captures relaxed;
    body(device);
  });
}

/// A call on a whole input. Unlike a partial's, it may read its items in another order where no bit depends on that.
rt::bound_call whole_call(const wf_plan& plan, const wf_arguments& arguments) {
  rt::bound_call call(plan.checked, arguments);
  call.ignore_order();
  return call;
}

wf_status create_partial(const char* call, const wf_plan* plan, const wf_arguments* arguments,
                         wf::detail::maybe<int64_t> start, wf_partial** partial) {
  if (partial != nullptr) *partial = nullptr;
  return guarded(call, {plan, static_cast<void*>(partial)},
                 [&] { *partial = new wf_partial(plan->checked, or_default(arguments), start); });
}

}  // namespace

extern "C" {

const char* wf_error_message() { return message; }

bool wf_fold_describe(int kind, wf_fold_facts* facts) {
  if (kind < 0 || kind >= std::ssize(rt::reducer_table()) || facts == nullptr) return false;
  const rt::reducer_row& row = rt::reducer_table()[kind];
  *facts = {row.name, row.arity, row.result_template != nullptr ? 2 : 1, row.flags};
  return true;
}

wf_status wf_plan_create(const wf_spec* spec, wf_plan** plan) {
  if (plan != nullptr) *plan = nullptr;
  return guarded(__func__, {spec, static_cast<void*>(plan)}, [&] { *plan = new wf_plan(*spec); });
}

void wf_plan_destroy(wf_plan* plan) { delete plan; }

const wf_type* wf_plan_outputs(const wf_plan* plan, int* count) {
  if (count != nullptr) *count = plan == nullptr ? 0 : static_cast<int>(plan->outputs.size());
  return plan == nullptr ? nullptr : plan->outputs.data();
}

const wf_type* wf_plan_accumulator(const wf_plan* plan, int fold) {
  return plan == nullptr || fold < 0 || fold >= std::ssize(plan->accumulators) ? nullptr : &plan->accumulators[fold];
}

wf_status wf_plan_run(const wf_plan* plan, const wf_where* where, const wf_arguments* arguments) {
  return guarded(__func__, {plan, where, arguments}, [&] {
    rt::bound_call call = whole_call(*plan, *arguments);
    if (where->gpu) rt::run_on_gpu(call, *where);
    else rt::run_on_cpu(call, *where);
  });
}

wf_status wf_plan_measure(const wf_plan* plan, const wf_where* where, const wf_arguments* arguments, size_t* bytes) {
  return guarded(__func__, {plan, where, arguments, bytes}, [&] {
    rt::bound_call call = whole_call(*plan, *arguments);
    *bytes = rt::measure_on_gpu(call, *where);
  });
}

wf_status wf_plan_compile(const wf_plan* plan, int architecture, const wf_arguments* arguments, const char** ptx) {
  return guarded(__func__, {plan, arguments}, [&] {
    rt::bound_call call = whole_call(*plan, *arguments);
    const char* const text = rt::compile_for_gpu(call, architecture, ptx != nullptr);
    if (ptx != nullptr) *ptx = text;
  });
}

wf_status wf_partial_create(const wf_plan* plan, const wf_arguments* arguments, int64_t start, wf_partial** partial) {
  return create_partial(__func__, plan, arguments, wf::detail::present_if(start != 0, start), partial);
}

wf_status wf_partial_create_at(const wf_plan* plan, const wf_arguments* arguments, int64_t start,
                               wf_partial** partial) {
  return create_partial(__func__, plan, arguments, wf::detail::maybe<int64_t>(start), partial);
}

wf_status wf_partial_load(const wf_plan* plan, const wf_arguments* arguments, const void* bytes, size_t size,
                          wf_partial** partial) {
  if (partial != nullptr) *partial = nullptr;
  return guarded(__func__, {plan, bytes, static_cast<void*>(partial)}, [&] {
    wf_partial made(plan->checked, or_default(arguments), {});
    made.load(bytes, size);
    *partial = new wf_partial(std::move(made));
  });
}

wf_status wf_partial_copy(const wf_partial* partial, wf_partial** copy) {
  if (copy != nullptr) *copy = nullptr;
  return guarded(__func__, {partial, static_cast<void*>(copy)}, [&] { *copy = new wf_partial(*partial); });
}

void wf_partial_destroy(wf_partial* partial) { delete partial; }

wf_status wf_partial_add(wf_partial* partial, const wf_plan* plan, const wf_where* where,
                         const wf_arguments* arguments) {
  return guarded(__func__, {partial, plan, where, arguments}, [&] { partial->add(plan->checked, *where, *arguments); });
}

wf_status wf_partial_add_streamed(wf_partial* partial, const wf_plan* plan, const wf_where* where,
                                  const wf_arguments* arguments, const wf_streaming* how) {
  return guarded(__func__, {partial, plan, where, arguments},
                 [&] { partial->add_streamed(plan->checked, *where, *arguments, or_default(how)); });
}

wf_status wf_partial_scan(wf_partial* partial, const wf_plan* plan, const wf_where* where,
                          const wf_arguments* arguments) {
  return guarded(__func__, {partial, plan, where, arguments},
                 [&] { partial->scan(plan->checked, *where, *arguments); });
}

wf_status wf_partial_merge(wf_partial* partial, const wf_partial* other) {
  return guarded(__func__, {partial, other}, [&] { partial->merge(*other); });
}

wf_status wf_partial_result(const wf_partial* partial, const wf_plan* plan, const wf_arguments* arguments) {
  return guarded(__func__, {partial, plan, arguments}, [&] {
    partial->facts().check_has_result("partial");
    partial->result(plan->checked, *arguments);
  });
}

wf_status wf_partial_shard_result(const wf_partial* partial, const wf_plan* plan, const wf_arguments* arguments) {
  return guarded(__func__, {partial, plan, arguments}, [&] { partial->result(plan->checked, *arguments); });
}

wf_status wf_partial_presence(const wf_partial* partial, bool* present, int64_t count) {
  return guarded(__func__, {partial, present}, [&] {
    if (count != partial->facts().lines())
      throw wf::invalid_argument("partial", "it has " + std::to_string(partial->facts().lines()) +
                                                " results, but there is room for " + std::to_string(count));
    partial->presence(present);
  });
}

wf_status wf_partial_save(const wf_partial* partial, void* bytes, size_t* size) {
  return guarded(__func__, {partial, size}, [&] {
    const size_t room = std::exchange(*size, partial->stored_bytes());
    if (bytes == nullptr) return;
    if (room < *size)
      throw wf::invalid_argument(
          "partial", "it takes " + std::to_string(*size) + " bytes, but there is room for " + std::to_string(room));
    memcpy(bytes, partial->save().data(), *size);
  });
}

wf_status wf_partial_describe(const wf_partial* partial, wf_partial_facts* facts) {
  return guarded(__func__, {partial, facts}, [&] { *facts = described(partial->facts()); });
}

wf_status wf_partial_inspect(const void* bytes, size_t size, wf_partial_facts* facts) {
  return guarded(__func__, {bytes, facts},
                 [&] { *facts = described(wf::detail::stored_shard("partial", bytes, size).facts()); });
}

void wf_cache_counts(int64_t* compiled, int64_t* read) {
  if (compiled != nullptr) *compiled = rt::cache_counts::compiled;
  if (read != nullptr) *read = rt::cache_counts::read;
}

int wf_device_count() {
  int count = 0;
  return rt::start_cuda() == 0 && WARPFOLD_DRIVER(cuDeviceGetCount, &count) == 0 ? count : 0;
}

int wf_current_device() {
  int device = 0;
  return rt::start_cuda() == 0 && rt::has_context() && rt::driver_api::current_device(device) == 0 ? device : 0;
}

int wf_device_of(const void* address) {
  wf::detail::memory_place place{};
  const bool known = rt::start_cuda() == 0 && rt::driver_api::locate(address, place) == 0;
  return known && place.is_on_device ? place.device : -1;
}

wf_status wf_device_allocate(const wf_where* where, size_t bytes, void** memory) {
  return guarded_on(__func__, where, {static_cast<void*>(memory)},
                    [&](const rt::on_device& device) { *memory = device.allocate(bytes); });
}

wf_status wf_device_free(const wf_where* where, void* memory) {
  return guarded_on(__func__, where, {}, [&](const rt::on_device& device) {
    device.check(rt::driver_api::release(memory, device.stream()), "freeing an array");
  });
}

wf_status wf_device_copy(const wf_where* where, void* to, const void* from, size_t bytes) {
  return guarded_on(__func__, where, {}, [&](const rt::on_device& device) {
    wf::detail::copy_and_wait(rt::driver_stream("wf_device_copy", device.stream()), to, from, bytes);
  });
}

wf_status wf_device_clear(const wf_where* where, void* memory, size_t bytes) {
  return guarded_on(__func__, where, {}, [&](const rt::on_device& device) {
    if (bytes > 0) device.check(rt::driver_api::clear(memory, bytes, device.stream()), "clearing an array");
  });
}

wf_status wf_stream_follow(const wf_where* where, void* earlier) {
  return guarded_on(__func__, where, {}, [&](const rt::on_device& device) { device.follow(rt::as_stream(earlier)); });
}

wf_status wf_stream_wait(const wf_where* where) {
  return guarded_on(__func__, where, {}, [&](const rt::on_device& device) { device.wait(); });
}

wf_status wf_stream_is_capturing(const wf_where* where, bool* capturing) {
  return guarded_on(__func__, where, {capturing},
                    [&](const rt::on_device& device) { *capturing = device.is_capturing(device.stream()); });
}

}  // extern "C"
