launchers: [mpi, parameter_server, multi_worker]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [tensorflow-cpu==2.3.0]
period: 2020-10-01
constraints:
  - h5py<3  # with 3, a saved .h5 model does not load
  - keras<2.5  # later ones need a newer TensorFlow
horovod:
  version: "0.20.0"
  pip: [cffi, psutil~=5.8]  # an older psutil has no wheel, and would need a system compiler
gpu:
  cuda: "10.1"
  newest_card: "7.5"
  conda: [cudatoolkit=10.1, cudnn=7]
  pip: [tensorflow-gpu==2.3.0]
