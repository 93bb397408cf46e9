# yaml-language-server: $schema=schema.json
# One process with no Docker, with an added package, arguments and a time limit.
sourceDirectory: ../samples/chainer_digits
script: train.py
arguments: [--epochs, 20, --batch-size, 16]
maxRunDurationSeconds: 600
environment:
  python:
    catalogueEntry: chainer-7.8.1
    pipPackages: [tqdm]
environmentVariables:
  CHAINER_TYPE_CHECK: 0
