// DeviceSegmentedReduce and DispatchSegmentedReduce.
#pragma once

#include <warpfold/compat/cub/folds.cuh>

// NOLINTBEGIN(*-missing-std-forward,*-identifier-naming): a resource is only borrowed, and the names are CUB's.
namespace warpfold::cub {

struct DeviceSegmentedReduce {
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op, class Init, compat::resource Resource = library_pool>
  static cudaError_t Reduce(In in, Out out, int64_t num_segments, Begins begins, Ends ends, Op op, Init init,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::reduce_with(where, compat::parts_of(in, num_segments, begins, ends), out, op, init);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op, class Init>
  static cudaError_t Reduce(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, Begins begins,
                            Ends ends, Op op, Init init, compat::stream_argument stream = {}) {
    return Reduce(in, out, num_segments, begins, ends, op, init, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::resource Resource = library_pool>
  static cudaError_t Sum(In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                         compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::sum_of(where, compat::parts_of(in, num_segments, begins, ends), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends>
  static cudaError_t Sum(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                         compat::stream_argument stream = {}) {
    return Sum(in, out, num_segments, begins, ends, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::resource Resource = library_pool>
  static cudaError_t Min(In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                         compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_of<compat::extreme::least>(where, compat::parts_of(in, num_segments, begins, ends), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends>
  static cudaError_t Min(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                         compat::stream_argument stream = {}) {
    return Min(in, out, num_segments, begins, ends, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::resource Resource = library_pool>
  static cudaError_t Max(In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                         compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_of<compat::extreme::greatest>(where, compat::parts_of(in, num_segments, begins, ends), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends>
  static cudaError_t Max(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                         compat::stream_argument stream = {}) {
    return Max(in, out, num_segments, begins, ends, stream, compat::two_phase{storage, bytes});
  }

  /// Writes a `KeyValuePair` of the index within the segment, and the item.
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::resource Resource = library_pool>
  static cudaError_t ArgMin(In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_pair_of<compat::extreme::least>(where, compat::parts_of(in, num_segments, begins, ends), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends>
  static cudaError_t ArgMin(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, Begins begins,
                            Ends ends, compat::stream_argument stream = {}) {
    return ArgMin(in, out, num_segments, begins, ends, stream, compat::two_phase{storage, bytes});
  }

  /// Writes a `KeyValuePair` of the index within the segment, and the item.
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::resource Resource = library_pool>
  static cudaError_t ArgMax(In in, Out out, int64_t num_segments, Begins begins, Ends ends,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_pair_of<compat::extreme::greatest>(where, compat::parts_of(in, num_segments, begins, ends), out);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends>
  static cudaError_t ArgMax(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, Begins begins,
                            Ends ends, compat::stream_argument stream = {}) {
    return ArgMax(in, out, num_segments, begins, ends, stream, compat::two_phase{storage, bytes});
  }

  // The same for segments that all hold `segment_size` items.

  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init,
            compat::resource Resource = library_pool>
  static cudaError_t Reduce(In in, Out out, int64_t num_segments, int64_t segment_size, Op op, Init init,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::reduce_with(where, compat::rows_of(in, num_segments, segment_size), out, op, init);
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init>
  static cudaError_t Reduce(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, int64_t segment_size,
                            Op op, Init init, compat::stream_argument stream = {}) {
    return Reduce(in, out, num_segments, segment_size, op, init, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::resource Resource = library_pool>
  static cudaError_t Sum(In in, Out out, int64_t num_segments, int64_t segment_size,
                         compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::sum_of(where, compat::rows_of(in, num_segments, segment_size), out);
    });
  }
  template <compat::iterator In, compat::iterator Out>
  static cudaError_t Sum(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, int64_t segment_size,
                         compat::stream_argument stream = {}) {
    return Sum(in, out, num_segments, segment_size, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::resource Resource = library_pool>
  static cudaError_t Min(In in, Out out, int64_t num_segments, int64_t segment_size,
                         compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_of<compat::extreme::least>(where, compat::rows_of(in, num_segments, segment_size), out);
    });
  }
  template <compat::iterator In, compat::iterator Out>
  static cudaError_t Min(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, int64_t segment_size,
                         compat::stream_argument stream = {}) {
    return Min(in, out, num_segments, segment_size, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::resource Resource = library_pool>
  static cudaError_t Max(In in, Out out, int64_t num_segments, int64_t segment_size,
                         compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_of<compat::extreme::greatest>(where, compat::rows_of(in, num_segments, segment_size), out);
    });
  }
  template <compat::iterator In, compat::iterator Out>
  static cudaError_t Max(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, int64_t segment_size,
                         compat::stream_argument stream = {}) {
    return Max(in, out, num_segments, segment_size, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::resource Resource = library_pool>
  static cudaError_t ArgMin(In in, Out out, int64_t num_segments, int64_t segment_size,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_pair_of<compat::extreme::least>(where, compat::rows_of(in, num_segments, segment_size), out);
    });
  }
  template <compat::iterator In, compat::iterator Out>
  static cudaError_t ArgMin(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, int64_t segment_size,
                            compat::stream_argument stream = {}) {
    return ArgMin(in, out, num_segments, segment_size, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::resource Resource = library_pool>
  static cudaError_t ArgMax(In in, Out out, int64_t num_segments, int64_t segment_size,
                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      compat::extreme_pair_of<compat::extreme::greatest>(where, compat::rows_of(in, num_segments, segment_size), out);
    });
  }
  template <compat::iterator In, compat::iterator Out>
  static cudaError_t ArgMax(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, int64_t segment_size,
                            compat::stream_argument stream = {}) {
    return ArgMax(in, out, num_segments, segment_size, stream, compat::two_phase{storage, bytes});
  }
};

/// `DeviceSegmentedReduce::Reduce`, with the types of the init and the accumulator named.
template <class In, class Out, class Begins, class Ends, class Offset, class Op,
          class Init = compat::output_value_t<Out, compat::value_t<In>>,
          class Accumulator = compat::accumulator_t<Op, Init, compat::value_t<In>>>
struct DispatchSegmentedReduce {
  static cudaError_t Dispatch(void* storage, size_t& bytes, In in, Out out, int64_t num_segments, Begins begins,
                              Ends ends, Op op, Init init, compat::stream_argument stream = {}) {
    compat::two_phase source{storage, bytes};
    return compat::run(stream, source, [&](const auto& where) {
      compat::reduce_as<Accumulator>(where, compat::parts_of(in, num_segments, begins, ends), out, op, init);
    });
  }
};

}  // namespace warpfold::cub
// NOLINTEND(*-missing-std-forward,*-identifier-naming)
