# Both hooks run serially: one process parses each imported file once.
- id: codedag-lint
  name: codedag-lint
  description: Lint PyTorch training code. Shows warnings and advice, and fails only on errors.
  entry: codedag-lint --force-exclude --fail-on error
  language: python
  types_or: [python, jupyter]
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "2.9.2"

- id: codedag-lint-fix
  name: codedag-lint --fix
  description: Move array work to the accelerator. Set vendor-ops, so that fixed code needs no new dependency.
  entry: codedag-lint --force-exclude --fail-on error --fix
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
