# conda-forge's CPU build: PyPI's Linux wheel brings gigabytes of CUDA libraries.
conda: [python=3.12, pytorch 2.13.0.* cpu_generic*]
pip: [keras==3.16.0]
variables: {KERAS_BACKEND: torch}
gpu:
  cuda: "13.0"
  newest_card: "12.0"
  pip: [torch==2.13.0]
platforms:
  # On Arm, PyPI's builds take the place of conda-forge's.
  linux-aarch64: {pip: [torch==2.13.0]}
  osx-arm64: {pip: [torch==2.13.0]}
