site_name: ebrec_pyg
strict: true

theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from another host.
extra_css: [site.css]

nav:
  - Start: index.md
  - Using it:
      - data.md
      - logs.md
      - models.md
      - serving.md
      - impressions.md
      - tuning.md
      - compare.md
      - cli.md
      - training.md
      - format.md
  - Building on it:
      - layers.md
      - extending.md
      - methods.md
      - baselines.md
      - architecture.md
  - Figures:
      - results.md
      - scale.md
  - Reference:
      - reference/index.md
      - reference/data.md
      - reference/models.md
      - reference/experiments.md
      - reference/layers.md
      - reference/extending.md
  - Project:
      - CHANGELOG.md
      - CONTRIBUTING.md

validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [scripts/site/root_pages.py]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts/site/docstrings.py]
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
