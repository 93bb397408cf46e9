# yaml-language-server: $schema=schema.json
# Keras on TensorFlow. keras_cntk.yml runs the same script on the other backend.
sourceDirectory: ../samples/keras_backends
script: train.py
environment:
  python:
    catalogueEntry: keras-tensorflow-2.2.4
    pipPackages: [scikit-learn]
docker:
  useDocker: true
