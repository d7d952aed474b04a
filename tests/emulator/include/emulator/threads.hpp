// Runs a block's threads as fibers, in an order chosen to expose missing synchronisation: warps go one at a time, in
// shuffled order, each as far as it can. A wait that can never end aborts the process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace emulator {

/// What memory holds before anything is written to it.
inline constexpr int poison = 0xa5;

struct position {
  int thread, block, blocks;
};

/// Runs the `cluster` blocks from `block` together.
void run_block(int block, int blocks, int threads, const std::function<void()>& body, int cluster = 1);

// The rest are for the body to call.

position here();

/// Waits for the block's other live threads, and says whether any of them passed true.
bool barrier(bool vote);

/// Waits for the other live threads of the whole cluster.
void cluster_barrier();

/// The same place in the shared memory of that block of the cluster.
void* in_block(void* place, int block);

/// Waits for `members`, and gives the word of lane `source`.
std::uint32_t exchange(std::uint32_t word, int source, std::uint32_t members);

using word_operator = std::uint32_t (*)(std::uint32_t, std::uint32_t);

/// Waits for `members`, and gives `op` over their words.
std::uint32_t combine(std::uint32_t word, word_operator op, std::uint32_t members);

/// The block's shared memory that goes by `name`.
void* shared_memory(const void* name, std::size_t bytes);

/// Poisoned heap memory of exactly this size, so that AddressSanitizer guards its ends. Free it with `std::free`.
void* allocate_poisoned(std::size_t bytes);

[[noreturn]] void fault(const char* reason);

}  // namespace emulator
