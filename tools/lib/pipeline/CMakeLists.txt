tools_library(tools_pipeline
  SOURCES config.cpp earlier_models.cpp extension.cpp keep.cpp make_package.cpp operator_config.cpp options.cpp
    output_lock.cpp release.cpp savings.cpp selection.cpp verification.cpp
  LINK tools_archive tools_builder tools_collect tools_size tools_verify)
