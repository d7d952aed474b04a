// warpfold: parallel reductions for GPU and CPU, with one answer everywhere.
#pragma once

#include <warpfold/collectives.hpp>
#include <warpfold/reduce.hpp>
#include <warpfold/views.hpp>
