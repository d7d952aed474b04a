// Starts the kernels that were compiled with the caller's own code.
#pragma once

#include <warpfold/gpu/platform/cuda_api.hpp>
#include <warpfold/gpu/platform/launcher.hpp>

namespace warpfold::detail {

class cuda_launcher : public gpu_stream<cuda_api> {
 public:
  using gpu_stream::gpu_stream;

  template <class Kernel, class... Arguments>
  void launch(Kernel /*kernel*/, grid shape, const Arguments&... arguments) const {
    check_grid(shape.blocks);
    start(typename entry_point<Kernel, Arguments...>::type{}, shape, arguments...);
  }

  template <class Kernel, class... Arguments>
  [[nodiscard]] bool has_clusters(Kernel /*kernel*/, const Arguments&... /*arguments*/) const {
    return is_for_hopper(typename entry_point<Kernel, Arguments...>::type{});
  }

  /// Loads a kernel, as its first launch would.
  template <auto Function>
  void load(compiled<Function> kernel) const {
    static_cast<void>(is_for_hopper(kernel));
  }

 private:
  template <auto Function, class... Arguments>
  void start(compiled<Function> kernel, grid shape, const Arguments&... arguments) const {
    cudaLaunchAttribute attributes[2] = {};
    attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[0].val.programmaticStreamSerializationAllowed = 1;
    attributes[1].id = cudaLaunchAttributeClusterDimension;
    attributes[1].val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<int>(shape.blocks));
    config.blockDim = dim3(shape.threads);
    config.stream = stream();
    config.attrs = attributes;
    config.numAttrs = shape.cluster > 1 ? 2 : is_for_hopper(kernel) ? 1 : 0;
    check(cudaLaunchKernelEx(&config, Function, arguments...), "launching a kernel");
  }

  /// Whether the kernel itself waits for the stream's previous kernel, and so may be launched early; and whether it
  /// can run in clusters. Code compiled for less than sm_90 lacks the instructions for those, even when a newer GPU
  /// runs it.
  template <auto Function>
  [[nodiscard]] bool is_for_hopper(compiled<Function> /*kernel*/) const {
    thread_local int asked_on = -1;
    thread_local bool answer = false;
    if (asked_on != device()) {
      cudaFuncAttributes attributes{};
      check(cudaFuncGetAttributes(&attributes, Function), "loading a kernel");
      answer = attributes.ptxVersion >= 90;
      asked_on = device();
    }
    return answer;
  }
};

}  // namespace warpfold::detail
