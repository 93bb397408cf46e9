launchers: [mpi]
# 3.9 is the last Python that CuPy 9 has wheels for; Chainer imports pkg_resources and distutils.
# It comes from conda-forge because its sdist does not build with today's setuptools.
conda: [python=3.9, openmpi=4.1, mpi4py, chainer=7.8.1, scikit-learn, numpy<1.24, setuptools<74]
period: 2022-02-01
constraints:
  - numpy<1.24  # CuPy 9's limit; 1.24 also removed numpy.bool and its kin
gpu:
  # Chainer works with CuPy 9 at most. Past compute capability 8.9 the driver must compile
  # the libraries' PTX at first use.
  cuda: "11.2"
  newest_card: "9.0"
  conda: [cudatoolkit=11.2, cudnn=8.1, nccl]
  pip: [cupy-cuda112==9.6.0]
  # Chainer warns at import about any CuPy past 7.
  variables: {CHAINER_WARN_VERSION_MISMATCH: "0"}
