launchers: [gloo, nccl]
conda: [python=3.6.2]
pip: [torch==1.5.0, torchvision==0.6.0, tensorboard==1.14.0, future==0.17.1]
period: 2020-06-01
gpu:
  # The wheel above carries its own CUDA, cuDNN and NCCL.
  cuda: "10.2"
  newest_card: "7.5"
  variables: {NCCL_TREE_THRESHOLD: "0"}  # rings only, as scripts of the period were run
