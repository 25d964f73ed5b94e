#include "jaxlib/python/copying.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "jaxlib/pjrt/host_memory.h"

namespace javelin {
namespace {

// Calls `visit` on dense runs of the elements, in row-major order, as the native NumPy type `T`.
template <typename T, typename Visit>
void ForEachRun(PyArrayObject* source, int numpy_type, Visit visit) {
  if (PyArray_ISCARRAY_RO(source)) {
    return visit(std::span(static_cast<const T*>(PyArray_DATA(source)), PyArray_SIZE(source)));
  }
  py::object dtype = Own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(numpy_type)));
  constexpr npy_uint32 kFlags = NPY_ITER_READONLY | NPY_ITER_EXTERNAL_LOOP | NPY_ITER_BUFFERED |
                                NPY_ITER_CONTIG | NPY_ITER_ALIGNED | NPY_ITER_NBO;
  std::unique_ptr<NpyIter, int (*)(NpyIter*)> iterator(
      NpyIter_New(source, kFlags, NPY_CORDER, NPY_EQUIV_CASTING,
                  reinterpret_cast<PyArray_Descr*>(dtype.ptr())),
      NpyIter_Deallocate);
  NpyIter_IterNextFunc* next = iterator ? NpyIter_GetIterNext(iterator.get(), nullptr) : nullptr;
  if (next == nullptr) throw py::error_already_set();
  do {
    visit(std::span(reinterpret_cast<const T*>(*NpyIter_GetDataPtrArray(iterator.get())),
                    *NpyIter_GetInnerLoopSizePtr(iterator.get())));
  } while (next(iterator.get()));
}

// Keeps the low half of each integer. Returns whether all lie within 2^32 above `lowest`.
[[gnu::target_clones("avx2", "default"), gnu::optimize("O3")]]
bool KeepLowHalves(const uint64_t* from, size_t count, uint64_t lowest, uint32_t* to) {
  uint64_t distances = 0;
  for (size_t i = 0; i < count; ++i) {
    to[i] = static_cast<uint32_t>(from[i]);
    distances |= from[i] - lowest;
  }
  return distances >> 32 == 0;
}

[[gnu::target_clones("avx2", "default"), gnu::optimize("O3")]]
void CopyAsZeroOrOne(const uint8_t* from, size_t count, uint8_t* to) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i] != 0;
}

[[noreturn]] void RaiseOverflow(PyArrayObject* source, const ArrayType& type, size_t position) {
  py::handle array(reinterpret_cast<PyObject*>(source));
  py::list index;
  size_t rest = position;
  for (int axis = PyArray_NDIM(source) - 1; axis >= 0; rest /= PyArray_DIM(source, axis--)) {
    index.insert(0, rest % PyArray_DIM(source, axis));
  }
  py::str place = index.empty() ? py::str("") : py::str(" at index {}").format(index);
  Raise(PyExc_OverflowError,
        "The %s value %S%S does not fit in %S, so it does not survive narrowing. Set "
        "jax_enable_x64 to keep 64-bit integers, or cast it first with `astype`: to a float, or to "
        "%S if it should wrap around.",
        PyArray_ISUNSIGNED(source) ? "uint64" : "int64", array.attr("item")(position).ptr(),
        place.ptr(), type.dtype_object, type.dtype_object);
}

void NarrowIntegers(PyArrayObject* source, const ArrayType& type, uint32_t* const first) {
  const bool is_unsigned = PyArray_ISUNSIGNED(source);
  const uint64_t lowest = is_unsigned ? 0 : int64_t{std::numeric_limits<int32_t>::min()};
  uint32_t* next = first;
  ForEachRun<uint64_t>(source, is_unsigned ? NPY_UINT64 : NPY_INT64, [&](auto run) {
    if (!KeepLowHalves(run.data(), run.size(), lowest, next)) {
      auto lost = std::ranges::find_if(run, [&](uint64_t x) { return (x - lowest) >> 32 != 0; });
      // Another thread may have changed the element since.
      const size_t offset = std::min<size_t>(lost - run.begin(), run.size() - 1);
      RaiseOverflow(source, type, next - first + offset);
    }
    next += run.size();
  });
}

bool NarrowsIntegers(PyArrayObject* source, const ArrayType& type) {
  const auto narrowed = PyArray_ISUNSIGNED(source) ? PJRT_Buffer_Type_U32 : PJRT_Buffer_Type_S32;
  return PyArray_ISINTEGER(source) && PyArray_ITEMSIZE(source) == 8 &&
         PyTypeNum_ISINTEGER(type.dtype->storage->type_num) && type.dtype->element == narrowed;
}

// NumPy starts a loop for each row, which takes longer than copying so few elements.
constexpr int64_t kLongestShortRow = 16, kRowsInTable = 16, kFewestForTable = 512;

// Copies each matrix of the last two axes by a table of where the words of its first rows lie.
template <int kWordBytes>
void CopyMatrices(PyArrayObject* source, int64_t words, int64_t word_step, char* to) {
  const int axis = PyArray_NDIM(source) - 2;
  const int64_t rows = PyArray_DIM(source, axis), row_step = PyArray_STRIDE(source, axis);
  int64_t table[kRowsInTable * kLongestShortRow];
  for (int64_t i = 0; i < kRowsInTable * words; ++i)
    table[i] = i / words * row_step + i % words * word_step;
  const int64_t count = PyArray_SIZE(source) / rows / PyArray_DIM(source, axis + 1);
  for (int64_t matrix = 0; matrix < count; ++matrix) {
    const char* first = PyArray_BYTES(source);
    for (int64_t a = axis - 1, rest = matrix; a >= 0; rest /= PyArray_DIM(source, a--))
      first += rest % PyArray_DIM(source, a) * PyArray_STRIDE(source, a);
    for (int64_t row = 0; row < rows; row += kRowsInTable) {
      const char* from = first + row * row_step;
      const int64_t length = std::min(kRowsInTable, rows - row) * words;
#pragma GCC unroll 4
      for (int64_t i = 0; i < length; ++i, to += kWordBytes)
        std::memcpy(to, from + table[i], kWordBytes);
    }
  }
}

// Returns whether it has copied them.
bool CopyIfRowsAreShort(PyArrayObject* given, const ArrayType& type, char* to) {
  const int64_t item = PyArray_ITEMSIZE(given);
  if (PyArray_SIZE(given) < kFewestForTable || !std::has_single_bit<uint64_t>(item) || item > 16 ||
      !PyArray_EquivTypes(PyArray_DESCR(given), type.dtype->storage))
    return false;
  const py::object squeezed = Own(PyArray_Squeeze(given));
  auto* source = reinterpret_cast<PyArrayObject*>(squeezed.ptr());
  const int last = PyArray_NDIM(source) - 1;
  if (last < 1 || PyArray_DIM(source, last) > kLongestShortRow ||
      PyArray_DIM(source, last - 1) < kRowsInTable / 2)
    return false;
  // A row whose elements follow each other goes in the largest words that divide it.
  const int64_t bytes = item * PyArray_DIM(source, last);
  const bool is_dense = PyArray_STRIDE(source, last) == item;
  const int64_t word = is_dense ? std::gcd(bytes, 16) : item;
  constexpr std::array kCopiers = {CopyMatrices<1>, CopyMatrices<2>, CopyMatrices<4>,
                                   CopyMatrices<8>, CopyMatrices<16>};
  kCopiers[std::countr_zero<uint64_t>(word)](source, bytes / word,
                                             is_dense ? word : PyArray_STRIDE(source, last), to);
  return true;
}

}  // namespace

py::object NumpyOver(const void* data, const ArrayType& type, int flags) {
  const std::vector<int64_t>& dimensions = type.physical.dimensions;
  Py_INCREF(type.dtype->storage);
  return Own(PyArray_NewFromDescr(&PyArray_Type, type.dtype->storage, dimensions.size(),
                                  dimensions.data(), nullptr, const_cast<void*>(data), flags,
                                  nullptr));
}

bool IsStoredAs(PyArrayObject* source, const ArrayType& type) {
  return PyArray_IS_C_CONTIGUOUS(source) &&
         PyArray_EquivTypes(PyArray_DESCR(source), type.dtype->storage);
}

std::shared_ptr<const void> Copy(PyArrayObject* source, const ArrayType& type) {
  size_t bytes = type.physical.host_bytes;
  std::shared_ptr<void> memory = AllocateHostMemory(bytes);
  if (PyArray_NBYTES(source) == 0) {
    std::memset(memory.get(), 0, bytes);  // float0 has no bytes in NumPy, but has here.
  } else if (IsStoredAs(source, type)) {
    std::memcpy(memory.get(), PyArray_DATA(source), bytes);
  } else if (!CopyIfRowsAreShort(source, type, static_cast<char*>(memory.get()))) {
    py::object target = NumpyOver(memory.get(), type, NPY_ARRAY_CARRAY);
    if (PyArray_CopyInto(reinterpret_cast<PyArrayObject*>(target.ptr()), source) < 0)
      throw py::error_already_set();
  }
  return memory;
}

std::shared_ptr<const void> CopyForeign(PyArrayObject* source, const ArrayType& type) {
  const bool is_mask = PyArray_ISBOOL(source) && type.dtype->storage->type_num == NPY_BOOL;
  if (PyArray_NBYTES(source) == 0 || !(is_mask || NarrowsIntegers(source, type)))
    return Copy(source, type);
  std::shared_ptr<void> memory = AllocateHostMemory(type.physical.host_bytes);
  if (is_mask) {
    auto* next = static_cast<uint8_t*>(memory.get());
    ForEachRun<uint8_t>(source, NPY_BOOL, [&](auto run) {
      CopyAsZeroOrOne(run.data(), run.size(), next);
      next += run.size();
    });
  } else {
    NarrowIntegers(source, type, static_cast<uint32_t*>(memory.get()));
  }
  return memory;
}

}  // namespace javelin
