// What the host does with the records of a partial: it joins them, and finishes them.
#pragma once

#include <warpfold/partial/bytes.hpp>

#include "batch_fold.hpp"

namespace warpfold::detail::runtime {

/// For use by one thread.
class record_folds {
 public:
  /// Requires `code.keeps_states`.
  record_folds(plan code, const uint64_t* constants);
  record_folds(const record_folds&) = delete;
  record_folds& operator=(const record_folds&) = delete;
  ~record_folds() = default;

  [[nodiscard]] int words() const { return words_; }
  [[nodiscard]] bool any_grouping() const;
  /// Where in a record the two words of each product's exponent are.
  [[nodiscard]] std::vector<int> exponents() const;
  /// Whether an item is present in any fold's part of a record.
  [[nodiscard]] bool holds_any(const uint32_t* record) const;
  record_list join(const record_list& left, const record_list& right);

 private:
  plan code_;
  std::vector<batch_fold> folds_;
  int words_;
};

/// Writes the result of each of `lines` to the outputs, which are on the host. `totals` is null if there is no item.
void write_results(const plan& code, const wf_arguments& given, const record_list* totals, int64_t lines);

}  // namespace warpfold::detail::runtime
