site_name: aioqueue
site_description: An asyncio-native job queue on PostgreSQL
strict: true
use_directory_urls: false  # so that the built site also opens from disk
hooks: [scripts/mkdocs_layout.py]
watch: [README.md, CHANGELOG.md, aioqueue]

validation:
  omitted_files: warn
  absolute_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the pages load nothing from other sites
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            # The second pattern is what only the package itself uses.
            filters:
              - "!^_"
              - "!^(backend|execution|lifecycle|metadata|ranges|template|values)$"
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_signature_type_parameters: true
            show_source: false
            show_attribute_values: false
            line_length: 80

nav:
  - Overview: README.md
  - docs/tutorial.md
  - Writing jobs:
      - docs/jobs/tasks.md
      - docs/jobs/enqueueing.md
      - docs/jobs/retries.md
      - docs/jobs/results.md
      - docs/jobs/dependencies.md
      - docs/jobs/context.md
      - docs/jobs/secrets.md
      - docs/jobs/chunks.md
      - docs/jobs/killable-tasks.md
      - docs/jobs/hooks.md
      - docs/jobs/testing.md
      - docs/jobs/django.md
  - Workflows:
      - docs/workflows/steps.md
      - docs/workflows/waiting.md
      - docs/workflows/graphs.md
  - Coordinating jobs:
      - docs/coordination/limits.md
      - docs/coordination/fairness.md
      - docs/coordination/unique.md
      - docs/coordination/recurring.md
      - docs/coordination/batches.md
  - Running:
      - docs/running/running.md
      - docs/running/processes.md
      - docs/running/stopping.md
      - docs/running/configuration.md
      - docs/running/deployment.md
      - docs/running/upgrading.md
  - Operating:
      - docs/operating/admin.md
      - docs/operating/cli.md
      - docs/operating/dashboard.md
      - docs/operating/observability.md
      - docs/operating/masking.md
  - Recipes:
      - docs/recipes/app-factory.md
      - docs/recipes/tenants.md
      - docs/recipes/429s.md
      - docs/recipes/saga.md
      - docs/recipes/exactly-once.md
      - docs/recipes/docker.md
      - docs/recipes/systemd.md
      - examples/documents/README.md
  - API reference:
      - docs/reference/app.md
      - docs/reference/jobs.md
      - docs/reference/steps.md
      - docs/reference/admin.md
      - docs/reference/errors.md
      - docs/reference/integrations.md
  - Background:
      - docs/background/guarantees.md
      - docs/background/faults.md
      - docs/performance.md
      - docs/architecture.md
      - docs/background/coming-from.md
      - CHANGELOG.md
  - Contributing:
      - docs/contributing/development.md
      - docs/contributing/stress-tests.md
