// The library's own threads. It avoids OpenMP's, which are shared with the whole process, PyTorch included: once anyone
// has started those, the next use of them in a forked child hangs.
#include "threads.hpp"

#include <condition_variable>
#include <mutex>
#include <vector>

#include "plan/types.hpp"

namespace warpfold::detail {
namespace runtime {
namespace {

using namespace std::chrono_literals;

thread_local interruption* current = nullptr;

/// Spins briefly, and says whether `holds()` became true. Waking a sleeping thread takes as long as summing a few
/// hundred thousand floats.
template <class Condition>
bool comes_soon(const Condition& holds) {
  const auto limit = std::chrono::steady_clock::now() + 500us;
  for (int tries = 1; !holds(); ++tries) {
    if (tries % 64 != 0) continue;
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::yield();
  }
  return true;
}

struct job {
  void (*work)(const void* context, int share);
  const void* context;
  interruption* stop;
};

/// A thread that runs one share at a time. It lasts as long as the process.
class alignas(64) helper {
 public:
  helper() {
    std::thread([this] { serve(); }).detach();
  }

  void offer(const job& next, int share) {
    job_ = &next;
    share_ = share;
    const std::scoped_lock lock(mutex_);
    state_ = state::offered;
    wake_.notify_one();
  }

  /// Withdraws the offer if the thread has not yet taken it, and says whether it did.
  bool withdraw() { return leave_offered(state::idle); }
  [[nodiscard]] bool is_idle() const { return state_ == state::idle; }

 private:
  enum class state : uint8_t { idle, offered, busy };

  bool leave_offered(state next) {
    state expected = state::offered;
    return state_.compare_exchange_strong(expected, next);
  }

  [[noreturn]] void serve() {
    const auto is_offered = [this] { return state_ == state::offered; };
    for (;;) {
      if (!comes_soon(is_offered)) {
        std::unique_lock lock(mutex_);
        if (!is_offered()) wake_.wait(lock);  // NOLINT(*-spuriously-wake-up-functions): it then looks again.
      }
      if (!leave_offered(state::busy)) continue;
      current = job_->stop;
      job_->work(job_->context, share_);
      state_ = state::idle;
    }
  }

  std::atomic<state> state_ = state::idle;
  const job* job_ = nullptr;
  int share_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// The threads that help one call. A lone caller gets the same threads each time, in the same order.
class team {
 public:
  /// The team has fewer than `wanted` members if the system gives no more threads.
  explicit team(size_t wanted) {
    members.reserve(wanted);
    const std::scoped_lock lock(spare().mutex);
    std::vector<helper*>& idle = spare().helpers;
    for (; members.size() < wanted && !idle.empty(); idle.pop_back()) members.push_back(idle.back());
    try {
      while (members.size() < wanted) members.push_back(new helper);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the caller does the shares that are left.
    }
  }
  ~team() {
    const std::scoped_lock lock(spare().mutex);
    spare().helpers.insert(spare().helpers.end(), members.rbegin(), members.rend());
  }
  team(const team&) = delete;
  team& operator=(const team&) = delete;

  std::vector<helper*> members;

 private:
  struct pool {
    std::mutex mutex;
    std::vector<helper*> helpers;
  };

  static pool& spare() {
    static pool& all = *new pool;  // Never destroyed, since a daemon thread may be in a call at exit.
    return all;
  }
};

}  // namespace

interruption::interruption(const char* call, const wf_where& where)
    : call_(call), where_(where), outer_(std::exchange(current, this)) {}

interruption::~interruption() { current = outer_; }

std::chrono::nanoseconds interruption::now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void interruption::poll() {
  if (where_.interrupted == nullptr || std::this_thread::get_id() != caller_ || stopped_ || now() < next_) return;
  stopped_ = where_.interrupted(where_.context) != 0;
  next_ = now() + pause;
}

void interruption::check() {
  poll();
  if (stopped_) throw interrupted(call_, "the run was interrupted");
}

}  // namespace runtime

void check_interruption() {
  if (runtime::current != nullptr) runtime::current->check();
}

void run_shares(int shares, void (*work)(const void* context, int share), const void* context) {
  using namespace runtime;
  const job own{work, context, current};
  const team lent(shares - 1);
  const auto helped = static_cast<int>(lent.members.size());
  for (int k = 0; k < helped; ++k) lent.members[k]->offer(own, k + 1);
  work(context, 0);
  for (int k = shares - 2; k >= 0; --k) {
    if (k >= helped || lent.members[k]->withdraw()) work(context, k + 1);
  }
  for (const helper* each : lent.members) {
    if (comes_soon([each] { return each->is_idle(); })) continue;
    for (; !each->is_idle(); std::this_thread::sleep_for(50us)) {
      if (current != nullptr) current->poll();
    }
  }
  check_interruption();  // A stop that came while this thread waited must not be lost.
}

}  // namespace warpfold::detail
