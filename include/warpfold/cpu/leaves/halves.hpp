// Converts arrays of halves to float and back, in vectors.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/cpu/leaves/condense.hpp>

namespace warpfold::detail {

/// `Format` is `float16` or `bfloat16`. If `Adds`, each result is the sum of eight items, or of the last few.
template <class Format, bool Adds>
struct widener {
  template <int Bytes>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const void* from, int count, float* to) {
    const auto* const items = static_cast<const char*>(from);
    int64_t done = 0;
    for (; done + step <= count; done += step) {
      prefetch_lines<2>(items + (2 * done), 4096);
      convert<Bytes>(items + (2 * done), to + (done / span));
    }
    if (done == count) return;
    uint16_t rest[step];
    for (uint16_t& item : rest) item = 0x8000;  // -0 changes no sum.
    memcpy(rest, items + (2 * done), 2 * (count - done));
    float results[step];
    convert<Bytes>(reinterpret_cast<const char*>(rest), results);
    memcpy(to + (done / span), results, divide_up(count - done, span) * sizeof(float));
  }

 private:
  static constexpr int step = 64, span = Adds ? 8 : 1;

  template <int Bytes>
  WARPFOLD_IN_LANES static void convert(const char* items, float* to) {
    using V = lanes<float, Bytes>;
    const auto load = [items](int first) WARPFOLD_INLINED {
      V made;
      widen(made, items + (2 * int64_t{first}));
      return made;
    };
    if constexpr (Adds) {
      for (int first = 0; first < step / span; first += V::count) {
        const auto part = [&](int lane, int at) WARPFOLD_INLINED { return load(((first + lane) * span) + at); };
        sum_condenser<false>::subtree<span, Bytes, float>(part, 0).store(to + first);
      }
    } else {
      for (int first = 0; first < step; first += 2 * V::count) {
        load(first).store(to + first);
        load(first + V::count).store(to + first + V::count);
      }
    }
  }

  static void widen(lanes<float, 16>& out, const char* from) {
    float numbers[4];
    for (int k = 0; k < 4; ++k) numbers[k] = from_bytes<Format>(from + (k * sizeof(Format)));
    out = lanes<float, 16>::load(numbers);
  }

#ifdef WARPFOLD_WIDE_LANES
  WARPFOLD_FOR_32_BYTES static void widen(lanes<float, 32>& out, const char* from) {
    using eight = const char[16];
    if constexpr (same<Format, float16>) {
      asm("vcvtph2ps {%1, %0|%0, %1}" : "=x"(out.all) : "m"(*reinterpret_cast<eight*>(from)));
    } else {
      lanes<uint32_t, 32> words;
      asm("vpmovzxwd {%1, %0|%0, %1}" : "=x"(words.all) : "m"(*reinterpret_cast<eight*>(from)));
      out = (words << 16).as<lanes<float, 32>>();
    }
  }
#endif
};

template <bool Adds = false, half Half>
void widen_halves(const Half* from, int count, float* to) {
  lane_kernel<widener<half_format_t<Half>, Adds>, const void*, int, float*>::template widest<32>()(from, count, to);
}

/// Rounds as `Format::nearest` does.
template <class Format>
struct narrower {
  template <int Bytes>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const float* from, int count, void* to) {
    auto* const out = static_cast<char*>(to);
    int at = 0;
#ifdef WARPFOLD_WIDE_LANES
    if constexpr (Bytes == 32) {
      for (; at + 8 <= count; at += 8) narrow(lanes<float, 32>::load(from + at), out + (at * sizeof(Format)));
    }
#endif
    for (; at < count; ++at) {
      const Format made = Format::nearest(from[at]);
      memcpy(out + (at * sizeof(Format)), &made, sizeof(Format));
    }
  }

#ifdef WARPFOLD_WIDE_LANES
  WARPFOLD_FOR_32_BYTES static void narrow(const lanes<float, 32>& given, char* to) {
    using words = lanes<uint32_t, 32>;
    words x = detail::if_same(given, given, given.as<words>(), words(same<Format, float16> ? 0x7fffe000 : 0x7fff0000));
    lanes<uint16_t, 16> halves;
    if constexpr (same<Format, float16>) {
      asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=x"(halves.all) : "x"(x.all));
    } else {
      x = (x + words(0x7fff) + ((x >> 16) & words(1))) >> 16;
      halves.all = __builtin_convertvector(x.all, lanes<uint16_t, 16>::vector);
    }
    halves.store(to);
  }
#endif
};

template <half Half>
void narrow_floats(const float* from, int count, Half* to) {
  lane_kernel<narrower<half_format_t<Half>>, const float*, int, void*>::template widest<32>()(from, count, to);
}

}  // namespace warpfold::detail
