launchers: [mpi]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [chainer==6.7.0, scikit-learn]
period: 2020-02-01
constraints:
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
gpu:
  # conda-forge has no CUDA 9.0; 9.2 is the nearest. The CuPy wheel carries cuDNN and NCCL.
  cuda: "9.2"
  newest_card: "7.0"
  conda: [cudatoolkit=9.2]
  pip: [cupy-cuda92==6.7.0]
