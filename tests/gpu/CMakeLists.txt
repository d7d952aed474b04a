# A file's language holds for a whole directory, which is why the GPU has its own.
set_source_files_properties(${shared_tests} ${device_tests} ${huge_tests} PROPERTIES LANGUAGE CUDA)
warpfold_test(gpu_test gpu OPTIONS -O1 SOURCES ${shared_tests} ${device_tests} ${huge_tests} interop_test.cu crowded_test.cu)
