// Reads bits, and items that lie in several chunks.
#pragma once

#include "columns.hpp"
#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// Writes a byte, 0 or 1, for each of `count` bits from `first`. A null pointer stands for bits that are all set.
void unpack_bits(const char* bits, int64_t first, int count, char* to);

/// The items of a chunked view at `offsets`, back to back. Unless they lie so in one chunk, they are copied to `room`.
const char* read_chunks(const bound_view& view, places offsets, int count, char* room);

}  // namespace warpfold::detail::runtime
