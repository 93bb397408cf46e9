launchers: [mpi, gloo, nccl]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [torch==1.4.0, torchvision==0.5.0, tensorboard==1.14.0, future==0.17.1]
period: 2020-03-01
constraints:
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
horovod:
  version: "0.18.1"
  pip: [cffi, psutil~=5.8]  # an older psutil has no wheel, and would need a system compiler
gpu:
  # The wheel above carries its own CUDA, cuDNN and NCCL.
  cuda: "10.1"
  newest_card: "7.5"
  variables: {NCCL_TREE_THRESHOLD: "0"}  # rings only, as scripts of the period were run
