#include "jaxlib/cpu/blas.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <stdexcept>

#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

std::string blas_path;

// A large factorization must not starve behind other threads' products.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t thread_count_lock = kUnlocked;

struct Library {
  Library() : handle(dlopen(blas_path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    if (handle == nullptr) {
      throw std::runtime_error("Cannot load OpenBLAS from '" + blas_path +
                               "'. Install it with `pip install scipy-openblas64`.");
    }
    all_threads = reinterpret_cast<int (*)()>(Find("openblas_get_num_threads"))();
    set_threads = reinterpret_cast<void (*)(int)>(Find("openblas_set_num_threads"));
    set_threads(1);
    // OpenBLAS's own handler hangs if its threads are busy. This later one runs before it, and so
    // covers a fork from C, which does not call `BeforeFork`.
    pthread_atfork([] { pthread_rwlock_wrlock(&thread_count_lock); },
                   [] { pthread_rwlock_unlock(&thread_count_lock); },
                   [] { thread_count_lock = kUnlocked; });
  }

  void* Find(const std::string& name) const {
    void* symbol = dlsym(handle, ("scipy_" + name + "64_").c_str());
    if (symbol == nullptr) throw std::runtime_error("'" + blas_path + "' lacks " + name + ".");
    return symbol;
  }

  void* handle;
  int all_threads;
  void (*set_threads)(int);
};

const Library& Loaded() {
  static const Library library;
  return library;
}

int ThreadsForOneUse() { return std::min<int64_t>(Loaded().all_threads, ThreadCount()); }

}  // namespace

void SetBlasPath(std::string path) { blas_path = std::move(path); }

void* BlasSymbol(const std::string& name) { return Loaded().Find(name); }

BlasUse::BlasUse(Threads threads) : threads_(ThreadsForOneUse() > 1 ? threads : kOneThread) {
  if (threads_ == kOneThread) {
    pthread_rwlock_rdlock(&thread_count_lock);
  } else {
    pthread_rwlock_wrlock(&thread_count_lock);
    Loaded().set_threads(ThreadsForOneUse());
  }
}

BlasUse::~BlasUse() {
  if (threads_ == kAllThreads) Loaded().set_threads(1);
  pthread_rwlock_unlock(&thread_count_lock);
}

}  // namespace javelin
