name: Whittle size check
description: Builds and verifies minimized packages, checks their sizes, and puts the size report into the job summary.
inputs:
  config:
    description: A whittle.json, whose packages are built, verified and measured. Not used with `package`.
    default: whittle.json
  package:
    description: A package, ELF file or static archive that an earlier step built.
  budget:
    description: With `package`, the largest size to allow, such as 150KB.
  baseline:
    description: With `package`, a file from `cc-size --update-baseline`.
  max-growth:
    description: With `baseline`, the growth to allow, such as 2%.
  allow-unverified:
    description: With `config`, true accepts a package whose verification is inconclusive, which otherwise fails with status 3.
    default: "false"
  reports:
    description: The folder for the Markdown, JUnit and HTML reports.
    default: whittle-reports
runs:
  using: composite
  steps:
    - run: '"$GITHUB_ACTION_PATH/scripts/check-packages"'
      shell: bash
      env:
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_MAX_GROWTH: ${{ inputs.max-growth }}
        INPUT_ALLOW_UNVERIFIED: ${{ inputs.allow-unverified }}
        INPUT_REPORTS: ${{ inputs.reports }}
