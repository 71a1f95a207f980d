#include "binary/objects.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/Archive.h>
#include <llvm/Object/BuildID.h>
#include <llvm/Object/Decompressor.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>

#include "binary/formats.hpp"
#include "binary/llvm_errors.hpp"
#include "binary/other_formats.hpp"

namespace tools::binary {
namespace {

using namespace llvm::ELF;
using namespace llvm::object;

// Far above any real address.
constexpr uint64_t kThreadLocalBase = uint64_t{1} << 62;

// Calls `use` with the ELFFile of the object's word size and byte order.
template <typename Use>
void with_elf(const ObjectFile* handle, Use use) {
  if (const auto* file = llvm::dyn_cast<ELF64LEObjectFile>(handle)) return use(file->getELFFile());
  if (const auto* file = llvm::dyn_cast<ELF32LEObjectFile>(handle)) return use(file->getELFFile());
  if (const auto* file = llvm::dyn_cast<ELF64BEObjectFile>(handle)) return use(file->getELFFile());
  use(llvm::cast<ELF32BEObjectFile>(handle)->getELFFile());
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

// These are writable only for the sake of the dynamic loader.
bool is_loaders(std::string_view name) {
  return starts_with_any(name, {".got", ".data.rel.ro", ".bss.rel.ro", ".relro_padding", ".ctors", ".dtors",
                                ".tm_clone_table", ".eh_frame", ".plt", ".toc"});
}

bool is_for_tools(std::string_view name) {
  return starts_with_any(
      name, {".debug", ".zdebug", ".comment", ".note", ".gnu", ".GCC", ".llvm", ".stab", ".gdb_index", ".BTF",
             ".ctf", ".mdebug", ".pdr", ".annobin", ".xt.", ".xtensa", ".stack_sizes", ".stapsdt"});
}

std::string_view part_of(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (size == 0) return {};
  if (offset > bytes.size() || bytes.size() - offset < size) fail("it is cut short");
  return bytes.substr(offset, size);
}

template <typename Elf>
void read_sections(const Elf& elf, Object& object) {
  uint64_t next_address = 1 << 16;
  uint64_t first_thread_local = 0;
  const auto headers = checked(elf.sections());
  const llvm::StringRef names = headers.empty() ? "" : checked(elf.getSectionStringTable(headers));
  for (const auto& header : headers) {
    Section& section = object.sections.emplace_back();
    if (header.sh_type == SHT_NULL) continue;
    const uint64_t flags = header.sh_flags;
    const bool is_data = header.sh_type == SHT_PROGBITS || header.sh_type == SHT_NOBITS;
    section.name = checked(elf.getSectionName(header, names));
    section.address = header.sh_addr;
    section.size = header.sh_size;
    if (header.sh_type != SHT_NOBITS)
      section.contents = part_of(object.bytes, header.sh_offset, section.size);
    section.loaded = (flags & SHF_ALLOC) != 0;
    section.is_code = (flags & SHF_EXECINSTR) != 0;
    section.is_variable = section.loaded && is_data && (flags & SHF_WRITE) != 0 && !is_loaders(section.name);
    section.is_payload = object.is_linked && !section.loaded && is_data && !is_for_tools(section.name);
    section.is_compressed = (flags & SHF_COMPRESSED) != 0;
    section.only_strings = (flags & SHF_STRINGS) != 0;
    section.header = {reinterpret_cast<const char*>(&header), sizeof header};
    if (section.loaded && !object.is_linked) {
      section.address = next_address;
      next_address += section.size + 16;
    } else if ((flags & SHF_TLS) != 0) {
      if (first_thread_local == 0) first_thread_local = section.address;
      section.address += kThreadLocalBase - first_thread_local;
    }
  }
}

template <typename Elf>
void read_segments(const Elf& elf, Object& object) {
  for (const auto& segment : checked(elf.program_headers())) {
    if (segment.p_type != PT_LOAD) continue;
    const bool is_code = (segment.p_flags & PF_X) != 0;
    const bool is_variable = (segment.p_flags & PF_W) != 0;
    object.sections.push_back({.name = is_code       ? "code segment"
                                       : is_variable ? "data segment"
                                                     : "read-only segment",
                               .address = segment.p_vaddr,
                               .size = segment.p_filesz,
                               .contents = part_of(object.bytes, segment.p_offset, segment.p_filesz),
                               .loaded = true,
                               .is_code = is_code,
                               .is_variable = is_variable});
    if (segment.p_memsz <= segment.p_filesz) continue;
    object.sections.push_back({.name = "zeroed segment",
                               .address = segment.p_vaddr + segment.p_filesz,
                               .size = segment.p_memsz - segment.p_filesz,
                               .loaded = true,
                               .is_variable = is_variable});
  }
}

// Firmware runs from flash, and copies into RAM what has another address to run at, such as fast code.
template <typename Elf>
void mark_copied_to_ram(const Elf& elf, Object& object) {
  const auto segments = checked(elf.program_headers());
  const auto is_copied = [](const auto& segment) {
    return segment.p_type == PT_LOAD && segment.p_paddr != segment.p_vaddr;
  };
  const auto runs_in_place = [&](const auto& segment) {
    return segment.p_type == PT_LOAD && !is_copied(segment);
  };
  if (std::ranges::none_of(segments, runs_in_place)) return;
  for (const auto& segment : segments) {
    for (Section& section : object.sections)
      section.is_variable |=
          is_copied(segment) && section.loaded && section.address - segment.p_vaddr < segment.p_memsz;
  }
}

// Self-extracting programs carry their payload after the last byte that the ELF headers account for.
template <typename Elf>
void add_appended_data(const Elf& elf, Object& object) {
  const auto& header = elf.getHeader();
  uint64_t end = header.e_shoff + (checked(elf.sections()).size() * header.e_shentsize);
  for (const Section& section : object.sections) {
    if (!section.contents.empty())
      end = std::max<uint64_t>(end, section.contents.end() - object.bytes.begin());
  }
  if (end >= object.bytes.size()) return;
  const std::string_view rest = object.bytes.substr(end);
  object.sections.push_back(
      {.name = "appended data", .size = rest.size(), .contents = rest, .is_payload = true});
}

void visit_object(llvm::MemoryBufferRef buffer, std::string member, const Visitor& visit) {
  const std::unique_ptr<ObjectFile> handle = checked(ObjectFile::createObjectFile(buffer));
  Object object{.handle = handle.get(),
                .bytes = buffer.getBuffer(),
                .member = std::move(member),
                .is_little_endian = handle->isLittleEndian(),
                .pointer_bytes = handle->getBytesInAddress()};
  if (!handle->isELF()) {
    read_other_format(object);
    return visit.object(object);
  }
  with_elf(object.handle, [&](const auto& elf) {
    object.machine = elf.getHeader().e_machine;
    object.is_linked = elf.getHeader().e_type != ET_REL;
    object.has_fixed_addresses = elf.getHeader().e_type == ET_EXEC;
    read_sections(elf, object);
    if (object.sections.empty()) read_segments(elf, object);
    if (object.has_fixed_addresses) mark_copied_to_ram(elf, object);
    if (object.is_linked) add_appended_data(elf, object);
  });
  visit.object(object);
}

void visit_archive(llvm::MemoryBufferRef buffer, const Visitor& visit) {
  const std::unique_ptr<Archive> archive = checked(Archive::create(buffer));
  std::vector<Archive::Child> children;
  llvm::Error error = llvm::Error::success();
  for (const Archive::Child& child : archive->children(error)) children.push_back(child);
  check(std::move(error));
  for (const Archive::Child& child : children) {
    const std::string name(checked(child.getName()));
    if (archive->isThin()) {
      const std::filesystem::path member = checked(child.getFullName());
      if (!std::filesystem::is_regular_file(member))
        fail("it is a thin archive, and its member {} is not there", printable(member.string()));
      visit.thin_member(member);
    }
    const llvm::MemoryBufferRef member = checked(child.getMemoryBufferRef());
    if (is_elf(member.getBuffer())) {
      visit_object(member, name, visit);
    } else {
      const std::string_view format = other_code_format(member.getBuffer());
      visit.skipped(fmt::format("its member {} is {}", printable(name), format.empty() ? "not ELF" : format));
    }
  }
}

// The full table, or else the dynamic one, which stripping leaves.
ELFObjectFileBase::elf_symbol_iterator_range symbol_table(const ObjectFile* handle) {
  const auto* elf = llvm::cast<ELFObjectFileBase>(handle);
  return elf->symbols().empty() ? elf->getDynamicSymbolIterators() : elf->symbols();
}

std::optional<uint64_t> address_of(const Object& object, const ELFSymbolRef& symbol) {
  const section_iterator found = checked(symbol.getSection());
  if (found == object.handle->section_end()) return std::nullopt;
  const Section& section = object.sections.at(found->getIndex());
  if (!section.loaded) return std::nullopt;
  // LLVM clears the lowest bit of a Thumb function, which is no part of its address.
  const uint64_t value = checked(symbol.getValue());
  if (!object.is_linked) return section.address + value;
  return symbol.getELFType() == STT_TLS ? kThreadLocalBase + value : value;
}

std::optional<Reference> reference_of(const Object& object, const Section* target,
                                      const ELFRelocationRef& relocation) {
  const std::optional<int64_t> addend = llvm::expectedToOptional(relocation.getAddend());
  const bool has_symbol = relocation.getSymbol() != object.handle->symbol_end();
  const std::optional<uint64_t> base = has_symbol ? address_of(object, *relocation.getSymbol()) : 0;
  if (!base || (!has_symbol && !addend)) return std::nullopt;
  Reference reference{relocation.getOffset(), *base + static_cast<uint64_t>(addend.value_or(0))};
  if (target == nullptr) return reference;
  reference.from += target->address;
  // Such an operand counts from the end of its four bytes, which its addend makes up for.
  if (object.machine == EM_X86_64 && target->is_code && relocation.getType() == R_X86_64_PC32)
    reference.to += 4;
  return reference;
}

}  // namespace

std::vector<Symbol> Object::symbols() const {
  if (!handle->isELF()) return symbols_of_other_format(*this);
  std::vector<Symbol> found;
  std::string_view file;
  for (const ELFSymbolRef& symbol : symbol_table(handle)) {
    if (symbol.getELFType() == STT_FILE) file = checked(symbol.getName());
    const std::optional<uint64_t> address = symbol.getSize() == 0 ? std::nullopt : address_of(*this, symbol);
    if (!address) continue;
    // A hidden symbol was made local later, and so is listed after some other file's.
    const bool is_files_own = symbol.getBinding() == STB_LOCAL && (symbol.getOther() & 3) == STV_DEFAULT;
    found.push_back({checked(symbol.getName()), *address, symbol.getSize(), is_files_own ? file : ""});
  }
  return found;
}

std::vector<Symbol> Object::common_symbols() const {
  std::vector<Symbol> found;
  if (is_linked || !handle->isELF()) return found;
  for (const ELFSymbolRef& symbol : symbol_table(handle)) {
    if ((checked(symbol.getFlags()) & SymbolRef::SF_Common) != 0)
      found.push_back({checked(symbol.getName()), 0, symbol.getSize()});
  }
  return found;
}

std::vector<Reference> Object::relocations() const {
  std::vector<Reference> found;
  if (!handle->isELF()) return found;
  for (const ELFSectionRef table : handle->sections()) {
    if (table.getType() != SHT_RELA && table.getType() != SHT_REL) continue;
    const Section* target =
        is_linked ? nullptr : &sections.at(checked(table.getRelocatedSection())->getIndex());
    if (!(is_linked ? sections.at(table.getIndex()) : *target).loaded) continue;
    for (const RelocationRef& relocation : table.relocations()) {
      if (const std::optional<Reference> reference = reference_of(*this, target, relocation))
        found.push_back(*reference);
    }
  }
  return found;
}

std::string Object::build_id() const { return llvm::toHex(getBuildID(handle), /*LowerCase=*/true); }

std::string Object::decompressed(const Section& section) const {
  Decompressor decompressor =
      checked(Decompressor::create(section.name, section.contents, is_little_endian, pointer_bytes == 8));
  std::string text;
  check(decompressor.resizeAndDecompress(text));
  return text;
}

const Section* Object::find(std::string_view name) const {
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found == sections.end() ? nullptr : &*found;
}

void for_each_object(const std::filesystem::path& file, std::string_view bytes, const Visitor& visit) {
  // A thin archive finds its members from this name.
  const llvm::MemoryBufferRef buffer(bytes, file.native());
  // LLVM would abort on some kinds of damage.
  const llvm::ScopedFatalErrorHandler handler(
      [](void*, const char* reason, bool) { fail("it is damaged: {}", printable(reason)); });
  try {
    if (is_readable_code(bytes)) return visit_object(buffer, "", visit);
    if (!is_archive(bytes)) fail("it is not an ELF file, another kind of program or a static archive");
    visit_archive(buffer, visit);
  } catch (const tools::Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

}  // namespace tools::binary
