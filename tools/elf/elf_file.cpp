#include "elf/elf_file.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <memory>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

using ElfHandle = std::unique_ptr<Elf, int (*)(Elf*)>;

template <typename T>
T* checked(T* result) {
  if (result == nullptr) throw Error(elf_errmsg(-1));
  return result;
}

void add_object(Elf* object, ElfFile& file) {
  GElf_Ehdr header{};
  checked(gelf_getehdr(object, &header));
  file.machine = header.e_machine;
  // libelf gives no sections for a table that lies past the end of the file.
  if (elf_nextscn(object, nullptr) == nullptr) fail("it is cut short, or its section table was removed");
  size_t names = 0;
  if (elf_getshdrstrndx(object, &names) != 0) throw Error(elf_errmsg(-1));
  for (Elf_Scn* section = elf_nextscn(object, nullptr); section != nullptr;
       section = elf_nextscn(object, section)) {
    GElf_Shdr entry{};
    checked(gelf_getshdr(section, &entry));
    const uint64_t bytes = entry.sh_type == SHT_NOBITS ? 0 : entry.sh_size;
    if (bytes > file.file_bytes) fail("a section is larger than the file");
    file.sections.push_back(
        {checked(elf_strptr(object, names, entry.sh_name)), bytes, (entry.sh_flags & SHF_ALLOC) != 0});
  }
}

void add_members(int descriptor, Elf* archive, ElfFile& file) {
  Elf_Cmd command = ELF_C_READ;
  while (const ElfHandle member{elf_begin(descriptor, command, archive), elf_end}) {
    if (elf_kind(member.get()) == ELF_K_ELF) add_object(member.get(), file);
    command = elf_next(member.get());
  }
}

}  // namespace

uint64_t ElfFile::section_bytes() const {
  uint64_t bytes = 0;
  for (const Section& section : sections) bytes += section.loaded ? section.file_bytes : 0;
  return bytes;
}

ElfFile read_elf(const fs::path& file) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.get() < 0) fail("cannot read {}: {}", file.string(), errno_text());
  elf_version(EV_CURRENT);
  try {
    const ElfHandle elf(checked(elf_begin(descriptor.get(), ELF_C_READ, nullptr)), elf_end);
    ElfFile result;
    result.file_bytes = fs::file_size(file);
    switch (elf_kind(elf.get())) {
      case ELF_K_ELF: add_object(elf.get(), result); break;
      case ELF_K_AR: add_members(descriptor.get(), elf.get(), result); break;
      default: fail("it is no ELF file or static archive");
    }
    return result;
  } catch (const Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

}  // namespace tools
