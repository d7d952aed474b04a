// DeviceSegmentedScan.
#pragma once

#include <warpfold/compat/cub/segmented_scans.cuh>

// NOLINTBEGIN(*-missing-std-forward,*-identifier-naming): a resource is only borrowed, and the names are CUB's.
namespace warpfold::cub {

/// With `out_begins`, each segment's results start at that offset, and segments may overlap in the input.
struct DeviceSegmentedScan {
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::resource Resource = library_pool>
  static cudaError_t InclusiveSegmentedSum(In in, Out out, Begins begins, Ends ends, OutBegins out_begins,
                                           int64_t num_segments, compat::stream_argument stream = {},
                                           Resource&& resource = {}) {
    return compat::scanned_segments{begins, ends, out_begins, num_segments}.template scan<detail::scan_kind::inclusive>(
        stream, resource, in, out, detail::none{}, compat::sum_over<In>());
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins>
  static cudaError_t InclusiveSegmentedSum(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                           OutBegins out_begins, int64_t num_segments,
                                           compat::stream_argument stream = {}) {
    return InclusiveSegmentedSum(in, out, begins, ends, out_begins, num_segments, stream,
                                 compat::two_phase{storage, bytes});
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::resource Resource = library_pool>
  static cudaError_t InclusiveSegmentedSum(In in, Out out, Begins begins, Ends ends, int64_t num_segments,
                                           compat::stream_argument stream = {}, Resource&& resource = {}) {
    return InclusiveSegmentedSum(in, out, begins, ends, compat::same_offsets{}, num_segments, stream, resource);
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends>
  static cudaError_t InclusiveSegmentedSum(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                           int64_t num_segments, compat::stream_argument stream = {}) {
    return InclusiveSegmentedSum(in, out, begins, ends, compat::same_offsets{}, num_segments, stream,
                                 compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::functor Op, compat::resource Resource = library_pool>
  static cudaError_t InclusiveSegmentedScan(In in, Out out, Begins begins, Ends ends, OutBegins out_begins,
                                            int64_t num_segments, Op op, compat::stream_argument stream = {},
                                            Resource&& resource = {}) {
    return compat::scanned_segments{begins, ends, out_begins, num_segments}.template scan<detail::scan_kind::inclusive>(
        stream, resource, in, out, detail::none{}, compat::over_items<In>(op));
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::functor Op>
  static cudaError_t InclusiveSegmentedScan(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                            OutBegins out_begins, int64_t num_segments, Op op,
                                            compat::stream_argument stream = {}) {
    return InclusiveSegmentedScan(in, out, begins, ends, out_begins, num_segments, op, stream,
                                  compat::two_phase{storage, bytes});
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op, compat::resource Resource = library_pool>
  static cudaError_t InclusiveSegmentedScan(In in, Out out, Begins begins, Ends ends, int64_t num_segments, Op op,
                                            compat::stream_argument stream = {}, Resource&& resource = {}) {
    return InclusiveSegmentedScan(in, out, begins, ends, compat::same_offsets{}, num_segments, op, stream, resource);
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op>
  static cudaError_t InclusiveSegmentedScan(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                            int64_t num_segments, Op op, compat::stream_argument stream = {}) {
    return InclusiveSegmentedScan(in, out, begins, ends, compat::same_offsets{}, num_segments, op, stream,
                                  compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::functor Op, class Init, compat::resource Resource = library_pool>
  static cudaError_t InclusiveSegmentedScanInit(In in, Out out, Begins begins, Ends ends, OutBegins out_begins,
                                                int64_t num_segments, Op op, Init init,
                                                compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::scanned_segments{begins, ends, out_begins, num_segments}.template scan<detail::scan_kind::inclusive>(
        stream, resource, in, out, compat::as_init(init), compat::from_init<In, Init>(op));
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::functor Op, class Init>
  static cudaError_t InclusiveSegmentedScanInit(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                                OutBegins out_begins, int64_t num_segments, Op op, Init init,
                                                compat::stream_argument stream = {}) {
    return InclusiveSegmentedScanInit(in, out, begins, ends, out_begins, num_segments, op, init, stream,
                                      compat::two_phase{storage, bytes});
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op, class Init, compat::resource Resource = library_pool>
  static cudaError_t InclusiveSegmentedScanInit(In in, Out out, Begins begins, Ends ends, int64_t num_segments, Op op,
                                                Init init, compat::stream_argument stream = {},
                                                Resource&& resource = {}) {
    return InclusiveSegmentedScanInit(in, out, begins, ends, compat::same_offsets{}, num_segments, op, init, stream,
                                      resource);
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op, class Init>
  static cudaError_t InclusiveSegmentedScanInit(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                                int64_t num_segments, Op op, Init init,
                                                compat::stream_argument stream = {}) {
    return InclusiveSegmentedScanInit(in, out, begins, ends, compat::same_offsets{}, num_segments, op, init, stream,
                                      compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSegmentedSum(In in, Out out, Begins begins, Ends ends, OutBegins out_begins,
                                           int64_t num_segments, compat::stream_argument stream = {},
                                           Resource&& resource = {}) {
    return compat::scanned_segments{begins, ends, out_begins, num_segments}.template scan<detail::scan_kind::exclusive>(
        stream, resource, in, out, compat::value_t<In>(), compat::sum_over<In>());
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins>
  static cudaError_t ExclusiveSegmentedSum(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                           OutBegins out_begins, int64_t num_segments,
                                           compat::stream_argument stream = {}) {
    return ExclusiveSegmentedSum(in, out, begins, ends, out_begins, num_segments, stream,
                                 compat::two_phase{storage, bytes});
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSegmentedSum(In in, Out out, Begins begins, Ends ends, int64_t num_segments,
                                           compat::stream_argument stream = {}, Resource&& resource = {}) {
    return ExclusiveSegmentedSum(in, out, begins, ends, compat::same_offsets{}, num_segments, stream, resource);
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends>
  static cudaError_t ExclusiveSegmentedSum(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                           int64_t num_segments, compat::stream_argument stream = {}) {
    return ExclusiveSegmentedSum(in, out, begins, ends, compat::same_offsets{}, num_segments, stream,
                                 compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::functor Op, class Init, compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSegmentedScan(In in, Out out, Begins begins, Ends ends, OutBegins out_begins,
                                            int64_t num_segments, Op op, Init init, compat::stream_argument stream = {},
                                            Resource&& resource = {}) {
    return compat::scanned_segments{begins, ends, out_begins, num_segments}.template scan<detail::scan_kind::exclusive>(
        stream, resource, in, out, compat::as_init(init), compat::from_init<In, Init>(op));
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::iterator OutBegins, compat::functor Op, class Init>
  static cudaError_t ExclusiveSegmentedScan(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                            OutBegins out_begins, int64_t num_segments, Op op, Init init,
                                            compat::stream_argument stream = {}) {
    return ExclusiveSegmentedScan(in, out, begins, ends, out_begins, num_segments, op, init, stream,
                                  compat::two_phase{storage, bytes});
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op, class Init, compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSegmentedScan(In in, Out out, Begins begins, Ends ends, int64_t num_segments, Op op,
                                            Init init, compat::stream_argument stream = {}, Resource&& resource = {}) {
    return ExclusiveSegmentedScan(in, out, begins, ends, compat::same_offsets{}, num_segments, op, init, stream,
                                  resource);
  }
  template <compat::iterator In, compat::iterator Out, compat::iterator Begins, compat::iterator Ends,
            compat::functor Op, class Init>
  static cudaError_t ExclusiveSegmentedScan(void* storage, size_t& bytes, In in, Out out, Begins begins, Ends ends,
                                            int64_t num_segments, Op op, Init init,
                                            compat::stream_argument stream = {}) {
    return ExclusiveSegmentedScan(in, out, begins, ends, compat::same_offsets{}, num_segments, op, init, stream,
                                  compat::two_phase{storage, bytes});
  }
};

}  // namespace warpfold::cub
// NOLINTEND(*-missing-std-forward,*-identifier-naming)
