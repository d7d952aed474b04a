// CCCL's headers include this. They get the toolkit's vector types, but not its narrow floats, which need the runtime.
#pragma once

#define dim3 toolkit_dim3
#include <vector_types.h>
#undef dim3
#undef __global__
#undef __device__

#include <cuda_runtime.h>

#define __global__            // NOLINT(bugprone-reserved-identifier)
#define __device__            // NOLINT(bugprone-reserved-identifier)
#define CUDART_VERSION 13000  // NOLINT(*-macro-to-enum)
#define CCCL_DISABLE_FP16_SUPPORT
