# The usage requirements that depend on where the library is used, not on where it was installed. A project may enable
# CUDA in one directory alone, or have no C++ at all, so each depends on the languages of the target that uses it.
function(warpfold_fit_toolchain target)
  set(nvcc $<COMPILE_LANG_AND_ID:CUDA,NVIDIA>)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # Debian 12's, which does not know that nvcc has C++20.
    target_compile_options(${target} INTERFACE $<BUILD_INTERFACE:$<${nvcc}:-std=c++20>>)
  else()
    target_compile_features(${target} INTERFACE $<BUILD_INTERFACE:$<$<BOOL:$<CUDA_COMPILER_ID>>:cuda_std_20>>)
  endif()

  if(CMAKE_CXX_COMPILER_LOADED)
    find_package(OpenMP QUIET COMPONENTS CXX)
  endif()
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>)
    target_compile_options(${target} INTERFACE $<BUILD_INTERFACE:$<${nvcc}:-Xcompiler=-fopenmp>>)
  elseif(NOT CMAKE_CXX_COMPILER_LOADED) # FindOpenMP needs a host language, so nvcc's host compiler is taken on trust.
    target_compile_options(${target} INTERFACE $<${nvcc}:-Xcompiler=-fopenmp> $<$<COMPILE_LANGUAGE:CXX>:-fopenmp>)
    target_link_options(${target} INTERFACE $<HOST_LINK:-fopenmp>)
  else()
    message(STATUS "warpfold: no OpenMP, so warpfold::cpu will use one thread")
  endif()
endfunction()
