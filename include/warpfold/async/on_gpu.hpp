// Starts a call on the GPU: makes its stream wait for its prerequisites, enqueues it, and records an event at its end.
#pragma once

#include <warpfold/async/on_cpu.hpp>

namespace warpfold::detail {

/// One submission of work to a stream, from its prerequisites to its event.
template <class Lazily = void>
class gpu_submission {
 public:
  /// `own()` gets room for a result of `result_bytes`.
  gpu_submission(const char* name, cudaStream_t stream, work_handles before, size_t result_bytes)
      : call_(name, stream),
        events_(events_outside_capture(call_)),
        before_(std::move(before)),
        own_(events_.take(call_, result_bytes)) {}

  /// Records the event even after a failure, since work in the stream may already refer to the stream events' memory.
  ~gpu_submission() {
    if (!recorded_) static_cast<void>(events_.record(call_, own_));
  }
  gpu_submission(const gpu_submission&) = delete;
  gpu_submission& operator=(const gpu_submission&) = delete;

  [[nodiscard]] const cuda_launcher& call() const { return call_; }
  [[nodiscard]] const counted_ptr<stream_event>& own() const { return own_; }

  [[nodiscard]] bool follows_cpu_work() const {
    for (const work_handle& earlier : before_) {
      if (!earlier.what->on_gpu() && !earlier.what->ready()) return true;
    }
    return false;
  }

  /// Makes `source` a prerequisite, and gives the address at which this work will find the future's value.
  template <class T>
  const T* borrow(const future<T>& source) {
    futures::gather(call_.name(), before_, source);
    if (const auto& made = futures::gpu_work_of(source)) {
      own_->borrowed = made;
      const bool here = static_cast<const stream_event&>(*made).source == &events_;  // NOLINT(*-static-cast-downcast)
      return static_cast<const T*>(here ? made->on_device : made->on_host);
    }
    const auto copy = events_.take(call_, sizeof(T));
    own_->borrowed = copy;
    call_.check(events_.record(call_, copy), "recording an event");
    work_handles producer;
    futures::gather(call_.name(), producer, source);
    memset(copy->on_host, 0, sizeof(T));  // What the GPU reads if there turns out to be no value.
    const auto fill = [copy, value = futures::lend(source), producer = works_of(producer)] {
      if (producer.empty() || producer.front().what->succeeded())
        memcpy(copy->on_host, static_cast<const void*>(value.get()), sizeof(T));
    };
    before_.push_back({scheduler<Lazily>::start(call_.name(), std::move(producer), fill, job_kind::signal), nullptr});
    return static_cast<const T*>(copy->on_host);
  }

  /// Orders the stream after all prerequisites, and then calls `enqueue()`, which must return the work's `loan_of`.
  template <class Enqueue>
  event submit(const Enqueue& enqueue) {
    follow_gpu_work(call_, before_);
    std::erase_if(before_,
                  [](const work_handle& earlier) { return earlier.what->on_gpu() || earlier.what->succeeded(); });
    if (follows_cpu_work()) hold_stream();
    counted_ptr<void> guard = enqueue();
    recorded_ = true;
    call_.check(events_.record(call_, own_), "recording an event");
    if (guard) {
      guard = {nullptr, [own = own_, loan = guard](void* /*nothing*/) mutable {
                 own->await_end();
                 loan.reset();
               }};
    }
    // The stream goes on when CPU work ends, even if that work failed. These handles carry the failure to the caller.
    before_.push_back({own_, std::move(guard)});
    return futures::make(std::move(before_), call_.stream());
  }

 private:
  static event_pool<Lazily>& events_outside_capture(const cuda_launcher& call) {
    if (call.capturing())
      throw invalid_argument(call.name(),
                             "the stream is being captured, so its work cannot have a future; use "
                             "warpfold::reduce_into and its kin, with warpfold::device_value for an init");
    return event_pool<Lazily>::of(call);
  }

  static work_handles works_of(work_handles all) {
    for (work_handle& each : all) each.guard.reset();
    return all;
  }

  /// Holds the stream until the CPU prerequisites end, by making it wait for a word in pinned memory. A host function
  /// that blocked would stall the host functions of all other streams.
  void hold_stream() {
    static auto* const await_word =
        driver_function<int(cudaStream_t, void*, uint32_t, unsigned)>("cuStreamWaitValue32_v2");
    const auto flag = events_.take(call_, sizeof(uint32_t));
    const on_exit record([&] { static_cast<void>(events_.record(call_, flag)); });
    *static_cast<uint32_t*>(flag->on_host) = 0;
    scheduler<Lazily>::start(
        call_.name(), before_, [flag] { __atomic_store_n(static_cast<uint32_t*>(flag->on_host), 1, __ATOMIC_RELEASE); },
        job_kind::signal);
    call_.check(await_word(call_.stream(), flag->on_host, 1, 0), "ordering the stream");
  }

  cuda_launcher call_;
  event_pool<Lazily>& events_;
  work_handles before_;
  counted_ptr<stream_event> own_;
  bool recorded_ = false;
};

/// `gpu_submission<>` under a dependent name, so that a file compiles it only if the file starts work.
template <class Where>
using gpu_submission_for = gpu_submission<choose_t<same<Where, none>, none, void>>;

/// A launch context that only loads a call's kernels. Loading may wait for the whole device, so it must happen before a
/// stream is held for the CPU.
struct loading_context {
  const cuda_launcher& call;

  [[nodiscard]] int multiprocessors() const { return call.multiprocessors(); }

  template <class Kernel, class... Arguments>
  void launch(Kernel /*kernel*/, grid /*shape*/, const Arguments&... /*arguments*/) const {
    call.load(typename entry_point<Kernel, Arguments...>::type{});
  }
  template <class Launch>
  void run(size_t /*bytes*/, const Launch& launch) const {
    launch(*this, workspace{});
  }
};

/// The memory that a resource which is not stream-ordered has lent. It must be kept until the work has ended.
template <class Resource>
counted_ptr<void> loan_of(const gpu<Resource>& where) {
  if constexpr (requires { where.resource().take_loan(); }) return where.resource().take_loan();
  else return nullptr;
}

template <class Resource>
const gpu<Resource>& unordered(const gpu<Resource>& where) {
  return where;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

template <class Where, class Work>
event start_on_gpu(const char* call, const Where& where, Work& work) {
  static_assert(std::is_void_v<decltype(work(unordered(where)))>,
                "warpfold: work for the GPU only enqueues, and so returns nothing; write its result to memory");
  return gpu_submission_for<Where>(call, where.stream(), prerequisites_of(where), 0).submit([&] {
    work(unordered(where));
    return loan_of(where);
  });
}

/// Gives a future of the result if `out` is `none`, and otherwise an event.
template <class Where, view View, class Out, class Init, class Op>
auto start_reduce_on_gpu(const char* call, const Where& where, const View& input, const Out& out, const Init& init,
                         const Op& op) {
  using result = typename fold_t<typename View::item, typename core_init<Init>::type, Op>::result;
  gpu_submission_for<Where> work(call, where.stream(), prerequisites_of(where), same<Out, none> ? sizeof(result) : 0);
  const default_float_mode mode;
  const auto fold = [&] {
    if constexpr (instance_of<Init, future>)
      return detail::bind<typename View::item>(device_value(work.borrow(init)), op);
    else return detail::bind<typename View::item>(init, op);
  }();
  const auto target = [&] {  // NOLINT(*-qualified-auto): not always a pointer.
    using held = slot<result>;
    if constexpr (same<Out, none>)
      return future_output<result>{static_cast<held*>(work.own()->on_device), static_cast<held*>(work.own()->on_host)};
    else return out;
  }();

  const auto items = flatten{call}.of(input);
  if (work.follows_cpu_work()) run_reduce(loading_context{work.call()}, items, target, fold);
  event done = work.submit([&] {
    gpu_reduce_into(context_of(call, unordered(where)), items, target, fold);
    return loan_of(where);
  });
  if constexpr (same<Out, none>) return futures::make<result>(std::move(done), nullptr, work.own());
  else return done;
}

}  // namespace warpfold::detail
