// Runs a call on the CPU: checks its indices, turns its offsets or keys into a list of segments, and runs it as a job.
#include <numeric>

#include <warpfold/cpu/groups.hpp>
#include <warpfold/cpu/scan/overlaps.hpp>

#include "group_hand.hpp"
#include "job.hpp"
#include "matmul.hpp"
#include "plan/back_ends.hpp"
#include "rolling.hpp"
#include "rows.hpp"

namespace warpfold::detail::runtime {
namespace {

constexpr int batch_items = 2048;

class cpu_run {
 public:
  cpu_run(bound_call& call, const wf_where& where) : call_(call), where_(where.threads) {}

  void run() {
    const char* const name = call_.code.call;
    call_.for_each_gather([&](const bound_view& gather) { check_indices(gather); });
    if (call_.code.algorithm == WF_ROLLING) return roll_windows(call_, where_);
    if (call_.products) return multiply_matrices(call_, where_);
    if (call_.code.goes_by_lines()) return by_lines();
    if (call_.cuts == cut::groups && deal_to_groups(call_, where_)) return;
    if (call_.cuts == cut::groups) find_groups();
    if (call_.code.algorithm == WF_GROUP) return;
    worker_pool workers(call_, where_);
    const cpu_job job{{call_.length}, workers.lines(), nullptr, &workers};

    if (call_.cuts == cut::listed) {
      run_job(job, given_segments());
    } else if (call_.cuts == cut::keys) {
      const std::vector<int64_t> offsets = find_runs();
      const span_view<const int64_t> begins{{std::ssize(offsets)}, offsets.data()};
      run_job(job, listed(sliced(begins, 1), begins));
      if (!call_.code.is_scan()) write_keys(offsets);
    } else if (call_.cuts == cut::groups) {
      run_job(job, segments_at(call_.group_offsets, call_.groups));
    } else if (call_.cuts == cut::pieces) {
      cpu_segments(name, where_, job, call_.pieces);
    } else {
      run_job(job, call_.even);
    }
  }

 private:
  segment_bounds given_segments() {
    const auto begins = as_int64(*call_.guide, begins_);
    const auto segments = listed(call_.ends ? as_int64(*call_.ends, ends_) : sliced(begins, 1), begins);
    if (call_.ends && call_.code.may_run_in_place()) check_disjoint(call_.code.call, segments, call_.length);
    return segments;
  }

  void by_lines() {
    const int64_t bounds[] = {0, call_.length};
    const span_view<const int64_t> whole{{2}, bounds};
    const auto run = call_.code.reverse        ? scan_lines_from_end
                     : call_.code.normalizes() ? normalize_lines
                                               : transform_lines;
    run(call_, where_, call_.guide ? given_segments() : listed(sliced(whole, 1), whole));
  }

  template <class Segments>
  void run_job(const cpu_job& job, const Segments& segments) const {
    if (call_.lines == 0) return;
    if (call_.code.is_scan()) cpu_scan(call_.code.call, where_, job, segments);
    else cpu_segments(call_.code.call, where_, job, segments);
  }

  /// Divides `count` items of `view` among threads. Each thread calls `start(share)` to get a function `use`, and then
  /// calls `use(reader, first, count)` for each of its batches.
  template <class Start>
  void for_each_batch(const bound_view& view, int64_t count, const Start& start) {
    const int shares = share_count(count);
    for_each_piece(shares, shares, [&](int64_t share) {
      reader source(call_, view, {}, batch_items + 1);
      auto use = start(share);
      const int64_t each = divide_up(count, shares);
      const int64_t end = lesser(count, (share + 1) * each);
      for (int64_t first = share * each; first < end; first += batch_items) {
        check_interruption();
        use(source, first, static_cast<int>(lesser<int64_t>(batch_items, end - first)));
      }
    });
  }

  [[nodiscard]] int share_count(int64_t count) const { return thread_count(where_, count, 16 * batch_items); }

  void check_indices(const bound_view& gather) {
    const bound_view& indices = gather.parts[1];
    const int64_t limit = gather.index_limit();
    for_each_batch(indices, indices.size(), [&](int64_t /*share*/) {
      return [&, widen = interpreter(conversion(indices.tree->fields, {WF_INT64}))](reader& source, int64_t first,
                                                                                    int count) mutable {
        const item_batch& items = source.along({first}, 0, count);
        const auto* const list =
            reinterpret_cast<const int64_t*>(widen.results(count, batch_items, items.fields)[0].data);
        for (int k = 0; k < count; ++k) {
          if (!is_good_index(list[k], limit) && (items.present == nullptr || items.present[k] != 0))
            throw_bad_index(call_.code.call, first + k, list[k], limit);
        }
      };
    });
  }

  span_view<const int64_t> as_int64(const bound_view& list, buffer<int64_t>& room) {
    if (list.tree->kind == WF_ARRAY && list.tree->fields[0] == WF_INT64 && list.is_packed)
      return {{list.size()}, reinterpret_cast<const int64_t*>(list.lowest)};
    room = buffer<int64_t>(list.size());
    int64_t* const copy = room.get();
    for_each_batch(list, list.size(), [&](int64_t /*share*/) {
      return [&, widen = interpreter(conversion(list.tree->fields, {WF_INT64}))](reader& source, int64_t first,
                                                                                 int count) mutable {
        const item_batch& items = source.along({first}, 0, count);
        widen.run(count, items.fields, {{reinterpret_cast<char*>(&copy[first]), sizeof(int64_t)}});
        if (&list == call_.index()) settle_groups(call_, items, first, std::span(copy + first, count));
      };
    });
    return {{list.size()}, copy};
  }

  /// Makes the call read its items in the order of their groups.
  void find_groups() {
    if (const bound_view* const index = call_.index()) {
      const bool is_wanted = call_.code.algorithm == WF_GROUP;
      grouping_ = buffer<int64_t>(is_wanted ? 0 : call_.length + call_.groups + 1);
      auto* const order = is_wanted ? static_cast<int64_t*>(call_.arguments.outputs[0].data) : grouping_.get();
      auto* const offsets = is_wanted ? static_cast<int64_t*>(call_.arguments.outputs[1].data) : order + call_.length;
      buffer<int64_t> copy;
      cpu_grouping(call_.code.call, where_, as_int64(*index, copy), call_.groups, order, offsets);
      std::iota(order + index->size(), order + call_.length, index->size());
      call_.group_order = order;
      call_.group_offsets = offsets;
    } else {
      check_gather(call_.code.call, where_, position_list{{call_.length}, call_.group_order}, call_.length);
    }
    call_.order.positions = call_.group_order;
  }

  /// Gives the start of each run of equal keys, and then the end of the last run.
  std::vector<int64_t> find_runs() {
    if (call_.length == 0) return {0};
    const int64_t pairs = call_.length - 1;
    const plan& code = call_.code;
    const function comparison = code.equal.steps.empty() ? equality(code.guide->fields, false) : code.equal;
    std::vector<std::vector<int64_t>> found(share_count(pairs));
    for_each_batch(*call_.guide, pairs, [&](int64_t share) {
      return [&own = found[share], compare = interpreter(comparison, call_.arguments.constants)](
                 reader& source, int64_t first, int count) mutable {
        const column_list& keys = source.along({first}, 0, count + 1).fields;
        column_list both = keys;
        for (const column& field : keys) both.push_back(field.from(1));
        const char* const equal = compare.results(count, batch_items, both)[0].data;
        int64_t heads[batch_items];
        int runs = 0;
        for (int k = 0; k < count; runs += 1 - equal[k++]) heads[runs] = first + k + 1;
        own.insert(own.end(), heads, heads + runs);
      };
    });
    std::vector<int64_t> offsets = {0};
    for (std::vector<int64_t>& own : found) {
      offsets.insert(offsets.end(), own.begin(), own.end());
      own = {};
    }
    offsets.push_back(call_.length);
    return offsets;
  }

  void write_keys(const std::vector<int64_t>& offsets) {
    const plan& code = call_.code;
    int64_t runs = std::ssize(offsets) - 1;
    for_each_batch(*call_.guide, runs, [&](int64_t /*share*/) {
      return [&, out = writer(code, call_.arguments, 0, code.first_result, code.guide->fields, batch_items)](
                 reader& source, int64_t first, int count) mutable {
        out.write(source.along({.list = &offsets[first]}, 0, count).fields, {first}, count);
      };
    });
    writer(code, call_.arguments, code.end_result, code.end_result + 1, {WF_INT64}, 1)
        .write({{reinterpret_cast<char*>(&runs), sizeof(runs)}}, {}, 1);
  }

  bound_call& call_;
  buffer<int64_t> grouping_, begins_, ends_;
  cpu where_;
};

}  // namespace

void run_on_cpu(bound_call& call, const wf_where& where) {
  const char* const name = call.code.call;
  check_for_cpu(name, cpu{where.threads});
  call.check_memory([&](const void* address, const char* role) {
    if (!where.reachable) check_host_memory(name, address, role);
  });
  call.read_counts();
  // Stopping a call in place half-way would leave neither the input nor the results.
  wf_where own = where;
  if (call.is_in_place()) own.interrupted = nullptr;
  const interruption stop(name, own);
  cpu_run(call, where).run();
}

}  // namespace warpfold::detail::runtime
