- &hook
  id: vdiag-check
  name: vdiag check
  description: Find what would stop a vLLM or NIM launch. Files that start no engine are skipped.
  entry: vdiag check --pre-commit
  language: rust
  types: [text]
  require_serial: true

# The same with a vdiag that is installed already, which saves building it.
- <<: *hook
  id: vdiag-check-system
  language: system
