site_name: stepstones
site_description: Neuroevolution studies on a laptop
strict: true
use_directory_urls: false # So that the site also opens from a folder.
hooks: [scripts/manual/site_hooks.py]
watch: [README.md, CONTRIBUTING.md]
theme:
  name: material
  font: false
  palette: { primary: teal }
  features: [navigation.sections, content.code.copy]
markdown_extensions: [admonition, pymdownx.highlight, pymdownx.superfences]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            show_symbol_type_heading: true
            merge_init_into_class: true
            separate_signature: true
            members_order: __all__
            filters: public
            inherited_members: [inputs, outputs, size, scaling, flatten, flatten_each, actions, masked, stack, unstack]
not_in_nav: |
  /docs/studies/*/*.md
  /docs/results/*.md
nav:
  - Home: README.md
  - Tutorials:
      - Reinforcement learning: docs/tutorials/reinforcement_learning.md
      - Comparing search methods: docs/tutorials/comparing_methods.md
      - Your own problem and algorithm: docs/tutorials/your_own.md
      - Your own task, at compiled speed: docs/tutorials/double_pole.md
  - Environments:
      - docs/keepaway.md
      - docs/robocup.md
      - docs/team.md
      - docs/mazes.md
      - docs/environments.md
      - docs/simulations.md
      - docs/problems.md
  - Methods:
      - docs/methods.md
      - docs/variants.md
      - docs/vectors.md
      - docs/behaviours.md
      - docs/robust.md
      - docs/algorithms/neat.md
      - docs/algorithms/rtneat.md
      - docs/algorithms/hyperneat.md
      - docs/algorithms/cma_es.md
      - docs/algorithms/cma_es_shared.md
      - docs/algorithms/ga.md
      - docs/plugins.md
  - Running:
      - docs/runs.md
      - docs/python.md
      - docs/hydra.md
      - docs/reports.md
      - docs/lineage.md
  - Studies:
      - docs/studies/README.md
      - docs/studies/lehman_stanley.md
      - docs/studies/velez_clune.md
      - docs/studies/maze_controls.md
      - docs/studies/other_mazes.md
      - docs/studies/breytenbach.md
      - docs/studies/breytenbach_code.md
      - docs/studies/breytenbach_future.md
      - docs/studies/larger_teams.md
      - docs/studies/taylor_whiteson_stone.md
      - docs/studies/league.md
  - Measurements:
      - docs/results/README.md
      - docs/performance.md
  - Reference:
      - docs/reference/api.md
      - docs/reference/contracts.md
      - docs/reference/settings.md
      - docs/reference/run_folder.md
      - docs/reference/glossary.md
      - docs/upgrading.md
      - docs/architecture.md
      - CONTRIBUTING.md
