launchers: [mpi, gloo, nccl]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [torch==1.4.0, torchvision==0.5.0, tensorboard==1.14.0, future==0.17.1]
period: 2020-03-01
constraints:
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
horovod:
  version: "0.18.1"
  pip: [cffi]
  variables:
    HOROVOD_WITH_PYTORCH: "1"
    HOROVOD_WITH_MPI: "1"
    HOROVOD_WITHOUT_TENSORFLOW: "1"
    HOROVOD_WITHOUT_MXNET: "1"
    HOROVOD_WITHOUT_GLOO: "1"
    # The sources count on <stdexcept>, which newer compilers no longer include for them.
    CFLAGS: -g0 -w -include stdexcept
    # Finds MPI from wherever the wheel is installed, not only in the prefix that built it.
    LDFLAGS: -Wl,-rpath,$ORIGIN/../../../..
  compiler: gxx_linux-64=7
gpu:
  # The wheel above carries its own CUDA, cuDNN and NCCL.
  cuda: "10.1"
  newest_card: "7.5"
