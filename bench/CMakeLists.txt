add_custom_target(benchmarks)

function(warpfold_benchmark name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${name} PRIVATE warpfold::warpfold)
  target_compile_options(${name} PRIVATE -O3)
  add_dependencies(benchmarks ${name})
endfunction()

warpfold_benchmark(segments_cpu segments_cpu.cpp)

find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
  warpfold_benchmark(flat_cpu flat_cpu.cpp)
  target_link_libraries(flat_cpu PRIVATE TBB::tbb)
endif()

if(CMAKE_CUDA_COMPILER)
  set(WARPFOLD_NEWEST_CCCL "" CACHE PATH "The headers of a second CUB to measure against, beside the toolkit's")
  foreach(peer toolkit newest)
    add_library(${peer}_cub STATIC EXCLUDE_FROM_ALL cub_peer.cu)
    target_compile_options(${peer}_cub PRIVATE -O3)
    target_link_libraries(${peer}_cub PRIVATE warpfold::warpfold) # For the same flags.
    target_compile_definitions(${peer}_cub PRIVATE PEER=${peer}_cub)
  endforeach()
  target_include_directories(newest_cub PRIVATE ${WARPFOLD_NEWEST_CCCL})

  add_library(template_peer SHARED EXCLUDE_FROM_ALL template_peer.cu)
  target_link_libraries(template_peer PRIVATE warpfold::warpfold warpfold::strict_fp)
  target_compile_options(template_peer PRIVATE -O3)
  add_dependencies(benchmarks template_peer)

  foreach(name widths_gpu reduce_gpu scan_gpu segments_gpu sizes_gpu statistics_gpu)
    warpfold_benchmark(${name} ${name}.cu)
    target_link_libraries(${name} PRIVATE toolkit_cub newest_cub)
  endforeach()
endif()
