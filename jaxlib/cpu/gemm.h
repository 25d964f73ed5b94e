// OpenBLAS's matrix product, on matrices in row-major order. The caller holds a `BlasUse`.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <new>

#include "jaxlib/cpu/blas.h"

namespace javelin {

enum Cblas : int { kRowMajor = 101, kAsItIs = 111, kTransposed = 112 };

// out[m, n] = x[m, k] @ y[k, n], where T is float or double.
template <typename T>
class Gemm {
 public:
  // Loads OpenBLAS, and throws if that fails.
  Gemm() {
    static void* const symbol = BlasSymbol(sizeof(T) == 4 ? "cblas_sgemm" : "cblas_dgemm");
    function_ = reinterpret_cast<Function>(symbol);
  }

  void operator()(Cblas x_form, Cblas y_form, int64_t m, int64_t n, int64_t k, const T* x,
                  int64_t x_step, const T* y, int64_t y_step, T* out, int64_t out_step) const {
    // Each call takes the first of OpenBLAS's buffers that is free.
    static std::atomic<int> running = 0, most_running = 0;
    if (const int count = ++running; count > most_running) {
      most_running = count;
      FillBuffer();
    }
    Multiply(x_form, y_form, m, n, k, x, x_step, y, y_step, out, out_step);
    --running;
  }

 private:
  void Multiply(Cblas x_form, Cblas y_form, int64_t m, int64_t n, int64_t k, const T* x,
                int64_t x_step, const T* y, int64_t y_step, T* out, int64_t out_step) const {
    function_(kRowMajor, x_form, y_form, m, n, k, 1, x, x_step, y, y_step, 0, out, out_step);
  }

  // OpenBLAS's kernel for AVX2 prefetches from pages of its buffer that only a wide product writes.
  // While they are not mapped, each prefetch walks the page tables, which can triple the time.
  void FillBuffer() const {
    constexpr int64_t m = 48, n = 700, k = 320;
    const std::unique_ptr<T[]> zeros(new (std::nothrow) T[(k + m) * n]());
    if (zeros) Multiply(kAsItIs, kAsItIs, m, n, k, &zeros[0], k, &zeros[0], n, &zeros[k * n], n);
  }

  using Function = void (*)(Cblas, Cblas, Cblas, int64_t, int64_t, int64_t, T, const T*, int64_t,
                            const T*, int64_t, T, T*, int64_t);
  Function function_;
};

}  // namespace javelin
