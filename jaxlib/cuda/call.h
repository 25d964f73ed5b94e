// What a kernel gets: its arrays, its stream with the libraries' handles for it, and memory.
//
//   template <typename T> void Negate(Call& call) { ... call.Overwritten<T>(0) ... }
//   JAVELIN_GPU_KERNEL("negate", Negate);
//
// jax/_src/linalg/gpu_kernels.py writes it as a custom call. No array is ever empty.

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "jaxlib/cuda/api.h"
#include "jaxlib/cuda/threads.h"
#include "xla/ffi/api/ffi.h"

namespace javelin::gpu {

// Matrices, one after another. A vector is a matrix of one column, and a scalar has one row too.
template <typename T>
struct Stack {
  T* data;
  int64_t count, rows, columns;

  int64_t size() const { return rows * columns; }
  T* operator[](int64_t item) const { return data + item * size(); }
};

// What the libraries keep for one stream of one device, each made when it is first needed.
struct Handles;

// What the routines with 64-bit sizes work in.
struct Workspace {
  void *device, *host;
  size_t device_bytes = 0, host_bytes = 0;
};

class Call {
 public:
  using Buffers = std::vector<xla::ffi::AnyBuffer>;

  Call(Stream stream, Handles& handles, xla::ffi::ScratchAllocator& allocator, Buffers operands,
       Buffers results, std::span<const int64_t> options)
      : options(options),
        stream_(stream),
        handles_(handles),
        allocator_(allocator),
        operands_(std::move(operands)),
        results_(std::move(results)) {}

  const std::span<const int64_t> options;

  xla::ffi::DataType element_type() const { return operands_.front().element_type(); }
  size_t result_count() const { return results_.size(); }

  // `rank` counts the axes after those of the batch.
  template <typename T>
  Stack<const T> Operand(size_t index, int rank = 2) const {
    return AsStack<const T>(operands_.at(index), rank);
  }

  template <typename T>
  Stack<T> Result(size_t index, int rank = 2) const {
    return AsStack<T>(results_.at(index), rank);
  }

  // The first result, which starts with the contents of this operand.
  template <typename T>
  Stack<T> Overwritten(size_t operand) const {
    const Stack<T> result = Result<T>(0);
    Copy(operands_.at(operand).untyped_data(), result.data, results_.front().size_bytes());
    return result;
  }

  template <typename T>
  Stack<T> CopyOf(const Stack<const T>& stack) {
    T* data = Scratch<T>(stack.count * stack.size());
    Copy(stack.data, data, stack.count * stack.size() * sizeof(T));
    return {data, stack.count, stack.rows, stack.columns};
  }

  // Memory on the device, for the work that this call puts on the stream.
  template <typename T>
  T* Scratch(int64_t count) {
    return static_cast<T*>(Allocate(count * sizeof(T)));
  }

  // Like `Scratch`, but each request may get the memory of the one before.
  template <typename T>
  T* Work(int64_t count) {
    if (const size_t bytes = count * sizeof(T); work_ == nullptr || bytes > work_bytes_)
      work_ = Allocate(work_bytes_ = bytes);
    return static_cast<T*>(work_);
  }

  // `query` is given places for the bytes on the device, and on the host.
  template <typename Query>
  Workspace Reserve(Query query) {
    Workspace work{};
    query(&work.device_bytes, &work.host_bytes);
    work.device = Work<char>(work.device_bytes);
    host_work_.resize(work.host_bytes);
    work.host = host_work_.data();
    return work;
  }

  template <typename T>
  T** Addresses(const Stack<T>& stack) {
    T** addresses = Scratch<T*>(stack.count);
    Launch("ListAddresses", stack.count, stack.data, int64_t{sizeof(T)} * stack.size(), addresses);
    return addresses;
  }

  // Starts a kernel of kernels.cu on `count` items, which becomes its last argument.
  template <typename... Arguments>
  void Launch(const char* name, int64_t count, Arguments... arguments) {
    static_assert(((sizeof(Arguments) == 8) && ...), "Kernels take pointers and 64-bit integers.");
    void* addresses[] = {&arguments..., &count};
    LaunchWith(name, count, addresses);
  }

  // Both wait for the stream.
  int Read(const int* on_device) const;
  void Write(int* on_device, int value) const;

  // Waits, if the stream may still use memory of the host.
  void Finish() const;

  VENDOR(blasHandle_t) blas();
  VENDOR(solverDnHandle_t) solver();
  VENDOR(solverDnParams_t) solver_parameters();
  SyevjInfo syevj_parameters();
  GesvdjInfo gesvdj_parameters();
  VENDOR(solverSpHandle_t) sparse_solver();
  VENDOR(sparseHandle_t) sparse();
  VENDOR(sparseMatDescr_t) general_matrix();

 private:
  template <typename T>
  static Stack<T> AsStack(const xla::ffi::AnyBuffer& buffer, int rank) {
    const auto core = buffer.dimensions().last(rank);
    const int64_t rows = rank > 0 ? core[0] : 1, columns = rank > 1 ? core[1] : 1;
    const int64_t count = buffer.element_count() / std::max<int64_t>(rows * columns, 1);
    return {static_cast<T*>(buffer.untyped_data()), count, rows, columns};
  }

  void Copy(const void* from, void* to, size_t bytes) const;
  void* Allocate(size_t bytes);
  void LaunchWith(const char* name, int64_t count, void** arguments);

  Stream stream_;
  Handles& handles_;
  xla::ffi::ScratchAllocator& allocator_;
  Buffers operands_, results_;
  void* work_ = nullptr;
  size_t work_bytes_ = 0;
  std::vector<char> host_work_;
};

// Calls `function(first, count)` for parts of a batch. The libraries put a batch along an axis of
// their grids that ends at 65535.
template <typename Function>
void ForEachPart(int64_t count, Function function, int64_t largest = 32768) {
  for (int64_t first = 0; first < count; first += largest)
    function(first, std::min(largest, count - first));
}

// Registers a function, which reports an error by throwing.
struct Kernel {
  Kernel(const char* name, void (*function)(Call&));
};

}  // namespace javelin::gpu

// Registers a template, whose type is that of the first operand.
#define JAVELIN_GPU_KERNEL(name, Template)                        \
  const Kernel k##Template(name, [](Call& call) {                 \
    switch (call.element_type()) {                                \
      case xla::ffi::F32:                                         \
        return Template<float>(call);                             \
      case xla::ffi::F64:                                         \
        return Template<double>(call);                            \
      case xla::ffi::C64:                                         \
        return Template<Complex64>(call);                         \
      case xla::ffi::C128:                                        \
        return Template<Complex128>(call);                        \
      default:                                                    \
        throw std::invalid_argument("It cannot take this type."); \
    }                                                             \
  })
