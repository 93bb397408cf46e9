conda: [python=3.12]
pip: [scikit-learn==1.10.0]
platforms: {linux-aarch64: {}, osx-arm64: {}}
