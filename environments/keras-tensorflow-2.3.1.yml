# Python, MPI, TensorFlow and Horovod are those of tensorflow-1.15, so one Horovod wheel serves both.
launchers: [mpi]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [keras==2.3.1, tensorflow==1.15.5]
period: 2021-01-15
constraints:
  - h5py<3  # with 3, a saved .h5 model does not load
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
variables: {KERAS_BACKEND: tensorflow}
horovod:
  version: "0.19.5"
  pip: [cffi, psutil~=5.8]  # an older psutil has no wheel, and would need a system compiler
gpu:
  cuda: "10.0"
  newest_card: "7.5"
  conda: [cudatoolkit=10.0, cudnn=7]
  pip: [tensorflow-gpu==1.15.5]
