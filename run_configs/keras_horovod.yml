# yaml-language-server: $schema=schema.json
# tf.keras on two ranks of Horovod, which the first submission compiles.
sourceDirectory: ../samples/keras_horovod
script: train.py
communicator: Mpi
mpi:
  processCountPerNode: 2
environment:
  python:
    catalogueEntry: tensorflow-1.13  # or any later one up to tensorflow-2.15
    pipPackages: [scikit-learn]
docker:
  useDocker: true
