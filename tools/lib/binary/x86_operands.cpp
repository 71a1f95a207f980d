#include "binary/x86_operands.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInstrAnalysis.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

namespace tools::binary {
namespace {

struct Decoder {
  static const llvm::Target* find_target(const std::string& triple) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86Disassembler();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }

  std::string triple;
  const llvm::Target* target = find_target(triple);
  std::unique_ptr<llvm::MCRegisterInfo> registers{target->createMCRegInfo(triple)};
  std::unique_ptr<llvm::MCAsmInfo> syntax{target->createMCAsmInfo(*registers, triple, {})};
  std::unique_ptr<llvm::MCSubtargetInfo> processor{target->createMCSubtargetInfo(triple, "", "")};
  std::unique_ptr<llvm::MCInstrInfo> instructions{target->createMCInstrInfo()};
  std::unique_ptr<llvm::MCInstrAnalysis> analysis{target->createMCInstrAnalysis(instructions.get())};
  llvm::MCContext context{llvm::Triple(triple), syntax.get(), registers.get(), processor.get()};
  std::unique_ptr<llvm::MCDisassembler> disassembler{target->createMCDisassembler(*processor, context)};
};

const Decoder& decoder_for(const Object& object) {
  if (object.pointer_bytes == 8) {
    static const Decoder kWide{"x86_64-linux"};
    return kWide;
  }
  static const Decoder kNarrow{"i686-linux"};
  return kNarrow;
}

}  // namespace

void find_x86_operands(const Object& object, std::string_view code, uint64_t address,
                       const std::function<void(Reference)>& report) {
  const Decoder& decoder = decoder_for(object);
  const llvm::ArrayRef<uint8_t> bytes = llvm::arrayRefFromStringRef(code);
  for (uint64_t at = 0, size = 0; at < bytes.size(); at += std::max<uint64_t>(size, 1)) {
    llvm::MCInst instruction;
    const uint64_t here = address + at;
    if (decoder.disassembler->getInstruction(instruction, size, bytes.slice(at), here, llvm::nulls()) !=
        llvm::MCDisassembler::Success)
      continue;
    if (const auto target = decoder.analysis->evaluateMemoryOperandAddress(
            instruction, decoder.processor.get(), here, size)) {
      report({here, *target});
    } else if (object.has_fixed_addresses && !decoder.analysis->isBranch(instruction) &&
               !decoder.analysis->isCall(instruction)) {
      for (const llvm::MCOperand& operand : instruction) {
        if (operand.isImm()) report({here, static_cast<uint64_t>(operand.getImm())});
      }
    } else if (object.has_fixed_addresses && decoder.analysis->isIndirectBranch(instruction)) {
      constexpr unsigned kDisplacement = 3;  // of a jump through a table
      if (instruction.getNumOperands() > kDisplacement && instruction.getOperand(kDisplacement).isImm())
        report({here, static_cast<uint64_t>(instruction.getOperand(kDisplacement).getImm())});
    }
  }
}

}  // namespace tools::binary
