site_name: tripeaks-env
use_directory_urls: false  # so that site/index.html works without a server
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
nav:
  - Home: index.md
  - tutorial.md
  - Guide:
      - environment.md
      - training.md
      - own-network.md
      - evaluation.md
      - diagnosing.md
      - agents.md
      - playing.md
      - glossary.md
  - Research:
      - tasks.md
      - research.md
      - results.md
      - speed.md
  - More tools:
      - solver.md
      - decks.md
      - layouts.md
      - integrations.md
      - building-agents.md
  - API reference:
      - reference/environments.md
      - reference/agents.md
      - reference/training.md
      - reference/evaluation.md
      - reference/plots.md
      - reference/tools.md
  - The project:
      - formats.md
      - architecture.md
