// The kernel "fft": x -> its transform over the last axes.
//
// The options are the `FftKind`, the number of axes, and whether to keep to SSE2, which lets tests
// reach the code for older processors. Inverse transforms are divided by their length.

#include <cstring>

#include "jaxlib/cpu/fft/ducc.h"
#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// Without batch axes, ducc takes faster ways through one long transform.
void Describe(const Tensor& x, int rank, std::vector<size_t>& shape,
              std::vector<ptrdiff_t>& strides) {
  shape.assign(x.shape.end() - rank, x.shape.end());
  if (x.count(rank) > 1) shape.insert(shape.begin(), x.count(rank));
  strides.assign(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape[axis];
}

void Fft(const Call& call) {
  const Tensor &x = call.operands[0], &y = call.results[0];
  const auto kind = static_cast<FftKind>(call.options[0]);
  const int rank = call.options[1];
  if (y.bytes == 0) return;
  if (x.bytes == 0) return void(std::memset(y.data, 0, y.bytes));
  // A long transform needs a copy of its data, and as much for its roots of unity.
  RequireMemory(call, 2.0 * y.bytes / y.count(rank));

  DuccProblem problem{.kind = kind,
                      .input = x.data,
                      .output = y.data,
                      .scale = 1,
                      .threads = static_cast<size_t>(ThreadCount())};
  Describe(x, rank, problem.input_shape, problem.input_strides);
  Describe(y, rank, problem.output_shape, problem.output_strides);
  for (int i = rank; i > 0; --i) problem.axes.push_back(problem.input_shape.size() - i);
  if (kind == FftKind::kInverse || kind == FftKind::kToReal)
    problem.scale = 1.0 / (y.count() / y.count(rank));

  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool on_avx2 = has_avx2 && !call.options[2];
  const Tensor& spectrum = kind == FftKind::kToReal ? x : y;
  if (spectrum.type == XLA_FFI_DataType_C128) {
    (on_avx2 ? DuccDoubleOnAvx2 : DuccDoubleOnSse2)(problem);
  } else {
    (on_avx2 ? DuccFloatOnAvx2 : DuccFloatOnSse2)(problem);
  }
}

const Kernel kFft("fft", Fft);

}  // namespace
}  // namespace javelin
