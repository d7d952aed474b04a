// Brings host memory to the GPU a chunk at a time. While one chunk is folded, the next is on its way.
#pragma once

#include <warpfold/cpu/threads.hpp>
#include <warpfold/partial/record_buffer.hpp>

namespace warpfold {

/// Options for streaming host memory through the GPU. Two chunks are on the device at once.
struct streaming {
  int64_t chunk_bytes = int64_t{32} << 20;
  cpu packers{};  // The threads that copy whatever is strided or not pinned.
};

namespace detail {

/// The items `origin[places(i)]`, for each i in `range`.
struct host_items {
  const char* origin;
  int64_t item_bytes;
  index_map places;
  item_range range;

  /// Selects `rows` of an array along `axis`. With no axis, `rows` is a range of all its items, in row-major order.
  static host_items of(const char* call, const void* memory, int64_t item_bytes, layout array, int axis,
                       item_range rows) {
    const dimensions all = axes_between(0, array.shape.size());
    if (axis != shard_facts::no_axis) {
      array.origin += rows.begin * array.strides[axis];
      array.shape[axis] = rows.length;
      rows = {0, items_over(array.shape, all)};
    }
    return {static_cast<const char*>(memory) + (array.origin * item_bytes), item_bytes, array.map(call, all), rows};
  }

  /// Selects the bytes that hold the range `bits`.
  static host_items of_bits(const void* bytes, item_range bits) {
    return {static_cast<const char*>(bytes),
            1,
            {.outer_stride = 1, .inner = {}},
            {bits.begin / 8, divide_up((bits.begin % 8) + bits.length, 8)}};
  }

  [[nodiscard]] const char* at(int64_t i) const { return origin + (places(range.begin + i) * item_bytes); }
  [[nodiscard]] bool is_contiguous() const {
    return places.last_stride() == 1 && places.is_straight(range.begin, range.length);
  }

  void pack(char* to, int64_t first, int64_t end) const {
    while (first < end) {
      const divisor& row = places.inner[0].extent;
      const int64_t count =
          places.inner_axes == 0 ? end - first : lesser(end - first, row.value() - ((range.begin + first) % row));
      const int64_t run = places.last_stride() == 1 ? count : 1;
      const char* const from = at(first);
      for (int64_t k = 0; k < count; k += run)
        memcpy(to + ((first + k) * item_bytes), from + (k * places.last_stride() * item_bytes), run * item_bytes);
      first += count;
    }
  }
};

inline void check_streamed_memory(const char* call, const void* address, const char* role) {
  if (is_device_only(address))
    throw invalid_argument(call, std::string(role) + " is device memory, which needs no streaming; add it as it is");
}

/// A chunk's device memory, and the stream that fills it.
template <class Api>
class feed_lane {
 public:
  feed_lane(const gpu_stream<Api>& call, int64_t bytes, cpu packers)
      : call_(call), bytes_(bytes), packers_(packers), device_(call, divide_up(bytes, 4)) {
    const ignore_other_captures relaxed;
    call.check(Api::create(stream_), "creating a stream");
  }
  ~feed_lane() {
    const ignore_other_captures relaxed;
    Api::wait(stream_);
    Api::destroy(stream_);
    if (staging_ != nullptr) Api::release_pinned(staging_);
  }
  feed_lane(const feed_lane&) = delete;
  feed_lane& operator=(const feed_lane&) = delete;

  /// Starts the copy, and gives the address at which the items will lie, packed.
  const void* upload(const host_items& items) {
    const int64_t bytes = items.range.length * items.item_bytes;
    const int64_t place = std::exchange(used_, used_ + (divide_up(bytes, alignment) * alignment));
    char* const to = reinterpret_cast<char*>(device_.words()) + place;
    if (bytes == 0) return to;
    const ignore_other_captures relaxed;
    const bool is_ready = items.is_contiguous() && is_pinned(items.at(0), bytes);
    call_.check(Api::copy(to, is_ready ? items.at(0) : staged(items, place), bytes, stream_), "copying a chunk");
    return to;
  }

  /// Waits for the copies. Later uploads reuse the same device memory.
  void finish() {
    const ignore_other_captures relaxed;
    call_.check(Api::wait(stream_), "copying a chunk");
    used_ = 0;
  }

  static constexpr int64_t alignment = 256;

 private:
  [[nodiscard]] bool is_pinned(const char* first, int64_t bytes) const {
    return call_.place_of(first).is_pinned && call_.place_of(first + bytes - 1).is_pinned;
  }

  /// Packs the items into pinned memory. The driver would stage them on one thread, and could not overlap that with the
  /// previous copy.
  const char* staged(const host_items& items, int64_t place) {
    if (staging_ == nullptr) call_.check(Api::allocate_pinned(staging_, bytes_), "allocating pinned memory");
    char* const to = static_cast<char*>(staging_) + place;
    const int64_t count = items.range.length;
    const int threads = thread_count(packers_, count * items.item_bytes, 1 << 18);
    const int64_t each = divide_up(count, threads);
    for_each_piece(threads, threads,
                   [&](int64_t share) { items.pack(to, share * each, lesser(count, (share + 1) * each)); });
    return to;
  }

  const gpu_stream<Api>& call_;
  int64_t bytes_, used_ = 0;
  cpu packers_;
  record_buffer<Api> device_;
  typename Api::stream stream_ = nullptr;
  void* staging_ = nullptr;
};

struct feed_plan : streaming {
  int64_t item_bytes = 0, arrays = 0;  // Of the input.
};

/// For each chunk of the items of `whole`, calls `stage(lane, rows)` to upload its arrays, and later calls `fold` with
/// what `stage` returned. `fold` must wait for its work. Chunks are aligned to subtrees of the order, so that most are
/// a single piece.
template <class Api, class Stage, class Fold>
void feed(const gpu_stream<Api>& call, const feed_plan& plan, const shard_facts& whole, const Stage& stage,
          const Fold& fold) {
  if (plan.chunk_bytes <= 0)
    throw invalid_argument(call.name(),
                           "the chunk size is " + std::to_string(plan.chunk_bytes) + " bytes; it must be above 0");
  const int64_t count = whole.end - whole.start;
  const int64_t row_bytes = greater<int64_t>(checked_product(call.name(), whole.lines(), plan.item_bytes), 1);
  const int64_t step = floor_power_of_two(plan.chunk_bytes / row_bytes);
  const int64_t bytes = (lesser(step, count) * row_bytes) + (plan.arrays * 2 * feed_lane<Api>::alignment);
  feed_lane<Api> lanes[] = {{call, bytes, plan.packers}, {call, bytes, plan.packers}};
  wait_for_stream(call);  // Now the lanes' streams may use their memory, and the input is ready.

  const auto rows_from = [&](int64_t first) {
    return item_range{first, lesser(count - first, step - ((whole.start + first) % step))};
  };
  item_range rows = rows_from(0);
  maybe<decltype(stage(lanes[0], rows))> chunks[2];
  chunks[0].set(stage(lanes[0], rows));
  for (int lane = 0;; lane = 1 - lane) {
    const int64_t done = rows.begin + rows.length;
    if (done < count) chunks[1 - lane].set(stage(lanes[1 - lane], rows = rows_from(done)));
    lanes[lane].finish();
    fold(chunks[lane].value);
    if (done == count) return;
  }
}

}  // namespace detail
}  // namespace warpfold
