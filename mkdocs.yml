site_name: evosel
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false

nav:
  - index.md
  - Selecting:
      - Columns for your model: columns.md
      - Rows for your model: rows.md
      - A small classifier: auto.md
      - scikit-learn estimators: estimators.md
      - Tables and limits: tables.md
      - Long runs: long-runs.md
  - From files:
      - Command line: command-line.md
      - File formats: files.md
      - Saved subsets: saved-subsets.md
  - Composing and extending:
      - Strategies: strategies.md
      - Components and presets: components.md
      - Algorithms: algorithms.md
      - Writing a plugin: plugins.md
      - The plugin contract: hooks.md
      - DEAP: deap.md
  - Experiments:
      - Studies: studies.md
      - The papers' results: papers.md
      - The project's ablation: ablation.md
      - Benchmarks: benchmarks.md
  - Reference:
      - reference/selecting.md
      - reference/studies.md
      - reference/contract.md
      - reference/components.md
  - Inside evosel:
      - Architecture: architecture.md
      - Kernels: kernels.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            show_root_heading: true
            show_source: false
            members_order: source
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
