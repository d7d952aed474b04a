# A file's language holds for a whole directory, which is why the GPU has its own.
set(sources ${shared_tests} ${device_tests} ${compat_tests} ${huge_tests})
set_source_files_properties(${sources} ${load_tests} ../partial/mpi_test.cpp PROPERTIES LANGUAGE CUDA)
warpfold_test(gpu_test gpu OPTIONS -O1 SOURCES ${sources} interop_test.cu crowded_test.cu newton_test.cu
              thrust_futures_test.cu thrust_test.cu)
warpfold_test(gpu_load_test gpu OPTIONS -O1 SOURCES ${load_tests})
warpfold_test(real_cub_test gpu OPTIONS -O1 -DAGAINST_CUB SOURCES ${cub_program})
warpfold_test(real_thrust_test gpu OPTIONS -O1 -DAGAINST_THRUST SOURCES ${thrust_program})
# The toolkit's CCCL has no environments.
if(EXISTS "${WARPFOLD_NEWEST_CCCL}")
  warpfold_test(newest_cccl_test gpu OPTIONS -O1 -I${WARPFOLD_NEWEST_CCCL} SOURCES ${cub_program} ${thrust_program})
  warpfold_test(real_newest_cccl_test gpu OPTIONS -O1 -I${WARPFOLD_NEWEST_CCCL} -DAGAINST_CUB -DAGAINST_THRUST
                SOURCES ${cub_program} ${thrust_program})
endif()
if(MPI_FOUND)
  warpfold_test(gpu_mpi_test gpu OPTIONS -O1 LIBRARIES MPI::MPI_CXX RANKS 1 2 3 5 SOURCES ../partial/mpi_test.cpp)
endif()
