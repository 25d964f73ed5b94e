// The commonest functions of float32, in forms that vectorize. Each is within 3 units in the last
// place, keeps subnormals, and gives the same bits on every processor.
//
// The polynomials are minimax fits, on the ranges that their comments give.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/threads.h"

#define INLINE [[gnu::always_inline]] inline

namespace javelin {
namespace {

constexpr int64_t kElementsPerTask = 1 << 15;

// log(2), with so few bits in the first part that its small multiples are exact.
constexpr float kLog2High = 0.693359375f, kLog2Low = std::numbers::ln2 - kLog2High;

// Coefficients begin with the highest power's.
INLINE float Polynomial(float x, float result, auto... coefficients) {
  ((result = result * x + coefficients), ...);
  return result;
}

INLINE float PowerOfTwo(uint32_t exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

// Added to a small number, this leaves the nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23f;

// exp(x) is (1 + excess) * 2 ** exponent.
struct Exponential {
  int32_t exponent;
  float excess;
};

INLINE Exponential SplitExp(float x) {
  const float rounded = x * std::numbers::log2e_v<float> + kRounder, n = rounded - kRounder;
  const int32_t exponent = std::bit_cast<uint32_t>(rounded) - std::bit_cast<uint32_t>(kRounder);
  const float r = x - n * kLog2High - n * kLog2Low;  // |r| <= log(2) / 2
  const float rest =
      Polynomial(r, 0.00138131448f, 0.00836941879f, 0.041668456f, 0.166665152f, 0.49999994f);
  return {exponent, r + r * r * rest};
}

// For an `x` whose exponential is a normal number.
INLINE float Expm1(float x) {
  const auto [exponent, excess] = SplitExp(x);
  return PowerOfTwo(exponent) * excess + (PowerOfTwo(exponent) - 1);
}

INLINE float Exp(float x) {
  const auto [exponent, excess] = SplitExp(std::max(std::min(x, 89.f), -104.f));
  // In two steps, since the whole power may not be a normal number.
  const int32_t half = exponent >> 1;
  return (1 + excess) * PowerOfTwo(half) * PowerOfTwo(exponent - half);
}

INLINE float Log(float x) {
  constexpr uint32_t kRootOfHalf = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const bool is_subnormal = x < 0x1p-126f;
  const uint32_t bits = std::bit_cast<uint32_t>(x * (is_subnormal ? 0x1p23f : 1)) - kRootOfHalf;
  const float n = (static_cast<int32_t>(bits) >> 23) - (is_subnormal ? 23 : 0);
  const float m = std::bit_cast<float>((bits & 0x7FFFFF) + kRootOfHalf) - 1;  // -0.3 < m < 0.42
  const float rest = Polynomial(m, -0.0763449967f, 0.127615824f, -0.13160184f, 0.142017573f,
                                -0.166233569f, 0.200012267f, -0.250008196f, 0.333333313f);
  float result = m + (m * m * (m * rest - 0.5f) + n * kLog2Low) + n * kLog2High;
  result = x == INFINITY ? x : result;
  result = x == 0 ? -INFINITY : result;
  return x >= 0 ? result : NAN;
}

INLINE float Tanh(float x) {
  const float grown = Expm1(2 * std::min(std::abs(x), 10.f));
  return std::copysign(grown / (grown + 2), x);
}

INLINE float Logistic(float x) {
  const float small = Exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

INLINE float Erf(float x) {
  const float size = std::min(std::abs(x), 4.f);
  const float excess = Polynomial(size * size, 7.88872057e-05f, -0.000802071183f, 0.00518951938f,
                                  -0.026854435f, 0.112835996f, -0.37612626f, 0.128379166f);  // < 1
  const float log_of_complement =
      Polynomial(size - 1, 0.000185560726f, -0.00182610715f, 0.00989080593f, -0.041500628f,
                 -0.84311837f, -2.6389668f, -1.84960556f);  // 1 <= size <= 4
  const float near = size + size * excess, far = -Expm1(log_of_complement);
  return std::copysign(size < 1 ? near : far, x);
}

// Beyond this, the multiple of pi / 2 would be rounded.
constexpr float kLargestAngle = 1 << 20;

// sin(x + kQuarterTurns * pi / 2).
template <uint32_t kQuarterTurns>
INLINE float Sine(float x) {
  constexpr double kQuarterHigh = 0x1.921FB544p0, kQuarterLow = 0x1.0B4611A626331p-34;
  const float rounded = static_cast<float>(x * (2 * std::numbers::inv_pi)) + kRounder;
  const uint32_t quadrant = std::bit_cast<uint32_t>(rounded) + kQuarterTurns;
  const double n = rounded - kRounder;
  const float r = x - n * kQuarterHigh - n * kQuarterLow, square = r * r;  // |r| < 0.84
  const float odd = Polynomial(square, -0.000194711043f, 0.00833182409f, -0.166666493f);
  const float even = Polynomial(square, 2.4386627e-05f, -0.00138869009f, 0.0416666381f);
  const float sine = std::copysign(r + r * square * odd, r);
  const float cosine = 1 + square * (square * even - 0.5f);
  const float result = quadrant & 1 ? cosine : sine;
  return quadrant & 2 ? -result : result;
}

template <float (*kFunction)(float)>
[[gnu::target_clones("avx512f", "avx2", "default")]]
void Map(const float* __restrict x, float* __restrict y, int64_t size) {
  // Each value is a long chain of steps, and the processor overlaps two such chains.
  const int64_t half = size / 2;
  for (int64_t i = 0; i < half; ++i) {
    y[i] = kFunction(x[i]);
    y[half + i] = kFunction(x[half + i]);
  }
  if (size % 2) y[size - 1] = kFunction(x[size - 1]);
}

[[gnu::target_clones("avx2", "default")]]
bool HasLargeAngle(const float* x, int64_t size) {
  int32_t found = 0;
  for (int64_t i = 0; i < size; ++i) found |= std::abs(x[i]) > kLargestAngle;
  return found;
}

template <uint32_t kQuarterTurns>
void MapSine(const float* x, float* y, int64_t size) {
  Map<Sine<kQuarterTurns>>(x, y, size);
  if (!HasLargeAngle(x, size)) return;
  for (int64_t i = 0; i < size; ++i) {
    const double angle = x[i];
    if (std::abs(angle) > kLargestAngle) y[i] = kQuarterTurns ? std::cos(angle) : std::sin(angle);
  }
}

template <void (*kMap)(const float*, float*, int64_t)>
void Run(const Call& call) {
  const Tensor &x = call.operands[0], &y = call.results[0];
  InParallelRanges(x.count(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    kMap(x.As<float>() + begin, y.As<float>() + begin, end - begin);
  });
}

const Kernel kExp("exp", Run<Map<Exp>>);
const Kernel kLog("log", Run<Map<Log>>);
const Kernel kTanh("tanh", Run<Map<Tanh>>);
const Kernel kLogistic("logistic", Run<Map<Logistic>>);
const Kernel kErf("erf", Run<Map<Erf>>);
const Kernel kSin("sin", Run<MapSine<0>>);
const Kernel kCos("cos", Run<MapSine<1>>);

}  // namespace
}  // namespace javelin
