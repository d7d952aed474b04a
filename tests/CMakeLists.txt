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
                 ${tests}/reduce/axes_test.cpp ${tests}/reduce/keys_test.cpp ${tests}/scan/flat_test.cpp
                 ${tests}/scan/pieces_test.cpp ${tests}/async/futures_test.cpp)
# Their known values must also hold under any flags.
set(formula_tests ${tests}/statistics/formulas_test.cpp)
list(APPEND shared_tests ${formula_tests} ${tests}/statistics/exact_test.cpp ${tests}/statistics/compound_test.cpp
                         ${tests}/statistics/masks_test.cpp)
set(huge_tests ${tests}/reduce/huge_test.cpp)
# For the emulator and the GPU.
set(device_tests ${tests}/device/collectives_test.cpp ${tests}/device/memory_test.cpp ${tests}/device/streams_test.cpp
                 ${tests}/device/segments_test.cpp ${tests}/device/scan_test.cpp ${tests}/async/device_test.cpp)
# The same, with CCCL's headers. CUB itself passes the first.
set(cub_program ${tests}/compat/cub_program_test.cpp)
set(compat_tests ${cub_program} ${tests}/compat/beyond_cub_test.cpp)

# `label` is host or gpu, and picks the aggregate target: host_tests or gpu_tests.
add_custom_target(host_tests)
add_custom_target(gpu_tests)
function(warpfold_test name label)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;OPTIONS;LIBRARIES")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${tests})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} warpfold::warpfold GTest::gmock_main)
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  add_dependencies(${label}_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 600 ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

add_library(sanitizers INTERFACE)
# Checks of pointers are left to AddressSanitizer, since they slow the build.
target_compile_options(sanitizers INTERFACE -fsanitize=address,undefined -fno-sanitize=null,vptr,pointer-overflow
                                            -fno-sanitize-recover=all -g1 -pipe)
target_link_options(sanitizers INTERFACE -fsanitize=address,undefined)

add_subdirectory(emulator)

warpfold_test(cpu_test host OPTIONS -O0 LIBRARIES sanitizers
              SOURCES ${shared_tests} cpu/threads_test.cpp cpu/values_test.cpp async/workers_test.cpp)
# libgomp hides its barriers from ThreadSanitizer, so each call here has one thread.
warpfold_test(cpu_race_test host OPTIONS -O0 -g1 -fsanitize=thread -U_OPENMP LIBRARIES -fsanitize=thread
              SOURCES async/futures_test.cpp async/workers_test.cpp)
warpfold_test(cpu_huge_test host OPTIONS -O2 SOURCES ${huge_tests})
warpfold_test(cpu_native_test host OPTIONS -O3 -march=native -ffp-contract=fast SOURCES ${order_tests} ${formula_tests})
warpfold_test(cpu_accuracy_test host OPTIONS -O2 LIBRARIES mpfr gmp SOURCES cpu/accuracy_test.cpp)
warpfold_test(emulator_test host OPTIONS -O0 LIBRARIES emulator sanitizers
              SOURCES ${shared_tests} ${device_tests} emulator/machine_test.cpp)
set_tests_properties(emulator_test PROPERTIES COST 100) # The longest starts first.
foreach(name cpu_test emulator_test)
  target_precompile_headers(${name} PRIVATE support/backend.hpp support/items.hpp)
endforeach()
warpfold_test(emulator_huge_test host OPTIONS -O2 LIBRARIES emulator SOURCES ${huge_tests})

if(CMAKE_CUDA_COMPILER)
  find_path(cccl_headers cub/util_type.cuh HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} PATH_SUFFIXES cccl REQUIRED)
  warpfold_test(emulator_compat_test host OPTIONS -O0 -isystem${cccl_headers} -isystem${cccl_headers}/.. LIBRARIES emulator sanitizers
                SOURCES ${compat_tests})
  add_subdirectory(gpu)
endif()
