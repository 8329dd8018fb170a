# The tools come from .venv (`make test` makes it), so their versions are those of CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: imports
        name: imports run one way
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false
