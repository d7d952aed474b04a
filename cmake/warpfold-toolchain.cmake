# The usage requirements that depend on where the library is used, not on where it was installed.
function(warpfold_fit_toolchain target)
  set(nvcc $<COMPILE_LANG_AND_ID:CUDA,NVIDIA>)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # Debian 12's, which does not know that nvcc has C++20.
    target_compile_options(${target} INTERFACE $<BUILD_INTERFACE:$<${nvcc}:-std=c++20>>)
  else()
    target_compile_features(${target} INTERFACE $<BUILD_INTERFACE:cuda_std_20>)
  endif()

  find_package(OpenMP QUIET COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>)
    target_compile_options(${target} INTERFACE $<BUILD_INTERFACE:$<${nvcc}:-Xcompiler=-fopenmp>>)
  else()
    message(STATUS "warpfold: no OpenMP, so warpfold::cpu will use one thread")
  endif()
endfunction()
