// A minimal std::shared_ptr. <memory> includes <ostream>, and would add a tenth to every compile time.
#pragma once

#include <type_traits>
#include <utility>

namespace warpfold::detail {

struct owner_count {
  long owners = 1;

  owner_count() = default;
  owner_count(const owner_count&) = delete;
  owner_count& operator=(const owner_count&) = delete;
  virtual ~owner_count() = default;
};

template <class T>
struct owned final : owner_count {
  T value;

  template <class... Arguments>
  explicit owned(std::in_place_t /*tag*/, Arguments&&... arguments) : value(std::forward<Arguments>(arguments)...) {}
};

template <class T, class Release>
struct owned_address final : owner_count {
  T* address;
  Release release;

  owned_address(T* held, Release&& how) : address(held), release(std::move(how)) {}
  ~owned_address() override { release(address); }
};

template <class T>
class counted_ptr {
 public:
  counted_ptr() = default;
  counted_ptr(decltype(nullptr) /*none*/) {}  // NOLINT(*-explicit-*)

  /// The last owner calls `release(address)`, even if `address` is null. If this constructor throws, it calls `release`
  /// first.
  template <class Release>
  counted_ptr(T* address, Release release) : address_(address) {
    try {
      count_ = new owned_address<T, Release>(address, std::move(release));
    } catch (...) {
      release(address);
      throw;
    }
  }

  /// Points to `address`, and shares in what `owner` owns.
  template <class U>
  counted_ptr(counted_ptr<U> owner, T* address) : address_(address), count_(std::exchange(owner.count_, nullptr)) {}

  template <class U>
    requires(!std::is_same_v<U, T> && std::is_convertible_v<U*, T*>)
  counted_ptr(counted_ptr<U> other)  // NOLINT(*-explicit-*)
      : address_(other.address_), count_(std::exchange(other.count_, nullptr)) {}

  counted_ptr(const counted_ptr& other) : address_(other.address_), count_(other.count_) {
    if (count_ != nullptr) __atomic_fetch_add(&count_->owners, 1, __ATOMIC_RELAXED);
  }
  counted_ptr(counted_ptr&& other) noexcept
      : address_(std::exchange(other.address_, nullptr)), count_(std::exchange(other.count_, nullptr)) {}
  counted_ptr& operator=(counted_ptr other) noexcept {
    std::swap(address_, other.address_);
    std::swap(count_, other.count_);
    return *this;
  }
  ~counted_ptr() {
    if (count_ != nullptr && __atomic_sub_fetch(&count_->owners, 1, __ATOMIC_ACQ_REL) == 0) delete count_;
  }

  template <class... Arguments>
  static counted_ptr make(Arguments&&... arguments) {
    auto* const made = new owned<T>(std::in_place, std::forward<Arguments>(arguments)...);
    counted_ptr first;
    first.address_ = __builtin_addressof(made->value);
    first.count_ = made;
    return first;
  }

  void reset() { *this = nullptr; }

  [[nodiscard]] T* get() const { return address_; }
  T* operator->() const { return address_; }
  std::add_lvalue_reference_t<T> operator*() const { return *address_; }
  std::add_lvalue_reference_t<T> operator[](long i) const { return address_[i]; }
  explicit operator bool() const { return address_ != nullptr; }
  friend bool operator==(const counted_ptr& a, const counted_ptr& b) { return a.address_ == b.address_; }

  /// Whether this is the only owner. If so, all writes by former owners are visible.
  [[nodiscard]] bool is_sole_owner() const { return __atomic_load_n(&count_->owners, __ATOMIC_ACQUIRE) == 1; }

 private:
  template <class U>
  friend class counted_ptr;

  T* address_ = nullptr;
  owner_count* count_ = nullptr;
};

template <class T>
counted_ptr<T> uninitialised(long count) {
  return {new T[count], [](T* items) { delete[] items; }};
}

}  // namespace warpfold::detail
