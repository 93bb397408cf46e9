# yaml-language-server: $schema=schema.json
# Two TensorFlow workers and one parameter server, which is stopped when they have ended.
sourceDirectory: ../samples/parameter_server
script: train.py
communicator: ParameterServer
tensorflow:
  workerCount: 2
  parameterServerCount: 1
environment:
  python:
    catalogueEntry: tensorflow-1.13
    pipPackages: [scikit-learn]
docker:
  useDocker: true
