// Turns contiguous lines into adjacent ones.
#pragma once

#include <warpfold/cpu/leaves/lane_stack.hpp>

namespace warpfold::detail {

/// Copies `from[starts[line] + k]` to `to[k * pitch + line]`, for `count` items of each of `lines` lines.
template <floating T>
struct transposition {
  const T* from;
  const int64_t* starts;
  int lines, count;
  T* to;
  int64_t pitch;
  int64_t ahead;  // From an item to one that is worth fetching now.
};

/// Works on blocks of 16 bytes from each of a vector's worth of lines. Loads put the 16-byte parts of each vector in
/// place, so that only the quick shuffles within those parts are needed.
struct transposer {
  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const transposition<T>& given) {
    constexpr int lines = Bytes / sizeof(T);
    constexpr int items = 16 / sizeof(T);
    const transposition<T> job = given;  // The compiler knows that no write changes a local copy.
    if (job.lines < lines || job.count < items) return one_by_one(job);
    // The last block in each direction overlaps the one before it.
    for (int line = 0; line < job.lines; line += lines)
      copy_lines<Bytes>(job, lesser(line, job.lines - lines), std::make_integer_sequence<int, lines>{});
  }

 private:
  template <class T>
  WARPFOLD_IN_LANES static void one_by_one(const transposition<T>& job) {
    for (int k = 0; k < job.count; ++k) {
      for (int line = 0; line < job.lines; ++line)
        memcpy(job.to + (k * job.pitch) + line, job.from + job.starts[line] + k, sizeof(T));
    }
  }

  template <int Bytes, class T, int... Line>
  WARPFOLD_IN_LANES static void copy_lines(const transposition<T>& job, int first,
                                           std::integer_sequence<int, Line...> /*each*/) {
    constexpr int items = 16 / sizeof(T);
    const T* const from[] = {job.from + job.starts[first + Line]...};
    T* const to = job.to + first;
    int64_t k = 0;
    for (; k + (4 * items) <= job.count; k += 4 * items) {
      (prefetch_past(from[Line], k + job.ahead), ...);
      copy_block<Bytes>(from, k, to, job.pitch);
      copy_block<Bytes>(from, k + items, to, job.pitch);
      copy_block<Bytes>(from, k + (2 * items), to, job.pitch);
      copy_block<Bytes>(from, k + (3 * items), to, job.pitch);
    }
    (prefetch_past(from[Line], job.count - 1 + job.ahead), ...);
    for (; k < job.count; k += items) copy_block<Bytes>(from, lesser<int64_t>(k, job.count - items), to, job.pitch);
  }

  template <int Bytes, class T>
  WARPFOLD_IN_LANES static void copy_block(const T* const* from, int64_t k, T* to, int64_t pitch) {
    to += k * pitch;
    const auto a = load<Bytes>(from, k);
    const auto b = load<Bytes>(from + 1, k);
    if constexpr (same<T, double>) {
      interleaved<0>(a, b).store(to);
      interleaved<1>(a, b).store(to + pitch);
    } else {
      const auto c = load<Bytes>(from + 2, k);
      const auto d = load<Bytes>(from + 3, k);
      const auto low_ac = interleaved<0>(a, c);
      const auto low_bd = interleaved<0>(b, d);
      const auto high_ac = interleaved<1>(a, c);
      const auto high_bd = interleaved<1>(b, d);
      interleaved<0>(low_ac, low_bd).store(to);
      interleaved<1>(low_ac, low_bd).store(to + pitch);
      interleaved<0>(high_ac, high_bd).store(to + (2 * pitch));
      interleaved<1>(high_ac, high_bd).store(to + (3 * pitch));
    }
  }

  template <int Bytes, class T>
  WARPFOLD_IN_LANES static lanes<T, Bytes> load(const T* const* from, int64_t k) {
    if constexpr (Bytes == 16) {
      return lanes<T, 16>::load(from[0] + k);
    } else {
      lanes<T, 32> made;
      load_parts(made, from[0] + k, from[16 / sizeof(T)] + k);
      return made;
    }
  }

#ifdef WARPFOLD_WIDE_LANES
  /// Compilers load both parts and then shuffle, which takes the port that the other shuffles need.
  template <class T>
  WARPFOLD_FOR_32_BYTES static void load_parts(lanes<T, 32>& out, const T* low, const T* high) {
    using part = const char[16];
    asm("vmovups {%1, %x0|%x0, %1}\n\tvinsertf128 {$1, %2, %0, %0|%0, %0, %2, 1}"
        : "=x"(out.all)
        : "m"(*reinterpret_cast<part*>(low)), "m"(*reinterpret_cast<part*>(high)));
  }
#endif

  /// In each 16-byte part: the first or second half of `a`'s items, alternating with those of `b`.
  template <int Half, class T, int Bytes>
  WARPFOLD_IN_LANES static lanes<T, Bytes> interleaved(const lanes<T, Bytes>& a, const lanes<T, Bytes>& b) {
    constexpr int h = Half * 8 / sizeof(T);
    lanes<T, Bytes> made;
    if constexpr (same<T, double> && Bytes == 16) made.all = __builtin_shufflevector(a.all, b.all, h, h + 2);
    else if constexpr (same<T, double>) made.all = __builtin_shufflevector(a.all, b.all, h, h + 4, h + 2, h + 6);
    else if constexpr (Bytes == 16) made.all = __builtin_shufflevector(a.all, b.all, h, h + 4, h + 1, h + 5);
    else made.all = __builtin_shufflevector(a.all, b.all, h, h + 8, h + 1, h + 9, h + 4, h + 12, h + 5, h + 13);
    return made;
  }
};

template <floating T>
void transpose(const transposition<T>& job) {
  lane_kernel<transposer, const transposition<T>&>::template widest<32>()(job);
}

}  // namespace warpfold::detail
