// Random numbers from the Threefry-2x32 block cipher with 20 rounds, in counter mode.
// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (SC 2011).
//
// Each kernel takes keys uint32[..., 2], and fills one stream along its results' last axis for
// each.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

constexpr uint32_t kKeyParity = 0x1BD11BDA;
constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
constexpr int64_t kCountersPerTask = 1 << 12;
constexpr int kTileSize = 128;

// Counters that are enciphered together. Each has its own key, so that many short streams fill the
// vector units as well as one long stream does.
struct alignas(64) Tile {
  uint32_t key0[kTileSize], key1[kTileSize], high[kTileSize], low[kTileSize];
  int size;
};

// The next counter to encipher. A stream's counters begin at its start, or else at zero.
struct Cursor {
  const uint32_t* keys;
  const uint32_t* starts;
  int64_t length, stream, offset;
};

[[gnu::target_clones("avx512f", "avx2", "default")]]
void Fill(Cursor& __restrict cursor, Tile& __restrict tile) {
  for (int filled = 0; filled < tile.size;) {
    const int count = std::min<int64_t>(tile.size - filled, cursor.length - cursor.offset);
    const uint32_t key0 = cursor.keys[2 * cursor.stream], key1 = cursor.keys[2 * cursor.stream + 1];
    const uint64_t first = cursor.offset + (cursor.starts ? cursor.starts[cursor.stream] : 0);
    const uint32_t high = first >> 32, low = first;
    for (int i = 0; i < count; ++i) {
      tile.key0[filled + i] = key0;
      tile.key1[filled + i] = key1;
      tile.low[filled + i] = low + i;
      tile.high[filled + i] = high + (low + i < low);
    }
    filled += count;
    cursor.offset += count;
    if (cursor.offset == cursor.length) ++cursor.stream, cursor.offset = 0;
  }
}

[[gnu::target_clones("avx512f", "avx2", "default")]]
void Encipher(Tile& tile) {
  for (int i = 0, size = tile.size; i < size; ++i) {
    const uint32_t key0 = tile.key0[i], key1 = tile.key1[i];
    const uint32_t schedule[3] = {key0, key1, key0 ^ key1 ^ kKeyParity};
    uint32_t x = tile.high[i] + key0, y = tile.low[i] + key1;
#pragma GCC unroll 5
    for (uint32_t group = 0; group < 5; ++group) {
#pragma GCC unroll 4
      for (int rotation : kRotations[group % 2]) {
        x += y;
        y = std::rotl(y, rotation) ^ x;
      }
      x += schedule[(group + 1) % 3];
      y += schedule[(group + 2) % 3] + group + 1;
    }
    tile.high[i] = x;
    tile.low[i] = y;
  }
}

// Calls `store(tile, position)` with the enciphered counters of all positions of the results.
template <typename Store>
void ForEachTile(const Call& call, const uint32_t* starts, Store store) {
  const int64_t length = call.results[0].extent(-1), size = call.results[0].count();
  if (size == 0) return;
  InParallelRanges(size, kCountersPerTask, [&](int64_t begin, int64_t end) {
    Cursor cursor{call.operands[0].As<uint32_t>(), starts, length, begin / length, begin % length};
    Tile tile;
    for (; begin < end; begin += kTileSize) {
      tile.size = std::min<int64_t>(kTileSize, end - begin);
      Fill(cursor, tile);
      Encipher(tile);
      store(tile, begin);
    }
  });
}

// The coefficients are in order of falling degree.
template <size_t kCount>
[[gnu::always_inline]] inline float Polynomial(const float (&coefficients)[kCount], float x) {
  float sum = coefficients[0];
#pragma GCC unroll 16
  for (size_t i = 1; i < kCount; ++i) sum = sum * x + coefficients[i];
  return sum;
}

// The logarithm of a positive normal number. Unlike the C library's, it is vectorized.
[[gnu::always_inline]] inline float Logarithm(float x) {
  constexpr float kSeries[] = {2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2.0f};
  constexpr int32_t kRootHalf = std::bit_cast<int32_t>(1 / std::numbers::sqrt2_v<float>);
  const int32_t bits = std::bit_cast<int32_t>(x), exponent = (bits - kRootHalf) >> 23;
  const float near_one = std::bit_cast<float>(bits - (exponent << 23));
  const float ratio = (near_one - 1) / (near_one + 1);
  return exponent * std::numbers::ln2_v<float> + ratio * Polynomial(kSeries, ratio * ratio);
}

// Giles, "Approximating the erfinv function" (GPU Computing Gems, 2011). With w = -log(1 - u^2),
// erfinv(u) / u is a polynomial in w - 2.5 up to w = 5, and in sqrt(w) - 3 beyond.
constexpr float kCentre[] = {2.81022636e-08f,  3.43273939e-07f, -3.5233877e-06f,
                             -4.39150654e-06f, 0.00021858087f,  -0.00125372503f,
                             -0.00417768164f,  0.246640727f,    1.50140941f};
constexpr float kTail[] = {-0.000200214257f, 0.000100950558f, 0.00134934322f,
                           -0.00367342844f,  0.00573950773f,  -0.0076224613f,
                           0.00943887047f,   1.00167406f,     2.83297682f};

[[gnu::target_clones("avx512f", "avx2", "default")]]
void StoreNormal(const Tile& __restrict tile, float* __restrict result) {
  constexpr float kRootTwo = std::numbers::sqrt2_v<float>;
  const int size = tile.size;
  float u[kTileSize], w[kTileSize];
  int tails = 0;
  for (int i = 0; i < size; ++i) {
    const int32_t mantissa = (tile.high[i] ^ tile.low[i]) >> 9;
    u[i] = mantissa * 0x1p-22f + (0x1p-24f - 1);
    w[i] = -Logarithm((1 - u[i]) * (1 + u[i]));
    tails += w[i] >= 5;
  }
  for (int i = 0; i < size; ++i) result[i] = kRootTwo * (Polynomial(kCentre, w[i] - 2.5f) * u[i]);
  for (int i = 0; tails > 0; ++i) {
    if (w[i] < 5) continue;
    result[i] = kRootTwo * (Polynomial(kTail, std::sqrt(w[i]) - 3) * u[i]);
    --tails;
  }
}

// Also takes starts uint32[...], and gives the high and the low words.
const Kernel kWords("threefry_words", [](const Call& call) {
  ForEachTile(call, call.operands[1].As<uint32_t>(), [&](const Tile& tile, int64_t position) {
    std::copy_n(tile.high, tile.size, call.results[0].As<uint32_t>() + position);
    std::copy_n(tile.low, tile.size, call.results[1].As<uint32_t>() + position);
  });
});

const Kernel kBits("threefry_bits", [](const Call& call) {
  ForEachTile(call, nullptr, [&](const Tile& tile, int64_t position) {
    std::transform(tile.high, tile.high + tile.size, tile.low,
                   call.results[0].As<uint32_t>() + position, std::bit_xor());
  });
});

const Kernel kNormal("threefry_normal", [](const Call& call) {
  ForEachTile(call, nullptr, [&](const Tile& tile, int64_t position) {
    StoreNormal(tile, call.results[0].As<float>() + position);
  });
});

}  // namespace
}  // namespace javelin
