launchers: [gloo, nccl]
# conda-forge's CPU build: PyPI's Linux wheel brings gigabytes of CUDA libraries.
conda: [python=3.12, pytorch 2.13.0.* cpu_generic*, torchvision 0.28.0.* cpu*]
pip: [tensorboard]
gpu:
  cuda: "13.0"
  newest_card: "12.0"
  pip: [torch==2.13.0, torchvision==0.28.0]
platforms:
  # On Arm, PyPI's builds take the place of conda-forge's.
  linux-aarch64: {pip: [torch==2.13.0, torchvision==0.28.0]}
  osx-arm64: {pip: [torch==2.13.0, torchvision==0.28.0]}
