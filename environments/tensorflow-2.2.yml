launchers: [mpi, parameter_server, multi_worker]
conda: [python=3.6.2, openmpi=4.1, mpi4py]
pip: [tensorflow-cpu==2.2.0]
period: 2020-06-01
constraints:
  - h5py<3  # with 3, a saved .h5 model does not load
  - numpy<1.19  # TensorFlow's own limit in later patch releases
  - keras<2.5  # later ones need a newer TensorFlow
horovod:
  version: "0.19.5"
  pip: [cffi, psutil~=5.8]  # an older psutil has no wheel, and would need a system compiler
gpu:
  cuda: "10.1"
  newest_card: "7.5"
  conda: [cudatoolkit=10.1, cudnn=7]
  pip: [tensorflow-gpu==2.2.0]
