#include "jaxlib/pjrt/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <span>

namespace javelin {
namespace {

// The address of the entry for `name`, or zero.
uintptr_t FindEntry(const link_map& library, std::string_view name) {
  std::map<int64_t, uintptr_t> tags;  // glibc has made the addresses among them absolute.
  for (const Elf64_Dyn* tag = library.l_ld; tag->d_tag != DT_NULL; ++tag) {
    tags[tag->d_tag] = tag->d_un.d_ptr;
  }
  if (tags[DT_JMPREL] < library.l_addr) return 0;
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tags[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(tags[DT_STRTAB]);
  const std::span entries(reinterpret_cast<const Elf64_Rela*>(tags[DT_JMPREL]),
                          tags[DT_PLTRELSZ] / sizeof(Elf64_Rela));
  for (const Elf64_Rela& entry : entries) {
    if (name == names + symbols[ELF64_R_SYM(entry.r_info)].st_name) {
      return library.l_addr + entry.r_offset;
    }
  }
  return 0;
}

uintptr_t PageOf(uintptr_t address) { return address - address % getpagesize(); }

// Whether the loader made `page` read-only once it had filled it.
bool IsSealed(uintptr_t page) {
  auto holds = [](dl_phdr_info* library, size_t, void* data) -> int {
    const uintptr_t page = *static_cast<uintptr_t*>(data);
    for (const Elf64_Phdr& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const uintptr_t begin = library->dlpi_addr + segment.p_vaddr, end = begin + segment.p_memsz;
      if (segment.p_type == PT_GNU_RELRO && PageOf(begin) <= page && page < PageOf(end)) return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(holds, &page);
}

}  // namespace

void RedirectImport(void* library, std::string_view name, void* replacement) {
  link_map* loaded = nullptr;
  const uintptr_t entry = dlinfo(library, RTLD_DI_LINKMAP, &loaded) ? 0 : FindEntry(*loaded, name);
  if (entry == 0) return;
  void* page = reinterpret_cast<void*>(PageOf(entry));
  const bool is_sealed = IsSealed(PageOf(entry));
  if (is_sealed && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0) return;
  *reinterpret_cast<void**>(entry) = replacement;
  if (is_sealed) mprotect(page, getpagesize(), PROT_READ);
}

}  // namespace javelin
