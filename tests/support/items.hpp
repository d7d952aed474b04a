// Sizes, data and operators that make a wrong order, a wrong operand or a wrong lifetime visible.
#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include <warpfold/core/config.hpp>

inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

inline std::uint32_t bits(std::uint32_t value) { return value; }
inline std::uint32_t bits(float value) { return std::bit_cast<std::uint32_t>(value); }
inline std::uint64_t bits(double value) { return std::bit_cast<std::uint64_t>(value); }

/// Every run, warp, tile, leaf and block is a power of two long, so these sit on both sides of every seam up to `most`.
inline std::vector<std::int64_t> seams(std::int64_t most = 1 << 16) {
  std::vector<std::int64_t> sizes = {1, 2, 3, 4, 5, 6};
  for (std::int64_t power = 8; power <= most; power *= 2) {
    sizes.insert(sizes.end(), {power - 1, power, power + 1, power + (power / 2) + (power / 8) + 1});
  }
  return sizes;
}

template <class Make>
auto generated(std::int64_t count, const Make& make) {
  std::vector<decltype(make(count))> items;
  items.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) items.push_back(make(i));
  return items;
}

/// Integers use their whole range. Floats have mixed signs and magnitudes, so almost any regrouping changes a sum.
template <class T>
std::vector<T> noisy(std::int64_t count, unsigned seed = 0) {
  std::mt19937_64 random(count + seed);
  return generated(count, [&](std::int64_t /*i*/) {
    const auto word = static_cast<std::int64_t>(random());
    if constexpr (std::is_integral_v<T>) return static_cast<T>(word);
    else return static_cast<T>(std::ldexp(static_cast<double>(word), static_cast<int>(random() % 12) - 69));
  });
}

/// x -> a x + b modulo 2^32.
struct affine {
  std::uint32_t a, b;
  bool operator==(const affine&) const = default;
};

/// Applies the left map first. Associative, and does not commute.
struct compose {
  WARPFOLD_HOST_DEVICE affine operator()(affine f, affine g) const { return {g.a * f.a, (g.a * f.b) + g.b}; }
};

inline std::vector<affine> noisy_maps(std::int64_t count) {
  const auto words = noisy<std::uint32_t>(2 * count);
  return generated(count, [&](std::int64_t i) { return affine{words[2 * i] | 1U, words[(2 * i) + 1]}; });
}

/// Not even associative: its result is a hash of the tree's shape and of its leaves in order.
struct mix {
  WARPFOLD_HOST_DEVICE std::uint32_t operator()(std::uint32_t left, std::uint32_t right) const {
    return ((left ^ (left >> 15)) * 0x9e3779b1U) + (right * 0x85ebca6bU) + 1;
  }
};

/// Compiles only if both operands have one type, which has `<`.
struct one_type_minimum {
  template <class T>
  WARPFOLD_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
};

/// An output type that no operator could take.
struct unordered {
  int value = 0;
  unordered() = default;
  WARPFOLD_HOST_DEVICE explicit unordered(int given) : value(given) {}
};

struct interval {
  std::int32_t first, last;
  bool operator==(const interval&) const = default;
};

/// Counts its calls on anything but two real, touching intervals, even if their results are thrown away.
struct join_touching {
  int* strays;

  WARPFOLD_HOST_DEVICE interval operator()(interval left, interval right) const {
    if (left.first >= left.last || left.last != right.first || right.first >= right.last) ++*strays;
    return {left.first, right.last};
  }
};

/// Has no default constructor, and is spoiled by any copy from, or assignment to, an object that was not constructed.
class tagged {
 public:
  static constexpr int spoiled = -1'000'000'000;

  WARPFOLD_HOST_DEVICE explicit tagged(int value) : value_(value) {}
  WARPFOLD_HOST_DEVICE tagged(const tagged& other) : value_(other.value()) {}
  WARPFOLD_HOST_DEVICE tagged& operator=(const tagged& other) {  // NOLINT(*-unhandled-self-assignment)
    value_ = tag_ == alive ? other.value() : spoiled;
    return *this;
  }
  WARPFOLD_HOST_DEVICE ~tagged() { tag_ = 0; }

  [[nodiscard]] WARPFOLD_HOST_DEVICE int value() const { return tag_ == alive ? value_ : spoiled; }

  WARPFOLD_HOST_DEVICE friend tagged operator+(const tagged& a, const tagged& b) {
    return tagged(a.value() < 0 || b.value() < 0 ? spoiled : a.value() + b.value());
  }

 private:
  static constexpr int alive = 0x600d7a6;
  int value_;
  int tag_ = alive;
};
