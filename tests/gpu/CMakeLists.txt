# A file's language holds for a whole directory, which is why the GPU has its own.
set(sources ${shared_tests} ${device_tests} ${compat_tests} ${huge_tests})
set_source_files_properties(${sources} ${load_tests} ../partial/mpi_test.cpp PROPERTIES LANGUAGE CUDA)
warpfold_test(gpu_test gpu OPTIONS -O1 SOURCES ${sources} interop_test.cu crowded_test.cu thrust_futures_test.cu)
warpfold_test(gpu_load_test gpu OPTIONS -O1 SOURCES ${load_tests})
warpfold_test(real_cub_test gpu OPTIONS -O1 -DAGAINST_CUB SOURCES ${cub_program})
if(MPI_FOUND)
  warpfold_test(gpu_mpi_test gpu OPTIONS -O1 LIBRARIES MPI::MPI_CXX RANKS 1 2 3 5 SOURCES ../partial/mpi_test.cpp)
endif()
