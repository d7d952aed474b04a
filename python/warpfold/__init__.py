"""Parallel reductions and scans for GPU and CPU, with one answer everywhere.

    >>> import warpfold as wf
    >>> float(wf.reduce([1.5, 2.0, 4.0], lambda a, b: a * b))
    12.0

Every function takes NumPy, PyTorch, CuPy, JAX, pandas and Arrow arrays, runs where the array is, and returns its kind.
"""

import importlib
from types import ModuleType

from . import _pickles, dask, mpi, reducers  # noqa: F401
from ._api.algorithms import Explanation, explain, reduce, reduce_by_key, scan
from ._api.compute import (
    Determinism,
    binary_transform,
    exclusive_scan,
    inclusive_scan,
    make_binary_transform,
    make_exclusive_scan,
    make_inclusive_scan,
    make_reduce_into,
    make_segmented_reduce,
    make_unary_transform,
    reduce_into,
    segmented_reduce,
    unary_transform,
)
from ._api.counting import bincount, histogram
from ._api.functions import exp, log, sqrt
from ._api.groups import reduce_by_index
from ._api.iterators import (
    CacheModifiedInputIterator,
    ConstantIterator,
    CountingIterator,
    DiscardIterator,
    PermutationIterator,
    ReverseIterator,
    TransformIterator,
    TransformOutputIterator,
    ZipIterator,
)
from ._api.numpy_nan import (
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
)
from ._api.numpy_shaped import (
    all,
    any,
    argmax,
    argmin,
    cumprod,
    cumsum,
    dot,
    logsumexp,
    max,
    mean,
    min,
    norm,
    prod,
    std,
    sum,
    var,
)
from ._api.plans import Groups, group_by, groups
from ._api.products import matmul
from ._api.rows import layer_norm, log_softmax, reduce_then_transform, rms_norm, softmax
from ._api.running import cummax, cummin, linear_recurrence, logcumsumexp
from ._api.statistics import average, correlation, covariance, kurtosis, skew
from ._api.windows import ffill, rolling
from ._arrays.array import Buffer
from ._core.call import set_num_threads
from ._core.folds import Extremes, Indexed
from ._core.partial import Partial, reduce_streamed
from ._core.views import View, gather, iota, masked, transform, zip
from ._native import CompileError, CudaError
from ._tracing.associativity import associative
from ._tracing.elementary import where
from ._tracing.operators import CudaOperator, OpKind
from ._tracing.structs import gpu_struct
from ._tracing.trace import TraceError

__version__ = "0.1.0"
__all__ = [
    "Buffer",
    "CacheModifiedInputIterator",
    "CompileError",
    "ConstantIterator",
    "CountingIterator",
    "CudaError",
    "CudaOperator",
    "Determinism",
    "DiscardIterator",
    "Explanation",
    "Extremes",
    "Groups",
    "Indexed",
    "OpKind",
    "Partial",
    "PermutationIterator",
    "ReverseIterator",
    "TraceError",
    "TransformIterator",
    "TransformOutputIterator",
    "View",
    "ZipIterator",
    "all",
    "any",
    "argmax",
    "argmin",
    "associative",
    "average",
    "binary_transform",
    "bincount",
    "correlation",
    "covariance",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "dask",
    "dot",
    "exclusive_scan",
    "exp",
    "explain",
    "ffill",
    "gather",
    "gpu_struct",
    "group_by",
    "groups",
    "histogram",
    "inclusive_scan",
    "iota",
    "kurtosis",
    "layer_norm",
    "linear_recurrence",
    "log",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "make_binary_transform",
    "make_exclusive_scan",
    "make_inclusive_scan",
    "make_reduce_into",
    "make_segmented_reduce",
    "make_unary_transform",
    "masked",
    "matmul",
    "max",
    "mean",
    "min",
    "mpi",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "norm",
    "prod",
    "reduce",
    "reduce_by_index",
    "reduce_by_key",
    "reduce_into",
    "reduce_streamed",
    "reduce_then_transform",
    "reducers",
    "rms_norm",
    "rolling",
    "scan",
    "segmented_reduce",
    "set_num_threads",
    "skew",
    "softmax",
    "sqrt",
    "std",
    "sum",
    "transform",
    "unary_transform",
    "var",
    "where",
    "zip",
]


def __getattr__(name: str) -> ModuleType:
    """`wf.torch` imports PyTorch, and so waits until it is used."""
    if name != "torch":
        raise AttributeError(f"module 'warpfold' has no attribute {name!r}")
    return importlib.import_module("warpfold.torch")
