// The back end that `after` gives, and how calls that return no future wait for its prerequisites.
#pragma once

#include <warpfold/async/future.hpp>
#include <warpfold/backend.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/async/stream_events.hpp>
#endif

namespace warpfold::detail {

/// A back end, and the work that must end before a call on it starts.
template <class Where>
class ordered : public Where {
 public:
  template <events... Sources>
  explicit ordered(Where where, const Sources&... sources) : Where(std::move(where)) {
    (futures::gather("after", before, sources), ...);
  }

  template <events... Sources>
  [[nodiscard]] ordered after(const Sources&... sources) const {
    ordered more = *this;
    (futures::gather("after", more.before, sources), ...);
    return more;
  }

  work_handles before;
};

template <class Where>
work_handles prerequisites_of(const Where& where) {
  if constexpr (instance_of<Where, ordered>) return where.before;
  else return {};
}

template <class... Arguments>
void check_for_cpu(const char* call, const ordered<cpu>& where, const named<Arguments>&... arguments) {
  wait_for_all(where.before);
  check_for_cpu(call, static_cast<const cpu&>(where), arguments...);
}

#if WARPFOLD_HAS_GPU
/// Makes the call's stream wait for the GPU work in `before`.
inline void follow_gpu_work(const cuda_launcher& call, const work_handles& before) {
  unsigned long long stream_id = 0;
  if (!before.empty()) call.check(cudaStreamGetId(call.stream(), &stream_id), "querying the stream");
  for (const work_handle& earlier : before) {
    if (!earlier.what->on_gpu() || earlier.what->succeeded()) continue;
    const auto& place = static_cast<const stream_event&>(*earlier.what);  // NOLINT(*-static-cast-downcast)
    if (place.stream_id != stream_id)
      call.check(cudaStreamWaitEvent(call.stream(), place.event, 0), "ordering the stream");
  }
}

/// This call has no future to carry a failure of earlier CPU work, so the host waits for that work here.
template <class Resource>
auto context_of(const char* name, const ordered<gpu<Resource>>& where) {
  const cuda_launcher call(name, where.stream());
  if (call.capturing())
    throw invalid_argument(name, "the stream is being captured, so it cannot follow a future; wait for that first");
  for (const work_handle& earlier : where.before) {
    if (!earlier.what->on_gpu()) earlier.what->wait();
  }
  follow_gpu_work(call, where.before);
  return context_of(name, static_cast<const gpu<Resource>&>(where));
}
#endif

}  // namespace warpfold::detail
