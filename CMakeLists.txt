cmake_minimum_required(VERSION 3.25)
project(warpfold VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Parallel reductions and scans for GPU and CPU, with one answer everywhere")

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(warpfold INTERFACE)
add_library(warpfold::warpfold ALIAS warpfold)
target_include_directories(warpfold INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(warpfold INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_link_libraries(warpfold INTERFACE ${CMAKE_DL_LIBS})

# Makes users' own operators round alike on every back end.
add_library(warpfold_strict_fp INTERFACE)
add_library(warpfold::strict_fp ALIAS warpfold_strict_fp)
set_target_properties(warpfold_strict_fp PROPERTIES EXPORT_NAME strict_fp)
target_compile_options(warpfold_strict_fp INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--fmad=false;-Xcompiler=-ffp-contract=off>")

install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS warpfold warpfold_strict_fp EXPORT warpfold)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/warpfold)
install(EXPORT warpfold NAMESPACE warpfold:: FILE warpfold-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(warpfold-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/warpfold-config.cmake cmake/warpfold-toolchain.cmake
              ${PROJECT_BINARY_DIR}/warpfold-config-version.cmake DESTINATION ${package_dir})

include(cmake/warpfold-toolchain.cmake)
warpfold_fit_toolchain(warpfold)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
endif()
option(WARPFOLD_BUILD_C "Build libwarpfold, the C library" OFF)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  include(cmake/development.cmake)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
if(WARPFOLD_BUILD_C)
  add_subdirectory(src)
endif()
