// Turns a call's arrays in host memory into the chunks that a feed has copied to the GPU.
#include <warpfold/partial/feed.hpp>

#include "jit/device.hpp"
#include "partial.hpp"

namespace warpfold::detail::runtime {
namespace {

void list_terminals(const char* call, const bound_view& view, std::vector<const bound_view*>& all) {
  const wf_view_kind kind = view.tree->kind;
  if (kind == WF_GATHER) throw invalid_argument(call, "a gather cannot be streamed, since its items may lie anywhere");
  if (view.tree->is_chunked()) throw invalid_argument(call, "chunks cannot be streamed at once; add each by itself");
  if ((kind == WF_BITMAP || kind == WF_IOTA) && (view.places.shape.size() != 1 || !view.is_packed))
    throw invalid_argument(call, "a bitmap or an iota can be streamed only with one axis and no gaps");
  if (view.is_terminal()) all.push_back(&view);
  for (const bound_view& part : view.parts) list_terminals(call, part, all);
}

/// All of a chunk's arrays are packed, and have one shape.
struct chunk {
  dimensions shape;
  std::vector<wf_array> arrays;
};

wf_array upload(const char* call, feed_lane<driver_api>& lane, const bound_view& terminal, int axis, item_range rows) {
  const int64_t first = terminal.first + rows.begin;
  switch (terminal.tree->kind) {
    case WF_IOTA: return {.offset = first};
    case WF_BITMAP:
      if (terminal.lowest == nullptr) return {};
      return {.data = lane.upload(host_items::of_bits(terminal.lowest, {first, rows.length})), .offset = first % 8};
    default:
      return {.data = lane.upload(
                  host_items::of(call, terminal.lowest, terminal.tree->element.bytes, terminal.places, axis, rows))};
  }
}

}  // namespace

void for_each_chunk(const bound_call& whole, const shard_facts& facts, const wf_where& where, const wf_streaming& how,
                    const std::function<void(const wf_arguments&)>& fold) {
  const char* const name = whole.code.call;
  if (!where.gpu) throw invalid_argument(name, "streaming is for the GPU; the CPU reads host memory where it lies");
  std::vector<const bound_view*> terminals;
  list_terminals(name, whole.input, terminals);
  const on_device device(name, where);
  whole.check_memory([name](const void* address, const char* role) { check_streamed_memory(name, address, role); });

  feed_plan feeding{
      {how.chunk_bytes == 0 ? streaming{}.chunk_bytes : how.chunk_bytes, cpu{where.threads}}, 0, std::ssize(terminals)};
  for (const bound_view* each : terminals)
    feeding.item_bytes += each->tree->kind == WF_IOTA ? 0 : each->tree->element.bytes;

  const auto stage = [&](feed_lane<driver_api>& lane, item_range rows) {
    chunk made{facts.axis == shard_facts::no_axis ? dimensions{0} : whole.input.places.shape, {}};
    made.shape[greater(facts.axis, 0)] = rows.length;
    for (const bound_view* each : terminals) made.arrays.push_back(upload(name, lane, *each, facts.axis, rows));
    return made;
  };
  feed(driver_stream(name, device.stream()), feeding, facts, stage, [&](chunk& ready) {
    for (wf_array& array : ready.arrays) {
      array.shape = ready.shape.begin();
      array.rank = ready.shape.size();
    }
    wf_arguments arguments = whole.arguments;
    arguments.inputs = ready.arrays.data();
    fold(arguments);
  });
}

}  // namespace warpfold::detail::runtime
