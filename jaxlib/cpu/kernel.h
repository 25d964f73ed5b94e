// Kernels that serve both engines. A new one needs only its own file:
//
//   void Negate(const Call& call) { ... call.operands[0].As<float>() ... }
//   const Kernel kNegate("negate", Negate);
//
// jax/_src/host/cpu_kernels.py then runs it on NumPy arrays, or writes it as a custom call.

#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "xla/ffi/api/c_api.h"

namespace javelin {

// A dense array in row-major order.
struct Tensor {
  void* data;
  XLA_FFI_DataType type;
  std::span<const int64_t> shape;
  int64_t bytes;

  template <typename T>
  T* As() const {
    return static_cast<T*>(data);
  }

  // A negative axis counts from the end.
  int64_t extent(int axis) const { return shape[axis < 0 ? shape.size() + axis : axis]; }

  // The product of the extents, without the last `core_rank` of them.
  int64_t count(int core_rank = 0) const {
    int64_t product = 1;
    for (int64_t extent : shape.first(shape.size() - core_rank)) product *= extent;
    return product;
  }
};

// Operands are read-only. Results arrive uninitialised, and overlap nothing. Any may be empty.
struct Call {
  std::vector<Tensor> operands, results;
  std::span<const int64_t> options;
  // If set, the tensors have no data, and the kernel only says how much workspace a thread needs.
  // Only kernels that go through `Batch` can be asked.
  int64_t* workspace_bytes = nullptr;
};

// Registers a function, for as long as the library is loaded. It runs without the GIL, and reports
// an error by throwing.
class Kernel {
 public:
  Kernel(const char* name, void (*function)(const Call&));

  void Run(const Call& call) const;

  static const std::map<std::string, const Kernel*, std::less<>>& All();
  static const Kernel& Named(std::string_view name);

  // The custom call that runs any kernel. Its attributes are `kernel`, a name, and `options`.
  static XLA_FFI_Handler* Handler();

 private:
  void (*function_)(const Call&);
};

struct OutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Says how much the process may ever hold.
void SetMemoryLimit(double bytes);

// Throws OutOfMemory if the call's arrays and `more_bytes` exceed that.
// Linux would grant such an allocation, and kill the process once it is filled.
void RequireMemory(const Call& call, double more_bytes);

}  // namespace javelin
