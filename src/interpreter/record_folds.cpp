#include "record_folds.hpp"

#include <algorithm>

#include <warpfold/backend.hpp>

#include "writer.hpp"

namespace warpfold::detail::runtime {
namespace {

constexpr int batch_lines = 128;

std::vector<batch_fold> sparse_folds(const plan& code, const wf_arguments& given) {
  std::vector<batch_fold> all = folds_of(code, given, true);
  for (batch_fold& each : all) each.set_capacity(2 * batch_lines);
  return all;
}

void check_outputs(const plan& code, const wf_arguments& given, int64_t lines) {
  check_values(code, given);
  if (code.folds[0].init_on_device)
    throw invalid_argument("partial", "its result is made on the host, so the init must be there");
  for (int i = 0; i < given.output_count; ++i) {
    const wf_output& out = given.outputs[i];
    if ((out.data == nullptr && given.output_count > 1) || (lines == 0 && out.length == 0)) continue;
    if (out.length != lines)
      throw invalid_argument("partial", "an output holds " + std::to_string(out.length) + " items, but there are " +
                                            std::to_string(lines) + " results");
    check_address("partial", out.data, code.outputs[i].alignment(), "the output");
    check_host_memory("partial", out.data, "the output");
  }
}

}  // namespace

record_folds::record_folds(plan code, const uint64_t* constants)
    : code_(std::move(code)), folds_(sparse_folds(code_, {.constants = constants})), words_(record_words(folds_)) {}

bool record_folds::any_grouping() const { return std::ranges::all_of(folds_, &batch_fold::any_grouping); }

std::vector<int> record_folds::exponents() const {
  std::vector<int> places;
  int end = 0;
  for (size_t part = 0; part < folds_.size(); ++part) {
    end += folds_[part].record_words();
    if (code_.folds[part].kind == WF_PROD) places.push_back(end - 2);
  }
  return places;
}

bool record_folds::holds_any(const uint32_t* record) const {
  return std::ranges::any_of(folds_, [&](const batch_fold& each) {
    return *std::exchange(record, record + each.record_words()) == record_flag::present;
  });
}

record_list record_folds::join(const record_list& left, const record_list& right) {
  record_list both(left.size());
  for (int64_t first = 0, lines = std::ssize(both) / words_; first < lines; first += batch_lines) {
    const auto count = static_cast<int>(lesser<int64_t>(batch_lines, lines - first));
    int64_t word = first * words_;
    for (batch_fold& each : folds_) {
      const states all = each.workspace();
      each.read(count, &left[word], words_, all);
      each.read(count, &right[word], words_, all.from(batch_lines));
      each.join(count, all, 1, all.from(batch_lines), 1, all);
      each.write(count, all, &both[word], words_);
      word += each.record_words();
    }
  }
  return both;
}

void write_results(const plan& code, const wf_arguments& given, const record_list* totals, int64_t lines) {
  check_outputs(code, given, lines);
  std::vector<batch_fold> folds = sparse_folds(code, given);
  const int words = record_words(folds);
  for (int64_t part = 0, word = 0; part < std::ssize(folds); word += folds[part++].record_words()) {
    for (int64_t line = 0; line < lines && !code.folds[part].has_empty(); ++line) {
      if (totals == nullptr || (*totals)[(line * words) + word] != record_flag::present)
        throw_no_result("partial", "an empty result");
    }
  }

  writer out(code, given, 0, given.output_count, code.result_fields(), batch_lines);
  for (int64_t first = 0; first < lines; first += batch_lines) {
    const auto count = static_cast<int>(lesser<int64_t>(batch_lines, lines - first));
    column_list results;
    int64_t word = first * words;
    for (batch_fold& each : folds) {
      if (totals == nullptr) {
        each.finish_empty(count);
      } else {
        each.read(count, &(*totals)[word], words, each.workspace());
        each.finish(count, each.workspace());
      }
      word += each.record_words();
      list_fields(results, each.result(), each.results());
    }
    out.write(results, {first}, count);
  }
}

}  // namespace warpfold::detail::runtime
