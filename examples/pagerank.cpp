// PageRank on a power-law graph. Each step is one gather fused into a segmented sum, so a node with a million links
// costs no more per link than a node with one, and the ranks have the same bits on every back end.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

#include "places.hpp"

namespace {

constexpr int nodes = 1 << 20;
constexpr int steps = 20;
constexpr float damping = 0.85F;

/// The links into node i come from `sources[offsets[i]]` up to `sources[offsets[i + 1]]`.
struct graph {
  std::vector<int> offsets = {0};
  std::vector<int> sources;
  std::vector<float> shares = std::vector<float>(nodes);  // The part of its rank that a node passes along each link.
};

graph power_law_graph() {
  std::mt19937 random(1);
  graph links;
  for (int node = 0; node < nodes; ++node) {
    links.sources.push_back((node + 1) % nodes);  // So that every node links to some other.
    for (auto more = nodes / ((random() % nodes) + 1); more > 1; --more)
      links.sources.push_back(static_cast<int>(random() % nodes));
    links.offsets.push_back(static_cast<int>(links.sources.size()));
  }
  std::vector<int> links_out(nodes);
  for (const int source : links.sources) ++links_out[source];
  std::ranges::transform(links_out, links.shares.begin(),
                         [](int count) { return damping / static_cast<float>(count); });
  return links;
}

template <class Where>
std::vector<float> rank_nodes(Where where, const graph& links, double& milliseconds) {
  const auto offsets = copy_to(where, links.offsets);
  const auto sources = copy_to(where, links.sources);
  const auto shares = copy_to(where, links.shares);
  auto ranks = copy_to(where, std::vector(nodes, 1.0F / nodes));
  auto next = copy_to(where, std::vector<float>(nodes));
  wf::check_offsets(where, offsets, links.sources.size());
  wf::check_indices(where, sources, nodes);

  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    const auto passed = wf::transform(wf::zip(ranks, shares), wf::multiplies{});
    wf::segmented_reduce(where, wf::gather(passed, sources), offsets, next, (1 - damping) / nodes, wf::sum{});
    std::swap(ranks, next);
  }
  std::vector<float> result = to_host(where, ranks);
  milliseconds = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  return result;
}

bool compare_places() {
  const graph links = power_law_graph();
  std::printf("PageRank: %d nodes, %zu links, %d steps\n\n", nodes, links.sources.size(), steps);
  std::vector<float> first;
  bool agree = true;
  in_each_place([&](const char* name, auto where) {
    double milliseconds = 0;
    const std::vector<float> ranks = rank_nodes(where, links, milliseconds);
    if (first.empty()) first = ranks;
    const auto top = wf::reduce(wf::cpu{}, ranks, wf::argmax{});
    const float total = wf::reduce(wf::cpu{}, ranks, wf::sum{});
    std::printf("%-24s top node %ld has rank %a; all sum to %.6f; %7.1f ms\n", name, top.index, top.value, total,
                milliseconds);
    agree = agree && ranks == first && std::abs(total - 1) < 1e-4F;
  });
  return agree;
}

}  // namespace

int main() { return run_example(compare_places); }
