site_name: voxjax
theme: readthedocs
strict: true
validation:
  links:
    not_found: info  # some lead to the notebooks, outside this folder; a test follows them all
nav:
  - Start: index.md
  - Glossary: glossary.md
  - Conventions: conventions.md
  - Worlds: [worlds.md, editing.md, worlds-in-jit.md, shapes.md, pictures.md, formats.md, contents.md, writing.md, store.md]
  - Rays and bodies: [rays.md, sensors.md, movers.md, aiming.md]
  - Measured data: [scenes.md, occupancy.md]
  - Light: [light.md, relighting.md, saves.md]
  - Combat: [melee.md, volumes.md, interactions.md, arena.md, projectiles.md]
  - Running it: [command-line.md, gpu.md, workers.md, performance.md, differences.md]
  - Reference: [reference/vx.md, reference/draw.md, reference/envs.md, reference/kernels.md]
  - Developing: [architecture.md, development.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            inherited_members: true
            preload_modules: [jaxcore]
            separate_signature: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
