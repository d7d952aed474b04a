// Solves Poisson's equation on a grid by conjugate gradients. The step sizes stay where the work runs, so the host
// queues whole iterations without waiting; and every back end takes the same steps, bit for bit.
#include <cmath>

#include "places.hpp"

namespace {

constexpr int side = 256;
constexpr int cells = side * side;
constexpr int iterations_per_batch = 50;
constexpr double tolerance = 1e-10;

/// The five-point Laplacian of `x`, which is zero around the grid.
struct laplacian {
  const double* x;
  double* out;

  WARPFOLD_HOST_DEVICE void operator()(int i) const {
    const double across = (i % side > 0 ? x[i - 1] : 0) + (i % side < side - 1 ? x[i + 1] : 0);
    const double down = (i >= side ? x[i - side] : 0) + (i < cells - side ? x[i + side] : 0);
    out[i] = (4 * x[i]) - (across + down);
  }
};

/// Moves along the direction, as far as lowers the error.
struct descend {
  const double *squared_residual, *curvature, *direction, *mapped_direction;
  double *solution, *residual;

  WARPFOLD_HOST_DEVICE void operator()(int i) const {
    const double step = *squared_residual / *curvature;
    solution[i] += step * direction[i];
    residual[i] -= step * mapped_direction[i];
  }
};

/// Makes the next direction conjugate to the last.
struct turn {
  const double *squared_residual, *squared_residual_before, *residual;
  double* direction;

  WARPFOLD_HOST_DEVICE void operator()(int i) const {
    direction[i] = residual[i] + (*squared_residual / *squared_residual_before * direction[i]);
  }
};

template <class Update>
void update_cells(wf::cpu /*where*/, const Update& update) {
  for (int i = 0; i < cells; ++i) update(i);
}

#if WARPFOLD_HAS_GPU
template <class Update>
__global__ void update_kernel(Update update) {
  update(static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x));
}

template <class Update>
void update_cells(const wf::gpu<>& where, const Update& update) {
  update_kernel<<<side, side, 0, where.stream()>>>(update);
  check(cudaGetLastError());
}
#endif

template <class Where>
std::vector<double> solve(Where where, const std::vector<double>& source, int& iterations) {
  const auto solution = copy_to(where, std::vector<double>(cells));
  const auto residual = copy_to(where, source);
  const auto direction = copy_to(where, source);
  const auto mapped = copy_to(where, source);
  const auto scalars = copy_to(where, std::vector<double>(3));
  double* now = scalars.begin();  // The squared residual.
  double* before = now + 1;
  double* const curvature = now + 2;

  wf::event last = wf::async::reduce_into(where, wf::zip(residual, residual), now, wf::dot{});
  const auto then_update = [&](auto update) {
    last = wf::async::run(where.after(last), [update](const auto& on) { update_cells(on, update); });
  };
  const auto residual_norm = [&] { return wf::async::reduce(where.after(last), residual, wf::norm{}); };

  // The host looks at the norm from one batch ago, so there is always work in the queue.
  const double goal = tolerance * residual_norm().get();
  wf::future<double> earlier_norm;
  for (iterations = 0; iterations < cells;) {
    for (int k = 0; k < iterations_per_batch; ++k, ++iterations) {
      then_update(laplacian{direction.begin(), mapped.begin()});
      last = wf::async::reduce_into(where.after(last), wf::zip(direction, mapped), curvature, wf::dot{});
      then_update(descend{now, curvature, direction.begin(), mapped.begin(), solution.begin(), residual.begin()});
      std::swap(now, before);
      last = wf::async::reduce_into(where.after(last), wf::zip(residual, residual), now, wf::dot{});
      then_update(turn{now, before, residual.begin(), direction.begin()});
    }
    wf::future<double> norm = residual_norm();
    last = wf::when_all(norm);
    if (earlier_norm.valid() && earlier_norm.get() < goal) break;
    earlier_norm = std::move(norm);
  }
  last.wait();
  return to_host(where, solution);
}

bool compare_places() {
  std::vector<double> source(cells);
  for (int i = 0; i < cells; ++i) source[i] = (i * 37 % 101) - 50;
  std::printf("Conjugate gradients on a grid of %d x %d\n\n", side, side);
  std::vector<double> first;
  bool agree = true;
  in_each_place([&](const char* name, auto where) {
    int iterations = 0;
    const std::vector<double> solution = solve(where, source, iterations);
    if (first.empty()) first = solution;
    std::vector<double> misfit(cells);
    update_cells(wf::cpu{}, laplacian{solution.data(), misfit.data()});
    for (int i = 0; i < cells; ++i) misfit[i] -= source[i];
    const double error = wf::reduce(wf::cpu{}, misfit, wf::norm{}) / wf::reduce(wf::cpu{}, source, wf::norm{});
    std::printf("%-24s %d iterations; relative residual %.2e; first cell %a\n", name, iterations, error, solution[0]);
    agree = agree && solution == first && error < tolerance;
  });
  return agree;
}

}  // namespace

int main() { return run_example(compare_places); }
