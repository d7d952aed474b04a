// event, future and when_all.
#pragma once

#include <type_traits>

#include <warpfold/async/scheduler.hpp>
#include <warpfold/core/maybe.hpp>
#include <warpfold/host/iterators.hpp>
#if WARPFOLD_HAS_GPU
#include <cuda_runtime.h>
#endif

namespace warpfold {

class event;
template <class T>
class future;

namespace detail {

struct futures;

/// Looks inside containers, which claim to be copyable whatever they hold.
template <class T>
constexpr bool is_copyable() {
  if constexpr (requires { typename T::allocator_type::value_type; })
    return std::is_copy_constructible_v<T> && is_copyable<typename T::allocator_type::value_type>();
  else return std::is_copy_constructible_v<T>;
}

/// Where a job leaves its result.
template <class T>
struct outcome {
  maybe<T> result;
  std::atomic<int> readers = 0;  // The number of later jobs that have yet to read `result`.

  T take() {
    if (readers == 0) return std::move(result.value);
    if constexpr (is_copyable<T>()) return result.value;
    else
      throw invalid_argument("extract", "a continuation still reads this value, which cannot be copied; wait for it");
  }
};

template <class Action>
auto start_job(const char* call, work_handles before, Action action);

}  // namespace detail

/// Work that has been started, and gives no value. Its const members are safe to call from several threads.
///
/// Dropping an event does not stop the work, and never waits for GPU work. It does wait for CPU work, which borrows
/// your arrays, unless later CPU work follows that work.
class event {
 public:
  event() = default;
  event(event&& other) noexcept { swap(other); }
  event& operator=(event&& other) noexcept {
    event(std::move(other)).swap(*this);
    return *this;
  }
  ~event() = default;

  /// False if it is default-constructed, moved from or extracted. All other members then throw invalid_argument.
  [[nodiscard]] bool valid() const noexcept { return valid_; }

  /// Whether `wait` would return, or throw, at once.
  [[nodiscard]] bool ready() const {
    for (const detail::work_handle& each : checked("ready")) {
      if (!each.what->ready()) return false;
    }
    return true;
  }

  /// @throws cuda_error after a device fault; or the exception with which this work, or work that it follows, failed on
  /// the CPU.
  void wait() const { detail::wait_for_all(checked("wait")); }

  void get() const { detail::wait_for_all(checked("get")); }

  /// Waits, and leaves this event invalid.
  void extract() {
    checked("extract");
    event(std::move(*this)).wait();
  }

#if WARPFOLD_HAS_GPU
  /// The stream that the work was put on. The event never uses the stream again, so the stream may be destroyed first.
  /// @throws invalid_argument if the work is on the CPU, or comes from `when_all`.
  [[nodiscard]] cudaStream_t stream() const {
    checked("stream");
    if (stream_ == nullptr)
      throw invalid_argument("stream", "this work is not on one stream; to follow it, use gpu{stream}.after(event)");
    return static_cast<cudaStream_t>(stream_);
  }
#endif

  /// Calls `next()` on a CPU worker once this event has succeeded. Returns an event, or a future of what `next`
  /// returns. If `next` itself returns an event or a future, that is unwrapped.
  template <class Next>
  [[nodiscard]] auto then(Next next) const {
    return detail::start_job("then", checked("then"), std::move(next));
  }

 private:
  friend detail::futures;
  template <class T>
  friend class future;

  // NOLINTNEXTLINE(*-use-nodiscard)
  const detail::work_handles& checked(const char* call) const {
    if (!valid_)
      throw invalid_argument(call, "this future or event is not valid: it was moved from, extracted or never started");
    return handles_;
  }

  void swap(event& other) noexcept {
    handles_.swap(other.handles_);
    std::swap(stream_, other.stream_);
    std::swap(valid_, other.valid_);
  }

  detail::work_handles handles_;
  void* stream_ = nullptr;
  bool valid_ = false;
};

/// An event with a value. It can be the init of a later call, which then starts after it.
template <class T>
class future : public event {
 public:
  using value_type = T;

  future() = default;

  /// Waits as `wait` does, and gives a copy of the value.
  [[nodiscard]] T get() const {  // NOLINT(*-shadowing-base-method)
    event::get();
    return *address();
  }

  /// Like `get`, but moves the value out, and leaves this future invalid.
  [[nodiscard]] T extract() {  // NOLINT(*-shadowing-base-method)
    checked("extract");
    const future mine = std::move(*this);
    mine.wait();
    return mine.taker()();
  }

  /// As an event's `then`, but calls `next(value)`.
  template <class Next>
  [[nodiscard]] auto then(Next next) const& {
    const detail::work_handles& before = checked("then");
    return detail::start_job("then", before,
                             [next = std::move(next), value = lend()]() mutable { return next(*value); });
  }

  /// As above, but moves the value into `next`, and leaves this future invalid.
  template <class Next>
  [[nodiscard]] auto then(Next next) && {
    checked("then");
    const future mine = std::move(*this);
    return detail::start_job("then", mine.handles_,
                             [next = std::move(next), take = mine.taker()]() mutable { return next(take()); });
  }

 private:
  friend detail::futures;

  /// Where the host will find the value.
  [[nodiscard]] const T* address() const {
    return on_cpu_ ? std::addressof(on_cpu_->result.value) : static_cast<const T*>(on_gpu_->on_host);
  }

  [[nodiscard]] detail::counted_ptr<const T> lend() const {
    if (!on_cpu_) return {on_gpu_, address()};
    ++on_cpu_->readers;
    return {address(), [box = on_cpu_](const T* /*value*/) { --box->readers; }};
  }

  [[nodiscard]] auto taker() const {
    return [on_cpu = on_cpu_, on_gpu = on_gpu_]() -> T {
      return on_cpu ? on_cpu->take() : T(std::move(*static_cast<T*>(on_gpu->on_host)));
    };
  }

  // One of these is null.
  detail::counted_ptr<detail::outcome<T>> on_cpu_;
  detail::counted_ptr<detail::gpu_work> on_gpu_;
};

namespace detail {

template <class T>
concept is_event = std::is_base_of_v<event, std::remove_cvref_t<T>>;

/// An event or a future, or a range of them.
template <class T>
concept events = is_event<T> || requires(T& range) {
  { *std::begin(range) } -> is_event;
};

/// Gives the library access to the private parts of events and futures.
struct futures {
  static event make(work_handles all, void* stream = nullptr) {
    event made;
    drop_repeats(all);
    made.handles_ = std::move(all);
    made.stream_ = stream;
    made.valid_ = true;
    return made;
  }

  template <class T>
  static future<T> make(event done, counted_ptr<outcome<T>> on_cpu, counted_ptr<gpu_work> on_gpu) {
    future<T> made;
    made.swap(done);
    made.on_cpu_ = std::move(on_cpu);
    made.on_gpu_ = std::move(on_gpu);
    return made;
  }

  template <class T>
  static counted_ptr<const T> lend(const future<T>& source) {
    return source.lend();
  }

  /// Null for a future of CPU work.
  template <class T>
  static const counted_ptr<gpu_work>& gpu_work_of(const future<T>& source) {
    return source.on_gpu_;
  }

  /// Appends to `all` the handles of `source` whose work is not yet known to have succeeded.
  template <events Source>
  static void gather(const char* call, work_handles& all, const Source& source) {
    if constexpr (is_event<Source>) {
      for (const work_handle& each : source.checked(call)) {
        if (!each.what->succeeded()) all.push_back(each);
      }
    } else {
      for (const auto& each : source) gather(call, all, each);
    }
  }
};

/// Runs `action()` on a worker after `before`, and gives an event or a future for it.
template <class Action>
auto start_job(const char* call, work_handles before, Action action) {
  using result = std::remove_cvref_t<decltype(action())>;
  if constexpr (is_event<result>) {
    return start_job(call, std::move(before), [action = std::move(action)]() mutable { return action().extract(); });
  } else if constexpr (std::is_void_v<result>) {
    using lazily = choose_t<same<Action, none>, none, void>;
    const auto started = scheduler<lazily>::start(call, std::move(before), std::move(action));
    counted_ptr<void> guard(nullptr, [started](void* /*nothing*/) { started->abandon(); });
    return futures::make({{started, std::move(guard)}});
  } else {
    auto box = counted_ptr<outcome<result>>::make();
    event done =
        start_job(call, std::move(before), [action = std::move(action), box]() mutable { box->result.set(action()); });
    return futures::make<result>(std::move(done), std::move(box), nullptr);
  }
}

}  // namespace detail

/// An event that ends when all of `sources` have: events, futures, or ranges of them. Its `wait` throws the first
/// one's failure. An event or a future that is passed as an rvalue is left invalid.
template <detail::events... Sources>
[[nodiscard]] event when_all(Sources&&... sources) {
  detail::work_handles all;
  (detail::futures::gather("when_all", all, sources), ...);
  [[maybe_unused]] const auto consume = []<class Source>(Source&& source) {
    if constexpr (detail::is_event<Source> && detail::same<Source, std::remove_cvref_t<Source>>) source = Source();
  };
  (consume(std::forward<Sources>(sources)), ...);
  return detail::futures::make(std::move(all));
}

}  // namespace warpfold
