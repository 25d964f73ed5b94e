#include "jaxlib/cpu/fft/ducc.h"

#include <complex>

#include "ducc0/fft/fftnd_impl.h"

namespace javelin {
namespace {

template <typename T>
ducc0::cfmav<T> Input(const DuccProblem& problem) {
  return {static_cast<const T*>(problem.input), problem.input_shape, problem.input_strides};
}

template <typename T>
ducc0::vfmav<T> Output(const DuccProblem& problem) {
  return {static_cast<T*>(problem.output), problem.output_shape, problem.output_strides};
}

}  // namespace

void JAVELIN_ENTRY(const DuccProblem& problem) {
  using Real = JAVELIN_REAL;
  using Complex = std::complex<Real>;
  const Real scale = problem.scale;
  if (problem.kind == FftKind::kFromReal) {
    ducc0::r2c(Input<Real>(problem), Output<Complex>(problem), problem.axes, true, scale,
               problem.threads);
  } else if (problem.kind == FftKind::kToReal) {
    ducc0::c2r(Input<Complex>(problem), Output<Real>(problem), problem.axes, false, scale,
               problem.threads);
  } else {
    ducc0::c2c(Input<Complex>(problem), Output<Complex>(problem), problem.axes,
               problem.kind == FftKind::kForward, scale, problem.threads);
  }
}

}  // namespace javelin
