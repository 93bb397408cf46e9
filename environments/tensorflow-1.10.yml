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
gpu:
  # The wheel asks for each library by its 9.0 name and symbol version, so 9.2 cannot stand in.
  unavailable: Its GPU build needs CUDA 9.0, which conda-forge does not have.
  pip: [tensorflow-gpu==1.10.0]
