// warpfold: parallel reductions and scans for GPU and CPU, with one answer everywhere.
#pragma once

#include <warpfold/async.hpp>
#include <warpfold/masked.hpp>
#include <warpfold/matmul.hpp>
#include <warpfold/normalize.hpp>
#include <warpfold/partial.hpp>
#include <warpfold/reduce.hpp>
#include <warpfold/reduce_axes.hpp>
#include <warpfold/reduce_by_index.hpp>
#include <warpfold/reduce_by_key.hpp>
#include <warpfold/reduce_then_transform.hpp>
#include <warpfold/reverse_scan.hpp>
#include <warpfold/rolling.hpp>
#include <warpfold/scan.hpp>
#include <warpfold/scan_axis.hpp>
#include <warpfold/scan_by_key.hpp>
#include <warpfold/segmented_reduce.hpp>
#include <warpfold/segmented_scan.hpp>
#include <warpfold/strided.hpp>
#include <warpfold/unzip.hpp>
#include <warpfold/views.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/collectives.hpp>
#endif
