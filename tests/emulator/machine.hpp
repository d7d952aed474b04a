// The state behind the emulated runtime.
#pragma once

#include <cuda_runtime.h>

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include <emulator/control.hpp>

namespace emulator {

/// A block of a kernel, a memset, or the like.
struct step {
  std::function<void()> run;
  std::function<bool()> may_run;  // If there is one, the stream stalls until it says so.
};

struct event {
  std::shared_ptr<bool> passed = std::make_shared<bool>(true);  // Each recording has its own.
};

struct graph {
  std::vector<step> steps;
  bool valid = true;
};

struct stream {
  unsigned long long id = 0;
  int device = 0;
  bool destroyed = false;
  std::shared_ptr<std::deque<step>> queue;  // Outlives the handle while it holds work.
  std::unique_ptr<graph> capture;

  void enqueue(std::function<void()> work, std::function<bool()> may_run = {}) const {
    step added{std::move(work), std::move(may_run)};
    if (capture) capture->steps.push_back(std::move(added));
    else queue->push_back(std::move(added));
  }

  [[nodiscard]] cudaError_t invalidate_capture() const {
    capture->valid = false;
    return cudaErrorStreamCaptureUnsupported;
  }
};

struct allocation {
  std::size_t bytes;
  cudaMemoryType type;
  int device;
};

struct machine {
  std::recursive_mutex mutex;
  int device_count = 2;
  unsigned long long next_id = 2;
  unsigned long long contexts[2] = {0, 1};
  std::list<stream> streams;  // The first two are the devices' default streams.
  std::vector<std::shared_ptr<std::deque<step>>> queues;
  std::list<event> events;
  bool faulted = false;
  std::map<const char*, allocation> memory;
  statistics counts;
  int successes_left = -1;
  std::minstd_rand chance;

  machine();
  stream& open_stream(int device);
  stream& find(cudaStream_t handle);
  /// Runs the next step of some stream, if any can go on.
  bool advance();
  /// Runs steps from all streams in random order until `enough()`. While all are stalled it unlocks the machine.
  void run_until(const std::function<bool()>& enough);
  /// The same, until `target` has none left; or if it is null, until none has.
  void drain(const stream* target);
  /// What a call that may block or allocate gets while some stream is captured.
  cudaError_t check_unsafe_call();
  void release(const void* address);
};

inline thread_local int current_device = 0;

/// The machine, locked for this object's lifetime.
class locked {
 public:
  locked() : lock_(instance().mutex) {}
  machine* operator->() const { return &instance(); }

 private:
  static machine& instance();
  std::scoped_lock<std::recursive_mutex> lock_;
};

}  // namespace emulator
