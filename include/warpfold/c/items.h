/* The part of warpfold.h that describes items: their types, functions of them, and inputs. Include that, not this. */
#ifndef WARPFOLD_C_ITEMS_H
#define WARPFOLD_C_ITEMS_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

/* ---- Types ---- */

typedef enum wf_scalar {
  WF_DEFAULT_TYPE,
  WF_BOOL,
  WF_INT8,
  WF_INT16,
  WF_INT32,
  WF_INT64,
  WF_UINT8,
  WF_UINT16,
  WF_UINT32,
  WF_UINT64,
  WF_FLOAT16,
  WF_BFLOAT16,
  WF_FLOAT32,
  WF_FLOAT64,
  WF_COMPLEX64,
  WF_COMPLEX128
} wf_scalar;

typedef struct wf_field {
  wf_scalar scalar;
  size_t offset;
} wf_field;

/* A scalar, or else a struct of up to 256 aligned fields. Nested structs and arrays are listed field by field. */
typedef struct wf_type {
  wf_scalar scalar;
  const wf_field* fields;
  int field_count;
  size_t bytes; /* The struct's sizeof. */
} wf_type;

/* ---- Functions that run on both back ends ---- */

/* Operands have the step's own type unless the opcode says otherwise. Integers wrap, and each float step rounds once.
 * Halves can only be passed, selected and converted. The only arithmetic on complex numbers is WF_ADD and
 * WF_MULTIPLY. */
typedef enum wf_opcode {
  WF_ARGUMENT, /* Input field number operands[0]. */
  WF_CONSTANT, /* wf_arguments.constants[operands[0]], which is not complex. */
  WF_CONVERT,  /* From any type, but from complex only to complex or bool. Float to integer saturates. */
  WF_SELECT,   /* operands[0] ? operands[1] : operands[2], where the first is a bool. */
  WF_ADD,
  WF_SUBTRACT,
  WF_MULTIPLY,
  WF_DIVIDE,       /* For floats only. */
  WF_FLOOR_DIVIDE, /* This and the remainder follow NumPy: an integer divided by 0 gives 0. */
  WF_REMAINDER,
  WF_LESSER, /* These two are as WF_MINIMUM and WF_MAXIMUM. */
  WF_GREATER,
  WF_NEGATE,
  WF_ABSOLUTE,
  WF_FLOOR,
  WF_SQRT,
  WF_EXP, /* These two are as warpfold::exp and warpfold::log. */
  WF_LOG,
  WF_IS_LESS, /* These three give a bool, from two real operands of one type. */
  WF_IS_AT_MOST,
  WF_IS_EQUAL,
  WF_AND, /* These four are bitwise, and logical for bools. */
  WF_OR,
  WF_XOR,
  WF_NOT,
  WF_SHIFT_LEFT, /* A count that is negative or too large shifts every bit out. */
  WF_SHIFT_RIGHT,
  WF_REAL_PART, /* Of a complex number. */
  WF_IMAGINARY_PART,
  WF_COMPLEX /* Makes a complex number from its two parts. */
} wf_opcode;

typedef struct wf_step {
  wf_opcode opcode;
  wf_scalar type;
  int operands[3]; /* The numbers of earlier steps. */
} wf_step;

/* A function of up to 4096 steps, all of which run. Its inputs are an item's fields; or for an operator, the left
 * accumulator's fields and then the right one's. */
typedef struct wf_function {
  const wf_step* steps;
  int step_count;
  const int* results; /* The step that gives each field of the result. */
  int result_count;
} wf_function;

/* ---- Inputs ---- */

typedef enum wf_view_kind {
  WF_ARRAY,     /* Items of `type`. Each of the first three kinds takes one wf_array when the plan runs. */
  WF_BITMAP,    /* Bools, one to a bit, lowest first. */
  WF_IOTA,      /* int64: an item is its own offset, as if read from memory that held 0, 1, 2, ... */
  WF_ZIP,       /* The fields of all `parts`, which have one shape. */
  WF_TRANSFORM, /* `function` of parts[0]. */
  WF_GATHER,    /* Items of parts[0], numbered in row-major order, at the indices in parts[1]. It has their shape. */
  WF_MASKED,    /* parts[0], absent where the integer or bool parts[1] is 0. */
  WF_CHUNKS,    /* As WF_ARRAY, for the CPU: `data` points to enough wf_chunks, which count as one range of memory. */
  WF_BITMAP_CHUNKS, /* The same for WF_BITMAP. A chunk with null data has all its bits set. */
  WF_GATHER_ROWS    /* As WF_GATHER, but an index picks a whole row of parts[0], whose axes follow the index's. */
} wf_view_kind;

typedef struct wf_view {
  wf_view_kind kind;
  wf_type type;
  const struct wf_view* parts;
  int part_count;
  wf_function function;
  /* If given, an integer type. The array must then have one axis, and only its first `*count` items are used. */
  wf_scalar count_type;
} wf_view;

/* Item (i, j, ...) is at `offset + i * strides[0] + j * strides[1] + ...`, counted in items from `data`. */
typedef struct wf_array {
  const void* data;
  int64_t length; /* Used if `shape` is null. */
  const int64_t* shape;
  const int64_t* strides; /* If null, the array is row-major with no gaps. */
  int rank;               /* Up to 32. */
  int64_t offset;
  const void* count; /* For a view with a `count_type`. It is read where and when the work runs. The GPU clamps it. */
} wf_array;

typedef struct wf_chunk {
  const void* data;
  int64_t offset, length; /* In items or bits. No chunk is empty. */
} wf_chunk;

/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
