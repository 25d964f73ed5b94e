// Runs a kernel on each matrix of a batch, with workspace for each thread.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "jaxlib/cpu/kernel.h"

namespace javelin {

// An array within the workspace.
template <typename T>
struct Slot {
  int64_t offset, size;
};

// What one thread sees while it works on one matrix.
class Item {
 public:
  Item(int64_t index, std::byte* workspace) : index_(index), workspace_(workspace) {}

  template <typename T>
  T* operator[](Slot<T> slot) const {
    return reinterpret_cast<T*>(workspace_ + slot.offset);
  }

  template <typename T>
  struct Part {
    T* data;
    int64_t size;  // Of each item.
  };

  template <typename T>
  T* operator[](Part<T> part) const {
    return part.data + index_ * part.size;
  }

 private:
  int64_t index_;
  std::byte* workspace_;
};

class Batch {
 public:
  // All tensors of `call` begin with the same batch axes, after which the first has `core_rank`.
  Batch(const Call& call, int core_rank) : call_(call), count_(call.operands[0].count(core_rank)) {}

  template <typename T>
  Item::Part<const T> Operand(size_t position) const {
    return PartOf<const T>(call_.operands[position]);
  }

  // One that the call does not have is null and empty.
  template <typename T>
  Item::Part<T> Result(size_t position) const {
    return position < call_.results.size() ? PartOf<T>(call_.results[position]) : Item::Part<T>{};
  }

  template <typename T>
  Slot<T> Reserve(int64_t size) {
    return {ReserveBytes(size, sizeof(T)), size};
  }

  // Calls `body` for each matrix, unless memory is short. A few large matrices go one by one, with
  // OpenBLAS on all threads. Otherwise each thread takes a share of the batch. So it does if the
  // body `uses_pool`, and cuts a matrix into tiles for our own threads.
  template <typename Body>
  void Run(double flops_each, const Body& body, bool uses_blas = true,
           bool uses_pool = false) const {
    RunRanges(flops_each, uses_blas, uses_pool,
              [&](int64_t begin, int64_t end, std::byte* workspace) {
                for (int64_t i = begin; i < end; ++i) body(Item(i, workspace));
              });
  }

 private:
  template <typename T>
  Item::Part<T> PartOf(const Tensor& tensor) const {
    return {tensor.As<T>(), count_ ? tensor.count() / count_ : 0};
  }

  int64_t ReserveBytes(int64_t size, int64_t element_bytes);
  void RunRanges(double flops_each, bool uses_blas, bool uses_pool,
                 const std::function<void(int64_t, int64_t, std::byte*)>& body) const;

  const Call& call_;
  const int64_t count_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace javelin
