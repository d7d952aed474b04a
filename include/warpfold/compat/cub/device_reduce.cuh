// DeviceReduce and DispatchReduce.
#pragma once

#include <warpfold/compat/cub/folds.cuh>

// NOLINTBEGIN(*-missing-std-forward,*-identifier-naming): a resource is only borrowed, and the names are CUB's.
namespace warpfold::cub {

struct DeviceReduce {
  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t Reduce(In in, Out out, Count num_items, Op op, Init init, compat::stream_argument stream = {},
                            Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::reduce_with(where, compat::whole_of(in, num_items), out, op, init);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init, compat::count Count>
  static cudaError_t Reduce(void* storage, size_t& bytes, In in, Out out, Count num_items, Op op, Init init,
                            compat::stream_argument stream = {}) {
    return Reduce(in, out, num_items, op, init, stream, compat::two_phase{storage, bytes});
  }

  /// Starts from a zero of the output's type, so floats into a double are summed in double.
  template <compat::iterator In, compat::iterator Out, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t Sum(In in, Out out, Count num_items, compat::stream_argument stream = {},
                         Resource&& resource = {}) {
    return compat::run(stream, resource,
                       [&](const auto& where) { compat::sum_of(where, compat::whole_of(in, num_items), out); });
  }
  template <compat::iterator In, compat::iterator Out, compat::count Count>
  static cudaError_t Sum(void* storage, size_t& bytes, In in, Out out, Count num_items,
                         compat::stream_argument stream = {}) {
    return Sum(in, out, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t Min(In in, Out out, Count num_items, compat::stream_argument stream = {},
                         Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_of<compat::extreme::least>(where, compat::whole_of(in, num_items), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::count Count>
  static cudaError_t Min(void* storage, size_t& bytes, In in, Out out, Count num_items,
                         compat::stream_argument stream = {}) {
    return Min(in, out, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t Max(In in, Out out, Count num_items, compat::stream_argument stream = {},
                         Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_of<compat::extreme::greatest>(where, compat::whole_of(in, num_items), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::count Count>
  static cudaError_t Max(void* storage, size_t& bytes, In in, Out out, Count num_items,
                         compat::stream_argument stream = {}) {
    return Max(in, out, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut,
            compat::resource Resource = library_pool>
  static cudaError_t ArgMin(In in, Out out, IndexOut index_out, int64_t num_items, compat::stream_argument stream = {},
                            Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_and_index_of<compat::extreme::least>(where, compat::whole_of(in, num_items), out, index_out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut>
  static cudaError_t ArgMin(void* storage, size_t& bytes, In in, Out out, IndexOut index_out, int64_t num_items,
                            compat::stream_argument stream = {}) {
    return ArgMin(in, out, index_out, num_items, stream, compat::two_phase{storage, bytes});
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut, compat::functor Less,
            compat::resource Resource = library_pool>
  static cudaError_t ArgMin(In in, Out out, IndexOut index_out, int64_t num_items, Less less,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_and_index_of<compat::extreme::least>(where, compat::whole_of(in, num_items), out, index_out,
                                                           less);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut, compat::functor Less>
  static cudaError_t ArgMin(void* storage, size_t& bytes, In in, Out out, IndexOut index_out, int64_t num_items,
                            Less less, compat::stream_argument stream = {}) {
    return ArgMin(in, out, index_out, num_items, less, stream, compat::two_phase{storage, bytes});
  }

  /// Writes a `KeyValuePair` of the index and the item.
  template <compat::iterator In, compat::iterator Out, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t ArgMin(In in, Out out, Count num_items, compat::stream_argument stream = {},
                            Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_pair_of<compat::extreme::least>(where, compat::whole_of(in, num_items), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::count Count>
  static cudaError_t ArgMin(void* storage, size_t& bytes, In in, Out out, Count num_items,
                            compat::stream_argument stream = {}) {
    return ArgMin(in, out, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut,
            compat::resource Resource = library_pool>
  static cudaError_t ArgMax(In in, Out out, IndexOut index_out, int64_t num_items, compat::stream_argument stream = {},
                            Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_and_index_of<compat::extreme::greatest>(where, compat::whole_of(in, num_items), out, index_out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut>
  static cudaError_t ArgMax(void* storage, size_t& bytes, In in, Out out, IndexOut index_out, int64_t num_items,
                            compat::stream_argument stream = {}) {
    return ArgMax(in, out, index_out, num_items, stream, compat::two_phase{storage, bytes});
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut, compat::functor Less,
            compat::resource Resource = library_pool>
  static cudaError_t ArgMax(In in, Out out, IndexOut index_out, int64_t num_items, Less less,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_and_index_of<compat::extreme::greatest>(where, compat::whole_of(in, num_items), out, index_out,
                                                              less);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator IndexOut, compat::functor Less>
  static cudaError_t ArgMax(void* storage, size_t& bytes, In in, Out out, IndexOut index_out, int64_t num_items,
                            Less less, compat::stream_argument stream = {}) {
    return ArgMax(in, out, index_out, num_items, less, stream, compat::two_phase{storage, bytes});
  }

  /// Writes a `KeyValuePair` of the index and the item.
  template <compat::iterator In, compat::iterator Out, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t ArgMax(In in, Out out, Count num_items, compat::stream_argument stream = {},
                            Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_pair_of<compat::extreme::greatest>(where, compat::whole_of(in, num_items), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::count Count>
  static cudaError_t ArgMax(void* storage, size_t& bytes, In in, Out out, Count num_items,
                            compat::stream_argument stream = {}) {
    return ArgMax(in, out, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::functor Op, compat::functor Transform, class Init,
            compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t TransformReduce(In in, Out out, Count num_items, Op op, Transform function, Init init,
                                     compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      const auto mapped = warpfold::transform(compat::items(in, num_items), function);
      compat::reduce_with(where, compat::whole<std::remove_const_t<decltype(mapped)>>{mapped}, out, op, init);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::functor Op, compat::functor Transform, class Init,
            compat::count Count>
  static cudaError_t TransformReduce(void* storage, size_t& bytes, In in, Out out, Count num_items, Op op,
                                     Transform function, Init init, compat::stream_argument stream = {}) {
    return TransformReduce(in, out, num_items, op, function, init, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator Keys, compat::iterator KeysOut, compat::iterator In, compat::iterator Out,
            compat::iterator RunsOut, compat::functor Op, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t ReduceByKey(Keys keys, KeysOut unique_out, In in, Out out, RunsOut num_runs_out, Op op,
                                 Count num_items, compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      warpfold::reduce_by_key(where, compat::keys_for<KeysOut>(compat::items(keys, num_items)),
                              compat::items(in, num_items), unique_out, out, num_runs_out, compat::over_items<In>(op));
    });
  }
  template <compat::iterator Keys, compat::iterator KeysOut, compat::iterator In, compat::iterator Out,
            compat::iterator RunsOut, compat::functor Op, compat::count Count>
  static cudaError_t ReduceByKey(void* storage, size_t& bytes, Keys keys, KeysOut unique_out, In in, Out out,
                                 RunsOut num_runs_out, Op op, Count num_items, compat::stream_argument stream = {}) {
    return ReduceByKey(keys, unique_out, in, out, num_runs_out, op, num_items, stream,
                       compat::two_phase{storage, bytes});
  }
};

/// `DeviceReduce::Reduce`, with the types of the init and the accumulator named.
template <class In, class Out, class Offset, class Op, class Init = compat::output_value_t<Out, compat::value_t<In>>,
          class Accumulator = compat::accumulator_t<Op, Init, compat::value_t<In>>>
struct DispatchReduce {
  static cudaError_t Dispatch(void* storage, size_t& bytes, In in, Out out, Offset num_items, Op op, Init init,
                              compat::stream_argument stream = {}) {
    compat::two_phase source{storage, bytes};
    return compat::run(stream, source, [&](const auto& where) {
      compat::reduce_as<Accumulator>(where, compat::whole_of(in, num_items), out, op, init);
    });
  }
};

}  // namespace warpfold::cub
// NOLINTEND(*-missing-std-forward,*-identifier-naming)
