// What the host must learn from the compiler about a module's types, to plan its launches.
#pragma once

#include <warpfold/gpu/platform/tuning.hpp>

namespace warpfold::detail::runtime {

/// The members of a reduce_shape or a exact_shape.
struct flat_facts {
  int state_bytes, threads, warps, tile_items, max_blocks;
  int row_items, ample_tiles;
  int blocks_each, chunk_tiles;
};

struct module_facts {
  flat_facts flat;
  job_facts job, over_totals;
};

inline constexpr int fact_count = sizeof(module_facts) / sizeof(int);

#ifdef __CUDACC_RTC__
template <class Shape, class Fold>
constexpr flat_facts facts_for_flat() {
  flat_facts facts{sizeof(slot<typename Fold::state>), Shape::threads, Shape::warps, Shape::tile_items,
                   Shape::max_blocks};
  if constexpr (requires { Shape::chunk_tiles; }) {
    facts.blocks_each = Shape::blocks_each;
    facts.chunk_tiles = Shape::chunk_tiles;
  } else {
    facts.row_items = Shape::row_items;
    facts.ample_tiles = Shape::ample_tiles;
  }
  return facts;
}

constexpr int fact(const module_facts& facts, int number) {
  struct list {
    int values[fact_count];
  };
  return detail::bit_cast<list>(facts).values[number];
}

/// The facts come back in its mangled name, which needs no GPU to read.
template <int... Facts>
__global__ void report() {}
#endif

}  // namespace warpfold::detail::runtime
