# The default base image, where pulling is allowed. `estimators env bootstrap` makes its equal with no registry.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git libgomp1 \
 && rm -rf /var/lib/apt/lists/*
