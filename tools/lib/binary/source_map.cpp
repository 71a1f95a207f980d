#include "binary/source_map.hpp"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ObjectFile.h>

#include <unordered_set>

namespace tools::binary {
namespace {

namespace dwarf = llvm::dwarf;
using LineTable = llvm::DWARFDebugLine::LineTable;

constexpr auto kWholePath = llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath;

Label path_label(const std::filesystem::path& path) { return label(path.lexically_normal().native()); }

std::string folder_of(llvm::DWARFUnit& unit) {
  const char* folder = unit.getCompilationDir();
  return folder == nullptr ? "" : folder;
}

// Nothing if the variable has no fixed address, or has only a value.
std::optional<uint64_t> address_of(const llvm::DWARFDie& variable) {
  const auto location = dwarf::toBlock(variable.find(dwarf::DW_AT_location));
  if (!location || location->size() < 2) return std::nullopt;
  const llvm::DWARFUnit& unit = *variable.getDwarfUnit();
  const llvm::DataExtractor operand(location->drop_front(), unit.isLittleEndian(), unit.getAddressByteSize());
  uint64_t end = 0;
  std::optional<uint64_t> address;
  if (location->front() == dwarf::DW_OP_addr) {
    address = operand.getAddress(&end);
  } else if (location->front() == dwarf::DW_OP_addrx || location->front() == dwarf::DW_OP_GNU_addr_index) {
    if (const auto entry = unit.getAddrOffsetSectionItem(operand.getULEB128(&end))) address = entry->Address;
  }
  return end == operand.size() ? address : std::nullopt;
}

// LLVM's getDeclFile() misses a file number that is kept in the table of abbreviations, as GCC's often is.
std::string file_of(llvm::DWARFDie entry) {
  constexpr int kMostSteps = 4;  // a damaged file may hold a loop
  for (int step = 0; entry && step < kMostSteps; ++step) {
    if (const auto number = dwarf::toUnsigned(entry.find(dwarf::DW_AT_decl_file))) {
      llvm::DWARFUnit* unit = entry.getDwarfUnit()->getLinkedUnit();
      const LineTable* table = unit->getContext().getLineTableForUnit(unit);
      std::string path;
      if (table != nullptr) table->getFileNameByIndex(*number, folder_of(*unit), kWholePath, path);
      return path;
    }
    const llvm::DWARFDie origin = entry.getAttributeValueAsReferencedDie(dwarf::DW_AT_abstract_origin);
    entry = origin ? origin : entry.getAttributeValueAsReferencedDie(dwarf::DW_AT_specification);
  }
  return {};
}

class Reader {
 public:
  Reader(const Object& object, const Ranges& symbols) : object_(object), symbols_(symbols) {}

  SourceMap read() {
    const auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
    const auto context = llvm::DWARFContext::create(
        *object_.handle, llvm::DWARFContext::ProcessDebugRelocations::Process, nullptr, "", ignore, ignore);
    for (const std::unique_ptr<llvm::DWARFUnit>& unit : context->compile_units()) {
      folder_ = folder_of(*unit);
      if (const LineTable* table = context->getLineTableForUnit(unit.get())) add_lines(*table);
      // With split DWARF, the rest of the unit is in a file of its own.
      if (const llvm::DWARFDie root = unit->getNonSkeletonUnitDIE(false)) add_variables(root);
      context->clearLineTableForUnit(unit.get());
    }
    map_.code = Ranges(std::move(lines_));
    return std::move(map_);
  }

 private:
  // Linkers leave the lines of the functions that they drop at address 0, or at the last one.
  [[nodiscard]] bool is_live(const llvm::DWARFDebugLine::Sequence& sequence) const {
    if (!object_.is_linked) return sequence.SectionIndex < object_.sections.size();
    const bool in_code = std::ranges::any_of(object_.sections, [&](const Section& section) {
      return section.is_code && section.holds(sequence.LowPC);
    });
    // Firmware does have code at 0. Its lines end where one of its functions does.
    return in_code && (sequence.LowPC > 1 || symbols_.at(sequence.HighPC - 1).end == sequence.HighPC);
  }

  void add_lines(const LineTable& table) {
    std::unordered_map<uint64_t, Label> files;
    for (const llvm::DWARFDebugLine::Sequence& sequence : table.Sequences) {
      if (!is_live(sequence)) continue;
      // Of an inline function's copies, the linker keeps the first, and may point the others' lines at it
      // too.
      if (object_.is_linked && !starts_.insert(sequence.LowPC).second) continue;
      const uint64_t base = object_.is_linked ? 0 : object_.sections[sequence.SectionIndex].address;
      for (size_t row = sequence.FirstRowIndex; row + 1 < sequence.LastRowIndex; ++row) {
        const auto [file, is_new] = files.try_emplace(table.Rows[row].File);
        if (std::string path; is_new && table.getFileNameByIndex(file->first, folder_, kWholePath, path))
          file->second = path_label(path);
        add_line({base + table.Rows[row].Address.Address, base + table.Rows[row + 1].Address.Address,
                  file->second});
      }
    }
  }

  void add_line(const Range& range) {
    if (range.begin >= range.end) return;
    if (!lines_.empty() && lines_.back().end == range.begin &&
        lines_.back().source.data() == range.source.data()) {
      lines_.back().end = range.end;
    } else {
      lines_.push_back(range);
    }
  }

  void add_variables(const llvm::DWARFDie& root) {
    const char* name = root.getShortName();
    // GCC's link-time optimizer gives this name to units that mix several sources.
    const bool has_name = name != nullptr && !std::string_view(name).ends_with("<artificial>");
    const Label unit =
        has_name ? map_.units.emplace_back(path_label(folder_ / std::filesystem::path(name))) : "";
    if (!object_.is_linked) return;
    for (const llvm::DWARFDebugInfoEntry& entry : root.getDwarfUnit()->dies()) {
      if (entry.getTag() != dwarf::DW_TAG_variable) continue;
      const llvm::DWARFDie variable(root.getDwarfUnit(), &entry);
      if (const std::optional<uint64_t> address = address_of(variable)) {
        const std::string file = file_of(variable);
        map_.variables.try_emplace(*address, file.empty() ? unit : path_label(file));
      }
    }
  }

  const Object& object_;
  const Ranges& symbols_;
  std::string folder_;  // where the present unit was compiled
  std::vector<Range> lines_;
  std::unordered_set<uint64_t> starts_;  // of the sequences of lines so far
  SourceMap map_;
};

}  // namespace

SourceMap read_source_map(const Object& object, const Ranges& symbols) {
  const bool has_any = object.find(".debug_info") != nullptr || object.find(".zdebug_info") != nullptr;
  return has_any ? Reader(object, symbols).read() : SourceMap();
}

}  // namespace tools::binary
