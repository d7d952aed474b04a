#include <warpfold/warpfold.hpp>

void sum(const float* items, int count, float* out) {
  warpfold::reduce_into(warpfold::gpu{}, warpfold::range(items, count), out, warpfold::sum{});
}
