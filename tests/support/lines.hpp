// Shapes for the algorithms that give a result for each item of a line, and the serial walk over their lines.
#pragma once

#include "shapes.hpp"

/// An array of `{outer, length, inner}` whose lines run along the middle axis.
struct line_shape {
  int64_t outer, length, inner = 1;

  [[nodiscard]] int64_t items() const { return outer * length * inner; }
  template <class Data>
  [[nodiscard]] auto over(Data&& data) const {
    return wf::strided(std::forward<Data>(data), {outer, length, inner});
  }
  friend std::ostream& operator<<(std::ostream& text, const line_shape& shape) {
    return text << shape.outer << " x " << shape.length << " x " << shape.inner;
  }
};

/// They take every route: lanes, warps, blocks and clusters; short and long columns; and pieces.
inline std::vector<line_shape> line_shapes() {
  std::vector<line_shape> shapes = {{1, 1},       {70, 3},       {37, 16},   {9, 101},   {5, 768},
                                    {3, 1025},    {2, 5120},     {2, 9001},  {3, 7, 40}, {2, 90, 3},
                                    {1, 700, 33}, {1, 2500, 17}, {1, 40'003}};
  if (on_real_device) {
    for (const int64_t length : seams(1 << 18)) shapes.push_back({3, length});
    shapes.insert(shapes.end(), {{300, 4096}, {2, 3'000'001}, {2, 4096, 2100}, {5000, 21, 50}, {1, 500'000, 5}});
  }
  return shapes;
}

/// Segments that lanes take alone, that wait for a warp, and that go in pieces; with empty ones, and gaps at both ends.
inline std::vector<int64_t> mixed_offsets() {
  std::vector<int64_t> offsets = {2};
  for (int64_t k = 0; k < 400; ++k)
    offsets.push_back(offsets.back() + (k == 77 ? 4500 : k == 78 ? 2049 : k % 90 == 5 ? 300 + k : k % 7));
  return offsets;
}

/// `of_line(items)` for each segment of each line. Places in no segment hold `Result{}`.
template <class Result, class T, class OfLine>
std::vector<Result> by_lines(const line_shape& shape, const std::vector<T>& items, const OfLine& of_line,
                             std::vector<int64_t> offsets = {}) {
  if (offsets.empty()) offsets = {0, shape.length};
  std::vector<Result> results(items.size());
  for (int64_t line = 0; line < shape.outer * shape.inner; ++line) {
    for (size_t segment = 0; segment + 1 < offsets.size(); ++segment) {
      const int64_t count = offsets[segment + 1] - offsets[segment];
      const auto place = [&](int64_t k) {
        return (((line / shape.inner * shape.length) + offsets[segment] + k) * shape.inner) + (line % shape.inner);
      };
      if (count == 0) continue;
      const auto own = of_line(generated(count, [&](int64_t k) { return items[place(k)]; }));
      for (int64_t k = 0; k < count; ++k) results[place(k)] = static_cast<Result>(own[k]);
    }
  }
  return results;
}

template <class T, class Op>
T total_of(const std::vector<T>& line, const Op& op) {
  return serial_fold<T>(line.data(), std::ssize(line), op);
}
