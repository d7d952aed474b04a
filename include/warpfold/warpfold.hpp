// warpfold: parallel reductions for GPU and CPU, with one answer everywhere.
#pragma once

#include <warpfold/reduce.hpp>
#include <warpfold/reduce_axes.hpp>
#include <warpfold/reduce_by_key.hpp>
#include <warpfold/segmented_reduce.hpp>
#include <warpfold/strided.hpp>
#include <warpfold/views.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/collectives.hpp>
#endif
