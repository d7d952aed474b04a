find_package(GTest CONFIG)
if(NOT GTest_FOUND)
  message(STATUS "warpfold: no GoogleTest, so no tests")
  return()
endif()

set(tests ${CMAKE_CURRENT_SOURCE_DIR})
# One body for every back end.
set(order_tests ${tests}/reduce/order_test.cpp)
set(shared_tests ${order_tests} ${tests}/reduce/reducers_test.cpp ${tests}/reduce/types_test.cpp
                 ${tests}/reduce/views_test.cpp ${tests}/reduce/segments_test.cpp ${tests}/reduce/rows_test.cpp
                 ${tests}/reduce/axes_test.cpp ${tests}/reduce/keys_test.cpp ${tests}/reduce/groups_test.cpp
                 ${tests}/reduce/products_test.cpp ${tests}/reduce/edges_test.cpp ${tests}/scan/flat_test.cpp
                 ${tests}/scan/pieces_test.cpp ${tests}/async/futures_test.cpp ${tests}/partial/partial_test.cpp)
list(APPEND shared_tests ${tests}/statistics/formulas_test.cpp ${tests}/statistics/exact_test.cpp
                         ${tests}/statistics/compound_test.cpp ${tests}/statistics/masks_test.cpp
                         ${tests}/reduce/lines_test.cpp ${tests}/scan/rolling_test.cpp ${tests}/scan/reverse_test.cpp
                         ${tests}/reduce/matmul_test.cpp ${tests}/rows/transform_test.cpp ${tests}/rows/normalize_test.cpp)
set(huge_tests ${tests}/reduce/huge_test.cpp)
# For the emulator and the GPU.
set(device_tests ${tests}/device/collectives_test.cpp ${tests}/device/memory_test.cpp ${tests}/device/streams_test.cpp
                 ${tests}/device/segments_test.cpp ${tests}/device/scan_test.cpp ${tests}/async/device_test.cpp
                 ${tests}/partial/streamed_test.cpp ${tests}/docs/snippets_test.cpp)
set(load_tests ${tests}/load/load_test.cpp)
# The same, with CCCL's headers. CUB and Thrust themselves pass the two programs.
set(cub_program ${tests}/compat/cub_program_test.cpp)
set(thrust_program ${tests}/compat/thrust_program_test.cpp)
set(compat_tests ${cub_program} ${thrust_program} ${tests}/compat/beyond_cub_test.cpp ${tests}/compat/mdspan_test.cpp)

set(SNIPPETS ${CMAKE_CURRENT_BINARY_DIR}/snippets)
include(../cmake/snippets.cmake)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

# `label` is host or gpu, and picks the aggregate target: host_tests or gpu_tests.
add_custom_target(host_tests)
add_custom_target(gpu_tests)
function(warpfold_test name label)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;OPTIONS;LIBRARIES;RANKS")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${tests} ${SNIPPETS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} warpfold::warpfold GTest::gmock_main)
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  add_dependencies(${label}_tests ${name})
  set(runs ${name})
  if(arg_RANKS)
    list(TRANSFORM arg_RANKS PREPEND ${name}_ OUTPUT_VARIABLE runs)
    foreach(run ranks IN ZIP_LISTS runs arg_RANKS)
      add_test(NAME ${run} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${name}>)
    endforeach()
  else()
    add_test(NAME ${name} COMMAND ${name})
  endif()
  set_tests_properties(${runs} PROPERTIES LABELS ${label} TIMEOUT 600 ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

# Every check slows the build. So pointers are left to AddressSanitizer; alignment, which only a GPU needs, to the
# emulator; and the stack, on which kernels keep only plain arrays, to the CPU and to UBSan's checks of bounds.
# For line numbers in a report, add -g1 to CMAKE_CXX_FLAGS.
set(checks -fsanitize=address,undefined -fno-sanitize=null,vptr,pointer-overflow -fno-sanitize-recover=all -pipe)
add_library(sanitizers INTERFACE)
target_compile_options(sanitizers INTERFACE ${checks} -fno-sanitize=alignment -fno-sanitize-address-use-after-scope)
add_library(device_sanitizers INTERFACE)
target_compile_options(device_sanitizers INTERFACE ${checks} $<$<CXX_COMPILER_ID:GNU>:--param=asan-stack=0>)
foreach(name sanitizers device_sanitizers)
  target_link_options(${name} INTERFACE -fsanitize=address,undefined)
endforeach()

add_subdirectory(emulator)

# The longest to build and to run starts first.
warpfold_test(emulator_test host OPTIONS -O0 LIBRARIES emulator device_sanitizers
              SOURCES ${shared_tests} ${device_tests} ${load_tests} emulator/machine_test.cpp)
set_tests_properties(emulator_test PROPERTIES COST 100)
warpfold_test(cpu_test host OPTIONS -O0 LIBRARIES sanitizers
              SOURCES ${shared_tests} cpu/float_mode_test.cpp cpu/threads_test.cpp cpu/values_test.cpp async/workers_test.cpp
                      partial/host_test.cpp)
# libgomp hides its barriers from ThreadSanitizer, so each call here has one thread.
warpfold_test(cpu_race_test host OPTIONS -O0 -g1 -fsanitize=thread -U_OPENMP LIBRARIES -fsanitize=thread
              SOURCES async/futures_test.cpp async/workers_test.cpp)
warpfold_test(cpu_huge_test host OPTIONS -O2 SOURCES ${huge_tests})
warpfold_test(cpu_native_test host OPTIONS -O3 -march=native -ffp-contract=fast SOURCES ${order_tests})
# Only optimised code has the wider vectors.
warpfold_test(cpu_lanes_test host OPTIONS -O1 -ffp-contract=fast SOURCES cpu/lanes_test.cpp)
foreach(bytes 16 32)
  add_test(NAME cpu_lanes_test_${bytes} COMMAND cpu_lanes_test)
  set_tests_properties(cpu_lanes_test_${bytes} PROPERTIES LABELS host TIMEOUT 600
                       ENVIRONMENT "OMP_WAIT_POLICY=passive;WARPFOLD_VECTOR_BYTES=${bytes}")
endforeach()
warpfold_test(cpu_accuracy_test host OPTIONS -O2 LIBRARIES mpfr gmp SOURCES cpu/accuracy_test.cpp)
foreach(name cpu_test emulator_test)
  target_precompile_headers(${name} PRIVATE support/backend.hpp support/items.hpp)
  # Files that are compiled together share their instances of templates.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 11)
endforeach()
warpfold_test(emulator_huge_test host OPTIONS -O2 LIBRARIES emulator SOURCES ${huge_tests})

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  # MPI's own leaks would drown the sanitizers, which see the same code in the other tests.
  warpfold_test(emulator_mpi_test host OPTIONS -O0 LIBRARIES emulator MPI::MPI_CXX RANKS 1 2 3 5 SOURCES partial/mpi_test.cpp)
endif()

if(CMAKE_CUDA_COMPILER)
  find_path(cccl_headers cub/util_type.cuh HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} PATH_SUFFIXES cccl REQUIRED)
  warpfold_test(emulator_compat_test host OPTIONS -O0 -isystem${cccl_headers} -isystem${cccl_headers}/.. LIBRARIES emulator device_sanitizers
                SOURCES ${compat_tests})
  warpfold_test(cpu_thrust_test host OPTIONS -O0 -isystem${cccl_headers} -isystem${cccl_headers}/.. SOURCES ${thrust_program})
  add_subdirectory(gpu)
endif()
