// A stable sort along the last axis, by radix where a row is long.

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/memory.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

constexpr int64_t kLongestInserted = 40;
constexpr int64_t kElementsPerTask = 1 << 16;
// With as much again to spare, this fits a core's own cache.
constexpr int64_t kCachedBytes = 1 << 18;
constexpr int kWideDigit = 11;

// Maps the bits of a key to an unsigned number in the order of `sort`: zeros are equal, and NaNs
// are equal and last.
template <typename Word>
struct Ranking {
  static constexpr Word kSign = Word{1} << (8 * sizeof(Word) - 1);
  static constexpr Word kNan = ~Word{0};
  Word infinity = 0;  // Zero for integers.
  Word flip = 0;

  Word operator()(Word bits) const {
    if (infinity == 0) return bits ^ flip;
    Word magnitude = bits & ~kSign, negative = -(bits >> (8 * sizeof(Word) - 1));
    Word rank = kSign + ((magnitude ^ negative) - negative);
    return magnitude > infinity ? kNan : rank;
  }

  // The key that has this rank, or one of them for zero and NaN.
  Word Key(Word rank) const {
    if (infinity == 0) return rank ^ flip;
    return rank < kSign ? Word(-rank) : Word(rank - kSign);
  }
};

// Calls `use(ranking)` with the ranking of a type of keys.
template <typename Use>
void WithRanking(XLA_FFI_DataType type, Use use) {
  switch (type) {
    case XLA_FFI_DataType_PRED:
    case XLA_FFI_DataType_U8:
      return use(Ranking<uint8_t>{});
    case XLA_FFI_DataType_S8:
      return use(Ranking<uint8_t>{.flip = 0x80});
    case XLA_FFI_DataType_U16:
      return use(Ranking<uint16_t>{});
    case XLA_FFI_DataType_S16:
      return use(Ranking<uint16_t>{.flip = 0x8000});
    case XLA_FFI_DataType_F16:
      return use(Ranking<uint16_t>{.infinity = 0x7C00});
    case XLA_FFI_DataType_BF16:
      return use(Ranking<uint16_t>{.infinity = 0x7F80});
    case XLA_FFI_DataType_U32:
      return use(Ranking<uint32_t>{});
    case XLA_FFI_DataType_S32:
      return use(Ranking<uint32_t>{.flip = 1u << 31});
    case XLA_FFI_DataType_F32:
      return use(Ranking<uint32_t>{.infinity = 0x7F800000});
    case XLA_FFI_DataType_U64:
      return use(Ranking<uint64_t>{});
    case XLA_FFI_DataType_S64:
      return use(Ranking<uint64_t>{.flip = uint64_t{1} << 63});
    case XLA_FFI_DataType_F64:
      return use(Ranking<uint64_t>{.infinity = uint64_t{0x7FF} << 52});
    default:
      throw std::invalid_argument("sort has no kernel for keys of this dtype.");
  }
}

// Moves the items to `to` in the stable order of one digit. Returns where the items of each digit
// end, or nothing, without moving them, if they all have the same one.
template <typename Item, typename Digit>
std::vector<uint32_t> Distribute(const Item* from, Item* to, int64_t size, int64_t radix,
                                 int64_t parts, Digit digit) {
  std::vector<uint32_t> table(parts * radix);
  auto each_part = [&](auto visit) {
    auto run = [&](int64_t part) {
      uint32_t* slots = table.data() + part * radix;
      const Item* end = from + size * (part + 1) / parts;
      for (const Item* item = from + size * part / parts; item < end; ++item) visit(*item, slots);
    };
    parts == 1 ? run(0) : InParallel(parts, run);
  };
  each_part([=](Item item, uint32_t* counts) { ++counts[digit(item)]; });
  uint32_t start = 0;
  for (int64_t value = 0; value < radix; ++value) {
    uint32_t first = start;
    for (int64_t part = 0; part < parts; ++part) {
      start += std::exchange(table[part * radix + value], start);
    }
    if (start - first == size) return {};
  }
  each_part([=](Item item, uint32_t* next) { to[next[digit(item)]++] = item; });
  table.erase(table.begin(), table.end() - radix);
  return table;
}

template <typename Item, typename Rank>
Item* SortByLeadingDigit(Item* items, Item* spare, int64_t size, int64_t parts, Rank rank,
                         int bits);

// Sorts `items` with the help of `spare`, and returns whichever of the two holds the result.
// Their ranks differ only in the lowest `bits`.
template <typename Item, typename Rank>
Item* SortItems(Item* items, Item* spare, int64_t size, int64_t parts, Rank rank, int bits) {
  if (size <= kLongestInserted * std::max(bits / 32, 1)) {
    for (int64_t i = 1; i < size; ++i) {
      Item item = items[i];
      int64_t place = i;
      for (; place > 0 && rank(item) < rank(items[place - 1]); --place)
        items[place] = items[place - 1];
      items[place] = item;
    }
    return items;
  }
  if (size * int64_t{sizeof(Item)} > kCachedBytes && bits > 16) {
    return SortByLeadingDigit(items, spare, size, parts, rank, bits);
  }
  int widest = size < (1 << 11) ? 8 : kWideDigit, passes = (bits + widest - 1) / widest;
  int width = (bits + passes - 1) / passes;
  for (int shift = 0; shift < bits; shift += width) {
    auto digit = [=, mask = (1u << width) - 1](Item item) { return (rank(item) >> shift) & mask; };
    if (!Distribute(items, spare, size, 1 << width, parts, digit).empty()) std::swap(items, spare);
  }
  return items;
}

// Cuts a long row into buckets, so that the passes over the other digits stay within the cache.
template <typename Item, typename Rank>
Item* SortByLeadingDigit(Item* items, Item* spare, int64_t size, int64_t parts, Rank rank,
                         int bits) {
  constexpr int64_t kRadix = 1 << kWideDigit;
  const int rest = bits - kWideDigit;
  auto digit = [=](Item item) { return (rank(item) >> rest) & (kRadix - 1); };
  std::vector<uint32_t> ends = Distribute(items, spare, size, kRadix, parts, digit);
  if (ends.empty()) return SortItems(items, spare, size, parts, rank, rest);
  auto sort_bucket = [&](int64_t begin, int64_t count, int64_t threads) {
    Item* sorted = SortItems(spare + begin, items + begin, count, threads, rank, rest);
    if (sorted != spare + begin) std::copy_n(sorted, count, spare + begin);
  };
  std::vector<std::pair<int64_t, int64_t>> small;
  for (int64_t begin = 0; int64_t end : ends) {
    int64_t count = end - begin, threads = std::min(parts, count / kElementsPerTask);
    if (threads > 1 && count > size / parts / 2) {
      sort_bucket(begin, count, threads);
    } else if (count > 1) {
      small.emplace_back(begin, count);
    }
    begin = end;
  }
  auto sort_small = [&](int64_t i) { sort_bucket(small[i].first, small[i].second, 1); };
  if (parts > 1) {
    InParallel(small.size(), sort_small);
  } else {
    for (size_t i = 0; i < small.size(); ++i) sort_small(i);
  }
  return spare;
}

struct Rows {
  int64_t begin, end, size;
  // How many threads share the work on each row.
  int64_t parts;
};

// Sorts ranks, which are quicker to take digits of than keys, and turns them back into keys.
template <typename Word>
[[gnu::target_clones("avx2", "default")]]
void SortValues(const Call& call, const Rows& rows, Ranking<Word> ranking) {
  const int64_t size = rows.size;
  auto spare = AllocateScratch<Word>(size);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Word* keys = call.operands[0].As<Word>() + row * size;
    Word* result = call.results[0].As<Word>() + row * size;
    std::transform(keys, keys + size, spare.get(), ranking);
    Word* ranks = SortItems(
        spare.get(), result, size, rows.parts, [](Word rank) { return rank; }, 8 * sizeof(Word));
    int64_t zero = std::lower_bound(ranks, ranks + size, ranking.kSign) - ranks;
    int64_t nan = std::lower_bound(ranks, ranks + size, ranking.kNan) - ranks;
    bool has_aliases =
        ranking.infinity != 0 && (nan < size || (zero < size && ranks[zero] == ranking.kSign));
    std::transform(ranks, ranks + size, result, [=](Word rank) { return ranking.Key(rank); });
    for (int64_t i = 0; has_aliases && i < size; ++i) {
      Word rank = ranking(keys[i]);
      if (rank == ranking.kSign) result[zero++] = keys[i];
      if (rank == ranking.kNan) result[nan++] = keys[i];
    }
  }
}

// Sorts each row of positions in `order` by one more key, which outranks those before it.
template <typename Word>
void Refine(const Tensor& key, const Rows& rows, Ranking<Word> ranking, uint32_t* order) {
  struct Item {
    Word rank;
    uint32_t position;
  };
  auto items = AllocateScratch<Item>(2 * rows.size);
  for (int64_t row = rows.begin; row < rows.end; ++row, order += rows.size) {
    const Word* keys = key.As<Word>() + row * rows.size;
    for (int64_t i = 0; i < rows.size; ++i) items[i] = {ranking(keys[order[i]]), order[i]};
    Item* sorted = SortItems(
        &items[0], &items[rows.size], rows.size, rows.parts, [](Item item) { return item.rank; },
        8 * sizeof(Word));
    for (int64_t i = 0; i < rows.size; ++i) order[i] = sorted[i].position;
  }
}

template <size_t kBytes>
void Permute(const Tensor& from, const Tensor& to, const Rows& rows, const uint32_t* order) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const char* source = from.As<char>() + row * rows.size * kBytes;
    char* target = to.As<char>() + row * rows.size * kBytes;
    for (int64_t i = 0; i < rows.size; ++i)
      std::memcpy(target + i * kBytes, source + *order++ * kBytes, kBytes);
  }
}

void SortTogether(const Call& call, const Rows& rows) {
  auto order = AllocateScratch<uint32_t>((rows.end - rows.begin) * rows.size);
  for (int64_t row = 0; row < rows.end - rows.begin; ++row) {
    std::iota(order.get() + row * rows.size, order.get() + (row + 1) * rows.size, uint32_t{0});
  }
  for (int64_t key = call.options[0]; key-- > 0;) {
    const Tensor& keys = call.operands[key];
    WithRanking(keys.type, [&](auto ranking) { Refine(keys, rows, ranking, order.get()); });
  }
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Tensor& from = call.operands[i];
    constexpr decltype(&Permute<1>) kByWidth[] = {Permute<1>, Permute<2>, Permute<4>, Permute<8>,
                                                  Permute<16>};
    kByWidth[std::countr_zero<uint64_t>(from.bytes / from.count())](from, call.results[i], rows,
                                                                    order.get());
  }
}

// The option is the number of leading operands that are keys. A row has under 2^32 elements.
void Sort(const Call& call) {
  const Tensor& first = call.operands[0];
  if (first.bytes == 0) return;
  int64_t count = first.count(1), size = first.extent(-1);
  // At the least, a second row of keys, or all positions and two rows of pairs.
  RequireMemory(call,
                call.operands.size() > 1 ? 4.0 * count * size + 16.0 * size : first.bytes / count);
  auto sort = [&](const Rows& rows) {
    if (call.operands.size() > 1) return SortTogether(call, rows);
    WithRanking(first.type, [&](auto ranking) { SortValues(call, rows, ranking); });
  };
  int64_t parts = std::min(ThreadCount(), size / kElementsPerTask);
  if (count < parts) return sort({0, count, size, parts});
  InParallelRanges(count, std::max<int64_t>(kElementsPerTask / 8 / size, 1),
                   [&](int64_t begin, int64_t end) { sort({begin, end, size, 1}); });
}

const Kernel kSort("sort", Sort);

}  // namespace
}  // namespace javelin
