conda: [python=3.12]
pip: [keras==3.16.0, jax==0.12.1]
variables: {KERAS_BACKEND: jax}
gpu:
  cuda: "12.9"
  newest_card: "12.0"
  pip: ["jax[cuda12]==0.12.1"]
platforms: {linux-aarch64: {}, osx-arm64: {}}
