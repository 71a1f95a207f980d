find_package(LibArchive REQUIRED)

tools_library(tools_archive
  SOURCES archives.cpp containers.cpp contents.cpp deb.cpp notices.cpp privacy.cpp
  LINK tools_binary tools_package tools_zip)
target_link_libraries(tools_archive PRIVATE LibArchive::LibArchive OpenSSL::Crypto)
