// Everything that kernels ask of the hardware. No other header names a CUDA built-in that involves another thread.
#pragma once

#include <warpfold/fold/operators.hpp>

/// Declares a kernel of `threads` per block whose registers must leave room for `resident` threads on a multiprocessor.
#define WARPFOLD_KERNEL(threads, resident) \
  __global__ void __launch_bounds__(threads, ::warpfold::detail::simt::resident_blocks<threads, resident>)

namespace warpfold::detail::simt {

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ < 800
inline constexpr bool has_redux = false;
inline constexpr int most_resident_threads = 1024;
#else
inline constexpr bool has_redux = true;
inline constexpr int most_resident_threads =
    __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030 ? 2048 : 1536;
#endif

template <int Threads, int Resident>
inline constexpr int resident_blocks = lesser(Resident, most_resident_threads) / Threads;

/// These three are for the library's own kernels, whose blocks and grids have one dimension.
WARPFOLD_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
WARPFOLD_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
WARPFOLD_DEVICE int block_count() { return static_cast<int>(gridDim.x); }

/// The thread's index in a block of any shape.
WARPFOLD_DEVICE int linear_thread_index() {
  return static_cast<int>(threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z))));
}

/// Waits for the threads that have not returned.
WARPFOLD_DEVICE void block_barrier() { __syncthreads(); }

WARPFOLD_DEVICE void warp_barrier() { __syncwarp(); }

WARPFOLD_DEVICE void sleep(uint32_t nanoseconds) { __nanosleep(nanoseconds); }

/// A bit for each lane of the whole warp that passed true.
WARPFOLD_DEVICE uint32_t ballot(bool vote) { return __ballot_sync(0xffffffffU, vote ? 1 : 0); }

/// A barrier that tells every thread whether any of them passed true.
WARPFOLD_DEVICE bool block_any(bool vote) { return __syncthreads_or(vote ? 1 : 0) != 0; }

/// The block's single, uninitialised `T` in shared memory.
template <class T>
WARPFOLD_DEVICE T& shared() {
  __shared__ T memory;
  return memory;
}

/// Counts the bytes that a block has got from the blocks of its cluster. It lies in shared memory, and serves once.
/// Only sm_90 and later have clusters.
struct inbox {
  uint64_t barrier;
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define WARPFOLD_IN_CLUSTERS(...) asm volatile(__VA_ARGS__ : "memory")
#else
#define WARPFOLD_IN_CLUSTERS(...)
#endif

WARPFOLD_DEVICE uint32_t shared_address(const void* place) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(place));
}

/// One thread opens each inbox. All threads then call the next two, between which they may do other work.
WARPFOLD_DEVICE void open_inbox([[maybe_unused]] inbox& box, [[maybe_unused]] uint32_t bytes) {
  WARPFOLD_IN_CLUSTERS(
      "mbarrier.init.shared::cta.b64 [%0], 1;\n"
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
      "fence.mbarrier_init.release.cluster;" : : "r"(shared_address(&box)),
      "r"(bytes));
}
WARPFOLD_DEVICE void cluster_arrive() { WARPFOLD_IN_CLUSTERS("barrier.cluster.arrive.relaxed;" : :); }
WARPFOLD_DEVICE void cluster_wait() { WARPFOLD_IN_CLUSTERS("barrier.cluster.wait;" : :); }

/// Writes `word` to the same `place` in the shared memory of that `block`, and counts it in that block's `box`.
WARPFOLD_DEVICE void send([[maybe_unused]] uint32_t word, [[maybe_unused]] uint32_t& place, [[maybe_unused]] inbox& box,
                          [[maybe_unused]] int block) {
  WARPFOLD_IN_CLUSTERS(
      "{ .reg .b32 place, box;\n"
      "mapa.shared::cluster.u32 place, %1, %3;\n"
      "mapa.shared::cluster.u32 box, %2, %3;\n"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [place], %0, [box]; }" : : "r"(word),
      "r"(shared_address(&place)), "r"(shared_address(&box)), "r"(block));
}

/// Waits until all its bytes have come. Every thread of the cluster must call.
WARPFOLD_DEVICE void await_inbox([[maybe_unused]] inbox& box) {
  for (uint32_t is_full = 0; ballot(is_full == 0) != 0;) {
    is_full = 1;
    WARPFOLD_IN_CLUSTERS(
        "{ .reg .pred full;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 full, [%1], 0;\n"
        "selp.u32 %0, 1, 0, full; }" : "=r"(is_full) : "r"(shared_address(&box)));
  }
}
#undef WARPFOLD_IN_CLUSTERS

WARPFOLD_DEVICE uint32_t shuffle(uint32_t word, int lane, uint32_t members) { return __shfl_sync(members, word, lane); }

WARPFOLD_DEVICE uint32_t shuffle_xor(uint32_t word, int distance, uint32_t members) {
  return __shfl_xor_sync(members, word, distance);
}

/// Reduces the words of the `members` by `Kind`, in one instruction. `Word` is int32_t or uint32_t. Needs `has_redux`.
template <operator_kind Kind, class Word>
WARPFOLD_DEVICE Word redux(Word word, [[maybe_unused]] uint32_t members) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (Kind == operator_kind::plus) word = __reduce_add_sync(members, word);
  else if constexpr (Kind == operator_kind::minimum) word = __reduce_min_sync(members, word);
  else if constexpr (Kind == operator_kind::maximum) word = __reduce_max_sync(members, word);
  else if constexpr (Kind == operator_kind::bit_and) word = __reduce_and_sync(members, word);
  else if constexpr (Kind == operator_kind::bit_or) word = __reduce_or_sync(members, word);
  else word = __reduce_xor_sync(members, word);
#endif
  return word;
}

/// The position of the lowest set bit.
WARPFOLD_DEVICE int lowest_bit(uint32_t word) { return __ffs(static_cast<int>(word)) - 1; }

WARPFOLD_DEVICE int highest_bit(uint32_t word) { return 31 - __clz(static_cast<int>(word)); }
WARPFOLD_DEVICE int count_bits(uint32_t word) { return __popc(word); }

/// The word that starts `bits` into `low` and goes on into `high`.
WARPFOLD_DEVICE uint32_t funnel_shift(uint32_t low, uint32_t high, int bits) {
  return __funnelshift_r(low, high, bits);
}

/// Gives `word`, but hides from the optimiser how it was computed. Otherwise nvcc takes an address apart, and
/// recomputes each later address from the start.
WARPFOLD_DEVICE uint64_t opaque(uint64_t word) {
  asm("" : "+l"(word));
  return word;
}

WARPFOLD_DEVICE uint32_t opaque(uint32_t word) {
  asm("" : "+r"(word));
  return word;
}

template <class T>
WARPFOLD_DEVICE T* global_pointer(uint64_t address) {
  // This avoids __cvta_global_to_generic, on which nvcc 13.0 can loop for ever. That compiler also crashes on
  // __isGlobal of a struct whose first member is a byte, which it takes for a pointer to that member. So a pointer to a
  // struct is tested as a pointer to a word.
  using pointee = choose_t<__is_class(T) || __is_union(T), const uint32_t, T>;
  // NOLINTBEGIN(performance-no-int-to-ptr)
  __builtin_assume(__isGlobal(reinterpret_cast<pointee*>(address)));
  return reinterpret_cast<T*>(address);
  // NOLINTEND(performance-no-int-to-ptr)
}

/// Loads four words from a 16-byte aligned address in global memory. They are read once, so they stay out of L1.
WARPFOLD_DEVICE void load_vector(uint32_t* words, const void* address) {
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(address)
               : "memory");
}

/// As `load_vector`, but through L1, for when a neighbouring vector will be loaded next.
WARPFOLD_DEVICE void load_vector_cached(uint32_t* words, const void* address) {
  asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(address)
               : "memory");
}

/// Stores four words to a 16-byte aligned address in global memory.
WARPFOLD_DEVICE void store_vector(void* address, const uint32_t* words) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

template <int Count>
using aligned_words = choose_t<Count == 4, uint4, choose_t<Count == 2, uint2, uint32_t>>;

/// These two move 1, 2 or 4 words at once, at an address that is a multiple of their size. Unlike the accesses above,
/// a load whose words are not used is dropped.
template <int Count>
WARPFOLD_DEVICE void load_words(uint32_t* words, const void* address) {
  const aligned_words<Count> all = *static_cast<const aligned_words<Count>*>(address);
  memcpy(words, &all, sizeof(all));
}
template <int Count>
WARPFOLD_DEVICE void store_words(void* address, const uint32_t* words) {
  aligned_words<Count> all;
  memcpy(&all, words, sizeof(all));
  *static_cast<aligned_words<Count>*>(address) = all;
}

/// Starts to copy 4, 8 or 16 aligned bytes from global to shared memory, without passing through registers.
template <int Bytes>
WARPFOLD_DEVICE void start_copy(void* to, const void* from) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (Bytes == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(shared_address(to)), "l"(from) : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :
                 : "r"(shared_address(to)), "l"(from), "n"(Bytes)
                 : "memory");
#else
  *static_cast<aligned_words<Bytes / 4>*>(to) = *static_cast<const aligned_words<Bytes / 4>*>(from);
#endif
}

/// Waits for this thread's copies.
WARPFOLD_DEVICE void finish_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// A hint that this address of global memory will soon be read. Each lane may give its own.
WARPFOLD_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" : : "l"(address)); }

/// A hint that these bytes of global memory will soon be read.
WARPFOLD_DEVICE void prefetch([[maybe_unused]] const void* address, [[maybe_unused]] uint32_t bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  const auto skipped = static_cast<uint32_t>(0 - reinterpret_cast<uint64_t>(address)) % 16;
  if (bytes < skipped + 16) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
               :
               : "l"(static_cast<const char*>(address) + skipped), "r"((bytes - skipped) & ~15U));
#endif
}

/// Counts one of `expected` arrivals, and says whether it was the last. The last arrival resets the counter to zero.
/// Each arrival releases its thread's writes, and acquires the writes of all earlier arrivals.
WARPFOLD_DEVICE bool arrive(uint32_t* counter, int expected) {
  const auto last = static_cast<uint32_t>(expected - 1);
  uint32_t earlier = 0;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(earlier) : "l"(counter), "r"(last) : "memory");
  return earlier == last;
}

/// `arrive` in two parts, so that a thread can count its arrival, do other work, and only then look at the number of
/// earlier arrivals.
WARPFOLD_DEVICE uint32_t count_arrival(uint32_t* counter, int expected) { return atomicInc(counter, expected - 1); }
WARPFOLD_DEVICE void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

/// Adds atomically, and gives what `counter` held before. It orders no other memory access.
WARPFOLD_DEVICE int64_t fetch_add(int64_t* counter, int64_t amount) {
  return static_cast<int64_t>(atomicAdd(reinterpret_cast<unsigned long long*>(counter), amount));
}

/// Applies `plus`, `maximum`, `bit_or` or `bit_xor` atomically to 32 or 64 unsigned bits of global or shared memory.
/// Like `fetch_add`, it gives the old value and orders no other access.
template <operator_kind Kind, class Word>
WARPFOLD_DEVICE Word atomic(Word* place, Word word) {
  using native = choose_t<sizeof(Word) == 4, unsigned, unsigned long long>;
  auto* const address = reinterpret_cast<native*>(place);
  if constexpr (Kind == operator_kind::plus) return atomicAdd(address, native{word});
  else if constexpr (Kind == operator_kind::maximum) return atomicMax(address, native{word});
  else if constexpr (Kind == operator_kind::bit_or) return atomicOr(address, native{word});
  else return atomicXor(address, native{word});
}

/// Writes `word` if the place holds zero.
WARPFOLD_DEVICE void claim(uint32_t* place, uint32_t word) { atomicCAS(place, 0U, word); }

/// Relaxed accesses, which are never torn, and which other blocks soon see.
WARPFOLD_DEVICE void store_relaxed(uint64_t* place, uint64_t word) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(place), "l"(word) : "memory");
}
WARPFOLD_DEVICE uint64_t load_relaxed(const uint64_t* place) {
  uint64_t word = 0;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(place) : "memory");
  return word;
}

/// Writes a word of host memory, after this thread's earlier writes.
WARPFOLD_DEVICE void signal_host(uint64_t* place, uint64_t word) {
  asm volatile("st.release.sys.u64 [%0], %1;" : : "l"(place), "l"(word) : "memory");
}

/// Must come before a kernel's first access to global memory, because the kernel's blocks may start while the stream's
/// previous kernel is still running. With `admits_next`, the next kernel may start early in the same way.
WARPFOLD_DEVICE void await_previous_kernel([[maybe_unused]] bool admits_next = true) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (admits_next) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace warpfold::detail::simt
