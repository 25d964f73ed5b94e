#include "jaxlib/cpu/exit.h"

#include <dirent.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace javelin {
namespace {

// A thread of another library may run for ever.
constexpr std::chrono::milliseconds kLongestAttempt(500);
constexpr std::chrono::microseconds kSignalInterval(100);
// One thread can wake another between the looks at each, so a single quiet round proves nothing.
constexpr int kQuietRounds = 3;

struct Range {
  bool Contains(uintptr_t address) const { return begin <= address && address < end; }
  uintptr_t begin, end;
};

// Neither is ever destroyed, since a signal may arrive late.
auto& named_libraries = *new std::vector<uintptr_t>;
// The code of all other libraries. A thread in libc, for one, may hold a lock that `exit` needs.
auto& foreign_code = *new std::vector<Range>;

int AddIfForeign(dl_phdr_info* library, size_t, void*) {
  std::vector<Range> code;
  bool is_ours = std::string_view(library->dlpi_name).find("openblas") != std::string_view::npos;
  for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    const uintptr_t begin = library->dlpi_addr + segment.p_vaddr;
    const Range range{begin, begin + segment.p_memsz};
    is_ours |= std::ranges::any_of(named_libraries, [&](uintptr_t x) { return range.Contains(x); });
    if (segment.p_flags & PF_X) code.push_back(range);
  }
  if (!is_ours) foreign_code.insert(foreign_code.end(), code.begin(), code.end());
  return 0;
}

// The thread ends without any cleanup. Unlike a parked one, it can still be joined by a destructor.
void EndThreadIfOurs(int, siginfo_t*, void* context) {
  const greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  uintptr_t address = registers[REG_RIP];
  // OpenBLAS's threads spin on this short function. It has no frame, so its caller tops the stack.
  const auto yield = reinterpret_cast<uintptr_t>(sched_yield);
  if (Range{yield, yield + 16}.Contains(address)) {
    address = *reinterpret_cast<const uintptr_t*>(registers[REG_RSP]);
  }
  if (std::ranges::none_of(foreign_code, [&](Range range) { return range.Contains(address); })) {
    syscall(SYS_exit, 0);
  }
}

// Handles a real-time signal that nobody else does, and returns it. Zero if there is none.
int InstallHandler() {
  for (int number = SIGRTMAX; number >= SIGRTMIN; --number) {
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = EndThreadIfOurs;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    if (sigaction(number, &action, nullptr) == 0) return number;
  }
  return 0;
}

// The others sleep until one of these wakes them.
std::vector<pid_t> OtherRunningThreads() {
  std::vector<pid_t> running;
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return running;
  while (const dirent* entry = readdir(tasks)) {
    const pid_t thread = std::atoi(entry->d_name);
    if (thread == 0 || thread == syscall(SYS_gettid)) continue;
    std::string status;  // "number (name) state ..."
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
    const size_t end = status.rfind(')');
    const std::string_view state = std::string_view(status).substr(end + 1, 2);
    if (state == " R" || state == " D") running.push_back(thread);
  }
  closedir(tasks);
  return running;
}

}  // namespace

void EndThreadsAtExitIn(const void* library) {
  named_libraries.push_back(reinterpret_cast<uintptr_t>(library));
}

void PrepareForExit() {
  if (named_libraries.empty() && !WorkInFlight::Exists()) return;
  EndThreadsAtExitIn(reinterpret_cast<const void*>(PrepareForExit));
  dl_iterate_phdr(AddIfForeign, nullptr);
  const int signal = InstallHandler();
  const auto deadline = std::chrono::steady_clock::now() + kLongestAttempt;
  // A thread that is found in foreign code, such as memcpy, is tried again.
  for (int quiet = 0; quiet < kQuietRounds && std::chrono::steady_clock::now() < deadline;) {
    const std::vector<pid_t> running = OtherRunningThreads();
    for (pid_t thread : running) syscall(SYS_tgkill, getpid(), thread, signal);
    quiet = running.empty() ? quiet + 1 : 0;
    std::this_thread::sleep_for(kSignalInterval);
  }
}

void Park() {
  for (;;) pause();
}

}  // namespace javelin
