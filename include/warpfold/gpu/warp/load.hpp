// Wide loads through views. A warp fetches a tile of `Rows` rows; in each row, each lane has a run of `Run`
// neighbouring items. `fetch` issues the tile's loads and returns a function `item(row, k)`, which computes an item
// from the loaded data on demand.
#pragma once

#include <warpfold/gpu/platform/traffic.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

namespace warpfold::detail {

/// One lane's share of a tile of an array, in registers.
template <int Rows, int Run, class T>
class array_tile {
  static constexpr int run_bytes = Run * sizeof(T);
  static constexpr int run_words = run_bytes / 4;
  static constexpr int row_bytes = warp_lanes * run_bytes;

 public:
  /// Every load is of an aligned vector. If the tile starts `skew` bytes into one, lanes then shuffle bytes into place.
  WARPFOLD_DEVICE array_tile(const T* first, int skew) {
    const char* const base = reinterpret_cast<const char*>(first) - skew;
    const char* const mine = base + (lane_index() * run_bytes);
    if (skew == 0) {
      load<true>(mine);
    } else {
      if (lane_index() == 0) load_both_ends(base, skew);
      else simt::load_vector(words_[0], mine);
      load<false>(mine);
      realign(skew);
    }
  }

  WARPFOLD_DEVICE T operator()(int row, int k) const { return detail::item_in<T>(words_[row], k); }

 private:
  template <bool WithFirst>
  WARPFOLD_DEVICE void load(const char* mine) {
    WARPFOLD_UNROLL
    for (int row = 0; row < Rows; ++row) {
      WARPFOLD_UNROLL
      for (int byte = 0; byte < run_bytes; byte += vector_bytes) {
        if (!WithFirst && row + byte == 0) continue;
        if constexpr (run_bytes > vector_bytes)
          simt::load_vector_cached(words_[row] + (byte / 4), mine + (row * row_bytes) + byte);
        else simt::load_vector(words_[row] + (byte / 4), mine + (row * row_bytes) + byte);
      }
    }
  }

  /// In a skewed tile, the first vector begins before the tile, and one more vector straddles its end. The parts of the
  /// two that lie within the tile make up exactly one vector, which is loaded piecemeal so that nothing outside the
  /// tile is read.
  WARPFOLD_DEVICE void load_both_ends(const char* base, int skew) {
    constexpr int unit = lesser<int>(alignof(T), 4);
    using unit_type = choose_t<unit == 4, uint32_t, choose_t<unit == 2, uint16_t, uint8_t>>;
    WARPFOLD_UNROLL
    for (int byte = 0; byte < vector_bytes; byte += unit) {
      const uint32_t part = *reinterpret_cast<const unit_type*>(base + byte + (byte < skew ? Rows * row_bytes : 0));
      words_[0][byte / 4] = byte % 4 == 0 ? part : words_[0][byte / 4] | (part << (byte % 4 * 8));
    }
  }

  /// Each run takes its last `skew` bytes from the next lane. Lane 31 takes them from lane 0 of the next row, or after
  /// the last row, from the vector that `load_both_ends` made.
  WARPFOLD_DEVICE void realign(int skew) {
    const int lane = lane_index();
    const uint32_t ends[4] = {words_[0][0], words_[0][1], words_[0][2], words_[0][3]};
    WARPFOLD_UNROLL
    for (int row = 0; row < Rows; ++row) {
      uint32_t window[run_words + 4];
      WARPFOLD_UNROLL
      for (int i = 0; i < run_words; ++i) window[i] = words_[row][i];
      WARPFOLD_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint32_t below = row + 1 < Rows ? words_[(row + 1) % Rows][i] : ends[i];
        window[run_words + i] = simt::shuffle(lane == 0 ? below : window[i], (lane + 1) % warp_lanes, all_lanes);
      }
      WARPFOLD_UNROLL
      for (int i = 0; i < run_words + 2; ++i) window[i] = (skew & 8) != 0 ? window[i + 2] : window[i];
      if constexpr (alignof(T) < 8) {
        WARPFOLD_UNROLL
        for (int i = 0; i < run_words + 1; ++i) window[i] = (skew & 4) != 0 ? window[i + 1] : window[i];
      }
      WARPFOLD_UNROLL
      for (int i = 0; i < run_words; ++i) {
        words_[row][i] = alignof(T) < 4 ? simt::funnel_shift(window[i], window[i + 1], skew % 4 * 8) : window[i];
      }
    }
  }

  uint32_t words_[Rows][run_words];
};

/// One lane's share of a tile of a bitmap, in registers.
template <int Rows, int Run>
class bitmap_tile {
 public:
  WARPFOLD_DEVICE bitmap_tile(const bitmap_view& input, int64_t first) {
    WARPFOLD_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const int bit = input.offset + static_cast<int>(first & 7) + (((row * warp_lanes) + lane_index()) * Run);
      bits_[row] = input.base.data == nullptr ? ~0U : 0;
      if (input.base.data == nullptr) continue;
      WARPFOLD_UNROLL
      for (int byte = 0; byte < (Run + 14) / 8; ++byte)
        bits_[row] |= uint32_t{input.base[(first >> 3) + lesser((bit >> 3) + byte, (bit + Run - 1) >> 3)]}
                      << (8 * byte);
      bits_[row] >>= bit & 7;
    }
  }

  WARPFOLD_DEVICE bool operator()(int row, int k) const { return ((bits_[row] >> k) & 1U) != 0; }

 private:
  uint32_t bits_[Rows];
};

/// Starts to bring the arrays behind `count` items into the second-level cache. The items must lie in the view.
template <view View>
WARPFOLD_DEVICE void prefetch(const View& input, int64_t first, int count) {
  if constexpr (instance_of<View, span_view>) {
    if (lane_index() == 0) simt::prefetch(input.data + first, count * sizeof(typename View::item));
  } else if constexpr (instance_of<View, transform_view> || instance_of<View, prefix_view>) {
    detail::prefetch(input.base, first, count);
  } else if constexpr (instance_of<View, gather_view>) {
    detail::prefetch(input.indices, first, count);
  } else if constexpr (instance_of<View, zip_view>) {
    detail::spread([&](const auto&... bases) { (detail::prefetch(bases, first, count), ...); }, input.bases);
  }
}

/// Fetches the tile that starts at item `first`. The whole tile must lie in the view, and the whole warp must call.
template <int Rows, int Run, view View>
WARPFOLD_DEVICE auto fetch(const View& input, int64_t first) {
  using item = typename View::item;
  constexpr bool fills_vectors = Run * sizeof(item) % vector_bytes == 0 && Run * sizeof(item) <= 128;
  if constexpr (instance_of<View, aligned_view> && fills_vectors) {
    return array_tile<Rows, Run, item>(input.data + first, 0);
  } else if constexpr (instance_of<View, span_view> && fills_vectors) {
    const auto skew = static_cast<int>(reinterpret_cast<uint64_t>(input.data + first) % vector_bytes);
    return array_tile<Rows, Run, item>(input.data + first, alignof(item) < vector_bytes ? skew : 0);
  } else if constexpr (same<View, bitmap_view> && Run <= 16) {
    return bitmap_tile<Rows, Run>(input, first);
  } else if constexpr (instance_of<View, prefix_view>) {
    return fetch<Rows, Run>(input.base, first);
  } else if constexpr (instance_of<View, slice_view>) {
    return fetch<Rows, Run>(input.base, input.first + first);
  } else if constexpr (instance_of<View, transform_view>) {
    return [&input, base = fetch<Rows, Run>(input.base, first)](int row, int k) { return input.from(base(row, k)); };
  } else if constexpr (instance_of<View, gather_view>) {
    return [&input, base = fetch<Rows, Run>(input.indices, first)](int row, int k) { return input.from(base(row, k)); };
  } else if constexpr (instance_of<View, zip_view>) {
    const auto fetch_all = [first](const auto&... bases) { return tuple(fetch<Rows, Run>(bases, first)...); };
    return [tiles = detail::spread(fetch_all, input.bases)](int row, int k) {
      return detail::spread([row, k](const auto&... tile) { return View::from(tile(row, k)...); }, tiles);
    };
  } else {
    return [&input, mine = first + (lane_index() * Run)](int row, int k) -> decltype(auto) {
      return input[mine + (row * warp_lanes * Run) + k];
    };
  }
}

}  // namespace warpfold::detail
