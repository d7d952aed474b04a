# libwarpfold. It needs no CUDA toolkit to build: it loads the driver and NVRTC when a plan first runs on a GPU.
set(root ${PROJECT_SOURCE_DIR})
set(kernel_folders core fold gpu views)
list(TRANSFORM kernel_folders REPLACE .+ ${root}/include/warpfold/\\0/*.hpp)
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${kernel_folders})
list(APPEND kernel_headers ${root}/src/plan/overflow.hpp ${root}/src/plan/steps.hpp ${root}/src/jit/device_types.hpp
                           ${root}/src/jit/facts.hpp ${root}/src/jit/row_steps.hpp)
add_custom_command(OUTPUT headers.cpp DEPENDS ${kernel_headers} ${root}/cmake/embed.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DFILES=${kernel_headers}" -P ${root}/cmake/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS api/*.cpp interpreter/*.cpp jit/*.cpp partial/*.cpp plan/*.cpp)
# The slowest to compile come first.
file(GLOB slowest interpreter/*_folds.cpp interpreter/loops.cpp plan/reducers.cpp)
add_library(warpfold_objects OBJECT ${slowest} ${sources} ${CMAKE_CURRENT_BINARY_DIR}/headers.cpp)
set_target_properties(warpfold_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                  VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(warpfold_objects PRIVATE .)
target_link_libraries(warpfold_objects PUBLIC warpfold::warpfold PRIVATE warpfold::strict_fp)
# The last two change no result, and let loops that divide, take roots or branch on floats vectorise.
target_compile_options(warpfold_objects PRIVATE -O2 -fopenmp-simd -fno-math-errno -fno-trapping-math)
# At -O2, g++ would vectorise only loops whose length it knows.
target_compile_options(warpfold_objects PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=cheap>)
target_compile_definitions(warpfold_objects PRIVATE WARPFOLD_OWN_THREADS)
# In warpfold.h zero means the default.
target_compile_options(warpfold_objects PRIVATE -Wno-missing-field-initializers)
# Threads and kernels outlive a dlclose.
target_link_options(warpfold_objects INTERFACE LINKER:-z,nodelete)

add_library(warpfold_c SHARED)
add_library(warpfold::c ALIAS warpfold_c)
set_target_properties(warpfold_c PROPERTIES OUTPUT_NAME warpfold EXPORT_NAME c SOVERSION 0)
target_include_directories(warpfold_c
                           INTERFACE $<BUILD_INTERFACE:${root}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(warpfold_c PRIVATE warpfold_objects)
target_link_options(warpfold_c PRIVATE LINKER:--no-undefined
                                       LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)

install(TARGETS warpfold_c EXPORT warpfold)
file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(${root}/cmake/warpfold.pc.in warpfold.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/warpfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB module_sources CONFIGURE_DEPENDS python/*.cpp)
  # The stable ABI is used only where the wheel asks for it, and needs Python 3.12.
  nanobind_add_module(_native STABLE_ABI NOMINSIZE ${module_sources})
  target_include_directories(_native SYSTEM PRIVATE ${root}/third_party)
  target_compile_features(_native PRIVATE cxx_std_20)
  # The module holds the library and exports none of it, so that no other copy in the process can take its place.
  target_link_libraries(_native PRIVATE warpfold_objects)
  target_link_options(_native PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/python/exports.map)
  install(TARGETS _native LIBRARY DESTINATION warpfold COMPONENT python EXCLUDE_FROM_ALL)
endif()
