// CUB's device reductions and scans, by CUB's names: `namespace algo = warpfold::cub;`. docs/migrating.md lists what
// differs.
//
// Each function has two forms, returns a cudaError_t and throws nothing:
//
//     Max(d_temp_storage, temp_storage_bytes, d_in, d_out, num_items, stream = 0)    CUB's own
//     Max(d_in, d_out, num_items, stream = 0, resource = the library's pool)         one call
//
// With CCCL 3.1 or later, an environment may stand in place of the stream.
#pragma once

#include <warpfold/compat/cub/device_reduce.cuh>
#include <warpfold/compat/cub/device_scan.cuh>
#include <warpfold/compat/cub/device_segmented_reduce.cuh>
#include <warpfold/compat/cub/device_segmented_scan.cuh>
#include <warpfold/compat/cub/functors.cuh>
