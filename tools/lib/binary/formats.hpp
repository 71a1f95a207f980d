// Tells kinds of machine code apart by their first bytes.
#pragma once

#include <string_view>

namespace tools {

inline bool is_elf(std::string_view bytes) { return bytes.starts_with("\177ELF"); }

// A static archive, also a thin one. A .deb has the same format, but is none.
inline bool is_archive(std::string_view bytes) {
  return (bytes.starts_with("!<arch>\n") && !bytes.starts_with("!<arch>\ndebian-binary")) ||
         bytes.starts_with("!<thin>\n");
}

// An ELF file, a WebAssembly module, a Windows program or library, or a Mach-O file for one architecture.
bool is_readable_code(std::string_view bytes);

// What these bytes are, such as "WebAssembly", if they are machine code that is not ELF. Otherwise empty.
std::string_view other_code_format(std::string_view bytes);

// Whether the bytes are a WebAssembly module that is not cut short, whatever its sections hold.
bool has_whole_wasm_sections(std::string_view bytes);

// False if the extension, such as .dll, promises another format than the bytes have.
bool suits_extension(std::string_view bytes, std::string_view extension);

}  // namespace tools
