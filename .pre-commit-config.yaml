# The quick checks of .ci/run, with the versions in .venv.
repos:
  - repo: local
    hooks:
      - { id: ruff-check, name: ruff check, entry: .venv/bin/ruff check --fix --force-exclude, language: system, types: [python] }
      - { id: ruff-format, name: ruff format, entry: .venv/bin/ruff format --force-exclude, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, types: [python], pass_filenames: false }
      - { id: layers, name: import-linter, entry: .venv/bin/lint-imports --no-cache, language: system, types: [python], pass_filenames: false }
