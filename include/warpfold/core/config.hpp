// Hides the differences between a host compiler, nvcc and NVRTC. NVRTC has no standard headers, so the headers in fold/
// and the kernel headers get them only through this file.
#pragma once

#ifndef __CUDACC_RTC__
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>
#endif

#ifndef WARPFOLD_HAS_GPU
#ifdef __CUDACC__
#define WARPFOLD_HAS_GPU 1
#else
#define WARPFOLD_HAS_GPU 0
#endif
#endif

#ifdef __CUDACC__
#define WARPFOLD_DEVICE __device__ __forceinline__
#else
#define WARPFOLD_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define WARPFOLD_HOST_DEVICE __host__ __device__ __forceinline__
#define WARPFOLD_DEVICE_PRAGMA(text) _Pragma(#text)
#elif defined(__CUDACC__)
#define WARPFOLD_HOST_DEVICE __host__ __device__ inline
#define WARPFOLD_DEVICE_PRAGMA(text)
#else
#define WARPFOLD_HOST_DEVICE inline
#define WARPFOLD_DEVICE_PRAGMA(text)
#endif
#define WARPFOLD_UNROLL WARPFOLD_DEVICE_PRAGMA(unroll)
#define WARPFOLD_UNROLL_BY(factor) WARPFOLD_DEVICE_PRAGMA(unroll(factor))

// Code shared by both back ends may be instantiated with host-only types for the CPU, and nvcc warns about that even if
// no kernel uses them. These macros silence the warning. Where a kernel does use such a type,
// gpu/platform/device_code.hpp makes it an error.
#ifdef __NVCC__
#define WARPFOLD_BEGIN_SHARED_CODE _Pragma("nv_diagnostic push") _Pragma("nv_diag_suppress 20011, 20013, 20014, 20015")
#define WARPFOLD_END_SHARED_CODE _Pragma("nv_diagnostic pop")
#else
#define WARPFOLD_BEGIN_SHARED_CODE
#define WARPFOLD_END_SHARED_CODE
#endif

namespace warpfold {

#ifdef __CUDACC_RTC__
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
#else
using std::int32_t, std::int64_t, std::size_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
#endif

}  // namespace warpfold
