/* libwarpfold: the library from plain C, with types and operators described at run time. docs/c.md is the manual.
 *
 * Describe a call once, as a plan, and run it many times. Zero means "the default" in every member of every struct, so
 * fill them with designated initialisers. The library copies all that it keeps. Every function is thread-safe, and any
 * number of threads may share one plan. A partial, though, must not be used while another thread changes it. */
#ifndef WARPFOLD_WARPFOLD_H
#define WARPFOLD_WARPFOLD_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "c/items.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Errors ---- */

typedef enum wf_status {
  WF_OK,
  WF_INVALID_ARGUMENT, /* Nothing was written. */
  WF_INVALID_TYPE,     /* The types do not fit the operation. */
  WF_OUT_OF_MEMORY,
  WF_NO_DEVICE,     /* There is no GPU, no driver or no NVRTC. */
  WF_CUDA_ERROR,    /* The cause may be earlier work that was not warpfold's. */
  WF_COMPILE_ERROR, /* The message holds the compiler's log. Nothing was written. */
  WF_INTERRUPTED,   /* One of the caller's callbacks stopped the call. The outputs may be partly written. */
  WF_INTERNAL_ERROR
} wf_status;

/* Says why this thread's latest failed call failed. The text lasts until the thread's next failure. */
const char* wf_error_message(void);

/* ---- What to compute ---- */

typedef enum wf_fold_kind {
  WF_CUSTOM, /* Your own operator. */
  WF_PLUS,
  WF_MULTIPLIES,
  WF_MINIMUM,
  WF_MAXIMUM,
  WF_BIT_AND,
  WF_BIT_OR,
  WF_BIT_XOR,
  WF_LOGICAL_AND,
  WF_LOGICAL_OR,
  WF_SUM,
  WF_PROD,
  WF_MIN,
  WF_MAX,
  WF_ANY,
  WF_ALL,
  WF_ARGMIN, /* {value, int64_t index} */
  WF_ARGMAX,
  WF_MINMAX, /* {min, max} */
  WF_COUNT,
  WF_MEAN,
  WF_VAR,
  WF_STDDEV,
  WF_NORM,
  WF_LOGSUMEXP,
  WF_DOT,       /* Of items with two fields. */
  WF_EXACT_SUM, /* Integers give a 64-bit integer, which saturates; see `finds_overflow`. */
  WF_EXACT_DOT,
  WF_FIRST,
  WF_LAST,
  WF_WEIGHTED_MEAN, /* Of items with two fields, the second of which is the weight. */
  WF_COVARIANCE,    /* Of items with two fields, as is the next. Set `ddof` to 1 for a sample. */
  WF_CORRELATION,
  WF_SKEW,
  WF_KURTOSIS,
  WF_LINEAR_RECURRENCE, /* Of items with two fields, a and b, as is the next. Its scan gives h = a * h + b. */
  WF_REVERSE_LINEAR_RECURRENCE
} wf_fold_kind;

typedef enum wf_fold_flag {
  WF_TAKES_INIT = 1,
  WF_TAKES_DDOF = 2,
  WF_IS_TOTAL = 4,    /* Its result for no items is a true total, such as 0, not a stand-in such as NaN. */
  WF_IS_LOGICAL = 8,  /* It reads each item as a bool. */
  WF_IS_EXACT = 16,   /* It rounds once, straight to its `accumulator`. */
  WF_FINDS_INDEX = 32 /* Its result is a value and an index. */
} wf_fold_flag;

typedef struct wf_fold_facts {
  const char* name; /* As in C++. */
  int arity;        /* How many numbers each item must hold, or 0 if it takes any item. */
  int result_fields;
  unsigned flags; /* Of wf_fold_flag. */
} wf_fold_facts;

/* Describes a wf_fold_kind. The kinds are numbered from 0 with no gaps; past the last, this returns false. */
bool wf_fold_describe(int kind, wf_fold_facts* facts);

/* Sets out[i] = left[i] op right[i] for `count` accumulators. Several threads call it at once. It returns 0 to go on,
 * or anything else to stop the call. */
typedef int wf_pair_function(const void* left, const void* right, void* out, int64_t count, void* context);

typedef struct wf_fold {
  wf_fold_kind kind;
  wf_type accumulator; /* As accumulate_as. The default is C++'s, and for WF_CUSTOM the items' own type. */
  bool has_init;       /* For the kinds with WF_TAKES_INIT. */
  bool init_on_device; /* The init is read where and when the work runs. */
  bool has_empty;      /* As or_else. */
  bool skip_nan;
  bool finds_overflow; /* For an exact sum in an integer type: gives a bool, whether the total saturates. */
  int64_t ddof;

  /* For WF_CUSTOM, give either `function`, or code for each back end that you use: `source` or `lto_ir` for the GPU,
   * and `pairs` for the CPU. */
  wf_function function;
  const char* source; /* C++ that defines `name`: as T(T, T), or as void(const T* left, const T* right, T* out). */
  const void* lto_ir; /* Defines extern "C" void name(const void* left, const void* right, void* out). */
  size_t lto_ir_bytes;
  const char* name;
  wf_pair_function* pairs;
  void* context;
} wf_fold;

/* ---- Plans ---- */

typedef enum wf_algorithm {
  WF_REDUCE,           /* Over some axes, or all. */
  WF_SEGMENTED_REDUCE, /* `guide` is n + 1 offsets, or n begins if there are `ends`. */
  WF_REDUCE_BY_KEY,    /* `guide` is the keys. */
  WF_SCAN,             /* Along one axis, or over all items in row-major order. */
  WF_SEGMENTED_SCAN,
  WF_SCAN_BY_KEY,
  WF_REDUCE_BY_INDEX, /* `guide` is the index; or if there are `ends`, the two are the arrays that WF_GROUP wrote. */
  /* The input is an index, and there is no fold. Writes two arrays of int64: the positions sorted by group, with those
   * in no group last, and `groups + 1` offsets into the positions. */
  WF_GROUP,
  WF_ROLLING, /* The fold of each item's window, along one axis, or over all items in row-major order. */

  /* These run as WF_SCAN does; or if there is a `guide`, the first three run as WF_SEGMENTED_SCAN does. */
  WF_REDUCE_THEN_TRANSFORM, /* `transform` of each item. An absent item's result is zero. `folds` may be null. */
  WF_SOFTMAX,               /* The last four have no fold. */
  WF_LOG_SOFTMAX,
  WF_RMS_NORM,   /* The input may be a zip of the items and their weights. */
  WF_LAYER_NORM, /* The same, or of those and the biases. */

  /* The matrix products of the input and `guide`, with NumPy's shapes and the bits of WF_DOT. There is no fold. Both
   * are plain arrays of one float or half type. The output is of that type, or for halves it may be WF_FLOAT32. */
  WF_MATMUL
} wf_algorithm;

typedef struct wf_spec {
  wf_algorithm algorithm;
  bool exclusive; /* For scans. */
  const wf_view* input;
  const wf_view* guide;
  const wf_view* ends;
  const wf_fold* folds; /* Several run side by side, in one pass, and take no init. */
  int fold_count;       /* 0 means 1. */
  /* The types of the arrays to write. Their fields, in order, receive the results' fields, converted. For
   * WF_REDUCE_BY_KEY, the keys' arrays come first, and the number of runs last. By default each field has an array of
   * its own type, but your own structs stay whole. */
  const wf_type* outputs;
  int output_count;
  bool each;         /* The input is a zip with one part for each fold, which sees only that part. */
  wf_function equal; /* Compares keys in place of ==. It takes a key's fields, then the next's, and gives a bool. */
  bool reverse;      /* For WF_SCAN and WF_SEGMENTED_SCAN: each result is of the items from its own to the end. */

  /* For WF_REDUCE_THEN_TRANSFORM. Each of these takes an item's fields, its line's length as an int64, and the fields
   * of the folds' results. */
  wf_function transform;
  /* If not null, the folds run one after another, and fold k folds terms[k], which sees the earlier folds' results. */
  const wf_function* terms;
  /* If given, it takes no item, and fills more outputs with a result for each line or segment that has items. There
   * need then be no `transform`. */
  wf_function summary;
} wf_spec;

typedef struct wf_plan wf_plan;

/* Creates a plan, and makes every check that depends on types alone. It needs no GPU. */
wf_status wf_plan_create(const wf_spec* spec, wf_plan** plan);

/* A plan may be destroyed while work that it put on a stream is still pending. Null is allowed. */
void wf_plan_destroy(wf_plan* plan);

/* The plan's output types, given or default. They last as long as the plan does. */
const wf_type* wf_plan_outputs(const wf_plan* plan, int* count);

/* The type that fold number `fold` converts its items to, or null if there is no such fold. */
const wf_type* wf_plan_accumulator(const wf_plan* plan, int fold);

/* An output array, which is contiguous and in row-major order. */
typedef struct wf_output {
  void* data;     /* If there are several outputs, null discards this one. */
  int64_t length; /* Must be the number of results. By key, it must allow for one run per key. */
} wf_output;

/* Result i is the fold of the `length` items that end at item i, or with `center` of those around it. */
typedef struct wf_window {
  int64_t length;
  int64_t min_count; /* With fewer items present, the result is as for none. */
  bool center;       /* A window of even length has one more item before its middle than after. */
} wf_window;

typedef struct wf_arguments {
  const wf_array* inputs; /* For the input's views, depth first; then for the guide's, and the ends'. */
  int input_count;
  const wf_output* outputs;
  int output_count;
  const int64_t* axes; /* Null means all. Negative ones count from the last. */
  int axis_count;
  const uint64_t* constants; /* Each value is in the first bytes of its word. */
  int constant_count;
  const void* init;           /* An accumulator. */
  const void* const* empties; /* For each fold with `has_empty`, its result: a scalar, or a struct of its fields. */
  int64_t groups;             /* The number of groups. A negative or masked index is in no group. */
  wf_window window;           /* For WF_ROLLING. */
  double epsilon;             /* For the norms. */
} wf_arguments;

typedef struct wf_where {
  bool gpu;

  int threads; /* On the CPU. 0 means OpenMP's default. */
  /* Polled now and then, on the calling thread. Anything but 0 stops the call. A scan in place never polls. */
  int (*interrupted)(void* context);
  void* context;

  int device;     /* On the GPU: the device that `stream` belongs to. */
  void* stream;   /* A cudaStream_t. Null is the legacy default stream. */
  bool check;     /* Looks for bad offsets and indices, and for overlapping segments in a scan, and waits for the
                     answer before it starts. The CPU always checks. Ignored under capture. */
  bool reachable; /* The caller knows that the back end can reach every address, so the driver is not asked. */
  bool discards;  /* The caller discards the outputs if the call fails, so the work may start before `check` has its
                     answer. */
  void* scratch;  /* In place of the library's pool. It may be dirty and misaligned. */
  size_t scratch_bytes;
} wf_where;

/* On the CPU this returns when the results are written. On the GPU it only enqueues work, after compiling the kernels
 * if no cache has them. */
wf_status wf_plan_run(const wf_plan* plan, const wf_where* where, const wf_arguments* arguments);

/* Gives the `scratch_bytes` that this call would need on the GPU of `where`. No data pointer is dereferenced. */
wf_status wf_plan_measure(const wf_plan* plan, const wf_where* where, const wf_arguments* arguments, size_t* bytes);

/* Compiles the kernels that this call would launch on a GPU of `architecture`, such as 90, into the caches. It needs
 * NVRTC, but no GPU, and dereferences no data pointer. If `ptx` is not null, it gives the PTX instead, which lasts as
 * long as the process. */
wf_status wf_plan_compile(const wf_plan* plan, int architecture, const wf_arguments* arguments, const char** ptx);

/* ---- Partials: one reduce, from any number of chunks. docs/partials.md is the manual. ----
 *
 * Each function here that takes a plan needs one for WF_REDUCE or WF_SCAN. The plans used with one partial may differ
 * in their views, inits, empty results and outputs, but not in their item type or their folds. A call that fails leaves
 * the partial as it was. While one thread changes a partial, no other may use it. */

typedef struct wf_partial wf_partial;

/* `start` is the index, in the whole input, of the first item to be added. Exact sums that start at 0 may hold items
 * from anywhere, and merge in any order. Of `arguments`, which may be null, only the constants are read. The plan may
 * then be destroyed. */
wf_status wf_partial_create(const wf_plan* plan, const wf_arguments* arguments, int64_t start, wf_partial** partial);

/* As wf_partial_create, but a `start` of 0 fixes the position of an exact sum too, as any other start does. */
wf_status wf_partial_create_at(const wf_plan* plan, const wf_arguments* arguments, int64_t start, wf_partial** partial);

/* As wf_partial_create, but reads the partial from bytes that were saved in any language, as by wf_partial_save. */
wf_status wf_partial_load(const wf_plan* plan, const wf_arguments* arguments, const void* bytes, size_t size,
                          wf_partial** partial);

/* Copies share their states, so this is quick. */
wf_status wf_partial_copy(const wf_partial* partial, wf_partial** copy);

/* Null is allowed. */
void wf_partial_destroy(wf_partial* partial);

/* Adds the next items, and waits for them to be folded. Given one axis, the partial keeps a state for each position in
 * the other axes. No output, init or empty result is read, and scratch comes from the library's pool. */
wf_status wf_partial_add(wf_partial* partial, const wf_plan* plan, const wf_where* where,
                         const wf_arguments* arguments);

typedef struct wf_streaming {
  int64_t chunk_bytes; /* Two chunks are on the device at once. The default is 32 MiB. */
  int (*progress)(int64_t done, int64_t count, void* context); /* Called after each chunk. Anything but 0 stops. */
  void* context;
} wf_streaming;

/* As wf_partial_add on the GPU, but for arrays in host memory. `where->threads` CPU threads copy whatever is strided or
 * not pinned. `how` may be null. */
wf_status wf_partial_add_streamed(wf_partial* partial, const wf_plan* plan, const wf_where* where,
                                  const wf_arguments* arguments, const wf_streaming* how);

/* Adds the next items, and writes their part of the whole input's scan. The partial must start at 0, with no axis. */
wf_status wf_partial_scan(wf_partial* partial, const wf_plan* plan, const wf_where* where,
                          const wf_arguments* arguments);

/* Merges in the partial that comes just before or just after `partial`. */
wf_status wf_partial_merge(wf_partial* partial, const wf_partial* other);

/* Writes what a reduce gives to outputs on the host. No input is read. The partial must start at 0. */
wf_status wf_partial_result(const wf_partial* partial, const wf_plan* plan, const wf_arguments* arguments);

/* As wf_partial_result, but for a partial with any start. The items before its start count as absent. */
wf_status wf_partial_shard_result(const wf_partial* partial, const wf_plan* plan, const wf_arguments* arguments);

/* Writes, for each of the partial's `count` results, whether any item is present. */
wf_status wf_partial_presence(const wf_partial* partial, bool* present, int64_t count);

/* Serialises the partial. On entry `*size` is the room at `bytes`, and on return it is the size needed. If `bytes` is
 * null, only `*size` is written. */
wf_status wf_partial_save(const wf_partial* partial, void* bytes, size_t* size);

typedef struct wf_partial_facts {
  int64_t start, end;
  int axis; /* -1 if the partial reduces over all axes, and -2 until its first chunk. */
  int rank; /* Of the results. */
  int64_t shape[32];
  const char* signature; /* As in docs/format.md. It lasts until this thread's next call that gives facts. */
} wf_partial_facts;

wf_status wf_partial_describe(const wf_partial* partial, wf_partial_facts* facts);

/* As wf_partial_describe, for the bytes of a saved partial. It needs no plan. */
wf_status wf_partial_inspect(const void* bytes, size_t size, wf_partial_facts* facts);

/* ---- The cache ---- */

/* How many times this process has run the compiler, and how many results it has read from disk instead. */
void wf_cache_counts(int64_t* compiled, int64_t* read);

/* ---- The few CUDA calls that a program or a binding needs. They read only `device` and `stream` of `where`. ---- */

/* The number of GPUs, or 0 if there is no driver. */
int wf_device_count(void);

/* The calling thread's current device, or 0. */
int wf_current_device(void);

/* The device that `address` is on, or -1 for the host. */
int wf_device_of(const void* address);

/* Allocates from the library's pool. Any stream may use the memory at once, and it is freed in stream order.
 * wf_device_copy waits for its copy. */
wf_status wf_device_allocate(const wf_where* where, size_t bytes, void** memory);
wf_status wf_device_free(const wf_where* where, void* memory);
wf_status wf_device_copy(const wf_where* where, void* to, const void* from, size_t bytes);
wf_status wf_device_clear(const wf_where* where, void* memory, size_t bytes); /* To zeros, in stream order. */

/* Makes `where`'s stream wait for the work now queued on `earlier`. If only `earlier` is being captured, `where`'s
 * stream joins that capture, which the legacy stream cannot do, and `earlier` must later follow it in turn. If only
 * `where`'s stream is being captured, this does nothing. */
wf_status wf_stream_follow(const wf_where* where, void* earlier);
wf_status wf_stream_wait(const wf_where* where);
wf_status wf_stream_is_capturing(const wf_where* where, bool* capturing);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
