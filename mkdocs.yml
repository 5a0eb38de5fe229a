site_name: lowdim
theme:
  name: material
  font: false
exclude_docs: "*.py"
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - choosing.md
  - gallery.md
  - reading-a-map.md
  - clusters.md
  - explain.md
  - report.md
  - command.md
  - tables.md
  - files.md
  - Reference:
      - methods.md
      - faithful.md
      - neighbors.md
      - labels-and-new-rows.md
      - growing.md
      - quality.md
      - models.md
      - api.md
      - glossary.md
  - integrations.md
  - migration.md
  - scale.md
  - gpu.md
  - dask.md
  - performance.md
  - architecture.md
