// The aligned pieces of a range of items: the largest subtrees of the fixed order that lie within it.
#pragma once

#include <warpfold/fold/segments.hpp>

namespace warpfold::detail {

/// Cuts a range into its aligned pieces, whose lengths first rise and then fall. The lengths are the set bits of
/// `rising` from lowest to highest, and then those of `falling` from highest to lowest. If there is only one piece, it
/// may have any length.
struct piece_cut {
  int64_t rising = 0, falling = 0;
  int rising_count = 0, count = 0;
  int64_t first = 0;  // Where the first piece begins.

  [[nodiscard]] WARPFOLD_HOST_DEVICE item_range operator[](int piece) const {
    if (count == 1) return {first, rising + falling};
    const bool rises = piece < rising_count;
    int64_t rest = rises ? rising : falling;
    for (int lower = rises ? piece : count - 1 - piece; lower > 0; --lower) rest &= rest - 1;
    const int64_t length = rest & -rest;
    return {first + rising + (rises ? -rest : rest - length), length};
  }
};

/// A list of segments made of the pieces of each of `lines`. The results for one piece are adjacent in the output.
struct piece_segments {
  even_segments lines;
  piece_cut cut;
  divisor pieces;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return lines.size() * cut.count; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const { return size(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t output(int64_t segment) const {
    return (segment % pieces * lines.size()) + lines.output(segment / pieces);
  }
  [[nodiscard]] WARPFOLD_HOST_DEVICE item_range at(int64_t segment, int64_t items) const {
    const item_range piece = cut[static_cast<int>(segment % pieces)];
    return {lines.at(segment / pieces, items).begin + piece.begin, piece.length};
  }
};

}  // namespace warpfold::detail
