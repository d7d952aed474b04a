// Run under mpiexec. In the GPU's builds, even ranks hold their shards there, and odd ranks on the CPU.
#include <warpfold/mpi.hpp>

#include "support/scans.hpp"

namespace {

int rank = 0;
int ranks = 0;
int collectives = 0;
int64_t bytes_sent = 0;

/// Uneven, and from three ranks on the second is empty.
int64_t start_of(int number, int64_t count) {
  if (number == 2 && ranks > 2) number = 1;
  return number == ranks ? count : (count * number * number / ranks / ranks) + std::min(number, 1);
}

/// Calls `use(where, items, start, out)` with this rank's rows, and gives what it wrote to `out`.
template <class T, class Use>
std::vector<T> on_this_rank(const std::vector<T>& all, int64_t width, const Use& use) {
  const int64_t start = start_of(rank, std::ssize(all) / width);
  std::vector<T> own(all.begin() + (start * width),
                     all.begin() + (start_of(rank + 1, std::ssize(all) / width) * width));
  std::vector<T> out(std::max<size_t>(own.size(), width));
  if (rank % 2 == 1) {
    use(wf::cpu{2}, std::span(own), start, out.data());
    return out;
  }
  const auto placed = copy_of(own);
  const auto placed_out = copy_of(out);
  use(where(), std::span(placed.data(), own.size()), start, placed_out.data());
  return placed_out.read();
}

TEST(Mpi, ReducesGiveOneCallsBits) {
  const auto items = noisy<float>(30'011);
  const auto expected = serial_fold<float>(items.data(), 30'011, std::plus{});
  const auto written = on_this_rank(items, 1, [&](const auto& on, auto own, int64_t start, float* out) {
    EXPECT_EQ(wf::mpi::allreduce(MPI_COMM_WORLD, on, own, wf::sum{}), expected);
    EXPECT_EQ(wf::mpi::reduce(MPI_COMM_WORLD, ranks - 1, on, own, 2.0F, wf::sum{}),
              rank == ranks - 1 ? std::optional(2 + expected) : std::nullopt);
    EXPECT_EQ(wf::mpi::allreduce(MPI_COMM_WORLD, on, own, wf::argmax{}).index,
              std::ranges::max_element(items) - items.begin());
    EXPECT_EQ(wf::mpi::allmerge(MPI_COMM_WORLD, wf::partial<float, wf::sum>({}, start).add(on, own)).result(),
              expected);

    collectives = 0;
    bytes_sent = 0;
    wf::mpi::allreduce_into(MPI_COMM_WORLD, on, wf::mpi::shard(own, start), out, wf::sum{});
    EXPECT_EQ(collectives, 1);
    EXPECT_LE(bytes_sent, 1536);
    EXPECT_EQ(wf::mpi::allreduce(MPI_COMM_WORLD, on, own, wf::exact_sum{}),
              wf::reduce(wf::cpu{}, items, wf::exact_sum{}));
    EXPECT_EQ(collectives, 2);
  });
  EXPECT_EQ(written[0], expected);
}

TEST(Mpi, ReducesAlongASplitAxis) {
  const auto items = noisy<uint32_t>(1000 * 3);
  auto found = on_this_rank(items, 3, [](const auto& on, auto own, int64_t /*start*/, uint32_t* out) {
    wf::mpi::allreduce_into(MPI_COMM_WORLD, on, wf::mpi::along(0, wf::strided(own, {own.size() / 3, 3})), out, mix{});
  });
  found.resize(3);
  EXPECT_EQ(found, generated(3, [&](int64_t i) {
              return serial_fold(0, 1000, [&](int64_t k) { return items[(3 * k) + i]; }, mix{});
            }));
}

TEST(Mpi, ScansGiveOneCallsBits) {
  const auto items = noisy<uint32_t>(30'011);
  const auto expect_own_part = [](std::vector<uint32_t> found, const std::vector<uint32_t>& all) {
    found.resize(start_of(rank + 1, 30'011) - start_of(rank, 30'011));
    EXPECT_TRUE(std::equal(found.begin(), found.end(), all.begin() + start_of(rank, 30'011)));
  };
  const auto expected = scan_of(items, mix{});
  expect_own_part(on_this_rank(items, 1,
                               [](const auto& on, auto own, int64_t /*start*/, uint32_t* out) {
                                 wf::mpi::inclusive_scan(MPI_COMM_WORLD, on, own, out, mix{});
                               }),
                  expected);
  expect_own_part(on_this_rank(items, 1,
                               [](const auto& on, auto own, int64_t start, uint32_t* out) {
                                 wf::mpi::exclusive_scan(MPI_COMM_WORLD, on, wf::mpi::shard(own, start), out,
                                                         wf::or_else(mix{}, 5U));
                               }),
                  shifted(expected, 5U));
}

TEST(Mpi, TakesAStartFromSomeRanksOnly) {
  const std::vector items = {1.0F, 2.0F};
  const auto expect_total = [&](auto op) {
    const float total = rank % 2 == 1
                            ? wf::mpi::allreduce(MPI_COMM_WORLD, wf::cpu{}, wf::mpi::shard(items, 2 * rank), op)
                            : wf::mpi::allreduce(MPI_COMM_WORLD, wf::cpu{}, items, op);
    EXPECT_EQ(total, 3 * ranks);
  };
  expect_total(wf::sum{});
  expect_total(wf::exact_sum{});
}

TEST(Mpi, RanksThatDisagreeAllThrow) {
  if (ranks == 1) GTEST_SKIP();
  const std::vector items = {1, 2};
  std::vector out = {7, 7};
  const wf::cpu on;
  const auto expect_everywhere = [](const auto& call) { expect_refusal(call, "the ranks differ"); };
  expect_everywhere([&] {
    return rank == 0 ? wf::mpi::allreduce(MPI_COMM_WORLD, on, items, 100, wf::plus{})
                     : wf::mpi::allreduce(MPI_COMM_WORLD, on, items, wf::plus{});
  });
  expect_everywhere([&] { return wf::mpi::allreduce(MPI_COMM_WORLD, on, items, wf::or_else(wf::min{}, rank)); });
  expect_everywhere([&] { return wf::mpi::reduce(MPI_COMM_WORLD, rank, on, items, wf::sum{}); });
  expect_everywhere([&] { wf::mpi::inclusive_scan(MPI_COMM_WORLD, on, items, out, rank / (ranks - 1), wf::plus{}); });
  EXPECT_THAT(out, testing::Each(7));
  expect_refusal([&] { return wf::mpi::allreduce(MPI_COMM_WORLD, on, wf::mpi::shard(items, rank), wf::exact_sum{}); },
                 "overlap");
}

TEST(Mpi, AnErrorOnOneRankReachesAll) {
  const bool fails = rank == ranks / 2;
  const std::vector<uint32_t> items = {1, 2, 3};
  std::vector<uint32_t> out = {7, 7, 7};
  const auto expect_everywhere = [&](const auto& call, const std::string& text) {
    if (fails) expect_refusal(call, text);
    else expect_refusal<wf::mpi::rank_error>(call, "rank " + std::to_string(ranks / 2) + " failed");
  };
  const auto null_there = wf::range(fails ? nullptr : items.data(), 3);
  const auto out_there = std::span(out).first(fails ? 2 : 3);
  const wf::cpu on;
  expect_everywhere([&] { return wf::mpi::allreduce(MPI_COMM_WORLD, on, null_there, mix{}); }, "null pointer");
  expect_everywhere([&] { return wf::mpi::reduce(MPI_COMM_WORLD, fails ? -1 : 0, on, items, mix{}); },
                    "the root is -1");
  expect_everywhere([&] { wf::mpi::inclusive_scan(MPI_COMM_WORLD, on, items, out_there, mix{}); }, "holds 2 items");
  expect_everywhere(
      [&] {
        wf::mpi::allreduce_into(MPI_COMM_WORLD, on, wf::mpi::along(fails ? 2 : 0, wf::strided(items, {1, 3})), out,
                                mix{});
      },
      "axis 2");

  const auto astray = wf::mpi::shard(items, (3 * rank) + (rank >= ranks / 2 ? 1 : 0));
  expect_refusal([&] { return wf::mpi::allreduce(MPI_COMM_WORLD, on, astray, mix{}); },
                 ranks == 1 ? "must start at 0" : "gap");
  expect_refusal<wf::error>([&] { wf::mpi::inclusive_scan(MPI_COMM_WORLD, on, astray, out, mix{}); }, "gap");
  if (ranks > 1) {
    const auto other_shape = wf::mpi::along(fails ? 1 : 0, wf::strided(items, {1, 3}));
    expect_refusal([&] { wf::mpi::allreduce_into(MPI_COMM_WORLD, on, other_shape, out.data(), mix{}); },
                   "only the reduced axis");
  }
  EXPECT_THAT(out, testing::Each(7));
  expect_refusal([&] { return wf::mpi::allreduce(MPI_COMM_WORLD, on, std::span(items).first(0), mix{}); },
                 "no item is present");
  EXPECT_EQ(wf::mpi::allreduce(MPI_COMM_WORLD, on, std::span(items).first(0), 4U, mix{}), 4);
}

void count_collective(int count, MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  ++collectives;
  bytes_sent += count * size;
}

}  // namespace

// MPI's profiling interface.
// NOLINTBEGIN(*-identifier-naming,readability-inconsistent-declaration-parameter-name)
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  count_collective(count, type);
  return PMPI_Allreduce(in, out, count, type, op, comm);
}
int MPI_Exscan(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  count_collective(count, type);
  return PMPI_Exscan(in, out, count, type, op, comm);
}
// NOLINTEND(*-identifier-naming,readability-inconsistent-declaration-parameter-name)

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  testing::InitGoogleMock(&count, arguments);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
