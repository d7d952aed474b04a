#include "partial.hpp"

#include <algorithm>

#include <warpfold/backend.hpp>
#include <warpfold/partial/record_buffer.hpp>

#include "interpreter/record_folds.hpp"
#include "jit/device.hpp"
#include "plan/back_ends.hpp"

namespace warpfold::detail::runtime {
namespace {

constexpr const char* name = "partial";

const plan& checked_plan(const plan& code, const wf_arguments& given) {
  if ((code.algorithm != WF_REDUCE && code.algorithm != WF_SCAN) || code.reverse)
    throw invalid_argument(name, std::string("the plan is for ") + code.call + "; it must be for a reduce or a scan");
  if (code.input.counted_late)
    throw invalid_argument(name, "it must know where a chunk ends, so no array can have a count");
  check_constants(code, given);
  return code;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

/// A reduce that gives the states of `code`'s folds. It has no init and no outputs, and never uses its empty results.
class states_call {
 public:
  states_call(const plan& code, const wf_arguments& given) : code_(code), arguments_(given) {
    code_.algorithm = WF_REDUCE;
    code_.call = name;
    code_.exclusive = false;
    code_.keeps_states = true;
    code_.outputs.clear();
    code_.first_result = code_.end_result = arguments_.output_count = 0;
    for (fold_part& part : code_.folds) {
      part.has_init = part.init_on_device = false;
      part.has_fallback = part.kind == WF_CUSTOM;
      zeros_.resize(greater<size_t>(zeros_.size(), part.result.bytes));
    }
    empties_.assign(code_.folds.size(), zeros_.data());
    arguments_.empties = empties_.data();
  }
  states_call(const states_call&) = delete;
  states_call& operator=(const states_call&) = delete;
  ~states_call() = default;

  [[nodiscard]] const plan& code() const { return code_; }
  [[nodiscard]] const wf_arguments& arguments() const { return arguments_; }

 private:
  plan code_;
  wf_arguments arguments_;
  std::vector<char> zeros_;
  std::vector<const void*> empties_;
};

/// Calls `use(words)` with `records` in the memory of `where`. With `writes`, `use` fills them, and they are read back.
template <class Use>
void with_records(const wf_where& where, record_list& records, bool writes, const Use& use) {
  if (!where.gpu) return use(records.data());
  const on_device device(name, where);
  const driver_stream call(name, device.stream());
  if (!writes) return use(record_buffer(call, records).words());
  const record_buffer buffer(call, std::ssize(records));
  use(buffer.words());
  records = buffer.read();
}

void run(bound_call& call, wf_where where) {
  where.scratch = nullptr;  // A caller cannot measure a partial's scratch, so the pool supplies it.
  if (where.gpu) run_on_gpu(call, where);
  else run_on_cpu(call, where);
}

}  // namespace

partial::partial(const plan& code, const wf_arguments& given, maybe<int64_t> start)
    : code_(std::make_shared<plan>(states_call(checked_plan(code, given), given).code())),
      constants_(given.constants, given.constants + code.constant_count) {
  const fold_identity fold = identity();
  record_words_ = fold.record_words;
  shard_ = {fold.at(name, start)};
}

fold_identity partial::identity() const {
  const record_folds folds(with_pairs_on(device_, *code_), constants_.data());
  const grouping rule = std::ranges::all_of(code_->folds, &fold_part::is_exact) ? grouping::unplaced
                        : folds.any_grouping()                                  ? grouping::any
                                                                                : grouping::tree;
  return {signature_of(*code_, constants_.data(), 2), rule, folds.words(), signature_of(*code_, constants_.data(), 1),
          folds.exponents()};
}

auto partial::joining() const {
  return [folds = std::make_shared<record_folds>(with_pairs_on(device_, *code_), constants_.data())](
             const record_list& left, const record_list& right) { return folds->join(left, right); };
}

shard_facts partial::facts_of(const bound_call& chunk) const {
  const wf_arguments& given = chunk.arguments;
  if (given.axes != nullptr && given.axis_count != 1)
    throw invalid_argument(name,
                           "it runs along one axis or over all, but " + std::to_string(given.axis_count) + " came");
  const dimensions& shape = chunk.input.places.shape;
  return shard_.followed_by(name, shape,
                            given.axes == nullptr ? shard_facts::no_axis : checked_axis(name, given.axes[0], shape));
}

partial::shard_type partial::totals_of(const plan& code, const wf_where& where, const wf_arguments& given) const {
  const states_call states(code, given);
  const bound_call chunk(states.code(), states.arguments());
  shard_type made{facts_of(chunk)};
  const int64_t words = checked_product(name, made.lines(), record_words_);
  record_list records(checked_product(name, made.cut().count, words));
  with_records(where, records, true, [&](uint32_t* first) {
    for_each_cut(made, std::ranges::any_of(code.folds, &fold_part::finds_index),
                 [&](const piece_cut& cut, int64_t index, int number) {
                   bound_call call = chunk;
                   call.cut_into(cut, {.first_index = index, .records = first + (number * words)});
                   run(call, where);
                 });
  });
  for (record_list& piece : in_pieces(records, made.cut().count))
    made.pieces.emplace_back(counted_ptr<record_list>::make(std::move(piece)));
  return made;
}

void partial::check_fits(const plan& code, const wf_arguments& given) const {
  shard_.check_same_fold(name, signature_of(checked_plan(code, given), given.constants, 2));
}

void partial::admit(const plan& code, const wf_arguments& given, const wf_where& where) {
  check_fits(code, given);
  if (where.gpu) device_ = where.device;
}

void partial::add(const plan& code, const wf_where& where, const wf_arguments& given) {
  admit(code, given, where);
  shard_ = shard_.merged(name, totals_of(code, where, given), joining());
}

void partial::add_streamed(const plan& code, const wf_where& where, const wf_arguments& given,
                           const wf_streaming& how) {
  admit(code, given, where);
  const states_call states(code, given);
  const bound_call whole(states.code(), states.arguments());
  const shard_facts facts = facts_of(whole);
  const auto join = joining();
  partial next = *this;
  for_each_chunk(whole, facts, where, how, [&](const wf_arguments& chunk) {
    next.shard_ = next.shard_.merged(name, next.totals_of(code, where, chunk), join);
    if (how.progress != nullptr &&
        how.progress(next.shard_.end - facts.start, facts.end - facts.start, how.context) != 0)
      throw interrupted(name, "the stream was interrupted");
  });
  shard_ = std::move(next.shard_);
}

void partial::scan(const plan& code, const wf_where& where, const wf_arguments& given) {
  admit(code, given, where);
  shard_.check_starts_at_zero(name, "a scan");
  if (code.algorithm != WF_SCAN || given.axes != nullptr)
    throw invalid_argument(name, "its scan needs a plan for WF_SCAN, and no axis");
  const bound_call chunk(code, given);
  chunk.check_memory([](const void* /*address*/, const char* /*role*/) {});
  const shard_type own = totals_of(code, where, given);
  const auto join = joining();
  const scan_steps<record_list> steps = shard_.steps_through(name, own, join);
  record_list lefts;
  for (const auto& total : steps.lefts) lefts.insert(lefts.end(), total->begin(), total->end());
  with_records(where, lefts, false, [&](uint32_t* first) {
    for (const auto& step : steps.pieces) {
      bound_call call = chunk;
      call.continue_at(step.piece, {step.index, first + (step.first_left * record_words_), step.lefts});
      run(call, where);
    }
  });
  shard_ = shard_.merged(name, own, join);
}

void partial::merge(const partial& other) { shard_ = shard_.merged(name, other.shard_, joining()); }

void partial::result(const plan& code, const wf_arguments& given) const {
  check_fits(code, given);
  const auto totals = shard_.total(joining());
  write_results(with_pairs_on(device_, code), given, totals.get(), shard_.lines());
}

void partial::presence(bool* present) const {
  const record_folds folds(with_pairs_on(device_, *code_), constants_.data());
  for (int64_t line = 0; line < shard_.lines(); ++line) {
    present[line] = std::ranges::any_of(
        shard_.pieces, [&](const auto& records) { return folds.holds_any(records->data() + (line * record_words_)); });
  }
}

size_t partial::stored_bytes() const { return stored_size(shard_, std::ssize(shard_.pieces), record_words_); }

std::vector<std::byte> partial::save() const { return stored(shard_, record_words_, std::identity{}); }

void partial::load(const void* bytes, size_t size) {
  shard_ = stored_shard(name, bytes, size).read<record_list>(identity(), std::identity{});
}

}  // namespace warpfold::detail::runtime
