#include "binary/other_formats.hpp"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Object/COFF.h>
#include <llvm/Object/MachO.h>
#include <llvm/Object/SymbolSize.h>
#include <llvm/Object/Wasm.h>

#include <algorithm>

#include "binary/llvm_errors.hpp"

namespace tools::binary {
namespace {

using namespace llvm::object;

// A module has no addresses. Its line tables count from the start of its code, so that gets 0.
void describe_wasm(const WasmObjectFile& file, const SectionRef& given, Section& section) {
  const uint32_t type = file.getWasmSection(given).Type;
  section.loaded = type != llvm::wasm::WASM_SEC_CUSTOM;
  section.address = section.is_code ? 0 : (given.getIndex() + 1) << 32;
  section.is_variable = type == llvm::wasm::WASM_SEC_DATA;
}

void describe_pe(const COFFObjectFile& file, const SectionRef& given, Section& section) {
  const coff_section& header = *file.getCOFFSection(given);
  section.loaded = !section.name.starts_with(".debug");
  section.is_variable = (header.Characteristics & llvm::COFF::IMAGE_SCN_MEM_WRITE) != 0 &&
                        section.name != ".idata" && section.name != ".CRT" && section.name != ".rsrc";
  section.size = std::max<uint64_t>(header.VirtualSize, section.size);
}

void describe_mach_o(const MachOObjectFile& file, const SectionRef& given, Section& section) {
  const llvm::StringRef segment = file.getSectionFinalSegmentName(given.getRawDataRefImpl());
  section.loaded = segment != "__DWARF";
  section.is_variable = segment == "__DATA" && !section.name.ends_with("symbol_ptr");
}

// Where the file ends, by its own headers.
uint64_t declared_end(const ObjectFile& handle) {
  uint64_t end = 0;
  if (const auto* file = llvm::dyn_cast<COFFObjectFile>(&handle); file != nullptr) {
    for (const SectionRef& section : file->sections()) {
      const coff_section& header = *file->getCOFFSection(section);
      end = std::max(end, uint64_t{header.PointerToRawData} + header.SizeOfRawData);
    }
    if (file->getPointerToSymbolTable() == 0) return end;
    // The symbols are followed by their names, which start with their own size.
    const uint64_t names = file->getPointerToSymbolTable() +
                           (uint64_t{file->getRawNumberOfSymbols()} * file->getSymbolTableEntrySize());
    if (names + sizeof(uint32_t) > file->getData().size()) return file->getData().size();
    return std::max(end, names + llvm::support::endian::read32le(file->getData().data() + names));
  }
  const auto* file = llvm::dyn_cast<MachOObjectFile>(&handle);
  if (file == nullptr || !file->is64Bit()) return handle.getData().size();
  for (const auto& command : file->load_commands()) {
    if (command.C.cmd != llvm::MachO::LC_SEGMENT_64) continue;
    const auto segment = file->getSegment64LoadCommand(command);
    end = std::max(end, segment.fileoff + segment.filesize);
  }
  return end;
}

}  // namespace

void read_other_format(Object& object) {
  const ObjectFile* handle = object.handle;
  object.is_linked = !handle->isRelocatableObject();
  if (handle->getArch() == llvm::Triple::x86_64) object.machine = llvm::ELF::EM_X86_64;
  if (handle->getArch() == llvm::Triple::aarch64) object.machine = llvm::ELF::EM_AARCH64;
  std::vector<Section> zeros;
  for (const SectionRef& given : handle->sections()) {
    Section& section = object.sections.emplace_back();
    section.name = checked(given.getName());
    section.address = given.getAddress();
    section.size = given.getSize();
    section.is_code = given.isText();
    if (!given.isBSS()) section.contents = checked(given.getContents());
    if (const auto* file = llvm::dyn_cast<WasmObjectFile>(handle)) describe_wasm(*file, given, section);
    if (const auto* file = llvm::dyn_cast<COFFObjectFile>(handle)) describe_pe(*file, given, section);
    if (const auto* file = llvm::dyn_cast<MachOObjectFile>(handle)) describe_mach_o(*file, given, section);
    // A section of a PE file may go on with zeros that the file does not hold.
    const uint64_t stored = section.contents.size();
    if (stored == 0 || stored >= section.size) continue;
    Section& rest = zeros.emplace_back(section);
    rest.address += stored;
    rest.size -= stored;
    rest.contents = {};
    section.size = stored;
  }
  object.sections.insert(object.sections.end(), zeros.begin(), zeros.end());
  if (const uint64_t end = declared_end(*handle); object.is_linked && end < object.bytes.size()) {
    const std::string_view rest = object.bytes.substr(end);
    object.sections.push_back(
        {.name = "appended data", .size = rest.size(), .contents = rest, .is_payload = true});
  }
}

std::vector<Symbol> symbols_of_other_format(const Object& object) {
  std::vector<Symbol> found;
  if (const auto* file = llvm::dyn_cast<WasmObjectFile>(object.handle)) {
    for (const llvm::wasm::WasmFunction& function : file->functions()) {
      const std::string_view name = !function.DebugName.empty()    ? function.DebugName
                                    : !function.SymbolName.empty() ? function.SymbolName
                                                                   : function.ExportName.value_or("");
      if (!name.empty()) found.push_back({name, function.CodeSectionOffset, function.Size});
    }
    return found;
  }
  for (const auto& [symbol, size] : computeSymbolSizes(*object.handle)) {
    const section_iterator section = checked(symbol.getSection());
    if (size == 0 || section == object.handle->section_end()) continue;
    std::string_view name = checked(symbol.getName());
    // PE files also name the part of a section that each function has, as in .text$NAME.
    if (name.starts_with('.')) name.remove_prefix(std::min(name.find('$'), name.size() - 1) + 1);
    if (object.handle->isMachO() && name.starts_with('_')) name.remove_prefix(1);
    const uint64_t address = checked(symbol.getAddress());
    if (!name.empty() && object.sections.at(section->getIndex()).holds(address))
      found.push_back({name, address, size});
  }
  return found;
}

}  // namespace tools::binary
