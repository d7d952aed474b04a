// Takes the place of the library's header of this name, which describes each function. All other kernel source is real.
#pragma once

#include <bit>

#include <emulator/threads.hpp>
#include <warpfold/fold/operators.hpp>

#define WARPFOLD_KERNEL(threads, resident) void

namespace warpfold::detail::simt {

inline constexpr bool has_redux = true;

inline int thread_index() { return emulator::here().thread; }
inline int block_index() { return emulator::here().block; }
inline int block_count() { return emulator::here().blocks; }
inline int linear_thread_index() { return thread_index(); }

inline void block_barrier() { emulator::barrier(false); }
inline bool block_any(bool vote) { return emulator::barrier(vote); }

template <class T>
T& shared() {
  static_assert(sizeof(T) <= 48 << 10, "a block has 48 KiB of static shared memory");
  static char name = 0;
  return *static_cast<T*>(emulator::shared_memory(&name, sizeof(T)));
}

struct inbox {
  uint64_t missing;
};

inline void open_inbox(inbox& box, uint32_t bytes) { box.missing = bytes; }
inline void cluster_arrive() {}
inline void cluster_wait() { emulator::cluster_barrier(); }

inline void send(uint32_t word, uint32_t& place, inbox& box, int block) {
  *static_cast<uint32_t*>(emulator::in_block(&place, block)) = word;
  static_cast<inbox*>(emulator::in_block(&box, block))->missing -= sizeof(word);
}

inline void await_inbox(inbox& box) {
  emulator::cluster_barrier();
  if (box.missing != 0) emulator::fault("an inbox does not get the bytes that it expects");
}

inline uint32_t shuffle(uint32_t word, int lane, uint32_t members) { return emulator::exchange(word, lane, members); }

inline uint32_t shuffle_xor(uint32_t word, int distance, uint32_t members) {
  return emulator::exchange(word, thread_index() ^ distance, members);
}

template <operator_kind Kind, class Word>
Word redux(Word word, uint32_t members) {
  const auto op = [](uint32_t a, uint32_t b) -> uint32_t {
    return typename known_operator<Kind>::type{}(static_cast<Word>(a), static_cast<Word>(b));
  };
  return static_cast<Word>(emulator::combine(word, op, members));
}

inline uint32_t ballot(bool vote) { return redux<operator_kind::bit_or>(vote ? 1U << (thread_index() % 32) : 0U, ~0U); }
inline void sleep(uint32_t /*nanoseconds*/) {}
inline void warp_barrier() { shuffle(0, 0, ~0U); }

inline int lowest_bit(uint32_t word) { return word == 0 ? -1 : std::countr_zero(word); }

inline int highest_bit(uint32_t word) { return 31 - std::countl_zero(word); }
inline int count_bits(uint32_t word) { return std::popcount(word); }

inline uint32_t funnel_shift(uint32_t low, uint32_t high, int bits) {
  return static_cast<uint32_t>(((uint64_t{high} << 32) | low) >> (bits & 31));
}

inline uint64_t opaque(uint64_t word) { return word; }
inline uint32_t opaque(uint32_t word) { return word; }

template <class T>
T* global_pointer(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline void load_vector(uint32_t* words, const void* address) {
  if (reinterpret_cast<uint64_t>(address) % 16 != 0) emulator::fault("a vector load is misaligned");
  memcpy(words, address, 16);
}

inline void load_vector_cached(uint32_t* words, const void* address) { load_vector(words, address); }

inline void store_vector(void* address, const uint32_t* words) {
  if (reinterpret_cast<uint64_t>(address) % 16 != 0) emulator::fault("a vector store is misaligned");
  memcpy(address, words, 16);
}

template <int Count>
void load_words(uint32_t* words, const void* address) {
  if (reinterpret_cast<uint64_t>(address) % (Count * sizeof(uint32_t)) != 0) emulator::fault("a load is misaligned");
  memcpy(words, address, Count * sizeof(uint32_t));
}

template <int Count>
void store_words(void* address, const uint32_t* words) {
  if (reinterpret_cast<uint64_t>(address) % (Count * sizeof(uint32_t)) != 0) emulator::fault("a store is misaligned");
  memcpy(address, words, Count * sizeof(uint32_t));
}

template <int Bytes>
void start_copy(void* to, const void* from) {
  uint32_t words[Bytes / 4];
  load_words<Bytes / 4>(words, from);
  store_words<Bytes / 4>(to, words);
}
inline void finish_copies() {}

/// Touches both ends, for AddressSanitizer to check.
inline void prefetch(const void* address, uint32_t bytes = 1) {
  const auto* const memory = static_cast<const volatile char*>(address);
  [[maybe_unused]] const int ends = memory[0] + memory[bytes - 1];
}

inline uint32_t count_arrival(uint32_t* counter, int expected) {
  return std::exchange(*counter, std::cmp_greater_equal(*counter, expected - 1) ? 0 : *counter + 1);
}
inline bool arrive(uint32_t* counter, int expected) {
  return std::cmp_equal(count_arrival(counter, expected), expected - 1);
}
inline void fence() {}

inline int64_t fetch_add(int64_t* counter, int64_t amount) { return std::exchange(*counter, *counter + amount); }
template <operator_kind Kind, class Word>
Word atomic(Word* place, Word word) {
  return std::exchange(*place, typename known_operator<Kind>::type{}(*place, word));
}
inline void claim(uint32_t* place, uint32_t word) { *place = *place == 0 ? word : *place; }
inline void store_relaxed(uint64_t* place, uint64_t word) { *place = word; }
inline uint64_t load_relaxed(const uint64_t* place) { return *place; }
inline void signal_host(uint64_t* place, uint64_t word) { __atomic_store_n(place, word, __ATOMIC_RELEASE); }

inline void await_previous_kernel(bool /*admits_next*/ = true) {}

}  // namespace warpfold::detail::simt
