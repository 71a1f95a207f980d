#include "elf/objects.hpp"

#include <fcntl.h>

#include <memory>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tools::elf {
namespace {

using Handle = std::unique_ptr<Elf, int (*)(Elf*)>;

template <typename T>
T* checked(T* result) {
  if (result == nullptr) throw Error(elf_errmsg(-1));
  return result;
}

Object read_object(Elf* handle, uint64_t file_bytes, std::string member) {
  Object object{handle, {}, std::move(member), {}};
  checked(gelf_getehdr(handle, &object.header));
  // libelf gives no sections for a table that lies past the end of the file.
  if (elf_nextscn(handle, nullptr) == nullptr) fail("it is cut short, or its section table was removed");
  size_t names = 0;
  if (elf_getshdrstrndx(handle, &names) != 0) throw Error(elf_errmsg(-1));
  for (Elf_Scn* next = elf_nextscn(handle, nullptr); next != nullptr; next = elf_nextscn(handle, next)) {
    Section& section = object.sections.emplace_back(Section{next, {}, {}});
    checked(gelf_getshdr(next, &section.header));
    section.name = checked(elf_strptr(handle, names, section.header.sh_name));
    if (section.file_bytes() > file_bytes) fail("a section is larger than the file");
  }
  return object;
}

}  // namespace

void for_each_object(const fs::path& file, const std::function<void(const Object&)>& visit) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.get() < 0) fail("cannot read {}: {}", file.string(), errno_text());
  elf_version(EV_CURRENT);
  try {
    const Handle whole(checked(elf_begin(descriptor.get(), ELF_C_READ, nullptr)), elf_end);
    const uint64_t file_bytes = fs::file_size(file);
    if (elf_kind(whole.get()) == ELF_K_ELF) return visit(read_object(whole.get(), file_bytes, ""));
    if (elf_kind(whole.get()) != ELF_K_AR) fail("it is not an ELF file or a static archive");
    Elf_Cmd command = ELF_C_READ;
    bool any = false;
    while (const Handle member{elf_begin(descriptor.get(), command, whole.get()), elf_end}) {
      if (elf_kind(member.get()) == ELF_K_ELF) {
        visit(read_object(member.get(), file_bytes, checked(elf_getarhdr(member.get()))->ar_name));
        any = true;
      }
      command = elf_next(member.get());
    }
    if (!any) fail("the archive holds no ELF object");
  } catch (const Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

}  // namespace tools::elf
