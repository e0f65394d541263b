site_name: groupchat
site_description: LLM agents that share one conversation and hand it to each other.
strict: true
use_directory_urls: false  # so that the site also opens from a folder
hooks: [docs/site_layout.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - {name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format ""}

not_in_nav: |
  /examples/
  /tests/

# These paths are from the repository's root: see the hook.
nav:
  - README.md
  - Tutorial: docs/tutorial.md
  - How to:
      - Run a chat in async code: docs/how-to/async.md
      - Hold a chat in your own web app: docs/how-to/web-app.md
      - Stream a reply: docs/how-to/stream.md
      - Answer with your own code: docs/how-to/reply-function.md
      - Nest a chat: docs/how-to/nested-chat.md
      - Route by a reply: docs/how-to/function-target.md
      - Write a target or a pattern: docs/how-to/own-target.md
      - Answer with citations: docs/how-to/retrieval.md
      - Test a chat: docs/how-to/test.md
      - Test your expressions: docs/how-to/property-test.md
      - Check types: docs/how-to/type-check.md
  - Topics:
      - docs/guide.md
      - docs/turn.md
      - docs/context.md
      - docs/models.md
      - docs/durability.md
      - docs/waiting.md
      - docs/upgrading.md
      - docs/routing.md
      - docs/batches.md
      - docs/agents.md
      - docs/files.md
      - docs/parallel.md
      - docs/redaction.md
      - docs/sandbox.md
      - docs/serving.md
      - docs/a2a.md
      - MIGRATION.md
  - Reference:
      - The main names: docs/reference.md
      - docs/reference/chats.md
      - docs/reference/agents.md
      - docs/reference/patterns.md
      - docs/reference/handoffs.md
      - docs/reference/targets.md
      - docs/reference/tools.md
      - docs/reference/context.md
      - docs/reference/models.md
      - docs/reference/stores.md
      - docs/reference/analysis.md
      - docs/reference/serving.md
      - docs/reference/events.md
      - docs/reference/ag2-events.md
      - docs/reference/errors.md
      - docs/reference/testing.md
      - docs/reference/types.md
      - docs/reference/commands.md
      - docs/reference/spellings.md
  - docs/limits.md
  - docs/performance.md
  - docs/architecture.md
  - CHANGELOG.md
