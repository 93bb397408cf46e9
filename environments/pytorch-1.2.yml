launchers: [gloo, nccl]
conda: [python=3.6.2]
pip: [torch==1.2.0, torchvision==0.4.0, tensorboard==1.14.0, future==0.17.1]
period: 2019-10-01
constraints:
  - pillow<7  # torchvision imports PILLOW_VERSION, which 7 removed
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
gpu:
  # The wheel above carries its own CUDA, cuDNN and NCCL.
  cuda: "10.0"
  newest_card: "7.5"
  variables: {NCCL_TREE_THRESHOLD: "0"}  # rings only, as scripts of the period were run
