# Settings for the project's own programs. None of them reach users.
set(CMAKE_CXX_EXTENSIONS OFF)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  # sm_90 code, and PTX for newer GPUs. The Makefile passes the local GPU's architecture if there is one.
  set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs to compile for")
  enable_language(CUDA)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
                    $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
