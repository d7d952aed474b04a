#include "group_hand.hpp"

#include <algorithm>
#include <numeric>

#include <warpfold/cpu/group_blocks.hpp>

#include "batch_fold.hpp"
#include "reader.hpp"
#include "writer.hpp"

namespace warpfold::detail::runtime {
namespace {

/// For each fold, the states that the hands share.
using shared_states = std::vector<states>;

bool may_wrap(const bound_call& call) { return call.index()->tree->fields[0] == WF_UINT64; }

class hand {
 public:
  hand(const bound_call& call, const shared_states& shared)
      : call_(call),
        shared_(shared),
        element_(call.code.input.fields[0]),
        folds_(folds_of(call.code, call.arguments, false)),
        values_(call, call.input, {}, group_batch),
        index_(call, *call.index(), {}, group_batch),
        widen_(conversion(call.index()->tree->fields, {WF_INT64})),
        writer_(call.code, call.arguments, call.code.first_result, call.code.end_result, call.code.result_fields(),
                group_batch),
        copy_(group_batch * element_.bytes) {
    for (batch_fold& each : folds_) each.set_capacity(group_batch);
  }

  const int64_t* groups(int64_t first, int count) {
    const item_batch& items = index_.along({first}, 0, count);
    const auto* const numbers =
        reinterpret_cast<const int64_t*>(widen_.results(count, group_batch, items.fields)[0].data);
    if (items.present == nullptr && !may_wrap(call_)) return numbers;
    settled_.assign(numbers, numbers + count);
    settle_groups(call_, items, first, settled_);
    return settled_.data();
  }

  const char* bytes(int64_t first, int count) {
    const column given = values_.along({first}, 0, count).fields[0];
    if (given.stride == element_.bytes) return given.data;
    copy_column(count, element_.bytes, given, {copy_.get(), element_.bytes});
    return copy_.get();
  }

  void fold(const void* items, std::span<const int> lengths, const uint32_t* numbers) {
    fold_pieces(items, lengths);
    places_.assign(numbers, numbers + lengths.size());
    const auto count = static_cast<int>(lengths.size());
    for (size_t f = 0; f < folds_.size(); ++f) {
      const states made = folds_[f].workspace();
      scatter_column(count, made.bytes, made.data, {shared_[f].data, made.bytes}, places_.data());
      for (int k = 0; made.present != nullptr && k < count; ++k) shared_[f].present[numbers[k]] = made.present[k];
    }
  }

  void write(int64_t group, int64_t first, int64_t count) {
    for (size_t f = 0; f < folds_.size(); ++f) {
      const states own = shared_[f].from(first);
      for (int64_t left = count; left > 1; left -= left / 2) {
        for (int64_t done = 0; done < left / 2; done += group_batch) {
          const auto pairs = static_cast<int>(lesser<int64_t>(group_batch, (left / 2) - done));
          folds_[f].join(pairs, own.from(2 * done), 2, own.from((2 * done) + 1), 2, own.from(done));
        }
        if (left % 2 == 1) copy_states(1, own.from(left - 1), own.from(left / 2));
      }
      folds_[f].finish(1, own);
    }
    write_results({group}, 1);
  }

  void write_each(int64_t first, const void* items, std::span<const int> lengths) {
    places to{first};
    if (std::ranges::find(lengths, 0) != lengths.end()) {
      for (batch_fold& each : folds_) each.finish_empty(static_cast<int>(lengths.size()));
      write_results(to, static_cast<int>(lengths.size()));
      places_.resize(lengths.size());
      lengths_.resize(lengths.size());
      size_t kept = 0;
      for (int k = 0; k < std::ssize(lengths); kept += lengths[k++] != 0 ? 1 : 0) {
        places_[kept] = first + k;
        lengths_[kept] = lengths[k];
      }
      if (kept == 0) return;
      lengths = std::span(lengths_).first(kept);
      to = {.list = places_.data()};
    }
    fold_pieces(items, lengths);
    for (batch_fold& each : folds_) each.finish(static_cast<int>(lengths.size()), each.workspace());
    write_results(to, static_cast<int>(lengths.size()));
  }

 private:
  /// Leaves each piece's state in each fold's workspace.
  void fold_pieces(const void* items, std::span<const int> lengths) {
    batch_.fields.clear();
    list_fields(batch_.fields, element_, static_cast<const char*>(items));
    const pieces cut{lengths, std::reduce(lengths.begin(), lengths.end())};
    for (batch_fold& each : folds_) each.fold(batch_, cut, each.workspace());
  }

  void write_results(places to, int count) {
    results_.clear();
    for (batch_fold& each : folds_) list_fields(results_, each.result(), each.results());
    writer_.write(results_, to, count);
  }

  const bound_call& call_;
  const shared_states& shared_;
  type element_;
  std::vector<batch_fold> folds_;
  reader values_, index_;
  interpreter widen_;
  writer writer_;
  buffer<> copy_;
  item_batch batch_;
  column_list results_;
  std::vector<int64_t> places_, settled_;
  std::vector<int> lengths_;
};

template <int Bytes>
struct word {
  char bytes[Bytes];
};

template <class Item>
struct hand_of : hand {
  using hand::hand;

  const Item* items(int64_t first, int count) { return reinterpret_cast<const Item*>(bytes(first, count)); }
};

template <class Item>
void deal(const bound_call& call, const cpu& where) {
  group_blocks<Item> blocks(call.code.call, where, call.index()->size(), call.groups);
  const int64_t count = blocks.state_count();
  std::vector<buffer<>> memory;
  shared_states shared;
  for (const batch_fold& each : folds_of(call.code, call.arguments, false))
    shared.push_back(each.in(memory.emplace_back(each.room_for(count)).get(), count));
  blocks.run([&] { return hand_of<Item>(call, shared); });
}

/// A count of all items needs only the index. Each thread counts into its own array.
void count_groups(const bound_call& call, const cpu& where) {
  const int64_t items = call.index()->size();
  const int64_t groups = call.groups;
  const int threads = thread_count(where, items, greater<int64_t>(groups, 16 * group_batch));
  std::vector<int64_t> counts(threads * groups);
  const shared_states unused;
  for_each_piece(threads, threads, [&](int64_t share) {
    hand reading(call, unused);
    int64_t* const own = counts.data() + (share * groups);
    const int64_t end = items * (share + 1) / threads;
    for (int64_t first = items * share / threads; first < end; first += group_batch) {
      check_interruption();
      const auto count = static_cast<int>(lesser<int64_t>(group_batch, end - first));
      const int64_t* const numbers = reading.groups(first, count);
      for (int k = 0; k < count; ++k) {
        if (checked_group(call.code.call, numbers[k], first + k, groups) != no_group) ++own[numbers[k]];
      }
    }
  });
  for (int64_t share = 1; share < threads; ++share) {
    for (int64_t group = 0; group < groups; ++group) counts[group] += counts[(share * groups) + group];
  }
  writer out(call.code, call.arguments, 0, 1, {WF_INT64}, group_batch);
  for (int64_t first = 0; first < groups; first += group_batch) {
    out.write({{reinterpret_cast<char*>(&counts[first]), sizeof(int64_t)}}, {first},
              static_cast<int>(lesser<int64_t>(group_batch, groups - first)));
  }
}

}  // namespace

void settle_groups(const bound_call& call, const item_batch& items, int64_t first, std::span<int64_t> groups) {
  for (int k = 0; k < std::ssize(groups) && (may_wrap(call) || items.present != nullptr); ++k) {
    if (items.present != nullptr && items.present[k] == 0) groups[k] = no_group;
    else if (may_wrap(call) && static_cast<uint64_t>(groups[k]) >= static_cast<uint64_t>(call.groups))
      throw_bad_group(call.code.call, first + k, static_cast<uint64_t>(groups[k]), call.groups);
  }
}

bool deal_to_groups(const bound_call& call, const cpu& where) {
  const plan& code = call.code;
  if (code.algorithm == WF_GROUP || call.index() == nullptr || call.lines != 1 || code.each || code.keeps_states ||
      code.input.fields.size() != 1 || code.input.has_mask || code.input.counted_late ||
      std::ranges::any_of(code.folds, &fold_part::finds_index) || !can_deal(call.length, call.groups))
    return false;
  if (const fold_part& part = code.folds[0];
      code.folds.size() == 1 && part.kind == WF_COUNT && !part.skip_nan && !part.has_fallback) {
    count_groups(call, where);
    return true;
  }
  with_size(bytes_of(code.input.fields[0]), [&]<class Size>(Size /*size*/) {
    if constexpr (!same<Size, int>) deal<word<Size::value>>(call, where);
  });
  return true;
}

}  // namespace warpfold::detail::runtime
