launchers: [mpi, parameter_server, multi_worker]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [tensorflow-cpu==2.3.0]
period: 2020-10-01
constraints:
  - h5py<3  # with 3, a saved .h5 model does not load
  - keras<2.5  # later ones need a newer TensorFlow
horovod:
  version: "0.20.0"
  conda: [make]
  pip: [cffi, cmake==3.18.2.post1]
  variables:
    HOROVOD_WITH_TENSORFLOW: "1"
    HOROVOD_WITH_MPI: "1"
    HOROVOD_WITHOUT_PYTORCH: "1"
    HOROVOD_WITHOUT_MXNET: "1"
    HOROVOD_WITHOUT_GLOO: "1"
    # CMake puts -g after these flags; -gtoggle cancels it from any position.
    CXXFLAGS: -gtoggle -w -include stdexcept
    # Finds MPI from wherever the wheel is installed, not only in the prefix that built it.
    LDFLAGS: -Wl,-rpath,$ORIGIN/../../../..
    # With any value here, setup.py writes a command line that CMake rejects.
    MAKEFLAGS: ""
  compiler: gxx_linux-64=7
gpu:
  cuda: "10.1"
  newest_card: "7.5"
  conda: [cudatoolkit=10.1, cudnn=7]
  pip: [tensorflow-gpu==2.3.0]
