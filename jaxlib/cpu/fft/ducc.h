// ducc's transforms, compiled once for each precision and set of vector instructions.

#pragma once

#include <cstddef>
#include <vector>

namespace javelin {

// The numbers are those of `jax.lax.FftType`.
enum class FftKind { kForward, kInverse, kFromReal, kToReal };

struct DuccProblem {
  FftKind kind;
  const void* input;
  void* output;  // A transform between complex arrays may be in place.
  std::vector<size_t> input_shape, output_shape;
  std::vector<ptrdiff_t> input_strides, output_strides;  // In elements.
  std::vector<size_t> axes;                              // The last is the halved one, if any is.
  double scale;
  size_t threads;
};

extern "C" {
void DuccFloatOnSse2(const DuccProblem& problem);
void DuccFloatOnAvx2(const DuccProblem& problem);
void DuccDoubleOnSse2(const DuccProblem& problem);
void DuccDoubleOnAvx2(const DuccProblem& problem);
}

}  // namespace javelin
