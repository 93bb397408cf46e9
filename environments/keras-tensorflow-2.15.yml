# Python, MPI, TensorFlow and Horovod are those of tensorflow-2.15, so one Horovod wheel serves both.
launchers: [mpi, multi_worker]
conda: [python=3.11, openmpi=4.1, mpi4py, setuptools<74]
pip: [keras==2.15.0, tensorflow-cpu==2.15.1]
period: 2024-04-01
constraints:
  - numpy<2  # TensorFlow 2.15 is compiled against NumPy 1
horovod:
  version: "0.28.1"
  conda: [cmake<4, make]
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
  compiler: gxx_linux-64=12
gpu:
  cuda: "12.2"
  newest_card: "9.0"
  pip: ["tensorflow[and-cuda]==2.15.1"]
