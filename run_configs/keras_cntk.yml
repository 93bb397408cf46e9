# yaml-language-server: $schema=schema.json
# Keras on CNTK. keras_tensorflow.yml runs the same script on the other backend.
sourceDirectory: ../samples/keras_backends
script: train.py
environment:
  python:
    catalogueEntry: keras-cntk-2.2.4
    pipPackages: [scikit-learn]
docker:
  useDocker: true
