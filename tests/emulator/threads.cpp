// Built without sanitizers, which do not expect a jump between stacks.
#include <emulator/threads.hpp>

#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace emulator {
namespace {

constexpr int lanes = 32;
constexpr int most_threads = 1024;
constexpr std::size_t stack_bytes = std::size_t{1} << 20;

// swapcontext makes a system call at each switch, so it only starts a fiber.
struct context {
  void* registers[5];
};

[[gnu::noinline, noreturn]] void resume(context& to) { __builtin_longjmp(to.registers, 1); }

[[gnu::noinline]] void switch_context(context& from, context& to) {
  if (__builtin_setjmp(from.registers) == 0) resume(to);
}

enum class status : std::uint8_t { ready, at_collective, at_barrier, at_cluster_barrier, done };

struct fiber {
  context saved{};
  std::unique_ptr<char[]> stack;
  status state = status::done;
  std::uint32_t word = 0, result = 0, members = 0;
  int source = 0;
  word_operator op = nullptr;
};

struct shared_array {
  std::unique_ptr<void, void (*)(void*)> memory;
  std::size_t bytes;
};

struct block_state {
  fiber fibers[most_threads];
  std::map<const void*, shared_array> shared;
};

// The runtime runs one cluster at a time, under its lock.
block_state cluster_blocks[8];  // NOLINT(*-throwing-static-initialization)
block_state* running = cluster_blocks;
fiber* fibers = nullptr;  // Of the running block.
std::uint32_t waiting_lanes[most_threads / lanes];
context scheduler;
position current;
const std::function<void()>* kernel = nullptr;
std::minstd_rand chance;  // NOLINT(*-throwing-static-initialization)

std::uint32_t pause_as(status state) {
  fiber& self = fibers[current.thread];
  self.state = state;
  switch_context(self.saved, scheduler);
  return self.result;
}

void fiber_main() {
  for (;;) {
    (*kernel)();
    pause_as(status::done);
  }
}

[[gnu::noinline]] void start(fiber& fresh) {
  fresh.stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
  ucontext_t entry;
  getcontext(&entry);
  entry.uc_stack = {.ss_sp = fresh.stack.get(), .ss_flags = 0, .ss_size = stack_bytes};
  entry.uc_link = nullptr;
  makecontext(&entry, fiber_main, 0);
  if (__builtin_setjmp(scheduler.registers) == 0) setcontext(&entry);
}

void run_warp(int first, int count) {
  const auto rotation = static_cast<int>(chance() % lanes);
  const int step = chance() % 2 == 0 ? 1 : lanes - 1;
  for (bool moved = true; moved;) {
    moved = false;
    for (int turn = 0; turn < lanes; ++turn) {
      const int lane = (rotation + (turn * step)) % lanes;
      fiber& next = fibers[first + lane];
      if (lane >= count || next.state != status::ready) continue;
      moved = true;
      current.thread = first + lane;
      if (next.stack) switch_context(scheduler, next.saved);
      else start(next);
    }
  }
  if (waiting_lanes[first / lanes] != 0) fault("some members of a warp collective never reach it");
}

template <class Visit>
void for_each_lane(std::uint32_t members, const Visit& visit) {
  for (; members != 0; members &= members - 1) visit(std::countr_zero(members));
}

/// Gives the members their results, if all of them are at the same collective.
void try_complete(int warp, std::uint32_t members, word_operator op) {
  if ((waiting_lanes[warp] & members) != members) return;
  fiber* const lane = fibers + (std::ptrdiff_t{warp} * lanes);
  bool agree = true;
  for_each_lane(members, [&](int i) { agree = agree && lane[i].members == members && lane[i].op == op; });
  if (!agree) return;

  std::uint32_t total = lane[std::countr_zero(members)].word;
  if (op != nullptr) for_each_lane(members & (members - 1), [&](int i) { total = op(total, lane[i].word); });
  for_each_lane(members, [&](int i) {
    const int source = lane[i].source;
    const std::uint32_t fetched = ((members >> source) & 1U) != 0 ? lane[source].word : poison * 0x01010101U;
    lane[i].result = op != nullptr ? total : fetched;
    lane[i].state = status::ready;
  });
  waiting_lanes[warp] &= ~members;
}

std::uint32_t collective(std::uint32_t word, int source, word_operator op, std::uint32_t members) {
  fiber& self = fibers[current.thread];
  const std::uint32_t own = 1U << (current.thread % lanes);
  if ((members & own) == 0) fault("a lane is not among the members of its own warp collective");
  self.word = word;
  self.source = source & (lanes - 1);
  self.op = op;
  self.members = members;
  self.state = status::at_collective;
  waiting_lanes[current.thread / lanes] |= own;
  try_complete(current.thread / lanes, members, op);
  return pause_as(self.state);
}

/// Runs until each thread has ended or waits for its cluster, and says whether any waits.
bool run_to_cluster_barrier(int threads) {
  std::for_each_n(fibers, threads, [](fiber& f) { f.state = f.state == status::done ? f.state : status::ready; });
  std::vector<int> warps((threads + lanes - 1) / lanes);
  std::iota(warps.begin(), warps.end(), 0);

  for (bool live = true; live;) {
    std::ranges::shuffle(warps, chance);
    for (const int warp : warps) run_warp(warp * lanes, threads - (warp * lanes));

    const auto waits = [](const fiber& f) { return f.state == status::at_barrier; };
    live = std::any_of(fibers, fibers + threads, waits);
    const bool any = std::any_of(fibers, fibers + threads, [&](const fiber& f) { return waits(f) && f.word != 0; });
    std::for_each_n(fibers, threads, [&](fiber& f) {
      f.result = any ? 1 : 0;
      if (waits(f)) f.state = status::ready;
    });
  }
  return std::any_of(fibers, fibers + threads, [](const fiber& f) { return f.state == status::at_cluster_barrier; });
}

void* shared_memory_of(block_state& block, const void* name, std::size_t bytes) {
  if (!block.shared.contains(name))
    block.shared.try_emplace(name, shared_array{{allocate_poisoned(bytes), std::free}, bytes});
  return block.shared.at(name).memory.get();
}

}  // namespace

void run_block(int block, int blocks, int threads, const std::function<void()>& body, int cluster) {
  kernel = &body;
  std::for_each_n(cluster_blocks, cluster, [&](block_state& each) {
    each.shared.clear();
    std::for_each_n(each.fibers, threads, [](fiber& f) { f.state = status::ready; });
  });
  std::vector<int> ranks(cluster);
  std::iota(ranks.begin(), ranks.end(), 0);
  for (bool live = true; std::exchange(live, false);) {
    std::ranges::shuffle(ranks, chance);
    for (const int rank : ranks) {
      running = &cluster_blocks[rank];
      fibers = running->fibers;
      current = {.thread = 0, .block = block + rank, .blocks = blocks};
      live |= run_to_cluster_barrier(threads);
    }
  }
}

void cluster_barrier() { pause_as(status::at_cluster_barrier); }

void* in_block(void* place, int block) {
  for (const auto& [name, array] : running->shared) {
    const auto offset = reinterpret_cast<std::uintptr_t>(place) - reinterpret_cast<std::uintptr_t>(array.memory.get());
    if (offset < array.bytes)
      return static_cast<char*>(shared_memory_of(cluster_blocks[block], name, array.bytes)) + offset;
  }
  fault("an address is not in shared memory");
}

position here() { return current; }

bool barrier(bool vote) {
  fibers[current.thread].word = vote ? 1 : 0;
  return pause_as(status::at_barrier) != 0;
}

std::uint32_t exchange(std::uint32_t word, int source, std::uint32_t members) {
  return collective(word, source, nullptr, members);
}

std::uint32_t combine(std::uint32_t word, word_operator op, std::uint32_t members) {
  return collective(word, 0, op, members);
}

void* shared_memory(const void* name, std::size_t bytes) { return shared_memory_of(*running, name, bytes); }

void* allocate_poisoned(std::size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, 256, bytes) != 0) fault("the host is out of memory");
  return std::memset(memory, poison, bytes);
}

void fault(const char* reason) {
  std::fprintf(stderr, "emulator: %s (block %d, thread %d)\n", reason, current.block, current.thread);
  std::abort();
}

}  // namespace emulator
