// The collectives of one call over MPI. A message holds a stored partial, or else the first failure. A rank that has
// failed still takes part in every collective, so none is left waiting.
#pragma once

#include <mpi.h>

#include <functional>
#include <optional>

#include <warpfold/partial.hpp>

namespace warpfold {
namespace mpi {

/// The call failed on another rank.
class rank_error : public error {
 public:
  rank_error(const char* call, int rank, const std::string& cause)
      : error(call, "rank " + std::to_string(rank) + " failed: " + cause), rank_(rank) {}

  /// The lowest rank on which the call failed.
  [[nodiscard]] int rank() const noexcept { return rank_; }

 private:
  int rank_;
};

}  // namespace mpi

namespace detail {

class exchange {
  using bytes = std::vector<std::byte>;

 public:
  exchange(const char* call, MPI_Comm comm) : call_(call), comm_(comm) {
    int started = 0;
    int ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started == 0 || ended != 0)
      throw invalid_argument(call, "MPI is not running; call this between MPI_Init and MPI_Finalize");
    int joins_two = 0;
    if (comm != MPI_COMM_NULL) check(MPI_Comm_test_inter(comm, &joins_two));
    if (comm == MPI_COMM_NULL || joins_two != 0)
      throw invalid_argument(call, "the communicator is null, or an intercommunicator");
    check(MPI_Comm_rank(comm, &rank_));
  }

  [[nodiscard]] const char* call() const { return call_; }
  [[nodiscard]] int rank() const { return rank_; }

  void check_rank(int root) const {
    int size = 0;
    check(MPI_Comm_size(comm_, &size));
    if (root < 0 || root >= size)
      throw invalid_argument(
          call_, "the root is " + std::to_string(root) + ", but there are " + std::to_string(size) + " ranks");
  }

  /// Runs `work`, and records any exception for the next collective. Does nothing once this rank knows of a failure.
  template <class Work>
  void attempt(const Work& work) {
    if (status_.rank != status::fine) return;
    if (const status failed = outcome(rank_, work); failed.rank != status::fine) {
      status_ = failed;
      failure_ = caught_;
    }
  }

  /// `digest` is a hash of the arguments that all ranks must share. If it differs, every rank fails at the next merge.
  void set_terms(uint32_t digest) { status_.terms = digest; }

  /// Says whether this rank's next message is from a shard that knows its start. If only some ranks' shards do, the
  /// merge gives no partial.
  void set_placed(bool placed) { status_.starts = placed ? status::placed : status::unplaced; }

  [[nodiscard]] int64_t sum_before(int64_t count) const {
    int64_t before = 0;
    check(MPI_Exscan(&count, &before, 1, MPI_INT64_T, MPI_SUM, comm_));
    return rank_ == 0 ? 0 : before;
  }

  [[nodiscard]] int64_t greatest(int64_t value) const {
    check(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, comm_));
    return value;
  }

  /// Merges the partials of all ranks. `room` is the most bytes that a stored partial may take, and must be the same on
  /// all ranks. A rank with no partial yet passes a null `own`, and then every rank gets nothing.
  template <class Partial, class Op>
  std::optional<Partial> merge_all(const Partial* own, const Op& op, int64_t room) {
    const bytes all = merge(MPI_Allreduce, own, op, room);
    throw_if_failed();
    return all.empty() ? std::nullopt : std::optional(Partial::from_bytes(all, op));
  }

  /// Merges the partials of the lower ranks. A failure among those ranks is kept for `agree`.
  template <class Partial, class Op>
  Partial merge_before(const Partial& own, const Op& op, int64_t room) {
    const status mine = status_;
    const bytes lower = merge(MPI_Exscan, &own, op, room);
    if (rank_ == 0 || mine.rank != status::fine) status_ = mine;
    status_.terms = mine.terms;
    return rank_ == 0 || status_.rank != status::fine ? Partial(op) : Partial::from_bytes(lower, op);
  }

  /// Throws on every rank if any has failed.
  void agree() {
    send(MPI_Allreduce, {}, 0);
    throw_if_failed();
  }

 private:
  using collective = int(const void*, void*, int, MPI_Datatype, MPI_Op, MPI_Comm);

  /// The head of a message.
  struct status {
    static constexpr int fine = -1, in_merge = -2;
    int rank = fine;
    int length = 0;  // The size of the stored partial that follows.
    static constexpr uint32_t placed = 1, unplaced = 2;
    uint32_t starts = placed;  // The OR of `placed` and `unplaced` over the ranks so far.
    uint32_t terms = 0;
    char text[240] = {};
  };

  void check(int code) const {
    if (code == MPI_SUCCESS) return;
    char text[MPI_MAX_ERROR_STRING] = {};
    int length = 0;
    MPI_Error_string(code, text, &length);
    throw error(call_, std::string("MPI failed: ") + text);
  }

  template <class Work>
  status outcome(int rank, const Work& work) {
    status failed{rank};
    try {
      work();
      return {};
    } catch (const std::exception& failure) {
      strncpy(failed.text, failure.what(), sizeof(failed.text) - 1);
      caught_ = std::current_exception();
    } catch (...) {
      strncpy(failed.text, "an unknown exception", sizeof(failed.text) - 1);
      caught_ = std::current_exception();
    }
    return failed;
  }

  void throw_if_failed() const {
    if (failure_) std::rethrow_exception(failure_);
    if (status_.rank == status::in_merge)
      throw invalid_argument(call_, std::string("the shards cannot be merged: ") + status_.text);
    if (status_.rank != status::fine) throw mpi::rank_error(call_, status_.rank, status_.text);
  }

  template <class Partial, class Op>
  bytes merge(collective* run, const Partial* own, const Op& op, int64_t room) {
    join_ = [&op](const bytes& left, const bytes& right) {
      auto earlier = Partial::from_bytes(left, op);
      const auto later = Partial::from_bytes(right, op);
      // Shards out of rank order would merge or fail depending on how MPI groups the ranks, so always refuse them.
      if (later.start() < earlier.start()) throw std::runtime_error("they must be in the order of their ranks");
      return earlier.merge(later).to_bytes();
    };
    bytes stored;
    if (own != nullptr) attempt([&] { stored = own->to_bytes(); });
    return send(run, stored, room);
  }

  bytes send(collective* run, const bytes& stored, int64_t room) {
    // Rounded up, so that ranks that mistakenly pass different operators seldom also differ in message size.
    size_ = divide_up(room + int64_t{sizeof(status)}, 256) * 256;
    if (size_ > INT32_MAX)
      throw invalid_argument(
          call_, "the states take " + std::to_string(size_) + " bytes, and MPI sends under 2^31; split the other axes");
    bytes mine(size_);
    bytes all(size_);
    write(mine.data(), status_, stored);

    // MPI passes an operator no context except the datatype, so `this` is attached to the datatype.
    struct handles {
      MPI_Datatype type = MPI_DATATYPE_NULL;
      MPI_Op op = MPI_OP_NULL;
      ~handles() {
        if (op != MPI_OP_NULL) MPI_Op_free(&op);
        if (type != MPI_DATATYPE_NULL) MPI_Type_free(&type);
      }
    } own;
    check(MPI_Type_contiguous(static_cast<int>(size_), MPI_BYTE, &own.type));
    check(MPI_Type_commit(&own.type));
    check(MPI_Type_set_attr(own.type, context_key(), this));
    check(MPI_Op_create(join_messages, 0, &own.op));
    check(run(mine.data(), all.data(), 1, own.type, own.op, comm_));
    if (run == MPI_Exscan && rank_ == 0) return {};
    status_ = from_bytes<status>(all.data());
    return payload(all.data());
  }

  static int context_key() {
    static const int key = [] {
      int made = 0;
      MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &made, nullptr);
      return made;
    }();
    return key;
  }

  static bytes payload(const std::byte* message) {
    return {message + sizeof(status), message + sizeof(status) + from_bytes<status>(message).length};
  }

  static void write(std::byte* message, status head, const bytes& stored) {
    head.length = static_cast<int>(stored.size());
    memcpy(message, &head, sizeof(head));
    if (!stored.empty()) memcpy(message + sizeof(head), stored.data(), stored.size());
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
  static void join_messages(void* left, void* right, int* count, MPI_Datatype* type) {
    void* context = nullptr;
    int found = 0;
    MPI_Type_get_attr(*type, context_key(), static_cast<void*>(&context), &found);
    if (*count == 1)
      static_cast<exchange*>(context)->join(static_cast<std::byte*>(left), static_cast<std::byte*>(right));
  }

  /// Joins two messages into `right`. A rank's own failure explains more than a failed merge, so it takes priority.
  void join(const std::byte* left, std::byte* right) {
    const auto earlier = from_bytes<status>(left);
    const auto later = from_bytes<status>(right);
    if (earlier.rank >= 0 || (earlier.rank == status::in_merge && later.rank < 0)) return write(right, earlier, {});
    if (later.rank != status::fine) return;
    bytes both;
    const uint32_t starts = earlier.starts | later.starts;
    status merged = outcome(status::in_merge, [&] {
      if (earlier.terms != later.terms)
        throw std::runtime_error(
            "the ranks differ in their init, empty result, root or kind of scan; give all the same");
      if (earlier.length == 0 || later.length == 0 || starts == (status::placed | status::unplaced)) return;
      bytes made = join_(payload(left), payload(right));
      if (std::ssize(made) > size_ - int64_t{sizeof(status)}) throw std::length_error("their shapes differ");
      both = std::move(made);
    });
    merged.starts = starts;
    merged.terms = later.terms;
    write(right, merged, both);
  }

  const char* call_;
  MPI_Comm comm_;
  int rank_ = 0;
  int64_t size_ = 0;  // The size of a message.
  status status_;
  std::exception_ptr failure_, caught_;  // This rank's own failure, and the latest exception caught.
  std::function<bytes(const bytes&, const bytes&)> join_;
};

}  // namespace detail
}  // namespace warpfold
