// Lets a host compiler read the kernel headers, for the plans in them. Nothing here is ever called: NVRTC compiles the
// kernels, with the real header.
#pragma once

#include <warpfold/fold/operators.hpp>

#define WARPFOLD_KERNEL(threads, resident) void

namespace warpfold::detail::simt {

inline constexpr bool has_redux = false;

int thread_index();
int block_index();
int block_count();
void block_barrier();
void warp_barrier();
void sleep(uint32_t nanoseconds);
uint32_t ballot(bool vote);
bool block_any(bool vote);
template <class T>
T& shared();
uint32_t shuffle(uint32_t word, int lane, uint32_t members);
uint32_t shuffle_xor(uint32_t word, int distance, uint32_t members);
template <operator_kind Kind, class Word>
Word redux(Word word, uint32_t members);
int lowest_bit(uint32_t word);
int highest_bit(uint32_t word);
int count_bits(uint32_t word);
uint32_t funnel_shift(uint32_t low, uint32_t high, int bits);
uint64_t opaque(uint64_t word);
template <class T>
T* global_pointer(uint64_t address);
void load_vector(uint32_t* words, const void* address);
void load_vector_cached(uint32_t* words, const void* address);
void store_vector(void* address, const uint32_t* words);
void prefetch(const void* address, uint32_t bytes);
bool arrive(uint32_t* counter, int expected);
uint32_t count_arrival(uint32_t* counter, int expected);
void fence();
int64_t fetch_add(int64_t* counter, int64_t amount);
template <operator_kind Kind, class Word>
Word atomic(Word* place, Word word);
void claim(uint32_t* place, uint32_t word);
void store_relaxed(uint64_t* place, uint64_t word);
uint64_t load_relaxed(const uint64_t* place);
void signal_host(uint64_t* place, uint64_t word);
void await_previous_kernel(bool admits_next = true);

}  // namespace warpfold::detail::simt
