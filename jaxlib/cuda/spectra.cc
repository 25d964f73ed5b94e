// Hermitian eigenproblems and singular values, of finite matrices in column-major order. `info` is
// zero for each matrix on which the iteration converged.
//
//   "eigh": a -> (vectors, info, values). The option says whether the vectors are wanted.
//   "svd": a -> (what is left of a, info, values, and optionally u and vh), where m >= n.
//   "jacobi_svd": a -> (what is left of a, info, values, u, v), with the same option as "eigh".

#include "jaxlib/cuda/call.h"

namespace javelin::gpu {
namespace {

constexpr int64_t kLargestBatched = 32;  // The documented limit of gesvdjBatched.
constexpr auto kLower = VENDOR_CONSTANT(BLAS_FILL_MODE_LOWER);

template <typename T>
struct Problem {
  explicit Problem(Call& call)
      : a(call.Overwritten<T>(0)),
        info(call.Result<int>(1, 0)),
        values(call.Result<RealOf<T>>(2, 1)) {}

  const Stack<T> a;
  const Stack<int> info;
  const Stack<RealOf<T>> values;
};

auto Mode(const Call& call) {
  return call.options[0] ? VENDOR_CONSTANT(SOLVER_EIG_MODE_VECTOR)
                         : VENDOR_CONSTANT(SOLVER_EIG_MODE_NOVECTOR);
}

template <typename T>
void Eigh(Call& call) {
  const auto [a, info, values] = Problem<T>(call);
  const int64_t n = a.rows;
  if (a.count > 1 && n <= kLargestBatched) {
    return ForEachPart(a.count, [&](int64_t first, int64_t count) {
      int size;
      TYPED_API(T, solverDn, syevjBatched_bufferSize, heevjBatched_bufferSize)(
          call.solver(), Mode(call), kLower, n, a[first], n, values[first], &size,
          call.syevj_parameters(), count);
      TYPED_API(T, solverDn, syevjBatched, heevjBatched)(
          call.solver(), Mode(call), kLower, n, a[first], n, values[first], call.Work<T>(size),
          size, info[first], call.syevj_parameters(), count);
    });
  }
#ifdef JAVELIN_ROCM  // ROCm 7.0 has no version with 64-bit sizes, of this or of gesvd.
  int size;
  TYPED_API(T, solverDn, syevd_bufferSize, heevd_bufferSize)(call.solver(), Mode(call), kLower, n,
                                                             a.data, n, values.data, &size);
  for (int64_t i = 0; i < a.count; ++i) {
    TYPED_API(T, solverDn, syevd, heevd)(call.solver(), Mode(call), kLower, n, a[i], n, values[i],
                                         call.Work<T>(size), size, info[i]);
  }
#else
  constexpr DataType type = kDataType<T>, real_type = kDataType<RealOf<T>>;
  // The manual allows 2^31 elements in a call. Fewer keep its workspace small.
  constexpr int64_t kMostElements = 1 << 24;
  if (const int64_t largest_part = kMostElements / a.size(); a.count > 1 && largest_part > 1) {
    auto solve = [&](int64_t first, int64_t count) {
      const Workspace work = call.Reserve([&](auto... sizes) {
        API(solverDnXsyevBatched_bufferSize)(call.solver(), call.solver_parameters(), Mode(call),
                                             kLower, n, type, a[first], n, real_type, values[first],
                                             type, sizes..., count);
      });
      API(solverDnXsyevBatched)(call.solver(), call.solver_parameters(), Mode(call), kLower, n,
                                type, a[first], n, real_type, values[first], type, work.device,
                                work.device_bytes, work.host, work.host_bytes, info[first], count);
      call.Finish();  // The next part resizes the workspace on the host.
    };
    return ForEachPart(a.count, solve, largest_part);
  }
  const Workspace work = call.Reserve([&](auto... sizes) {
    API(solverDnXsyevd_bufferSize)(call.solver(), call.solver_parameters(), Mode(call), kLower, n,
                                   type, a.data, n, real_type, values.data, type, sizes...);
  });
  for (int64_t i = 0; i < a.count; ++i) {
    API(solverDnXsyevd)(call.solver(), call.solver_parameters(), Mode(call), kLower, n, type, a[i],
                        n, real_type, values[i], type, work.device, work.device_bytes, work.host,
                        work.host_bytes, info[i]);
  }
#endif
}

template <typename T>
void Svd(Call& call) {
  const auto [a, info, values] = Problem<T>(call);
  const int64_t m = a.rows, n = a.columns;
  const bool has_vectors = call.result_count() > 3;
  const Stack<T> u = has_vectors ? call.Result<T>(3) : Stack<T>{};
  const Stack<T> vh = has_vectors ? call.Result<T>(4) : Stack<T>{};
  const signed char job = !has_vectors ? 'N' : u.columns == m ? 'A' : 'S';
#ifdef JAVELIN_ROCM
  int size;
  TYPED_API(T, solverDn, gesvd_bufferSize, gesvd_bufferSize)(call.solver(), m, n, &size);
  RealOf<T>* unconverged = call.Scratch<RealOf<T>>(n);
  for (int64_t i = 0; i < a.count; ++i) {
    TYPED_API(T, solverDn, gesvd, gesvd)(call.solver(), job, job, m, n, a[i], m, values[i], u[i], m,
                                         vh[i], n, call.Work<T>(size), size, unconverged, info[i]);
  }
#else
  constexpr DataType type = kDataType<T>, real_type = kDataType<RealOf<T>>;
  const Workspace work = call.Reserve([&](auto... sizes) {
    API(solverDnXgesvd_bufferSize)(call.solver(), call.solver_parameters(), job, job, m, n, type,
                                   a.data, m, real_type, values.data, type, u.data, m, type,
                                   vh.data, n, type, sizes...);
  });
  for (int64_t i = 0; i < a.count; ++i) {
    API(solverDnXgesvd)(call.solver(), call.solver_parameters(), job, job, m, n, type, a[i], m,
                        real_type, values[i], type, u[i], m, type, vh[i], n, type, work.device,
                        work.device_bytes, work.host, work.host_bytes, info[i]);
  }
#endif
}

template <typename T>
void JacobiSvd(Call& call) {
  const auto [a, info, values] = Problem<T>(call);
  const Stack<T> u = call.Result<T>(3), v = call.Result<T>(4);
  const int64_t m = a.rows, n = a.columns;
  const bool is_full = u.columns == m && v.columns == n;
  if (a.count > 1 && std::max(m, n) <= kLargestBatched && is_full) {
    return ForEachPart(a.count, [&](int64_t first, int64_t count) {
      int size;
      TYPED_API(T, solverDn, gesvdjBatched_bufferSize, gesvdjBatched_bufferSize)(
          call.solver(), Mode(call), m, n, a[first], m, values[first], u[first], m, v[first], n,
          &size, call.gesvdj_parameters(), count);
      TYPED_API(T, solverDn, gesvdjBatched, gesvdjBatched)(
          call.solver(), Mode(call), m, n, a[first], m, values[first], u[first], m, v[first], n,
          call.Work<T>(size), size, info[first], call.gesvdj_parameters(), count);
    });
  }
  int size;
  TYPED_API(T, solverDn, gesvdj_bufferSize, gesvdj_bufferSize)(
      call.solver(), Mode(call), !is_full, m, n, a.data, m, values.data, u.data, m, v.data, n,
      &size, call.gesvdj_parameters());
  for (int64_t i = 0; i < a.count; ++i) {
    TYPED_API(T, solverDn, gesvdj, gesvdj)(call.solver(), Mode(call), !is_full, m, n, a[i], m,
                                           values[i], u[i], m, v[i], n, call.Work<T>(size), size,
                                           info[i], call.gesvdj_parameters());
  }
}

JAVELIN_GPU_KERNEL("eigh", Eigh);
JAVELIN_GPU_KERNEL("svd", Svd);
JAVELIN_GPU_KERNEL("jacobi_svd", JacobiSvd);

}  // namespace
}  // namespace javelin::gpu
