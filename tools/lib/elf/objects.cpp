#include "elf/objects.hpp"

#include <ar.h>
#include <fcntl.h>

#include <memory>

#include "elf/formats.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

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
  if (object.header.e_shoff == 0) return object;
  if (elf_nextscn(handle, nullptr) == nullptr) fail("it is cut short");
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

std::string format_of(Elf* handle) {
  size_t size = 0;
  const char* bytes = elf_rawfile(handle, &size);
  const std::string_view format = other_code_format({bytes, bytes == nullptr ? 0 : size});
  return format.empty() ? "not an ELF file or a static archive" : std::string(format);
}

}  // namespace

void for_each_object(const fs::path& file, const std::function<void(const Object&)>& visit,
                     const std::function<void(const std::string& cause)>& skipped) {
  if (MappedFile(file).bytes().starts_with("!<thin>\n"))
    return skipped("it is a thin archive, which only names its objects. Make it without ar's T");
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.get() < 0) fail("cannot read {}: {}", file.string(), errno_text());
  elf_version(EV_CURRENT);
  try {
    const Handle whole(checked(elf_begin(descriptor.get(), ELF_C_READ, nullptr)), elf_end);
    const uint64_t file_bytes = fs::file_size(file);
    if (elf_kind(whole.get()) == ELF_K_ELF) {
      const Object object = read_object(whole.get(), file_bytes, "");
      return object.sections.empty() ? skipped("its section table was removed") : visit(object);
    }
    if (elf_kind(whole.get()) != ELF_K_AR) fail("it is {}", format_of(whole.get()));
    Elf_Cmd command = ELF_C_READ;
    uint64_t end = SARMAG;
    while (const Handle member{elf_begin(descriptor.get(), command, whole.get()), elf_end}) {
      const Elf_Arhdr header = *checked(elf_getarhdr(member.get()));
      end = static_cast<uint64_t>(elf_getbase(member.get()) + header.ar_size);
      if (elf_kind(member.get()) == ELF_K_ELF) {
        visit(read_object(member.get(), file_bytes, header.ar_name));
      } else if (header.ar_name[0] != '/') {  // the index and the table of long names
        skipped(fmt::format("its member {} is {}", printable(header.ar_name), format_of(member.get())));
      }
      command = elf_next(member.get());
    }
    // A member of an odd size is followed by one byte.
    if (end > file_bytes || file_bytes - end > 1) fail("it is cut short or damaged");
  } catch (const Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

}  // namespace tools::elf
