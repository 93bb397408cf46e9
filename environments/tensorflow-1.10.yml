launchers: [mpi, parameter_server]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [tensorflow==1.10.0, h5py]
period: 2018-10-01
constraints:
  - h5py<3  # with 3, a saved .h5 model does not load
  - gast<0.3  # AutoGraph reads the older syntax tree
  - keras<2.3  # the Keras of this TensorFlow
  - scikit-learn<0.23  # scripts of the period import sklearn.externals.joblib
horovod:
  version: "0.15.2"
  pip: [cffi]
  variables:
    HOROVOD_WITH_TENSORFLOW: "1"
    HOROVOD_WITH_MPI: "1"
    HOROVOD_WITHOUT_PYTORCH: "1"
    HOROVOD_WITHOUT_MXNET: "1"
    HOROVOD_WITHOUT_GLOO: "1"
    # The sources count on <stdexcept>, which newer compilers no longer include for them.
    CFLAGS: -g0 -w -include stdexcept
    # Finds MPI from wherever the wheel is installed, not only in the prefix that built it.
    LDFLAGS: -Wl,-rpath,$ORIGIN/../../../..
  compiler: gxx_linux-64=7
gpu:
  unavailable: its GPU build needs CUDA 9.0, which conda-forge does not have
