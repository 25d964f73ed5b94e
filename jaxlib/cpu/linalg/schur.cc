// Eigenproblems of general matrices, and what is computed on Schur forms.
//
//   "eig": a -> (values, left vectors, right vectors), all complex. The options say which vectors.
//   "schur": a -> (t, vectors), or t alone.
//   "reorder_schur": (t, vectors, selected) -> (t, vectors), with the selected eigenvalues first.
//   "schur_sylvester": (r, s, c) -> x, where r x + x s = c, and r and s are Schur forms.
//   "triangular_function": (t, f of its diagonal) -> f(t). The option says that f is the square
//   root.

#include "jaxlib/cpu/linalg/lapack.h"

namespace javelin {
namespace {

// For a real matrix, LAPACK stores a conjugate pair of vectors as two real columns.
template <typename Real>
void UnpackVectors(const Real* packed, const Real* imaginary_values, int64_t n,
                   std::complex<Real>* to) {
  for (int64_t j = 0; j < n; ++j) {
    const bool is_pair = imaginary_values[j] != 0 && j + 1 < n;
    for (int64_t i = 0; i < n; ++i) {
      to[i * n + j] = {packed[j * n + i], is_pair ? packed[(j + 1) * n + i] : 0};
      if (is_pair) to[i * n + j + 1] = std::conj(to[i * n + j]);
    }
    j += is_pair;
  }
}

template <typename T>
void Eig(const Call& call) {
  using Real = RealOf<T>;
  using Complex = std::complex<Real>;
  static const Routine<T> geev("geev");
  const bool has_left = call.options[0], has_right = call.options[1];
  const int64_t n = call.operands[0].extent(-1);
  Batch batch(call, 2);
  const auto a = batch.Operand<T>(0);
  const auto values = batch.Result<Complex>(0);
  const auto left = has_left ? batch.Result<Complex>(1) : Item::Part<Complex>{};
  const auto right = batch.Result<Complex>(1 + has_left);
  const auto copy = batch.Reserve<T>(a.size);
  const auto packed_left = batch.Reserve<T>(left.size), packed_right = batch.Reserve<T>(right.size);
  const auto reals = batch.Reserve<Real>(2 * n);
  auto solve = [&](T* x, Complex* w, Real* parts, T* l, T* r, T* work, int64_t size) {
    const char left_job = has_left ? 'V' : 'N', right_job = has_right ? 'V' : 'N';
    const int64_t step = Leading(n);
    if constexpr (kIsComplex<T>)
      return geev(left_job, right_job, n, x, step, w, l, step, r, step, work, size, parts);
    else
      return geev(left_job, right_job, n, x, step, parts, parts ? parts + n : parts, l, step, r,
                  step, work, size);
  };
  const auto work = ReserveWork<T>(batch, [&](T* w, int64_t size) {
    Real real_size[1];  // The complex routine writes here during a query.
    solve(nullptr, nullptr, real_size, nullptr, nullptr, w, size);
  });
  batch.Run(20.0 * n * n * (n + 10), [&](Item item) {
    Real* parts = item[reals];
    Transpose(item[a], n, n, item[copy]);
    if (!AllFinite(item[a], a.size) || !solve(item[copy], item[values], parts, item[packed_left],
                                              item[packed_right], item[work], work.size))
      return FillWithNan(item, values, left, right);
    if constexpr (kIsComplex<T>) {
      if (has_left) Transpose(item[packed_left], n, n, item[left]);
      if (has_right) Transpose(item[packed_right], n, n, item[right]);
    } else {
      for (int64_t i = 0; i < n; ++i) item[values][i] = {parts[i], parts[n + i]};
      if (has_left) UnpackVectors(item[packed_left], parts + n, n, item[left]);
      if (has_right) UnpackVectors(item[packed_right], parts + n, n, item[right]);
    }
  });
}

template <typename T>
void Schur(const Call& call) {
  static const Routine<T> gees("gees");
  const char job = call.results.size() > 1 ? 'V' : 'N';
  const int64_t n = call.operands[0].extent(-1);
  Batch batch(call, 2);
  const auto a = batch.Operand<T>(0);
  const auto form = batch.Result<T>(0), vectors = batch.Result<T>(1);
  const ColumnMajor<T> t(batch, form, n, n), z(batch, vectors, n, n);
  const auto values = batch.Reserve<T>(n), more = batch.Reserve<T>(n);
  auto factor = [&](T* x, T* w, T* second, T* q, T* work, int64_t size) {
    int64_t selected;
    const int64_t step = Leading(n);
    if constexpr (kIsComplex<T>)
      return gees(job, 'N', nullptr, n, x, step, &selected, w, q, step, work, size, second,
                  nullptr);
    else
      return gees(job, 'N', nullptr, n, x, step, &selected, w, second, q, step, work, size,
                  nullptr);
  };
  const auto work = ReserveWork<T>(
      batch, [&](T* w, int64_t size) { factor(nullptr, nullptr, nullptr, nullptr, w, size); });
  batch.Run(20.0 * n * n * (n + 10), [&](Item item) {
    if (!AllFinite(item[a], a.size) || !factor(t.Load(item, item[a]), item[values], item[more],
                                               z.Data(item), item[work], work.size))
      return FillWithNan(item, form, vectors);
    t.Store(item);
    z.Store(item);
  });
}

template <typename T>
void ReorderSchur(const Call& call) {
  static const Routine<T> trsen("trsen");
  const int64_t n = call.operands[0].extent(-1);
  Batch batch(call, 2);
  const auto old_form = batch.Operand<T>(0), old_vectors = batch.Operand<T>(1);
  const auto selected = batch.Operand<bool>(2);
  const auto form = batch.Result<T>(0), vectors = batch.Result<T>(1);
  const ColumnMajor<T> t(batch, form, n, n), z(batch, vectors, n, n);
  const auto logicals = batch.Reserve<int64_t>(n);
  const auto values = batch.Reserve<T>(2 * n), work = batch.Reserve<T>(n);
  batch.Run(5.0 * n * n * n, [&](Item item) {
    std::copy_n(item[selected], n, item[logicals]);
    auto reorder = [&](auto... rest) {
      return trsen('N', 'V', item[logicals], n, t.Load(item, item[old_form]), n,
                   z.Load(item, item[old_vectors]), n, item[values], rest...);
    };
    int64_t count, integer_work;
    RealOf<T> unused;
    bool succeeded = AllFinite(item[old_form], form.size);
    if constexpr (kIsComplex<T>)
      succeeded = succeeded && reorder(&count, &unused, &unused, item[work], n);
    else
      succeeded = succeeded && reorder(item[values] + n, &count, &unused, &unused, item[work], n,
                                       &integer_work, 1);
    if (!succeeded) return FillWithNan(item, form, vectors);
    t.Store(item);
    z.Store(item);
  });
}

template <typename T>
void SchurSylvester(const Call& call) {
  static const Routine<T> trsyl3("trsyl3");
  const int64_t m = call.operands[0].extent(-1), n = call.operands[1].extent(-1);
  Batch batch(call, 2);
  const auto r = batch.Operand<T>(0), s = batch.Operand<T>(1), c = batch.Operand<T>(2);
  const auto result = batch.Result<T>(0);
  const auto r_copy = batch.Reserve<T>(r.size), s_copy = batch.Reserve<T>(s.size);
  const ColumnMajor<T> x(batch, result, m, n);
  // LAPACK keeps a few numbers for each pair of blocks, which have at least 8 rows.
  const int64_t blocks = std::max(m, n) / 8 + 1;
  const auto scales = batch.Reserve<RealOf<T>>(6 * blocks * (blocks + 1));
  const auto edges = batch.Reserve<int64_t>(2 * blocks + 2);
  batch.Run(1.0 * m * n * (m + n), [&](Item item) {
    Transpose(item[r], m, m, item[r_copy]);
    Transpose(item[s], n, n, item[s_copy]);
    RealOf<T> scale;
    auto solve = [&](auto... integer_work) {
      return trsyl3('N', 'N', 1, m, n, item[r_copy], m, item[s_copy], n, x.Load(item, item[c]), m,
                    &scale, integer_work..., item[scales], blocks + 1);
    };
    if (!AllFinite(item[r], r.size) || !AllFinite(item[s], s.size) ||
        !(kIsComplex<T> ? solve() : solve(item[edges], edges.size)))
      return FillWithNan(item, result);
    x.Store(item);
    for (int64_t i = 0; i < result.size; ++i) item[result][i] /= scale;
  });
}

// Each row of f follows from those below it. For the square root, that is by f f = t (Björck and
// Hammarling), and otherwise by f t = t f (Parlett), which needs distinct eigenvalues.
template <typename T>
void TriangularFunction(const Call& call) {
  const bool is_root = call.options[0];
  const int64_t n = call.operands[0].extent(-1);
  Batch batch(call, 2);
  const auto form = batch.Operand<T>(0), diagonal = batch.Operand<T>(1);
  const auto result = batch.Result<T>(0);
  auto evaluate = [&](Item item) {
    const T *t = item[form], *d = item[diagonal];
    T* f = item[result];
    for (int64_t i = n - 1; i >= 0; --i) {
      T* row = f + i * n;
      std::fill_n(row, i, T{});
      row[i] = d[i];
      for (int64_t j = i + 1; j < n; ++j)
        row[j] = is_root ? t[i * n + j] : t[i * n + j] * (d[j] - d[i]);
      for (int64_t k = i + 1; k < n; ++k) {
        if (row[k] != T{}) row[k] /= is_root ? d[i] + d[k] : t[k * n + k] - t[i * n + i];
        const T known = row[k], coupling = t[i * n + k];
        const T *f_row = f + k * n, *t_row = t + k * n;
        if (is_root)
          for (int64_t j = k + 1; j < n; ++j) row[j] -= known * f_row[j];
        else
          for (int64_t j = k + 1; j < n; ++j) row[j] += coupling * f_row[j] - known * t_row[j];
      }
    }
  };
  batch.Run(1.0 * n * n * n, evaluate, false);
}

JAVELIN_LINALG_KERNEL("eig", Eig);
JAVELIN_LINALG_KERNEL("schur", Schur);
JAVELIN_LINALG_KERNEL("reorder_schur", ReorderSchur);
JAVELIN_LINALG_KERNEL("schur_sylvester", SchurSylvester);
JAVELIN_LINALG_KERNEL("triangular_function", TriangularFunction);

}  // namespace
}  // namespace javelin
