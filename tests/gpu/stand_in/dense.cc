// cuBLAS and cuSOLVER, or hipBLAS and hipSOLVER, over LAPACK.

#include <vector>

#include "jaxlib/cpu/linalg/lapack.h"
#include "tests/gpu/stand_in/device.h"

namespace stand_in {
namespace {

using javelin::kIsComplex;
using javelin::RealOf;
using javelin::Routine;

// Workspaces depend on the problem, so that one which was sized for another is noticed.
int64_t Needed(int64_t m, int64_t n, int64_t count = 1) { return (3 * m + n) * count + 5; }

template <typename T>
void UseWork(T* work, int64_t size, int64_t needed) {
  REQUIRE(size >= needed);
  Spoil(work, size);
}

void UseWork(int64_t needed, void* device, size_t device_bytes, void* host, size_t host_bytes) {
  UseWork(static_cast<char*>(device), device_bytes, 16 * needed);
  REQUIRE(static_cast<int64_t>(host_bytes) >= needed);
  std::memset(&OnHost(static_cast<char*>(host)), 0xff, host_bytes);
}

void Answer(int64_t needed, size_t* device_bytes, size_t* host_bytes) {
  OnHost(device_bytes) = 16 * needed;
  OnHost(host_bytes) = needed;
}

template <typename T>
auto* Matrix(T* a, int64_t m, int64_t n, int64_t leading) {
  REQUIRE(m > 0 && n > 0 && leading >= m);
  return Written(a, leading * (n - 1) + m);
}

template <typename T>
std::vector<T> Work(int64_t m, int64_t n) {
  return std::vector<T>(64 * (m + n + 1));
}

template <typename T>
void RequireFinite(const T* a, int64_t m, int64_t n, int64_t lda) {
  for (int64_t j = 0; j < n; ++j) REQUIRE(javelin::AllFinite(a + j * lda, m));
}

void RequireLower(auto fill) { REQUIRE(fill == VENDOR_CONSTANT(BLAS_FILL_MODE_LOWER)); }

bool HasVectors(auto mode) {
  REQUIRE(mode == VENDOR_CONSTANT(SOLVER_EIG_MODE_VECTOR) ||
          mode == VENDOR_CONSTANT(SOLVER_EIG_MODE_NOVECTOR));
  return mode == VENDOR_CONSTANT(SOLVER_EIG_MODE_VECTOR);
}

template <typename T>
void Getrf(int64_t m, int64_t n, T* a, int64_t lda, auto* pivots, int* info) {
  std::vector<int64_t> wide(std::min(m, n));
  *Written(info, 1) = !Routine<T>("getrf")(m, n, Matrix(a, m, n, lda), lda, wide.data());
  // Nothing is promised of the pivots for NaN.
  if (!javelin::AllFinite(a, m)) std::ranges::fill(wide, 1 << 30);
  std::ranges::copy(wide, Written(pivots, wide.size()));
}

// The other triangle may serve as workspace.
template <typename T>
void Potrf(auto fill, int64_t n, T* a, int64_t lda, int* info) {
  RequireLower(fill);
  *Written(info, 1) = !Routine<T>("potrf")('L', n, Matrix(a, n, n, lda), lda);
  for (int64_t j = 1; j < n; ++j) Spoil(a + j * lda, j);
}

template <typename T>
void Geqrf(int64_t m, int64_t n, T* a, int64_t lda, T* tau) {
  auto work = Work<T>(m, n);
  Routine<T>("geqrf")(m, n, Matrix(a, m, n, lda), lda, Written(tau, std::min(m, n)), work.data(),
                      work.size());
}

template <typename T>
void Syev(auto mode, auto fill, int64_t n, T* a, int64_t lda, RealOf<T>* w, int* info) {
  RequireLower(fill);
  RequireFinite(Matrix(a, n, n, lda), n, n, lda);
  auto work = Work<T>(n, n);
  auto reals = Work<RealOf<T>>(n, n);
  auto run = [&](auto... more) {
    return Routine<T>("syev", "heev")(HasVectors(mode) ? 'V' : 'N', 'L', n, a, lda, Written(w, n),
                                      work.data(), work.size(), more...);
  };
  *Written(info, 1) = !(kIsComplex<T> ? run(reals.data()) : run()) || Diverges();
  if (!HasVectors(mode)) Spoil(a, lda * n);
}

template <typename T>
void Gesvd(char job, int64_t m, int64_t n, T* a, int64_t lda, RealOf<T>* s, T* u, int64_t ldu,
           T* vh, int64_t ldvh, int* info) {
  const int64_t k = std::min(m, n);
  REQUIRE(ldu >= m && ldvh >= (job == 'A' ? n : k));
  RequireFinite(Matrix(a, m, n, lda), m, n, lda);
  if (job != 'N') Matrix(u, m, job == 'A' ? m : k, ldu);
  auto work = Work<T>(m, n);
  auto reals = Work<RealOf<T>>(m, n);
  auto run = [&](auto... more) {
    return Routine<T>("gesvd")(job, job, m, n, a, lda, Written(s, k), u, ldu, vh, ldvh, work.data(),
                               work.size(), more...);
  };
  *Written(info, 1) = !(kIsComplex<T> ? run(reals.data()) : run()) || Diverges();
  if (Diverges()) std::fill_n(s, k, 0);
  Spoil(a, lda * n);
}

template <typename T>
void TallGesvd(char job_u, char job_v, int64_t m, int64_t n, T* a, int64_t lda, RealOf<T>* s, T* u,
               int64_t ldu, T* vh, int64_t ldvh, int* info) {
  REQUIRE(m >= n && job_u == job_v);
  if (job_u != 'N') Matrix(vh, n, n, ldvh);
  Gesvd(job_u, m, n, a, lda, s, u, ldu, vh, ldvh, info);
}

// It gives `v`, and not its adjoint. It may write to both sets of vectors even if none are wanted.
template <typename T>
void Gesvdj(auto mode, bool economy, int64_t m, int64_t n, T* a, int64_t lda, RealOf<T>* s, T* u,
            int64_t ldu, T* v, int64_t ldv, int* info) {
  const int64_t k = std::min(m, n), count = economy ? k : n;
  Spoil(Matrix(u, m, economy ? k : m, ldu), ldu * (economy ? k : m));
  Spoil(Matrix(v, n, count, ldv), ldv * count);
  std::vector<T> vh(count * n);
  const char job = !HasVectors(mode) ? 'N' : economy ? 'S' : 'A';
  Gesvd(job, m, n, a, lda, s, u, ldu, vh.data(), count, info);
  for (int64_t j = 0; j < count && job != 'N'; ++j)
    for (int64_t i = 0; i < n; ++i) v[j * ldv + i] = javelin::Conjugate(vh[i * count + j]);
}

template <typename T>
auto* Cast(T* address) {
  return reinterpret_cast<Standard<T>::Type*>(address);
}

template <typename T>
auto* Item(T* const* addresses, int count, int item) {
  REQUIRE(0 < count && count <= kLargestBatch);
  return Cast(Read(addresses, count)[item]);
}

constexpr auto GetrfBatched = [](void* handle, int n, auto a, int lda, int* pivots, int* info,
                                 int count) {
  Use(handle);
  for (int i = 0; i < count; ++i) Getrf(n, n, Item(a, count, i), lda, pivots + i * n, info + i);
};

constexpr auto GeqrfBatched = [](void* handle, int m, int n, auto a, int lda, auto tau, int* info,
                                 int count) {
  Use(handle);
  OnHost(info) = 0;
  for (int i = 0; i < count; ++i) Geqrf(m, n, Item(a, count, i), lda, Item(tau, count, i));
};

constexpr auto PotrfBatched = [](void* handle, auto fill, int n, auto a, int lda, int* info,
                                 int count) {
  Use(handle);
  for (int i = 0; i < count; ++i) Potrf(fill, n, Item(a, count, i), lda, info + i);
};

constexpr auto XgetrfSize = [](void*, void*, int64_t m, int64_t n, auto, auto, int64_t, auto,
                               auto... sizes) { Answer(Needed(m, n), sizes...); };
constexpr auto Xgetrf = [](void* handle, void*, int64_t m, int64_t n, auto type, void* a,
                           int64_t lda, int64_t* pivots, auto computed, void* device,
                           size_t device_bytes, void* host, size_t host_bytes, int* info) {
  Use(handle);
  REQUIRE(computed == type);
  UseWork(Needed(m, n), device, device_bytes, host, host_bytes);
  WithType(type, [&]<typename T>(T) { Getrf(m, n, static_cast<T*>(a), lda, pivots, info); });
};

constexpr auto XpotrfSize = [](void*, void*, auto, int64_t n, auto, auto, int64_t, auto,
                               auto... sizes) { Answer(Needed(n, n), sizes...); };
constexpr auto Xpotrf = [](void* handle, void*, auto fill, int64_t n, auto type, void* a,
                           int64_t lda, auto computed, void* device, size_t device_bytes,
                           void* host, size_t host_bytes, int* info) {
  Use(handle);
  REQUIRE(computed == type);
  UseWork(Needed(n, n), device, device_bytes, host, host_bytes);
  WithType(type, [&]<typename T>(T) { Potrf(fill, n, static_cast<T*>(a), lda, info); });
};

constexpr auto XgeqrfSize = [](void*, void*, int64_t m, int64_t n, auto, auto, int64_t, auto, auto,
                               auto, auto... sizes) { Answer(Needed(m, n), sizes...); };
constexpr auto Xgeqrf = [](void* handle, void*, int64_t m, int64_t n, auto type, void* a,
                           int64_t lda, auto tau_type, void* tau, auto computed, void* device,
                           size_t device_bytes, void* host, size_t host_bytes, int* info) {
  Use(handle);
  REQUIRE(computed == type && tau_type == type);
  UseWork(Needed(m, n), device, device_bytes, host, host_bytes);
  WithType(type,
           [&]<typename T>(T) { Geqrf(m, n, static_cast<T*>(a), lda, static_cast<T*>(tau)); });
  *Written(info, 1) = 0;
};

constexpr auto OrgqrSize = [](void*, int m, int n, int k, auto, int, auto, int* size) {
  OnHost(size) = Needed(m, n + k);
};
constexpr auto Orgqr = []<typename T>(void* handle, int m, int n, int k, T* a, int lda,
                                      const T* tau, T* work, int size, int* info) {
  using S = Standard<T>::Type;
  Use(handle);
  REQUIRE(m >= n && n >= k);
  UseWork(work, size, Needed(m, n + k));
  auto own = Work<S>(m, n);
  *Written(info, 1) = !Routine<S>("orgqr", "ungqr")(m, n, k, Matrix(a, m, n, lda), lda,
                                                    Read(tau, k), own.data(), own.size());
};

constexpr auto OrmqrSize = [](void*, auto, auto, int m, int n, int k, auto, int, auto, auto, int,
                              int* size) { OnHost(size) = Needed(m, n + k); };
constexpr auto Ormqr = []<typename T>(void* handle, auto side, auto operation, int m, int n, int k,
                                      const T* a, int lda, const T* tau, T* c, int ldc, T* work,
                                      int size, int* info) {
  using S = Standard<T>::Type;
  Use(handle);
  const bool is_left = side == VENDOR_CONSTANT(BLAS_SIDE_LEFT);
  const bool is_plain = operation == VENDOR_CONSTANT(BLAS_OP_N);
  REQUIRE(is_plain ||
          operation == (kIsComplex<S> ? VENDOR_CONSTANT(BLAS_OP_C) : VENDOR_CONSTANT(BLAS_OP_T)));
  UseWork(work, size, Needed(m, n + k));
  auto own = Work<S>(m, n);
  *Written(info, 1) = !Routine<S>("ormqr", "unmqr")(
      is_left ? 'L' : 'R', is_plain ? 'N' : "TC"[kIsComplex<S>], m, n, k,
      Matrix(const_cast<T*>(a), is_left ? m : n, k, lda), lda, Read(tau, k), Matrix(c, m, n, ldc),
      ldc, own.data(), own.size());
};

constexpr auto SyevjBatchedSize = [](void*, auto, auto, int n, auto, int, auto, int* size, void*,
                                     int count) { OnHost(size) = Needed(n, n, count); };
constexpr auto SyevjBatched = [](void* handle, auto mode, auto fill, int n, auto a, int lda, auto w,
                                 auto work, int size, int* info, void* parameters, int count) {
  Use(handle);
  REQUIRE(parameters && n <= 32 && count <= kLargestBatch);
  UseWork(work, size, Needed(n, n, count));
  for (int i = 0; i < count; ++i)
    Syev(mode, fill, n, Cast(a) + i * lda * n, lda, w + i * n, info + i);
};

constexpr auto GesvdjSize = [](void*, auto, int, int m, int n, auto, int, auto, auto, int, auto,
                               int, int* size, void*) { OnHost(size) = Needed(m, n); };
constexpr auto OneGesvdj = [](void* handle, auto mode, int economy, int m, int n, auto a, int lda,
                              auto s, auto u, int ldu, auto v, int ldv, auto work, int size,
                              int* info, void* parameters) {
  Use(handle);
  REQUIRE(parameters);
  UseWork(work, size, Needed(m, n));
  Gesvdj(mode, economy, m, n, Cast(a), lda, s, Cast(u), ldu, Cast(v), ldv, info);
};

constexpr auto GesvdjBatchedSize = [](void*, auto, int m, int n, auto, int, auto, auto, int, auto,
                                      int, int* size, void*,
                                      int count) { OnHost(size) = Needed(m, n, count); };
constexpr auto GesvdjBatched = [](void* handle, auto mode, int m, int n, auto a, int lda, auto s,
                                  auto u, int ldu, auto v, int ldv, auto work, int size, int* info,
                                  void* parameters, int count) {
  Use(handle);
  REQUIRE(parameters && m <= 32 && n <= 32 && count <= kLargestBatch);
  UseWork(work, size, Needed(m, n, count));
  for (int i = 0; i < count; ++i) {
    Gesvdj(mode, false, m, n, Cast(a) + i * lda * n, lda, s + i * std::min(m, n),
           Cast(u) + i * ldu * m, ldu, Cast(v) + i * ldv * n, ldv, info + i);
  }
};

#ifdef JAVELIN_ROCM

constexpr auto SyevdSize = [](void*, auto, auto, int n, auto, int, auto, int* size) {
  OnHost(size) = Needed(n, n);
};
constexpr auto Syevd = [](void* handle, auto mode, auto fill, int n, auto a, int lda, auto w,
                          auto work, int size, int* info) {
  Use(handle);
  UseWork(work, size, Needed(n, n));
  Syev(mode, fill, n, Cast(a), lda, w, info);
};

constexpr auto GesvdSize = [](void*, int m, int n, int* size) { OnHost(size) = Needed(m, n); };
constexpr auto OneGesvd = [](void* handle, char job_u, char job_v, int m, int n, auto a, int lda,
                             auto s, auto u, int ldu, auto vh, int ldvh, auto work, int size,
                             auto unconverged, int* info) {
  Use(handle);
  UseWork(work, size, Needed(m, n));
  Spoil(unconverged, n - 1);
  TallGesvd(job_u, job_v, m, n, Cast(a), lda, s, Cast(u), ldu, Cast(vh), ldvh, info);
};

#else

constexpr auto XsyevdSize = [](void*, void*, auto, auto, int64_t n, auto, auto, int64_t, auto, auto,
                               auto, auto... sizes) { Answer(Needed(n, n), sizes...); };
constexpr auto Xsyevd = [](void* handle, void*, auto mode, auto fill, int64_t n, auto type, void* a,
                           int64_t lda, auto real_type, void* w, auto computed, void* device,
                           size_t device_bytes, void* host, size_t host_bytes, int* info) {
  Use(handle);
  UseWork(Needed(n, n), device, device_bytes, host, host_bytes);
  WithType(type, [&]<typename T>(T) {
    REQUIRE(computed == type && real_type == gpu::kDataType<RealOf<T>>);
    Syev(mode, fill, n, static_cast<T*>(a), lda, static_cast<RealOf<T>*>(w), info);
  });
};

constexpr auto XsyevBatchedSize = [](void*, void*, auto, auto, int64_t n, auto, auto, int64_t, auto,
                                     auto, auto, size_t* device, size_t* host,
                                     int64_t count) { Answer(Needed(n, n, count), device, host); };
constexpr auto XsyevBatched = [](void* handle, void*, auto mode, auto fill, int64_t n, auto type,
                                 void* a, int64_t lda, auto real_type, void* w, auto computed,
                                 void* device, size_t device_bytes, void* host, size_t host_bytes,
                                 int* info, int64_t count) {
  Use(handle);
  REQUIRE(n * lda * count <= INT32_MAX && count <= kLargestBatch);
  UseWork(Needed(n, n, count), device, device_bytes, host, host_bytes);
  WithType(type, [&]<typename T>(T) {
    REQUIRE(computed == type && real_type == gpu::kDataType<RealOf<T>>);
    for (int64_t i = 0; i < count; ++i) {
      Syev(mode, fill, n, static_cast<T*>(a) + i * lda * n, lda, static_cast<RealOf<T>*>(w) + i * n,
           info + i);
    }
  });
};

constexpr auto XgesvdSize = [](void*, void*, char, char, int64_t m, int64_t n, auto, auto, int64_t,
                               auto, auto, auto, auto, int64_t, auto, auto, int64_t, auto,
                               auto... sizes) { Answer(Needed(m, n), sizes...); };
constexpr auto Xgesvd = [](void* handle, void*, char job_u, char job_v, int64_t m, int64_t n,
                           auto type, void* a, int64_t lda, auto real_type, void* s, auto u_type,
                           void* u, int64_t ldu, auto v_type, void* vh, int64_t ldvh, auto computed,
                           void* device, size_t device_bytes, void* host, size_t host_bytes,
                           int* info) {
  Use(handle);
  REQUIRE(computed == type && u_type == type && v_type == type);
  UseWork(Needed(m, n), device, device_bytes, host, host_bytes);
  WithType(type, [&]<typename T>(T) {
    REQUIRE(real_type == gpu::kDataType<RealOf<T>>);
    TallGesvd(job_u, job_v, m, n, static_cast<T*>(a), lda, static_cast<RealOf<T>*>(s),
              static_cast<T*>(u), ldu, static_cast<T*>(vh), ldvh, info);
  });
};

#endif

}  // namespace

EXPORT(VENDOR(blasCreate), Create);
EXPORT(VENDOR(blasSetStream), SetStream);
EXPORT(VENDOR(solverDnCreate), Create);
EXPORT(VENDOR(solverDnSetStream), SetStream);
EXPORT(VENDOR(solverDnCreateParams), Create);
EXPORT(VENDOR(solverDnCreateSyevjInfo), Create);
EXPORT(VENDOR(solverDnCreateGesvdjInfo), Create);
EXPORT(VENDOR(solverDnXgetrf_bufferSize), XgetrfSize);
EXPORT(VENDOR(solverDnXgetrf), Xgetrf);
EXPORT(VENDOR(solverDnXpotrf_bufferSize), XpotrfSize);
EXPORT(VENDOR(solverDnXpotrf), Xpotrf);
EXPORT(VENDOR(solverDnXgeqrf_bufferSize), XgeqrfSize);
EXPORT(VENDOR(solverDnXgeqrf), Xgeqrf);
EXPORT_TYPED(blas, getrfBatched, getrfBatched, GetrfBatched);
EXPORT_TYPED(blas, geqrfBatched, geqrfBatched, GeqrfBatched);
EXPORT_TYPED(solverDn, potrfBatched, potrfBatched, PotrfBatched);
EXPORT_TYPED(solverDn, orgqr_bufferSize, ungqr_bufferSize, OrgqrSize);
EXPORT_TYPED(solverDn, orgqr, ungqr, Orgqr);
EXPORT_TYPED(solverDn, ormqr_bufferSize, unmqr_bufferSize, OrmqrSize);
EXPORT_TYPED(solverDn, ormqr, unmqr, Ormqr);
EXPORT_TYPED(solverDn, syevjBatched_bufferSize, heevjBatched_bufferSize, SyevjBatchedSize);
EXPORT_TYPED(solverDn, syevjBatched, heevjBatched, SyevjBatched);
EXPORT_TYPED(solverDn, gesvdj_bufferSize, gesvdj_bufferSize, GesvdjSize);
EXPORT_TYPED(solverDn, gesvdj, gesvdj, OneGesvdj);
EXPORT_TYPED(solverDn, gesvdjBatched_bufferSize, gesvdjBatched_bufferSize, GesvdjBatchedSize);
EXPORT_TYPED(solverDn, gesvdjBatched, gesvdjBatched, GesvdjBatched);
#ifdef JAVELIN_ROCM
EXPORT_TYPED(solverDn, syevd_bufferSize, heevd_bufferSize, SyevdSize);
EXPORT_TYPED(solverDn, syevd, heevd, Syevd);
EXPORT_TYPED(solverDn, gesvd_bufferSize, gesvd_bufferSize, GesvdSize);
EXPORT_TYPED(solverDn, gesvd, gesvd, OneGesvd);
#else
EXPORT(cusolverDnXsyevd_bufferSize, XsyevdSize);
EXPORT(cusolverDnXsyevd, Xsyevd);
EXPORT(cusolverDnXsyevBatched_bufferSize, XsyevBatchedSize);
EXPORT(cusolverDnXsyevBatched, XsyevBatched);
EXPORT(cusolverDnXgesvd_bufferSize, XgesvdSize);
EXPORT(cusolverDnXgesvd, Xgesvd);
#endif

}  // namespace stand_in
