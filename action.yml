name: Whittle size check
description: Holds minimized packages, or anything else that you ship, to a size, and reports what changed.
inputs:
  config:
    description: A whittle.json, whose packages are built, verified and measured. Not used with `package`.
    default: whittle.json
  package:
    description: Packages, folders or files to measure together. One path or glob on each line.
  build:
    description: A shell command to run first. It runs in the base commit too, so `package` with `base` needs it.
  budget:
    description: With `package`, the largest size to allow, such as 150KB or ram=8KB. One on each line.
  baseline:
    description: With `package`, a file from `cc-size --update-baseline`.
  base:
    description: Compare with this branch or commit in place of a baseline. `true` is the pull request's base, or the commit before a push.
    default: "false"
  max-growth:
    description: With `baseline` or `base`, the growth to allow, such as 2%. One on each line.
  measure:
    description: With `package`, what the limits judge. One of file, sections, compressed and ram.
  debug:
    description: With `package`, debug files or folders of unstripped files. One on each line.
  allow-unverified:
    description: With `config`, true accepts a package whose verification is inconclusive, which otherwise fails with status 3.
    default: "false"
  reports:
    description: The folder for the Markdown, JUnit and HTML reports. Each such folder has a comment of its own.
    default: whittle-reports
  comment:
    description: "true keeps the report in one comment on the pull request. That needs `pull-requests: write`."
    default: "false"
  token:
    description: For the comment.
    default: ${{ github.token }}
outputs:
  verdict:
    description: pass, fail, inconclusive or error.
    value: ${{ steps.check.outputs.verdict }}
  bytes:
    description: The size of the files that count.
    value: ${{ steps.check.outputs.bytes }}
  growth:
    description: The bytes by which they grew, in the measure that is judged. Empty without a baseline or base.
    value: ${{ steps.check.outputs.growth }}
  reports:
    description: The folder of the reports.
    value: ${{ steps.check.outputs.reports }}
runs:
  using: composite
  steps:
    - id: toolchain
      run: '"$GITHUB_ACTION_PATH/scripts/action-toolchain" name'
      shell: bash
    - id: restore
      if: steps.toolchain.outputs.key != ''
      uses: actions/cache/restore@v5
      with:
        key: ${{ steps.toolchain.outputs.key }}
        path: ${{ steps.toolchain.outputs.folder }}
    - if: steps.toolchain.outputs.key != ''
      run: '"$GITHUB_ACTION_PATH/scripts/action-toolchain" install'
      shell: bash
    # Before the check, so that a package that fails does not cost the next run its toolchain.
    - if: steps.toolchain.outputs.key != '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.toolchain.outputs.key }}
        path: ${{ steps.toolchain.outputs.folder }}
    - id: check
      run: '"$GITHUB_ACTION_PATH/scripts/check-packages"'
      shell: bash
      env:
        TOOLCHAIN: ${{ steps.toolchain.outputs.folder }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_MAX_GROWTH: ${{ inputs.max-growth }}
        INPUT_MEASURE: ${{ inputs.measure }}
        INPUT_DEBUG: ${{ inputs.debug }}
        INPUT_ALLOW_UNVERIFIED: ${{ inputs.allow-unverified }}
        INPUT_REPORTS: ${{ inputs.reports }}
    # A step of its own, so that the token is in the environment of no build.
    - if: ${{ !cancelled() && inputs.comment == 'true' && steps.check.outputs.summary != '' }}
      run: python3 -I "$GITHUB_ACTION_PATH/scripts/action/comment.py"
      shell: bash
      env:
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_REPORTS: ${{ inputs.reports }}
        SUMMARY_FILE: ${{ steps.check.outputs.summary }}
