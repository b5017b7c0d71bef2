# The site that `make docs` builds with Zensical.
site_name: Fernwood
site_description: Trees, forests, boosting, object detectors and RANSAC that train fast on a CPU
strict: true
docs_dir: pages  # where docs/make_site.py copies the files that are named below

theme:
  font: false  # or it is fetched from another host
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
extra_css: [docs/theme/site.css]
extra:
  polyfills: [docs/theme/iframe-worker.js]  # under any other name, one is fetched from a CDN too
plugins: [search, offline]

# Only what a git host's Markdown has too.
markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Home: README.md
  - Start:
      - Contents: docs/index.md
      - docs/start/install.md
      - docs/start/tables.md
      - docs/start/detector.md
      - docs/start/pixels.md
      - docs/start/images.md
      - docs/start/sequences.md
      - docs/start/geometry.md
      - docs/start/scikit-learn.md
      - docs/examples.md
  - Guides:
      - Tables:
          - docs/guides/tables.md
          - docs/guides/train-command.md
          - docs/guides/table-to-decision.md
          - docs/guides/gradient-boosting.md
          - docs/guides/forests.md
          - docs/guides/boosting.md
          - docs/guides/bagging.md
          - docs/guides/ferns.md
          - docs/guides/clusters.md
      - Judging a model:
          - docs/guides/decisions.md
          - docs/guides/compare.md
          - docs/guides/report.md
          - docs/guides/explanations.md
          - docs/guides/plots.md
      - Putting it to work:
          - docs/guides/saving.md
          - docs/guides/serving.md
          - docs/guides/export.md
          - docs/guides/convert.md
      - Detectors:
          - docs/guides/detection.md
          - docs/guides/train-a-detector.md
          - docs/guides/evaluate-a-detector.md
          - docs/guides/video.md
          - docs/guides/face-detector.md
          - docs/guides/hough-forests.md
          - docs/guides/opencv.md
      - Pixels, pictures and signals:
          - docs/guides/pixel-forests.md
          - docs/guides/image-classifier.md
          - docs/guides/sequences.md
      - Geometry:
          - docs/guides/ransac.md
          - docs/guides/keypoints.md
  - Reference:
      - docs/reference/commands.md
      - docs/reference/table-files.md
      - docs/reference/image-files.md
      - docs/reference/box-files.md
      - docs/reference/limits.md
      - docs/reference/compatibility.md
  - API:
      - All names: docs/reference/api.md
      - Decision trees: docs/reference/api/trees.md
      - Forests: docs/reference/api/forests.md
      - Gradient boosting: docs/reference/api/gradient-boosting.md
      - Histogram boosting: docs/reference/api/histogram-boosting.md
      - Bagging: docs/reference/api/bagging.md
      - Boosting: docs/reference/api/boosting.md
      - AdaBoost: docs/reference/api/adaboost.md
      - Flavours: docs/reference/api/flavors.md
      - Pools of weak learners: docs/reference/api/learners.md
      - Random ferns: docs/reference/api/ferns.md
      - RANSAC: docs/reference/api/ransac.md
      - Robust regression: docs/reference/api/ransac-regressor.md
      - Object detectors: docs/reference/api/cascades.md
      - Hough forests: docs/reference/api/hough-forests.md
      - Video: docs/reference/api/video.md
      - OpenCV's interface: docs/reference/api/opencv.md
      - Pixel forests: docs/reference/api/pixel-forests.md
      - Image classifier: docs/reference/api/image-classifier.md
      - Sequence classifier: docs/reference/api/sequences.md
      - Keypoint ferns: docs/reference/api/keypoints.md
      - Saving and loading: docs/reference/api/saving.md
      - Scores and decisions: docs/reference/api/scores.md
      - Export and explanations: docs/reference/api/export.md
      - Converted models: docs/reference/api/convert.md
      - Plots: docs/reference/api/plots.md
      - Clusters: docs/reference/api/dask.md
  - Benchmarks: docs/benchmarks.md
  - Project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/architecture.md
