#include "jaxlib/cpu/elementary.h"

#include <cmath>
#include <complex>
#include <type_traits>

namespace javelin {
namespace {

// Most functions compute single precision in double, and round once.
using Complex = std::complex<double>;

template <typename T, typename Function>
void OnReals(void* vectors, int64_t lanes) {
  T* x = static_cast<T*>(vectors);
  for (int64_t i = 0; i < lanes; ++i) {
    if constexpr (std::is_invocable_v<Function, double>) {
      x[i] = Function()(x[i]);
    } else {
      x[i] = Function()(x[i], x[lanes + i]);
    }
  }
}

template <typename T, typename Function>
void OnComplex(void* vectors, int64_t lanes) {
  T* x = static_cast<T*>(vectors);
  for (int64_t i = 0; i < lanes; ++i) {
    Complex z(x[i], x[lanes + i]);
    if constexpr (std::is_invocable_v<Function, Complex>) {
      z = Function()(z);
    } else {
      z = Function()(z, Complex(x[2 * lanes + i], x[3 * lanes + i]));
    }
    x[i] = z.real();
    x[lanes + i] = z.imag();
  }
}

Complex Power(Complex x, Complex y) {
  if (y == 0.0) return 1;
  if (x == 0.0) return y.real() > 0 ? Complex(0) : Complex(NAN, NAN);
  const double n = y.real();
  if (y.imag() != 0 || n != std::trunc(n) || std::abs(n) >= 100) return std::pow(x, y);
  return std::pow(x, static_cast<int>(n));  // By multiplications, as NumPy does.
}

Complex ExpMinusOne(Complex z) {
  const double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex LogOfOnePlus(Complex z) {
  const double x = z.real(), y = z.imag();
  if (std::abs(z) >= 0.5) return std::log(1.0 + z);
  return {0.5 * std::log1p(x * (2 + x) + y * y), std::atan2(y, 1 + x)};
}

Complex Angle(Complex y, Complex x) {
  const Complex i(0, 1);
  return -i * std::log((x + i * y) / std::sqrt(x * x + y * y));
}

std::map<std::string, ElementaryFunction> MakeTable() {
  std::map<std::string, ElementaryFunction> table;
  auto real = [&]<typename Function>(std::string name, Function) {
    table[name + "_f32"] = OnReals<float, Function>;
    table[name + "_f64"] = OnReals<double, Function>;
  };
  auto complex = [&]<typename Function>(std::string name, Function) {
    table[name + "_c64"] = OnComplex<float, Function>;
    table[name + "_c128"] = OnComplex<double, Function>;
  };
  real("sine", [](auto x) { return std::sin(x); });
  real("cosine", [](auto x) { return std::cos(x); });
  real("tan", [](double x) { return std::tan(x); });
  real("erfc", [](double x) { return std::erfc(x); });
  real("power", [](double x, double y) { return std::pow(x, y); });
  real("remainder", [](double x, double y) { return std::fmod(x, y); });
  complex("sine", [](Complex z) { return std::sin(z); });
  complex("cosine", [](Complex z) { return std::cos(z); });
  complex("tan", [](Complex z) { return std::tan(z); });
  complex("sinh", [](Complex z) { return std::sinh(z); });
  complex("cosh", [](Complex z) { return std::cosh(z); });
  complex("tanh", [](Complex z) { return std::tanh(z); });
  complex("asin", [](Complex z) { return std::asin(z); });
  complex("acos", [](Complex z) { return std::acos(z); });
  complex("atan", [](Complex z) { return std::atan(z); });
  complex("asinh", [](Complex z) { return std::asinh(z); });
  complex("acosh", [](Complex z) { return std::acosh(z); });
  complex("atanh", [](Complex z) { return std::atanh(z); });
  complex("exponential", [](Complex z) { return std::exp(z); });
  complex("exponential_minus_one", [](Complex z) { return ExpMinusOne(z); });
  complex("log", [](Complex z) { return std::log(z); });
  complex("log_plus_one", [](Complex z) { return LogOfOnePlus(z); });
  complex("sqrt", [](Complex z) { return std::sqrt(z); });
  complex("power", [](Complex x, Complex y) { return Power(x, y); });
  complex("atan2", [](Complex y, Complex x) { return Angle(y, x); });
  return table;
}

}  // namespace

const std::map<std::string, ElementaryFunction>& ElementaryFunctions() {
  static const auto* table = new auto(MakeTable());
  return *table;
}

}  // namespace javelin
