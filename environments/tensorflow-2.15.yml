# The last TensorFlow that Horovod builds against.
launchers: [mpi, parameter_server, multi_worker]
conda: [python=3.11, openmpi=4.1, mpi4py, setuptools<74]
pip: [tensorflow-cpu==2.15.1]
period: 2024-04-01
constraints:
  - numpy<2  # TensorFlow 2.15 is compiled against NumPy 1
horovod:
  version: "0.28.1"
gpu:
  cuda: "12.2"
  newest_card: "9.0"
  pip: ["tensorflow[and-cuda]==2.15.1"]
