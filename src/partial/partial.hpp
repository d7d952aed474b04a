// The implementation of wf_partial. It holds its states as records, whichever back end made them.
#pragma once

#include <warpfold/partial/bytes.hpp>

#include "plan/call.hpp"

namespace warpfold::detail::runtime {

class partial {
 public:
  partial(const plan& code, const wf_arguments& given, maybe<int64_t> start);

  [[nodiscard]] const shard_facts& facts() const { return shard_; }

  void add(const plan& code, const wf_where& where, const wf_arguments& given);
  void add_streamed(const plan& code, const wf_where& where, const wf_arguments& given, const wf_streaming& how);
  void scan(const plan& code, const wf_where& where, const wf_arguments& given);
  void merge(const partial& other);
  void result(const plan& code, const wf_arguments& given) const;
  /// Writes, for each result, whether any item is present.
  void presence(bool* present) const;

  [[nodiscard]] size_t stored_bytes() const;
  [[nodiscard]] std::vector<std::byte> save() const;
  void load(const void* bytes, size_t size);

 private:
  using shard_type = shard<record_list>;

  [[nodiscard]] fold_identity identity() const;
  void check_fits(const plan& code, const wf_arguments& given) const;
  /// Does `check_fits`, and remembers the call's device.
  void admit(const plan& code, const wf_arguments& given, const wf_where& where);
  [[nodiscard]] shard_type totals_of(const plan& code, const wf_where& where, const wf_arguments& given) const;
  [[nodiscard]] shard_facts facts_of(const bound_call& chunk) const;
  [[nodiscard]] auto joining() const;

  std::shared_ptr<const plan> code_;
  std::vector<uint64_t> constants_;
  int record_words_;
  /// The GPU on which an operator with no CPU code joins states: the latest one used, or -1 for the current one.
  int device_ = -1;
  shard_type shard_;
};

/// The text that names a plan's items and folds, in the given `version` of docs/format.md.
std::string signature_of(const plan& code, const uint64_t* constants, int version);

/// Gives a copy of `code` in which operators that have only GPU code join their pairs on `device`.
plan with_pairs_on(int device, plan code);

/// Calls `fold(arguments)` for each chunk of `whole`, once its arrays are on the GPU.
void for_each_chunk(const bound_call& whole, const shard_facts& facts, const wf_where& where, const wf_streaming& how,
                    const std::function<void(const wf_arguments&)>& fold);

}  // namespace warpfold::detail::runtime
