site_name: bayesmclr
site_description: Ancestry-matched association tests and posteriors for trios, cases and borrowed controls
use_directory_urls: false  # So that the pages also open from disk.
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]

theme:
  name: readthedocs
  highlightjs: false  # It would be loaded from outside.
  navigation_depth: 2

extra_css: [site.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}  # Options that many verbs share are described once.
            docstring_section_style: list
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  anchors: warn
  omitted_files: warn
not_in_nav: /models/*

nav:
  - index.md
  - coming-from.md
  - Prepare:
      - borrowing.md
      - power.md
      - inputs.md
      - pedigrees.md
      - merging.md
      - quality-control.md
      - ancestry.md
      - matching.md
  - Analyse:
      - screen.md
      - analysis.md
      - posteriors.md
      - fine-mapping.md
      - hla.md
      - kinship.md
      - mixed-models.md
      - polygenic.md
      - other-methods.md
  - Run and share:
      - study-folder.md
      - clusters.md
      - reports.md
      - exports.md
  - Evidence:
      - verification.md
      - benchmarks.md
      - simulation.md
      - reproductions.md
      - limits.md
  - Reference:
      - commands.md
      - api.md
      - contributing.md
