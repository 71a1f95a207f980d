tools_command(cc-size SOURCES main.cpp size_report.cpp sizes.cpp LINK tools_elf tools_package)
