site_name: shrinkda
site_description: Gene signatures by shrinkage discriminant analysis
hooks: [docs/hooks.py]
exclude_docs: "hooks.py\n__pycache__/"
use_directory_urls: false # so that the site also works from a folder, without a server

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Docstrings give the types in words, and group parameters that belong together.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            extensions: ["docs/hooks.py:GroupedParameters"]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - Tutorial: guide.md
  - How to:
      - Read your files: files.md
      - Choose an estimator: choosing.md
      - Fit a model: fitting.md
      - Estimate the error: studies.md
      - Handle batches and covariates: batches.md
      - Design a measurable panel: assays.md
      - Predict survival: survival.md
      - Save and apply a signature: signatures.md
      - Validate it: validation.md
      - Carry it to another site: transfer.md
      - Plot: plots.md
      - Use the command line: command-line.md
      - Come from R: from-r.md
      - Fit large data: large-data.md
      - Use a GPU: gpu.md
      - Use many cores or machines: clusters.md
  - Reference:
      - Methods: methods.md
      - API at a glance: api.md
      - API reference: reference.md
      - A signature's checks: signature-checks.md
      - The signature file: signature-file.md
      - Glossary: glossary.md
      - Benchmarks: benchmarks.md
      - The paper's study: paper.md
  - Project:
      - Changelog: CHANGELOG.md
      - Contributing: CONTRIBUTING.md
