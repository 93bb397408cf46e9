# yaml-language-server: $schema=schema.json
# Two ranks of ChainerMN in a container: estimators submit run_configs/chainer_mpi.yml --wait
sourceDirectory: ../samples/chainer_digits  # from this file
script: train.py
communicator: Mpi
mpi:
  processCountPerNode: 2
environment:
  python:
    catalogueEntry: chainer-7.0.0  # `estimators versions` lists the entries
docker:
  useDocker: true
  shmSize: 1g
