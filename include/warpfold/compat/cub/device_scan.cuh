// DeviceScan.
#pragma once

#include <warpfold/compat/cub/scans.cuh>

// NOLINTBEGIN(*-missing-std-forward,*-identifier-naming): a resource is only borrowed, and the names are CUB's.
namespace warpfold::cub {

/// The forms with one iterator, `data`, scan in place.
struct DeviceScan {
  template <compat::iterator In, compat::iterator Out, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t InclusiveSum(In in, Out out, Count num_items, compat::stream_argument stream = {},
                                  Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      warpfold::inclusive_scan(where, compat::items(in, num_items), out, compat::sum_over<In>());
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::count Count>
  static cudaError_t InclusiveSum(void* storage, size_t& bytes, In in, Out out, Count num_items,
                                  compat::stream_argument stream = {}) {
    return InclusiveSum(in, out, num_items, stream, compat::two_phase{storage, bytes});
  }
  template <compat::iterator Data, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t InclusiveSum(Data data, Count num_items, compat::stream_argument stream = {},
                                  Resource&& resource = {}) {
    return InclusiveSum(data, data, num_items, stream, resource);
  }
  template <compat::iterator Data, compat::count Count>
  static cudaError_t InclusiveSum(void* storage, size_t& bytes, Data data, Count num_items,
                                  compat::stream_argument stream = {}) {
    return InclusiveSum(data, data, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::functor Op, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t InclusiveScan(In in, Out out, Op op, Count num_items, compat::stream_argument stream = {},
                                   Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      warpfold::inclusive_scan(where, compat::items(in, num_items), out, compat::over_items<In>(op));
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::functor Op, compat::count Count>
  static cudaError_t InclusiveScan(void* storage, size_t& bytes, In in, Out out, Op op, Count num_items,
                                   compat::stream_argument stream = {}) {
    return InclusiveScan(in, out, op, num_items, stream, compat::two_phase{storage, bytes});
  }
  template <compat::iterator Data, compat::functor Op, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t InclusiveScan(Data data, Op op, Count num_items, compat::stream_argument stream = {},
                                   Resource&& resource = {}) {
    return InclusiveScan(data, data, op, num_items, stream, resource);
  }
  template <compat::iterator Data, compat::functor Op, compat::count Count>
  static cudaError_t InclusiveScan(void* storage, size_t& bytes, Data data, Op op, Count num_items,
                                   compat::stream_argument stream = {}) {
    return InclusiveScan(data, data, op, num_items, stream, compat::two_phase{storage, bytes});
  }

  /// `init` may be a `FutureValue`, here and in the other scans that take one.
  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t InclusiveScanInit(In in, Out out, Op op, Init init, Count num_items,
                                       compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      warpfold::inclusive_scan(where, compat::items(in, num_items), out, compat::as_init(init),
                               compat::from_init<In, Init>(op));
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init, compat::count Count>
  static cudaError_t InclusiveScanInit(void* storage, size_t& bytes, In in, Out out, Op op, Init init, Count num_items,
                                       compat::stream_argument stream = {}) {
    return InclusiveScanInit(in, out, op, init, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSum(In in, Out out, Count num_items, compat::stream_argument stream = {},
                                  Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      warpfold::exclusive_scan(where, compat::items(in, num_items), out, compat::value_t<In>(), compat::sum_over<In>());
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::count Count>
  static cudaError_t ExclusiveSum(void* storage, size_t& bytes, In in, Out out, Count num_items,
                                  compat::stream_argument stream = {}) {
    return ExclusiveSum(in, out, num_items, stream, compat::two_phase{storage, bytes});
  }
  template <compat::iterator Data, compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSum(Data data, Count num_items, compat::stream_argument stream = {},
                                  Resource&& resource = {}) {
    return ExclusiveSum(data, data, num_items, stream, resource);
  }
  template <compat::iterator Data, compat::count Count>
  static cudaError_t ExclusiveSum(void* storage, size_t& bytes, Data data, Count num_items,
                                  compat::stream_argument stream = {}) {
    return ExclusiveSum(data, data, num_items, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t ExclusiveScan(In in, Out out, Op op, Init init, Count num_items,
                                   compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run(stream, resource, [&](const auto& where) {
      warpfold::exclusive_scan(where, compat::items(in, num_items), out, compat::as_init(init),
                               compat::from_init<In, Init>(op));
    });
  }
  template <compat::iterator In, compat::iterator Out, compat::functor Op, class Init, compat::count Count>
  static cudaError_t ExclusiveScan(void* storage, size_t& bytes, In in, Out out, Op op, Init init, Count num_items,
                                   compat::stream_argument stream = {}) {
    return ExclusiveScan(in, out, op, init, num_items, stream, compat::two_phase{storage, bytes});
  }
  template <compat::iterator Data, compat::functor Op, class Init, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t ExclusiveScan(Data data, Op op, Init init, Count num_items, compat::stream_argument stream = {},
                                   Resource&& resource = {}) {
    return ExclusiveScan(data, data, op, init, num_items, stream, resource);
  }
  template <compat::iterator Data, compat::functor Op, class Init, compat::count Count>
  static cudaError_t ExclusiveScan(void* storage, size_t& bytes, Data data, Op op, Init init, Count num_items,
                                   compat::stream_argument stream = {}) {
    return ExclusiveScan(data, data, op, init, num_items, stream, compat::two_phase{storage, bytes});
  }

  // In the one-call form of the scans by key, a stream may also directly follow the count, with no `equal`.
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t InclusiveSumByKey(Keys keys, In in, Out out, Count num_items, Equal equal = {},
                                       compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run_by_key(stream, resource, keys, out, num_items, [&](const auto& where, const auto& own) {
      warpfold::inclusive_scan_by_key(where, compare_by(own, equal), compat::items(in, num_items), out,
                                      compat::sum_over<In>());
    });
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t InclusiveSumByKey(Keys keys, In in, Out out, Count num_items, compat::stream_argument stream,
                                       Resource&& resource = {}) {
    return InclusiveSumByKey(keys, in, out, num_items, cuda::std::equal_to<>{}, stream, resource);
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count>
  static cudaError_t InclusiveSumByKey(void* storage, size_t& bytes, Keys keys, In in, Out out, Count num_items,
                                       Equal equal = {}, compat::stream_argument stream = {}) {
    return InclusiveSumByKey(keys, in, out, num_items, equal, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::functor Op,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t InclusiveScanByKey(Keys keys, In in, Out out, Op op, Count num_items, Equal equal = {},
                                        compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run_by_key(stream, resource, keys, out, num_items, [&](const auto& where, const auto& own) {
      warpfold::inclusive_scan_by_key(where, compare_by(own, equal), compat::items(in, num_items), out,
                                      compat::over_items<In>(op));
    });
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::functor Op, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t InclusiveScanByKey(Keys keys, In in, Out out, Op op, Count num_items,
                                        compat::stream_argument stream, Resource&& resource = {}) {
    return InclusiveScanByKey(keys, in, out, op, num_items, cuda::std::equal_to<>{}, stream, resource);
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::functor Op,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count>
  static cudaError_t InclusiveScanByKey(void* storage, size_t& bytes, Keys keys, In in, Out out, Op op, Count num_items,
                                        Equal equal = {}, compat::stream_argument stream = {}) {
    return InclusiveScanByKey(keys, in, out, op, num_items, equal, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator Keys, compat::iterator In, compat::iterator Out,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSumByKey(Keys keys, In in, Out out, Count num_items, Equal equal = {},
                                       compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run_by_key(stream, resource, keys, out, num_items, [&](const auto& where, const auto& own) {
      warpfold::exclusive_scan_by_key(where, compare_by(own, equal), compat::items(in, num_items), out,
                                      compat::value_t<In>(), compat::sum_over<In>());
    });
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t ExclusiveSumByKey(Keys keys, In in, Out out, Count num_items, compat::stream_argument stream,
                                       Resource&& resource = {}) {
    return ExclusiveSumByKey(keys, in, out, num_items, cuda::std::equal_to<>{}, stream, resource);
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count>
  static cudaError_t ExclusiveSumByKey(void* storage, size_t& bytes, Keys keys, In in, Out out, Count num_items,
                                       Equal equal = {}, compat::stream_argument stream = {}) {
    return ExclusiveSumByKey(keys, in, out, num_items, equal, stream, compat::two_phase{storage, bytes});
  }

  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::functor Op, class Init,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count,
            compat::resource Resource = library_pool>
  static cudaError_t ExclusiveScanByKey(Keys keys, In in, Out out, Op op, Init init, Count num_items, Equal equal = {},
                                        compat::stream_argument stream = {}, Resource&& resource = {}) {
    return compat::run_by_key(stream, resource, keys, out, num_items, [&](const auto& where, const auto& own) {
      warpfold::exclusive_scan_by_key(where, compare_by(own, equal), compat::items(in, num_items), out,
                                      compat::as_init(init), compat::from_init<In, Init>(op));
    });
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::functor Op, class Init,
            compat::count Count, compat::resource Resource = library_pool>
  static cudaError_t ExclusiveScanByKey(Keys keys, In in, Out out, Op op, Init init, Count num_items,
                                        compat::stream_argument stream, Resource&& resource = {}) {
    return ExclusiveScanByKey(keys, in, out, op, init, num_items, cuda::std::equal_to<>{}, stream, resource);
  }
  template <compat::iterator Keys, compat::iterator In, compat::iterator Out, compat::functor Op, class Init,
            compat::functor Equal = cuda::std::equal_to<>, compat::count Count>
  static cudaError_t ExclusiveScanByKey(void* storage, size_t& bytes, Keys keys, In in, Out out, Op op, Init init,
                                        Count num_items, Equal equal = {}, compat::stream_argument stream = {}) {
    return ExclusiveScanByKey(keys, in, out, op, init, num_items, equal, stream, compat::two_phase{storage, bytes});
  }
};

}  // namespace warpfold::cub
// NOLINTEND(*-missing-std-forward,*-identifier-naming)
