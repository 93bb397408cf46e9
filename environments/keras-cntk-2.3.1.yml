# CNTK needs Open MPI's C++ bindings even in one process, and 3.1 is the last to ship them.
conda: [python=3.6.2, openmpi=3.1.4]
pip: [keras==2.3.1, cntk==2.7]
period: 2019-12-01
constraints:
  - h5py<3  # with 3, a saved .h5 model does not load
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
variables: {KERAS_BACKEND: cntk}
# The wheel asks for Open MPI 1.10's library names, and looks for them in its own folder.
links:
  lib/python3.6/site-packages/cntk/libs/libmpi.so.12: lib/libmpi.so.40
  lib/python3.6/site-packages/cntk/libs/libmpi_cxx.so.1: lib/libmpi_cxx.so.40
  lib/python3.6/site-packages/cntk/libs/libpython3.6m.so.1.0: lib/libpython3.6m.so.1.0
gpu:
  cuda: "10.0"
  newest_card: "7.5"
  conda: [cudatoolkit=10.0, cudnn=7]
  pip: [cntk-gpu==2.7]
