# The manual as a site: `make docs`. The hooks in docs/site/ add the navigation and the generated pages.
site_name: enoughdata
site_dir: build/manual
use_directory_urls: false
strict: true
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /repository/
watch: [src, CHANGELOG.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  palette:
    primary: blue grey
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.prune
    - navigation.sections
    - navigation.tabs
    - search.highlight
extra_css: [site/manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      # Dots and underscores part words too, so that "curve" finds enoughdata.learning_curve.
      separator: '[\s\-_.,:;()\[\]="/]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/site/docstrings.py]
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            line_length: 2000  # The browser wraps a signature, so that a long one fills no whole screen.
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

hooks:
  - docs/site/github_markdown.py
  - docs/site/pages.py
