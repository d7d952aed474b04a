// Converts arrays of halves to float, in vectors.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/cpu/leaves/lane_stack.hpp>

namespace warpfold::detail {

/// `Format` is `float16` or `bfloat16`.
template <class Format>
struct widener {
  template <int Bytes>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const void* from, int count, float* to) {
    const auto* const items = static_cast<const char*>(from);
    constexpr int step = 32;
    const auto convert = [&](int64_t k) WARPFOLD_INLINED { to[k] = from_bytes<Format>(items + (2 * k)); };
    int64_t done = 0;
    for (; done + step <= count; done += step) {
      prefetch_past(items + (2 * done), 4096);
      if constexpr (Bytes == 32) {
        const char* const own = items + (2 * done);
        convert_eight(own, to + done);
        convert_eight(own + 16, to + done + 8);
        convert_eight(own + 32, to + done + 16);
        convert_eight(own + 48, to + done + 24);
      } else {
        uint16_t copy[step];  // The compiler knows that no write changes a local copy.
        memcpy(copy, items + (2 * done), sizeof(copy));
        for (int k = 0; k < step; ++k) to[done + k] = detail::bit_cast<Format>(copy[k]);
      }
    }
    for (; done < count; ++done) convert(done);
  }

 private:
#ifdef WARPFOLD_WIDE_LANES
  WARPFOLD_FOR_32_BYTES static void convert_eight(const char* from, float* to) {
    using eight = const char[16];
    lanes<uint32_t, 32> made;
    if constexpr (same<Format, float16>) {
      asm("vcvtph2ps {%1, %0|%0, %1}" : "=x"(made.all) : "m"(*reinterpret_cast<eight*>(from)));
    } else {
      asm("vpmovzxwd {%1, %0|%0, %1}" : "=x"(made.all) : "m"(*reinterpret_cast<eight*>(from)));
      made.all <<= 16;
    }
    made.store(to);
  }
#else
  static void convert_eight(const char* from, float* to);
#endif
};

template <half Half>
void widen_halves(const Half* from, int count, float* to) {
  lane_kernel<widener<half_format_t<Half>>, const void*, int, float*>::template widest<32>()(from, count, to);
}

}  // namespace warpfold::detail
