// The C++ template with an operator of its own, for python_bench.py to call beside the same operator, traced.
#include <warpfold/warpfold.hpp>

namespace {

struct probabilistic_or {
  __host__ __device__ float operator()(float a, float b) const { return (a + b) - (a * b); }
};

}  // namespace

extern "C" void reduce_with_template(const float* items, std::int64_t count, float* out) {
  warpfold::reduce_into(warpfold::gpu{}, warpfold::range(items, count), out, probabilistic_or{});
}
