// What the C interface asks of the CPU and the GPU.
#pragma once

#include "call.hpp"

namespace warpfold::detail::runtime {

void run_on_cpu(bound_call& call, const wf_where& where);

void run_on_gpu(const bound_call& call, const wf_where& where);
size_t measure_on_gpu(const bound_call& call, const wf_where& where);
/// Gives the PTX if asked, and else null.
const char* compile_for_gpu(const bound_call& call, int architecture, bool as_ptx);

}  // namespace warpfold::detail::runtime
