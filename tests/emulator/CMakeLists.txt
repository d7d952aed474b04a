# It goes by the driver's name, which is how the library finds the driver's functions. An RPATH, unlike a RUNPATH,
# wins over a real driver on LD_LIBRARY_PATH.
add_library(emulator SHARED EXCLUDE_FROM_ALL events.cpp memory.cpp runtime.cpp threads.cpp)
set_target_properties(emulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_options(emulator INTERFACE LINKER:--disable-new-dtags)
# g++ would otherwise keep values in registers across a switch of fibers.
target_compile_options(emulator PRIVATE -O2 $<$<CXX_COMPILER_ID:GNU>:-fno-ipa-ra>)
target_compile_features(emulator PUBLIC cxx_std_20)
target_compile_definitions(emulator INTERFACE WARPFOLD_HAS_GPU=1)
target_include_directories(emulator PUBLIC include)
