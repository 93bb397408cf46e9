launchers: [gloo, nccl]
conda: [python=3.6.2]
pip: [torch==1.3.1, torchvision==0.4.2, tensorboard==1.14.0, future==0.17.1]
period: 2019-12-15
constraints:
  - pillow<7  # torchvision imports PILLOW_VERSION, which 7 removed
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
gpu:
  # The wheel above carries its own CUDA, cuDNN and NCCL.
  cuda: "10.1"
  newest_card: "7.5"
  variables: {NCCL_TREE_THRESHOLD: "0"}  # rings only, as scripts of the period were run
